//! Data that goes back to what running pods have started on.

use pawl_sandbox::node::CRASH;
use pawl_sandbox::objects::{consumer, pod_using, workload};
use serde_json::{Value, json};

use crate::harness::*;

async fn template(env: &TestEnv, workload: &str) -> Value {
    env.get(workload).await["spec"]["template"].take()
}

async fn assert_wait_succeeds(env: &TestEnv, source: &str) {
    let (code, said) = env.command(&["wait", source], "").await;
    assert_eq!(code, 0, "{said}");
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_failed_rollout_returns_to_its_old_pods_with_each_marker_even_after_a_crash() {
    for marker in [&[][..], &["--reload-strategy=annotations"], &["--reload-strategy=env-vars"]] {
        let (env, args) = (TestEnv::new().await, [marker, &["--flap-limit=0"]].concat());
        env.deploy_with_secret("web").await;
        let mut operator = env.operator(&args).await;
        // First the old pods have no stamp and no marker, and then they have both.
        for good in ["1", "2"] {
            env.rotate_and_wait("web", good).await;
            pending(&operator, 0).await;
            env.reaches_state("web", "Current").await;
            let before = (env.pod_uids("web").await, template(&env, "web").await);
            env.set_secret("web", CRASH).await;
            env.crashing_pod("web").await;
            drop(operator);
            env.set_secret("web", good).await;
            operator = env.operator(&args).await;
            env.runs_on("web", "web", good).await;
            env.quiesce(&operator).await;
            assert_eq!((env.pod_uids("web").await, template(&env, "web").await), before);
            assert_wait_succeeds(&env, "secret/web").await;
        }
        assert_eq!(env.reasons("web").await, ["Reloaded"; 5]);
    }
}

#[tokio::test]
async fn a_stateful_set_keeps_its_old_pods_after_two_bad_values() {
    let env = TestEnv::new().await;
    env.set_secret("db", "1").await;
    let mut set = workload("StatefulSet", "db", &json!({AUTO: "true"}), &pod_using(&["db"]));
    set["spec"]["replicas"] = 2.into();
    env.deploy(set).await;
    let (operator, first) = (env.operator(&[]).await, env.get("Pod/db-0").await["metadata"]["uid"].take());
    for other in ["a", "b"] {
        env.apply(pawl_sandbox::objects::secret("db", &[("key", CRASH), ("other", other)])).await;
        let values = async || env.values("StatefulSet/db", "secret/db", "other").await;
        until("the last pod has it", async || values().await.contains(&Some(other.into()))).await;
    }
    env.set_secret("db", "1").await;
    env.runs_on("StatefulSet/db", "db", "1").await;
    env.quiesce(&operator).await;
    assert_eq!((env.get("Pod/db-0").await["metadata"]["uid"].take(), env.stamp("StatefulSet/db").await), (first, None));
}

#[tokio::test]
async fn an_old_pod_that_has_started_on_the_bad_data_is_not_returned_to() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let (operator, old) = (env.operator(&[]).await, env.pods("web").await.remove(0).metadata.name.unwrap());
    env.set_secret("web", CRASH).await;
    env.crashing_pod("web").await;
    env.delete(&format!("Pod/{old}")).await;
    until("both pods crash", async || {
        env.values("web", "secret/web", "key").await == [CRASH; 2].map(|it| Some(it.into()))
    })
    .await;
    env.set_secret("web", "1").await;
    env.runs_on("web", "web", "1").await;
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("web").await, 2);
}

#[tokio::test]
async fn a_pod_that_the_watch_has_not_shown_yet_still_gets_its_restart() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    env.annotate("web", "deployment.reloader.stakater.com/pause-period", Some("1h")).await;
    let (operator, proxy) = env.proxied_operator().await;
    proxy.stall(Some("/pods"));
    env.set_secret("web", "2").await;
    until("it is due", async || env.adopted("web").await["sources"]["secret/web"]["due"] == true).await;
    env.delete(&format!("Pod/{}", env.pods("web").await.remove(0).metadata.name.unwrap())).await;
    env.runs_on("web", "web", "2").await;
    env.set_secret("web", "1").await;
    env.quiesce_but(&operator, 1).await;
    env.annotate("web", "deployment.reloader.stakater.com/pause-period", None).await;
    env.runs_on("web", "web", "1").await;
}

#[tokio::test]
async fn a_rollback_of_template_and_data_together_leaves_the_old_pods_alone() {
    // Pawl may see the template go back before it sees the data go back.
    for is_data_late in [false, true] {
        let env = TestEnv::new().await;
        env.deploy_with_secret("web").await;
        let ((operator, proxy), old) = (env.proxied_operator().await, env.pod_uids("web").await);
        // Pawl sees the upgrade's two writes at once, however long the test takes between them.
        proxy.stall(Some("/secrets"));
        env.set_secret("web", CRASH).await;
        let mut upgraded = consumer("web", &["web"]);
        upgraded["spec"]["template"]["spec"]["containers"][0]["image"] = "app:2".into();
        env.apply(upgraded).await;
        env.crashing_pod("web").await;
        proxy.stall(None);
        until("it is due", async || env.adopted("web").await["sources"]["secret/web"]["due"] == true).await;
        proxy.stall(is_data_late.then_some("/secrets"));
        env.set_secret("web", "1").await;
        env.apply(consumer("web", &["web"])).await;
        env.rolled_out("web").await;
        proxy.stall(None);

        env.quiesce(&operator).await;
        env.rolled_out("web").await;
        assert_eq!((env.pod_uids("web").await, env.stamp("web").await), (old, None));
        assert_wait_succeeds(&env, "secret/web").await;
    }
}

#[tokio::test]
async fn pods_that_lack_a_source_which_came_with_the_bad_change_are_not_returned_to() {
    let env = TestEnv::new().await;
    env.set_secret("web", "1").await;
    let mut web = consumer("web", &["web", "extra"]);
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"][1]["secretRef"]["optional"] = true.into();
    env.deploy(web).await;
    drop(env.operator(&[]).await);
    tokio::join!(env.set_secret("web", CRASH), env.set_secret("extra", "1"));
    let _operator = env.operator(&[]).await;
    env.crashing_pod("web").await;
    env.set_secret("web", "1").await;
    env.runs_on("web", "extra", "1").await;
    env.runs_on("web", "web", "1").await;
}

#[tokio::test]
async fn a_pod_that_started_on_a_value_which_pawl_never_read_is_not_returned_to() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let (_operator, proxy) = env.proxied_operator().await;
    proxy.stall(Some("/secrets"));
    env.set_secret("web", "unread").await;
    env.delete(&format!("Pod/{}", env.pods("web").await.remove(0).metadata.name.unwrap())).await;
    env.runs_on("web", "web", "unread").await;
    env.set_secret("web", CRASH).await;
    proxy.stall(None);
    env.crashing_pod("web").await;
    env.set_secret("web", "1").await;
    env.runs_on("web", "web", "1").await;
}
