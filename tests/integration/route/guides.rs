//! The guide for mending a route.

use crate::guides::follow_with_operator;
use crate::harness::ExclusiveEnv;

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_mend_a_route() {
    let env = ExclusiveEnv::new().await;
    follow_with_operator(&env, "docs/guides/day-two/mend-a-route.md", &["--enable-route-controller"]).await;
}
