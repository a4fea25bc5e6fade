//! Restarts by eviction.

use pawl_sandbox::objects::{pod_using, workload};
use serde_json::json;

use crate::scene::*;

#[tokio::test]
async fn the_evict_strategy_replaces_each_pod_once_within_its_budget_and_across_a_crash() {
    let scene = Scene::new().await;
    scene.set("db", "1").await;
    let mut manifest = workload(
        "StatefulSet",
        "db",
        &json!({AUTO: "true", "pawl.dev/restart-strategy": "evict"}),
        &pod_using(&["db"]),
    );
    (manifest["spec"]["replicas"], manifest["spec"]["updateStrategy"]) = (2.into(), json!({"type": "OnDelete"}));
    scene.deploy(manifest).await;
    let annotations = json!({AUTO: "true", "reloader.stakater.com/rollout-strategy": "restart"});
    scene.deploy(workload("Deployment", "web", &annotations, &pod_using(&["db"]))).await;
    scene.set_budget("db", 0).await;
    let operator = scene.operator(&[]).await;
    scene.set("db", "2").await;
    scene.runs_on("web", "db", "2").await;
    assert!(scene.event("db", "RolloutBlocked").await.contains("disruption budget db-budget"));
    drop(operator);

    scene.set_budget("db", 1).await;
    let operator = scene.operator(&[]).await;
    scene.runs_on("StatefulSet/db", "db", "2").await;
    until("it is done", async || {
        operator.process.output().lines().any(|it| it.contains("is done") && it.contains("\"db\""))
    })
    .await;
    scene.quiesce(&operator).await;
    assert_eq!(scene.requests().iter().filter(|it| it.resource == "pods/eviction" && it.code == 201).count(), 3);
    for object in ["StatefulSet/db", "web"] {
        assert_eq!((scene.stamp(object).await, scene.rollouts(object).await), (None, 0));
    }
    assert_eq!(scene.reasons("web").await, ["Reloaded"]);
}

#[tokio::test]
async fn a_stamp_that_the_owner_takes_back_is_reported_and_not_written_again() {
    let scene = Scene::new().await;
    scene.pair("web").await;

    let operator = scene.operator(&[]).await;
    // The new pod never becomes ready, so the old one stays.
    scene.set("web", pawl_sandbox::node::CRASH).await;
    until("it restarts", async || scene.pods("web").await.len() == 2).await;
    scene.patch("web", json!({"spec": {"template": {"metadata": {"annotations": {STAMP: null}}}}})).await;
    assert!(scene.event("web", "RolloutReverted").await.contains("pawl.dev/restart-strategy=evict"));
    scene.quiesce(&operator).await;
    assert_eq!((scene.stamp("web").await, scene.patches("web")), (None, 2));
}
