//! `pause-period`, and a source that many workloads share.

use futures::{StreamExt, future::join_all};
use kube::api::{WatchEvent, WatchParams};

use super::*;

const PAUSE: &str = "deployment.reloader.stakater.com/pause-period";
const PAUSED_AT: &str = "deployment.reloader.stakater.com/paused-at";

#[tokio::test]
async fn a_pause_period_gathers_changes_on_any_kind_and_outlasts_a_crash() {
    let (env, set) = (TestEnv::new().await, "StatefulSet/db");
    env.set_secret("db", "1").await;
    env.deploy(workload("StatefulSet", "db", &json!({AUTO: "true", PAUSE: "1h"}), &pod_using(&["db"]))).await;
    env.deploy(annotated(consumer("typo", &["db"]), PAUSE, "5")).await;
    let operator = env.operator(&[]).await;
    env.set_secret("db", "2").await;
    let start = until_some("the pause has begun", async || env.adopted(set).await["pausedAt"].as_i64()).await;
    env.runs_on("typo", "db", "2").await;
    assert!(env.event("typo", "InvalidAnnotation").await.contains("pause-period"));
    drop(operator);
    env.set_secret("db", "3").await;
    let operator = env.operator(&[]).await;
    env.runs_on("typo", "db", "3").await;
    assert_eq!((env.stamp(set).await, env.adopted(set).await["pausedAt"].as_i64()), (None, Some(start)));

    let seconds = jiff::Timestamp::now().as_second() - start + 2;
    env.annotate(set, PAUSE, Some(&format!("{seconds}s"))).await;
    env.runs_on(set, "db", "3").await;
    env.quiesce(&operator).await;
    assert!(env.stamp(set).await.unwrap().parse::<jiff::Timestamp>().unwrap().as_second() >= start + seconds - 1);
    assert_eq!((env.rollouts(set).await, &env.adopted(set).await["pausedAt"]), (1, &Value::Null));
}

#[tokio::test]
async fn a_deployment_that_reloader_left_paused_is_resumed_and_no_other() {
    let env = TestEnv::new().await;
    let now = format!("{:.0}", jiff::Timestamp::now());
    for (name, annotations) in [
        ("left", json!({PAUSE: "5m", PAUSED_AT: "2026-01-01T00:00:00Z"})),
        ("recent", json!({PAUSE: "1h", PAUSED_AT: now})),
        ("by-hand", json!({PAUSE: "1s"})),
    ] {
        env.deploy_with_secret(name).await;
        env.patch(name, json!({"metadata": {"annotations": annotations}, "spec": {"paused": true}})).await;
    }
    env.deploy_with_secret("resumed").await;
    env.annotate("resumed", PAUSED_AT, Some("2026-01-01T00:00:00Z")).await;
    let operator = env.operator(&[]).await;
    env.event("left", "Resumed").await;
    let is_unmarked = async || env.get("resumed").await["metadata"]["annotations"][PAUSED_AT].is_null();
    until("a later pause is not taken for Reloader's", is_unmarked).await;
    env.quiesce(&operator).await;
    let left = env.get("left").await;
    assert_eq!([&left["spec"]["paused"], &left["metadata"]["annotations"][PAUSED_AT]], [&Value::Null; 2]);
    assert_eq!(
        [env.get("recent").await["spec"]["paused"].take(), env.get("by-hand").await["spec"]["paused"].take()],
        [true; 2]
    );
    assert_eq!(env.rollouts("left").await, 0);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_fifty_consumers_of_one_bundle_roll_five_at_a_time() {
    let (env, names) = (TestEnv::new().await, (0..50).map(|index| format!("app-{index}")).collect::<Vec<_>>());
    env.set_secret("bundle", "1").await;
    join_all(names.iter().map(|name| env.apply(consumer(name, &["bundle"])))).await;
    for name in &names {
        env.rolled_out(name).await;
    }
    let _operator = env.operator(&["--max-concurrent-rollouts", "5"]).await;
    let deployments = objects::api(&env.client, &env.namespace, "apps/v1", "Deployment").unwrap();
    let version = deployments.list_metadata(&Default::default()).await.unwrap().metadata.resource_version.unwrap();
    let mut versions = deployments.watch(&WatchParams::default().timeout(200), &version).await.unwrap().boxed();
    env.set_secret("bundle", "2").await;

    // Every version of every Deployment, in the order in which they were written.
    let (mut is_done, mut most) = (std::collections::HashMap::new(), 0);
    while is_done.values().filter(|done| **done).count() < names.len() {
        let WatchEvent::Modified(deployment) = versions.next().await.unwrap().unwrap() else { continue };
        let deployment = json!(deployment);
        let (status, metadata) = (&deployment["status"], &deployment["metadata"]);
        if deployment["spec"]["template"]["metadata"]["annotations"][STAMP].is_string() {
            let is_whole = ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == 1);
            is_done.insert(
                metadata["name"].to_string(),
                is_whole && status["observedGeneration"] == metadata["generation"],
            );
            most = most.max(is_done.values().filter(|done| !**done).count());
        }
    }
    assert_eq!(most, 5);
    // Events are written in the background, so the last may come after its rollout.
    let events = || env.requests().iter().filter(|it| it.verb == "create" && it.resource == "events").count();
    until("each restart has its Event", async || events() >= 50).await;
    assert_eq!(events(), 50);
}
