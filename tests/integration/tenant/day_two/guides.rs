//! Follows the guide for changing Tenants.

use pawl_sandbox::playbooks::Playbooks;

use crate::guides::follow_with_operator;
use crate::harness::ExclusiveEnv;

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_change_tenants() {
    let env = ExclusiveEnv::new().await;
    Playbooks::new(env.client.clone()).install(env.sandbox.node(), "registry.example.com/storage-provisioner:2");
    let storage = format!("{}-storage", env.namespace);
    let flags = ["--enable-tenant-controller", "--enable-storage-controller", "--storage-namespace", &storage];
    follow_with_operator(&env, "docs/guides/day-two/change-tenants.md", &flags).await;
}
