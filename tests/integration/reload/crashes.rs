//! No restart is missed or repeated, whatever fails.

use pawl_sandbox::objects::consumer;
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn a_change_while_the_operator_is_down_restarts_its_consumer_once() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    env.deploy_with_secret("other").await;
    drop(env.operator(&[]).await);
    let other = env.get("other").await["metadata"]["generation"].clone();

    env.set_secret("web", "2").await;
    let operator = env.operator(&[]).await;
    env.runs_on("web", "web", "2").await;
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("web").await, 1);
    assert_eq!(env.reasons("web").await, ["Reloaded"]);
    assert_eq!(env.get("other").await["metadata"]["generation"], other);
}

#[tokio::test]
async fn a_restarted_operator_writes_nothing() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let operator = env.operator(&[]).await;
    env.set_secret("web", "2").await;
    env.runs_on("web", "web", "2").await;
    env.event("web", "Reloaded").await;
    drop(operator);

    let before = env.requests().len();
    drop(env.operator(&[]).await);
    env.quiesce(&env.operator(&[]).await).await;
    let writes: Vec<_> = env.requests().split_off(before).into_iter().filter(|it| it.is_write()).collect();
    assert_eq!(writes, []);
    assert_eq!(env.rollouts("web").await, 1);
}

#[tokio::test]
async fn two_operators_restart_once_between_them() {
    let env = TestEnv::new().await;
    let names = ["a", "b", "c"];
    env.set_secret("shared", "0").await;
    for name in names {
        env.deploy(consumer(name, &["shared"])).await;
    }
    let args = ["--settle", "0", "--flap-limit", "0"];
    let (first, second) = tokio::join!(env.operator(&args), env.operator(&args));
    for round in 1..=4 {
        env.set_secret("shared", &round.to_string()).await;
        for name in names {
            env.runs_on(name, "shared", &round.to_string()).await;
        }
    }
    env.quiesce(&first).await;
    env.quiesce(&second).await;
    for name in names {
        assert_eq!(env.rollouts(name).await, 4);
        assert_eq!(env.reasons(name).await, ["Reloaded"; 4]);
        assert_eq!(env.patches(name), 5, "one adoption and four restarts");
    }
}

#[tokio::test]
async fn an_operator_whose_watch_still_shows_a_source_ignored_leaves_it_in_the_receipt() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    env.annotate("Secret/web", "reloader.stakater.com/ignore", Some("true")).await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    proxy.stall(Some("/secrets"));
    let current = env.operator(&[]).await;
    let lagging = env
        .spawn_behind(&proxy, &["--namespaces", &env.namespace, "--operator-namespace", &env.operator_namespace])
        .await;
    lagging.ready().await.unwrap();
    env.quiesce(&current).await;

    env.annotate("Secret/web", "reloader.stakater.com/ignore", None).await;
    until("it is adopted", async || env.adopted("web").await["sources"]["secret/web"].is_object()).await;
    env.quiesce(&current).await;
    assert_eq!(env.patches("web"), 2, "the workload's adoption, and the source's");
    env.set_secret("web", "2").await;
    env.runs_on("web", "web", "2").await;
    proxy.stall(None);
    env.quiesce(&current).await;
    assert_eq!(env.rollouts("web").await, 1);
}

#[tokio::test]
async fn an_operator_that_resumes_with_a_stale_cache_repeats_no_restart() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let (mut sleeper, proxy) = env.proxied_operator().await;
    proxy.stall(Some("/deployments"));
    sleeper.process.freeze().unwrap();
    env.set_secret("web", "2").await;

    let other = env.operator(&[]).await;
    env.runs_on("web", "web", "2").await;
    env.set_secret("web", "3").await;
    env.runs_on("web", "web", "3").await;
    drop(other);
    let attempts = || proxy.writes().iter().filter(|it| it.ends_with("/deployments/web")).count();
    let before = attempts();
    sleeper.process.thaw().unwrap();
    until("it acts on its old view", async || attempts() > before).await;
    proxy.stall(None);
    env.quiesce(&sleeper).await;
    assert_eq!(env.rollouts("web").await, 2);
}

#[tokio::test]
async fn an_event_that_was_not_written_is_written_by_the_next_operator() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    env.grant(Some(&env.namespace), shipped(&["reload"], &["events"])).await;
    let operator = env.operator(&[]).await;
    env.set_secret("web", "2").await;
    env.runs_on("web", "web", "2").await;
    logged(&operator, "cannot write Events").await;
    drop(operator);

    env.allow(Some(&env.namespace), &["reload"], &[]).await;
    let _operator = env.operator(&[]).await;
    assert!(env.event("web", "Reloaded").await.contains("'web' of type 'SECRET'"));
    assert_eq!(env.rollouts("web").await, 1);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_it_outlives_a_restart_of_the_api_server_and_an_expired_watch() {
    let env = TestEnv::isolated().await;
    for name in ["edited", "recreated", "untouched", "deleted"] {
        env.deploy_with_secret(name).await;
    }
    // Cluster-wide and with every default, so the operator's namespace is made too.
    let mut rules = shipped(&["reload"], &[]);
    let create = json!({"apiGroups": [""], "resources": ["namespaces", "secrets"], "verbs": ["create"]});
    rules.push(create);
    env.grant(None, rules).await;
    let mut operator = env.unscoped_operator(&[]).await;
    env.kubectl(&["get", "secret", "pawl-key", "-n", "pawl-system"], &json!(null));

    env.sandbox.restart_api_server().await.unwrap();
    env.set_secret("edited", "2").await;
    env.runs_on("edited", "edited", "2").await;

    // A new API server has no history, so a watch from before these writes cannot be resumed.
    operator.process.freeze().unwrap();
    env.sandbox.restart_api_server().await.unwrap();
    env.set_secret("edited", "3").await;
    env.delete("Secret/recreated").await;
    env.set_secret("recreated", "2").await;
    env.delete("deleted").await;
    env.sandbox.restart_api_server().await.unwrap();
    let lists = || env.requests().iter().filter(|it| it.verb == "list" && it.resource == "secrets").count();
    let lists_before = lists();
    operator.process.thaw().unwrap();

    env.runs_on("edited", "edited", "3").await;
    env.runs_on("recreated", "recreated", "2").await;
    until("the deletion is seen", async || operator.metric("pawl_reload_workloads_tracked").await.unwrap() == 3.0)
        .await;
    env.quiesce(&operator).await;
    assert!(lists() > lists_before, "the watch did not expire");
    for (name, rollouts) in [("edited", 2), ("recreated", 1), ("untouched", 0)] {
        assert_eq!(env.rollouts(name).await, rollouts, "{name}");
    }
}
