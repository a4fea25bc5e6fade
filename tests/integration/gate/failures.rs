//! Pods that are not ready, and restarts that are denied.

use pawl_sandbox::node::CRASH;

use super::fake_controllers::{ARGO, owned_by};
use super::*;
use crate::reload::kinds::eviction::DenyingWebhook;

impl GateEnv {
    /// A selected workload that uses the Secret `db`.
    fn consumer(&self, kind: &str, name: &str, replicas: u32) -> Value {
        let mut manifest = self.labelled(kind, name, replicas);
        manifest["spec"]["template"]["spec"] = pod_using(&["db"]);
        manifest
    }
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_old_unready_pods_that_their_controllers_wait_for_are_evicted() {
    let env = GateEnv::new().await;
    env.set_secret("db", "1").await;
    env.deploy(env.consumer("StatefulSet", "db", 2)).await;
    env.set_secret("db", CRASH).await;
    env.delete("Pod/db-1").await;
    let rollout = env.custom_resource(ARGO, "Rollout", "canary", json!({"replicas": 1})).await;
    env.apply(owned_by(env.consumer("ReplicaSet", "canary", 1), &rollout)).await;
    let _argo = env.argo(&rollout);
    let crashing = [env.crashing_pod("canary").await, env.crashing_pod("db").await];
    env.set_secret("db", "2").await;

    let _operator = env.start().await;
    env.set_gate(json!({})).await;
    assert_eq!(env.ends("Done").await, [2, 2, 0, 0]);
    let mut evicted = env.evicted();
    evicted.sort();
    assert_eq!((evicted, env.patches("db"), env.patches("canary")), (crashing.into(), 1, 1));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_failure_names_the_failing_pod_or_the_webhook_that_denies_with_404() {
    let env = GateEnv::new().await;
    env.set_secret("db", "1").await;
    env.deploy(env.consumer("Deployment", "web", 1)).await;
    env.deploy(env.labelled("Deployment", "denied-patch", 1)).await;
    env.apply(env.labelled("ReplicaSet", "denied-eviction", 1)).await;
    env.ready_pods("denied-eviction", 1).await;
    env.set_secret("db", CRASH).await;
    let webhook = DenyingWebhook::start(&env).await;
    let _operator = env.start().await;
    env.set_gate(json!({})).await;
    let pod = env.crashing_pod("web").await;
    env.patch("web", json!({"spec": {"progressDeadlineSeconds": 1}})).await;

    let reason = env.listed("web", "Failed").await;
    assert!(reason.contains(&pod) && reason.contains("CrashLoopBackOff") && !reason.contains(CRASH), "{reason}");
    for name in ["denied-patch", "denied-eviction"] {
        assert!(env.listed(name, "Failed").await.contains("not today"), "{name}");
    }
    assert_eq!(env.ends("Failed").await, [3, 0, 0, 3]);
    webhook.remove(&env);
}
