//! Runs the commands of the README and the guides on the sandbox, and checks the output that they show.
//!
//! docs/concepts/testing.md has the rules for writing such a page.

mod links;
mod page;
mod terminal;

use std::path::Path;

pub use page::markdown_files;
use pawl_sandbox::{Operator, playbooks::Playbooks};
use terminal::{Terminal, storage_namespace};

use crate::harness::{ExclusiveEnv, PAWL, TestEnv};
use crate::policy::services::python;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a page's commands in order, and fails with every difference from the output that the page shows.
pub async fn follow(env: &TestEnv, file: &str) {
    let steps = page::steps(file);
    assert!(!steps.is_empty(), "{file} has no console block");
    let differences = Terminal::open(env).await.follow(&steps).await;
    assert!(differences.is_empty(), "{file} is out of date:\n\n{}", differences.join("\n"));
}

/// The same with an operator, which runs as the administrator, like that of `pawl demo --keep`.
pub async fn follow_with_operator(env: &TestEnv, file: &str, flags: &[&str]) {
    let flags = [&["--operator-namespace", &env.operator_namespace, "--settle", "200ms"], flags].concat();
    let _operator = Operator::start(&env.sandbox, Path::new(PAWL), env.sandbox.kubeconfig(), &flags).await.unwrap();
    follow(env, file).await;
}

async fn follow_in_a_namespace(file: &str) {
    let env = TestEnv::new().await;
    follow_with_operator(&env, file, &["--namespaces", &env.namespace]).await;
}

#[tokio::test]
async fn the_readme() {
    follow_in_a_namespace("README.md").await;
}

#[tokio::test]
async fn getting_started() {
    follow_in_a_namespace("docs/getting-started.md").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_rotate_a_password() {
    follow_in_a_namespace("docs/guides/rotate-a-password.md").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_cert_manager() {
    follow_in_a_namespace("docs/guides/cert-manager.md").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_external_secrets() {
    follow_in_a_namespace("docs/guides/external-secrets.md").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_recover_from_a_bad_config() {
    follow_in_a_namespace("docs/guides/changes/recover-from-a-bad-config.md").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_roll_out_in_stages() {
    follow_in_a_namespace("docs/guides/changes/roll-out-in-stages.md").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_roll_a_bad_config_back() {
    let env = TestEnv::new().await;
    env.install_pinning().await;
    let flags = ["--namespaces", &env.namespace, "--pinning"];
    follow_with_operator(&env, "docs/guides/changes/roll-a-bad-config-back.md", &flags).await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_freeze_restarts() {
    follow_in_a_namespace("docs/guides/changes/freeze-restarts.md").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_deliver_an_urgent_change() {
    follow_in_a_namespace("docs/guides/changes/deliver-an-urgent-change.md").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_operate() {
    follow_in_a_namespace("docs/guides/operate.md").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_move_from_reloader() {
    // The page starts and stops its own operators.
    follow(&TestEnv::new().await, "docs/guides/move-from-reloader.md").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_hot_reload() {
    let env = TestEnv::new().await;
    let spawner = env.sandbox.spawner().clone();
    env.sandbox.node().install_image("assistant:1", move |start| {
        let mut service = python();
        service.arg("examples/service.py").envs(&start.variables);
        spawner.spawn("assistant", service.env("ROOT", &start.root).env("HOST", start.address.to_string()))
    });
    follow_with_operator(&env, "docs/guides/hot-reload.md", &["--namespaces", &env.namespace]).await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_restart_after_a_dependency() {
    let env = ExclusiveEnv::new().await;
    follow_with_operator(&env, "docs/guides/restart-after-a-dependency.md", &["--enable-gate-controller"]).await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_send_changes_to_an_endpoint() {
    let env = ExclusiveEnv::new().await;
    follow_with_operator(&env, "docs/guides/send-changes-to-an-endpoint.md", &["--enable-route-controller"]).await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_onboard_a_tenant() {
    let env = ExclusiveEnv::new().await;
    Playbooks::new(env.client.clone()).install(env.sandbox.node(), "registry.example.com/storage-provisioner:1");
    let storage = storage_namespace(&env);
    let flags = ["--enable-tenant-controller", "--enable-storage-controller", "--storage-namespace", &storage];
    follow_with_operator(&env, "docs/guides/onboard-a-tenant.md", &flags).await;
}

#[test]
fn every_guide_with_a_console_block_has_a_test() {
    let tests: Vec<String> = page::files_under("tests/integration").iter().map(|it| page::read(it)).collect();
    for file in markdown_files().iter().filter(|it| it.starts_with("docs/guides/")) {
        let has_test = tests.iter().any(|test| test.contains(&format!("\"{file}\"")));
        assert!(page::steps(file).is_empty() || has_test, "no test follows {file}");
    }
}
