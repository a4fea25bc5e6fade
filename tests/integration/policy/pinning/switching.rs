//! Switching `pin` on and off, and the workloads and clusters that cannot be pinned.

use std::sync::Arc;

use pawl_api::annotations::RESTART_STRATEGY;
use pawl_api::pinning::POLICY_NAME;
use pawl_sandbox::Sandbox;

use super::*;

fn pinning(mut staging: Value) -> Value {
    staging["pin"] = true.into();
    staging
}

async fn with_crds(env: TestEnv) -> TestEnv {
    objects::install(&env.client, &pawl_api::crds().unwrap()).await.unwrap();
    env
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_each_switch_costs_one_staged_rollout_and_a_workload_that_leaves_is_unpinned() {
    let (env, names) = (TestEnv::new().await, ["a", "b", "c"]);
    env.install_pinning().await;
    let operator = env.deploy_staged(names.map(app), approval(), &["--pinning"]).await;
    env.set_staging(pinning(approval())).await;
    env.change(1, "WaitingForApproval").await;
    assert_eq!((env.versions("a").await.0.len(), env.stamp("b").await), (1, None));
    env.run_ok(&["promote", "configmap/settings"]).await;
    env.ready_reason(POLICY, "Applied").await;

    env.annotate("c", AUTO, Some("false")).await;
    until("c is let go", async || env.versions("c").await.0.is_empty() && env.receipt("c").await.is_none()).await;
    env.set_staging(canary("0s")).await;
    env.change(2, "Done").await;
    env.ready_reason(POLICY, "Applied").await;
    env.quiesce(&operator).await;
    for name in names {
        assert_eq!((env.versions(name).await, env.rollouts(name).await), (Versions::default(), 2), "{name}");
        assert!(!env.reasons(name).await.contains(&"Reloaded".into()), "no data has changed");
        env.patch(name, json!({"spec": {"revisionHistoryLimit": 0}})).await;
    }
    env.has_copies(&[]).await;
}

#[tokio::test]
async fn a_workload_that_restarts_by_eviction_is_staged_unpinned() {
    let env = TestEnv::new().await;
    let _operator = env.deploy_pinned([app("a")], canary("0s")).await;
    let mut evicting = app("b");
    evicting["metadata"]["annotations"][RESTART_STRATEGY] = "evict".into();
    env.deploy(evicting).await;
    assert!(env.ready_reason(POLICY, "NotPinnable").await.contains("/b"));
    env.deliver("2", 2, &["a", "b"]).await;
    assert_eq!(env.versions("b").await, Versions::default());
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_without_the_api_it_says_what_is_needed_and_stages_all_the_same() {
    let sandbox = Sandbox::start_without_mutating_admission_policy().await.unwrap();
    let env = with_crds(TestEnv::on(Arc::new(sandbox)).await).await;
    let operator = env.deploy_staged(["a", "b"].map(app), canary("0s"), &[]).await;
    env.set_staging(pinning(canary("0s"))).await;
    assert!(env.ready_reason(POLICY, "PinningUnavailable").await.contains("--pinning"));
    stop(operator).await;
    let operator = env.operator(FLAGS).await;
    let names_gate =
        async || env.ready_reason(POLICY, "PinningUnavailable").await.contains("MutatingAdmissionPolicy=true");
    until("it names the gate", names_gate).await;
    env.set_settings(CRASH).await;
    env.change(1, "Halted").await;
    env.quiesce_but(&operator, 1).await;
    assert_eq!((env.restarts(["a", "b"]).await, env.versions("a").await), ([1, 0], Versions::default()));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_once_the_binding_is_gone_changes_are_delivered_unpinned() {
    let env = with_crds(TestEnv::isolated().await).await;
    let operator = env.deploy_pinned([app("a")], canary("0s")).await;
    env.kubectl(&["delete", "mutatingadmissionpolicybinding", POLICY_NAME], &json!(null));
    assert!(env.ready_reason(POLICY, "PinningUnavailable").await.contains("is missing"));
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("a").await, 1, "that alone restarts nothing");
    env.deliver("2", 2, &["a"]).await;
    assert_eq!(env.versions("a").await, Versions::default());
    env.install_pinning().await;
    until("it is pinned again", async || !env.versions("a").await.0.is_empty()).await;
    env.ready_reason(POLICY, "Applied").await;
}
