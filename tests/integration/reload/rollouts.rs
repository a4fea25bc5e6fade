//! Pawl monitors each rollout until it completes or fails.

use kube::ResourceExt;
use pawl_sandbox::node::CRASH;
use pawl_sandbox::objects::{consumer, pod_using, workload};
use pawl_sandbox::{Operator, Receiver};
use serde_json::json;

use crate::harness::*;

async fn outcomes(operator: &Operator, result: &str) -> f64 {
    operator.metric(&format!("pawl_reload_rollouts_total{{result=\"{result}\"}}")).await.unwrap()
}

#[tokio::test]
async fn each_kind_restarts_once_with_one_event() {
    let env = TestEnv::new().await;
    env.set_secret("db", "1").await;
    let kinds = [("Deployment", "a"), ("StatefulSet", "b"), ("DaemonSet", "c")];
    for (kind, name) in kinds {
        // No annotation on the workload itself, so the receipt is its first.
        let mut manifest = workload(kind, name, &json!({}), &pod_using(&["db"]));
        manifest["spec"]["template"]["metadata"]["annotations"] = json!({AUTO: "true"});
        env.deploy(manifest).await;
    }
    let operator = env.operator(&[]).await;
    env.set_secret("db", "2").await;
    until("all are done", async || outcomes(&operator, "done").await == 3.0).await;
    env.quiesce(&operator).await;
    for (kind, name) in kinds {
        let object = format!("{kind}/{name}");
        assert_eq!(env.values(&object, "secret/db", "key").await, [Some("2".into())]);
        assert_eq!(env.rollouts(&object).await, 1);
        let namespace = &env.namespace;
        let message = format!(
            "Changes detected in 'db' of type 'SECRET' in namespace '{namespace}', \
             Updated '{name}' of type '{kind}' in namespace '{namespace}'"
        );
        assert_eq!(env.events(&object).await, [("Reloaded".into(), message)]);
    }
}

#[tokio::test]
async fn a_rollout_is_not_complete_while_an_old_pod_exists_even_after_a_crash() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let held = env.hold_pods("web").await;
    let operator = env.operator(&[]).await;
    env.set_secret("web", "2").await;
    until("only the held pod is old", async || {
        env.pods("web").await.iter().any(|pod| pod.metadata.deletion_timestamp.is_some())
            && env.get("web").await["status"]["replicas"] == 1
    })
    .await;
    drop(operator);

    let operator = env.operator(&[]).await;
    assert_eq!(operator.metric("pawl_reload_workloads_rolling").await.unwrap(), 1.0);
    assert_eq!(outcomes(&operator, "done").await, 0.0);
    env.release_pods(&held).await;
    until("it is done", async || outcomes(&operator, "done").await == 1.0).await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_rollout_that_fails_or_hangs_gets_one_warning() {
    let env = TestEnv::new().await;
    env.set_secret("db", "1").await;
    env.deploy(consumer("failing", &["db"])).await;
    env.patch("failing", json!({"spec": {"progressDeadlineSeconds": 1}})).await;
    env.set_secret("cache", "1").await;
    env.deploy(workload("StatefulSet", "hanging", &json!({AUTO: "true"}), &pod_using(&["cache"]))).await;
    // With the default timeout, the Deployment's controller reports the failure first, however slow it is.
    let operator = env.operator(&[]).await;
    env.set_secret("db", CRASH).await;
    env.event("failing", "RolloutFailed").await;
    drop(operator);

    // A StatefulSet has no deadline of its own. This one leaves its controller ample time to replace the pod.
    let operator = env.operator(&["--rollout-timeout", "25s"]).await;
    env.set_secret("cache", CRASH).await;
    let message = env.event("hanging", "RolloutTimedOut").await;
    assert!(["secret/cache", "hanging-0", "CrashLoopBackOff"].iter().all(|it| message.contains(it)), "{message}");
    drop(operator);

    let operator = env.operator(&["--rollout-timeout", "25s"]).await;
    env.quiesce(&operator).await;
    assert_eq!(env.reasons("failing").await, ["Reloaded", "RolloutFailed"]);
    assert_eq!(env.reasons("hanging").await, ["Reloaded", "RolloutTimedOut"]);
    env.set_secret("db", "2").await;
    env.runs_on("failing", "db", "2").await;
}

#[tokio::test]
async fn a_blocked_rollout_says_why_and_ends_when_the_block_is_lifted() {
    let env = TestEnv::new().await;
    env.set_secret("db", "1").await;
    let partition = json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}});
    let cases = [
        ("Deployment", "paused", json!({"paused": true}), "paused"),
        ("StatefulSet", "partition", partition, "partition 1"),
        ("DaemonSet", "on-delete", json!({"updateStrategy": {"type": "OnDelete"}}), "OnDelete"),
    ];
    for (kind, name, spec, _) in &cases {
        env.deploy(workload(kind, name, &json!({AUTO: "true"}), &pod_using(&["db"]))).await;
        env.patch(&format!("{kind}/{name}"), json!({"spec": spec})).await;
        env.rolled_out(&format!("{kind}/{name}")).await;
    }
    let operator = env.operator(&[]).await;
    env.set_secret("db", "2").await;
    for (_, name, _, cause) in &cases {
        let message = env.event(name, "RolloutBlocked").await;
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(outcomes(&operator, "done").await, 0.0);

    env.patch("paused", json!({"spec": {"paused": false}})).await;
    env.patch("StatefulSet/partition", json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}})).await;
    env.delete(&format!("Pod/{}", env.pods("on-delete").await[0].name_any())).await;
    until("all are done", async || outcomes(&operator, "done").await == 3.0).await;
    for (kind, name, ..) in &cases {
        assert_eq!(env.rollouts(&format!("{kind}/{name}")).await, 1);
    }
}

#[tokio::test]
async fn rollouts_queue_for_a_slot_even_across_a_crash() {
    let env = TestEnv::new().await;
    env.set_secret("db", "1").await;
    let (names, mut held) = (["a", "b", "c", "d", "e"], Vec::new());
    for name in names {
        env.deploy(consumer(name, &["db"])).await;
        held.push(env.hold_pods(name).await);
    }
    let started = async || {
        let stamps = futures::future::join_all(names.map(|name| env.stamp(name))).await;
        (0..names.len()).filter(|index| stamps[*index].is_some()).collect::<Vec<_>>()
    };
    let args = ["--max-concurrent-rollouts", "2", "--settle", "0"];
    let operator = env.operator(&args).await;
    env.set_secret("db", "2").await;
    until("two have started", async || started().await.len() >= 2).await;
    drop(operator);

    let operator = env.operator(&args).await;
    let mut released = Vec::new();
    while released.len() < names.len() {
        let expected = (released.len() + 2).min(names.len());
        let waiting = (names.len() - expected) as f64;
        until("the rest wait", async || operator.metric("pawl_reload_workloads_pending").await.unwrap() <= waiting)
            .await;
        let started = started().await;
        assert_eq!(started.len(), expected);
        let next = *started.iter().find(|index| !released.contains(*index)).unwrap();
        env.release_pods(&held[next]).await;
        released.push(next);
    }
    for name in names {
        env.runs_on(name, "db", "2").await;
        assert_eq!(env.rollouts(name).await, 1);
    }
}

#[tokio::test]
async fn a_rollout_that_outlasts_the_timeout_frees_its_slot() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("stuck").await;
    env.deploy_with_secret("next").await;
    let _operator = env.operator(&["--max-concurrent-rollouts", "1", "--rollout-timeout", "2s"]).await;
    env.set_secret("stuck", CRASH).await;
    env.event("stuck", "Reloaded").await;
    env.set_secret("next", "2").await;
    env.runs_on("next", "next", "2").await;
    env.event("stuck", "RolloutTimedOut").await;
}

#[tokio::test]
async fn a_failure_names_the_source_the_pod_and_its_reason_and_alerts_once() {
    let (env, receiver) = (TestEnv::new().await, Receiver::start().await.unwrap());
    env.deploy_with_secret("web").await;
    let url = format!("ALERT_WEBHOOK_URL={}", receiver.server.url("/"));
    let args = ["ALERT_ON_RELOAD=true", "ALERT_SINK=slack", &url];
    let operator = env.operator(&args).await;
    env.set_secret("web", CRASH).await;
    let pod = env.crashing_pod("web").await;
    env.patch("web", json!({"spec": {"progressDeadlineSeconds": 1}})).await;

    let (words, event) =
        (["secret/web", &pod, "CrashLoopBackOff", "exit code 1"], env.event("web", "RolloutFailed").await);
    let said = env.assert_problem("deploy/web", &words).await;
    let alerts =
        || receiver.deliveries().into_iter().map(|it| it.body).filter(|it| it.contains(&pod)).collect::<Vec<_>>();
    let alert = until_some("it alerts", async || alerts().pop()).await;
    for text in [&event, &said, &alert] {
        // The pod's termination message quotes the value.
        assert!(words.iter().all(|word| text.contains(word)) && !text.contains(CRASH), "{text}");
    }
    drop(operator);

    let operator = env.operator(&args).await;
    logged(&operator, "RolloutFailed").await;
    env.quiesce(&operator).await;
    assert_eq!(alerts().len(), 1);
}
