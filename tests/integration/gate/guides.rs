//! Follows the guide for gates that exist already.

use crate::guides::follow_with_operator;
use crate::harness::ExclusiveEnv;

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_steer_a_gate() {
    let env = ExclusiveEnv::new().await;
    follow_with_operator(&env, "docs/guides/day-two/steer-a-gate.md", &["--enable-gate-controller"]).await;
}
