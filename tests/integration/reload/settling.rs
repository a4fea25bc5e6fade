//! When a restart comes, and when someone else's rollout makes it needless. The reload crate's simulation tests the
//! settle time itself.

use std::time::Duration;

use pawl_sandbox::Operator;
use pawl_sandbox::node::CRASH;
use pawl_sandbox::objects::{consumer, pod_using, workload};
use serde_json::json;

use crate::harness::*;

const KINDS: [&str; 3] = ["Deployment/a", "StatefulSet/b", "DaemonSet/c"];

async fn one_of_each_kind(env: &TestEnv) {
    env.set_secret("db", "1").await;
    for object in KINDS {
        let (kind, name) = object.split_once('/').unwrap();
        env.deploy(workload(kind, name, &json!({AUTO: "true"}), &pod_using(&["db"]))).await;
    }
}

/// Sets or removes a pause period that outlasts the test. Unlike the settle time, it can end while the operator runs.
async fn set_pause(env: &TestEnv, workload: &str, is_paused: bool) {
    env.annotate(workload, "deployment.reloader.stakater.com/pause-period", is_paused.then_some("1h")).await;
}

#[tokio::test]
async fn two_sources_edited_within_the_settle_time_restart_once() {
    let env = TestEnv::new().await;
    env.set_secret("a", "1").await;
    env.set_secret("b", "1").await;
    env.deploy(consumer("web", &["a", "b"])).await;
    let operator = env.settling_operator().await;
    env.set_secret("a", "2").await;
    pending(&operator, 1).await;
    env.set_secret("b", "2").await;
    drop(operator);
    assert_eq!(env.stamp("web").await, None);
    let operator = env.operator(&[]).await;
    env.runs_on("web", "b", "2").await;
    pending(&operator, 0).await;
    let message = env.event("web", "Reloaded").await;
    assert!(message.contains("'a'") && message.contains("secret/b"), "{message}");
    assert_eq!(env.rollouts("web").await, 1);
}

#[tokio::test]
async fn at_settle_zero_the_pods_end_on_the_second_of_two_quick_edits() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let operator = env.operator(&["--settle", "0", "--flap-limit", "0"]).await;
    for round in 0..3 {
        // The first edit's pod has read it before the second is made.
        env.set_secret("web", &format!("first-{round}")).await;
        let first = Some(format!("first-{round}"));
        until("a pod starts", async || env.values("web", "secret/web", "key").await.contains(&first)).await;
        env.set_secret("web", &format!("second-{round}")).await;
        env.runs_on("web", "web", &format!("second-{round}")).await;
    }
    env.set_secret("web", "third").await;
    env.set_secret("web", "fourth").await;
    env.runs_on("web", "web", "fourth").await;
    env.quiesce(&operator).await;
    assert!((7..=8).contains(&env.rollouts("web").await));
}

async fn set_images(env: &TestEnv) {
    for object in KINDS {
        env.set_image(object, "app:2").await;
    }
}

async fn only_the_image_has_rolled(env: &TestEnv, operator: Operator) {
    let skipped = || operator.process.output().matches("no restart: a rollout").count();
    until("all three are settled", async || skipped() == 3).await;
    for object in KINDS {
        env.runs_on(object, "db", "2").await;
        assert_eq!((env.rollouts(object).await, env.stamp(object).await), (1, None), "{object}");
    }
    drop(operator);
    env.quiesce(&env.operator(&[]).await).await;
    assert_eq!(env.rollouts(KINDS[0]).await, 1, "the receipt was not advanced");
}

#[tokio::test]
async fn a_secret_and_then_the_image_seconds_later_roll_once() {
    let env = TestEnv::new().await;
    one_of_each_kind(&env).await;
    for object in KINDS {
        set_pause(&env, object, true).await;
    }
    let operator = env.operator(&[]).await;
    env.set_secret("db", "2").await;
    pending(&operator, 3).await;
    // The gap is this test's input.
    tokio::time::sleep(Duration::from_millis(2100)).await;
    set_images(&env).await;
    only_the_image_has_rolled(&env, operator).await;
}

#[tokio::test]
async fn a_secret_and_then_the_image_at_once_roll_once() {
    let env = TestEnv::new().await;
    one_of_each_kind(&env).await;
    let (operator, proxy) = env.proxied_operator().await;
    proxy.stall(Some("/secrets"));
    env.set_secret("db", "2").await;
    set_images(&env).await;
    for object in KINDS {
        env.rolled_out(object).await;
    }
    proxy.stall(None);
    only_the_image_has_rolled(&env, operator).await;
}

#[tokio::test]
async fn a_change_is_not_lost_when_the_rollout_that_covered_it_is_undone() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    env.set_secret("broken", CRASH).await;
    let (operator, proxy) = env.proxied_operator().await;
    proxy.stall(Some("/secrets"));
    env.set_secret("web", "2").await;
    env.apply(consumer("web", &["web", "broken"])).await;
    until("the rollout has begun", async || env.pods("web").await.len() == 2).await;
    proxy.stall(None);
    // A later change's restart shows that web's settle time is over.
    env.deploy_with_secret("later").await;
    env.adopted("later").await;
    env.set_secret("later", "2").await;
    env.runs_on("later", "later", "2").await;
    assert_eq!((env.stamp("web").await, env.pods("web").await.len()), (None, 2));

    env.kubectl(&["rollout", "undo", "deployment/web"], &json!(null));
    env.runs_on("web", "web", "2").await;
    pending(&operator, 0).await;
    assert_eq!(env.rollouts("web").await, 2);
}

#[tokio::test]
async fn the_image_and_then_the_secret_roll_twice() {
    let env = TestEnv::new().await;
    one_of_each_kind(&env).await;
    let operator = env.operator(&[]).await;
    for object in KINDS {
        env.set_image(object, "app:2").await;
        env.rolled_out(object).await;
    }
    env.set_secret("db", "2").await;
    env.quiesce(&operator).await;
    for object in KINDS {
        env.runs_on(object, "db", "2").await;
        assert_eq!(env.rollouts(object).await, 2, "{object}");
    }
}

#[tokio::test]
async fn data_that_goes_back_restarts_only_where_a_pod_may_have_read_it() {
    let env = TestEnv::new().await;
    env.set_secret("db", "1").await;
    for name in ["calm", "upgraded", "scaled"] {
        env.deploy(consumer(name, &["db"])).await;
        set_pause(&env, name, true).await;
    }
    let operator = env.operator(&[]).await;
    let is_due = async || env.adopted("calm").await["sources"]["secret/db"]["due"] == true;
    env.set_secret("db", "2").await;
    pending(&operator, 3).await;
    until("it is due", &is_due).await;
    env.set_image("upgraded", "app:2").await;
    env.patch("scaled", json!({"spec": {"replicas": 2}})).await;
    env.runs_on("upgraded", "db", "2").await;
    env.rolled_out("scaled").await;
    env.set_secret("db", "1").await;
    until("the operator has seen the data go back", async || !is_due().await).await;
    for name in ["calm", "upgraded", "scaled"] {
        set_pause(&env, name, false).await;
    }

    pending(&operator, 0).await;
    for (name, rollouts) in [("calm", 0), ("upgraded", 2), ("scaled", 1)] {
        env.runs_on(name, "db", "1").await;
        assert_eq!(env.rollouts(name).await, rollouts, "{name}");
    }
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_writers_that_never_stop_cause_few_restarts_and_a_warning() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let operator = env.operator(&["--settle", "0", "--flap-limit", "3"]).await;
    let alternate = async || {
        for value in ["left", "right"] {
            env.set_secret("web", value).await;
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
    };
    until("it warns", async || {
        alternate().await;
        env.reasons("web").await.contains(&"Flapping".into())
    })
    .await;
    // Not by ReplicaSets: the Deployment's controller may skip a template that is replaced at once.
    let restarts = async || env.adopted("web").await["restart"]["recent"].as_array().unwrap().len();
    assert_eq!(restarts().await, 3);

    // The count is in the receipt, so a new operator keeps the slower pace.
    drop(operator);
    let operator = env.operator(&["--settle", "0", "--flap-limit", "3"]).await;
    for _ in 0..10 {
        alternate().await;
    }
    env.rolled_out("web").await;
    env.set_secret("web", "last").await;
    env.runs_on("web", "web", "last").await;
    pending(&operator, 0).await;
    assert_eq!(restarts().await, 4);
    assert_eq!(env.reasons("web").await.iter().filter(|it| *it == "Flapping").count(), 1);
}

#[tokio::test]
async fn continuous_changes_delay_a_restart_only_up_to_a_limit() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let _operator = env.operator(&["--settle", "500ms"]).await;
    let (mut round, started) = (0, std::time::Instant::now());
    until("it restarts", async || {
        round += 1;
        env.set_secret("web", &format!("value-{round}")).await;
        env.stamp("web").await.is_some()
    })
    .await;
    assert!(started.elapsed().as_millis() >= 500, "it has not waited for the data to settle");
}
