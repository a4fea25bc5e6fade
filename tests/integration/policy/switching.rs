//! Turning hot reload on sets a variable in the pods. Turning it off leaves nothing behind.

use pawl_sandbox::node::FROZEN;

use super::{services::key_in_use, *};

/// `web` without the variable, with a variable of its own and a container that mounts nothing hot.
fn plain_web() -> Value {
    let mut manifest = web("rust");
    container(&mut manifest)["env"] = json!([{"name": "OWN", "value": "1"}]);
    manifest["spec"]["template"]["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "other", "image": "x"}));
    manifest
}

async fn template(env: &TestEnv) -> Value {
    let mut template = env.get("web").await["spec"]["template"].take();
    let annotations = template["metadata"].as_object_mut().unwrap().entry("annotations").or_insert(json!({}));
    annotations.as_object_mut().unwrap().remove(STAMP);
    template
}

#[tokio::test]
async fn a_source_that_cannot_be_read_yet_neither_makes_the_policy_ready_nor_takes_the_variable_away() {
    let env = TestEnv::new().await;
    services::install(&env);
    tokio::join!(env.set_secret("llm", "key-0001"), env.set_secret("tls", "1"));
    env.deploy(plain_web()).await;
    env.set_policy(hot(announce_only())).await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    let arguments = ["--namespaces", &env.namespace, "--operator-namespace", &env.operator_namespace, "--settle=0"];
    for rollouts_before in [0, 1] {
        proxy.throttle("/secrets/llm", usize::MAX);
        let operator = env.spawn_behind(&proxy, &arguments).await;
        env.adopted("web").await;
        env.quiesce(&operator).await;
        assert_eq!(env.rollouts("web").await, rollouts_before);
        env.ready_reason(POLICY, ["Applying", "Applied"][rollouts_before]).await;

        proxy.throttle("", 0);
        until("it is hot", async || env.adopted("web").await["sources"]["secret/llm"]["hot"] == true).await;
        env.ready_reason(POLICY, "Applied").await;
        assert_eq!(env.rollouts("web").await, 1);
        stop(operator).await;
        // So that the next operator cannot know what was hot.
        env.annotate("web", pawl_api::annotations::RECEIPT, None).await;
    }
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_turning_it_on_or_off_causes_one_rollout_and_leaves_nothing_behind() {
    let env = TestEnv::new().await;
    let mut manifest = plain_web();
    manifest["metadata"]["annotations"][AUTO] = "true".into();
    let operator = env.deploy_with_policy(manifest, json!({})).await;
    let original = template(&env).await;
    let switch = async |spec: Value, rollouts: usize| {
        env.set_policy(spec).await;
        env.ready_reason(POLICY, "Applied").await;
        assert_eq!(env.rollouts("web").await, rollouts);
    };

    switch(hot(both()), 1).await;
    let containers = template(&env).await["spec"]["containers"].take();
    assert_eq!(containers[0]["env"], json!([{"name": "OWN", "value": "1"}, {"name": VARIABLE, "value": "true"}]));
    assert_eq!(containers[1]["env"], Value::Null);
    env.set_secret("llm", "key-0002").await;
    env.event("web", "HotReloaded").await;
    assert_eq!(key_in_use(&env.pods("web").await[0]).await, "0002");

    let mut off = hot(both());
    off["hotReload"]["enabled"] = false.into();
    switch(off, 2).await;
    assert_eq!(template(&env).await, original);
    env.set_secret("llm", "key-0003").await;
    env.runs_on("web", "llm", "key-0003").await;

    switch(hot(both()), 4).await;
    switch(hot(json!({"announceEnv": "RENAMED"})), 5).await;
    assert_eq!(template(&env).await["spec"]["containers"][0]["env"][1], json!({"name": "RENAMED", "value": "true"}));
    env.delete(POLICY).await;
    until("the variable is gone", async || template(&env).await == original).await;
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("web").await, 6);
}

#[tokio::test]
async fn a_policy_deleted_while_pawl_is_down_releases_its_workload() {
    let env = TestEnv::new().await;
    let mut manifest = plain_web();
    container(&mut manifest).as_object_mut().unwrap().remove("env");
    let operator = env.deploy_with_policy(manifest, hot(both())).await;
    env.event("web", "HotReloadSwitched").await;
    drop(operator);
    env.delete(POLICY).await;
    let operator = env.operator(&[]).await;
    until("the receipt is gone", async || env.receipt("web").await.is_none()).await;
    env.quiesce(&operator).await;
    let template = template(&env).await;
    assert_eq!(
        (&template["metadata"]["annotations"], &template["spec"]["containers"][0]["env"]),
        (&json!({}), &Value::Null)
    );
    assert_eq!(env.reasons("web").await, ["HotReloadSwitched"; 2]);
}

#[tokio::test]
async fn switching_off_restarts_for_a_change_that_is_not_yet_confirmed() {
    tokio::join!(switch_off_before_the_confirmation(false), switch_off_before_the_confirmation(true));
}

async fn switch_off_before_the_confirmation(by_deletion: bool) {
    let env = TestEnv::new().await;
    let _operator = env.deploy_with_policy(web("rust"), hot(both())).await;
    let pod = format!("Pod/{}", env.pods("web").await[0].metadata.name.clone().unwrap());
    env.annotate(&pod, FROZEN, Some("")).await;
    env.set_secret("llm", "key-0002").await;
    until("it nudges", async || env.get(&pod).await["metadata"]["annotations"]["pawl.dev/refresh"].is_string()).await;
    if by_deletion {
        env.delete(POLICY).await;
    } else {
        env.set_policy(json!({})).await;
    }
    env.runs_on("web", "llm", "key-0002").await;
    assert_eq!(env.rollouts("web").await, 1);
    assert_eq!(template(&env).await["spec"]["containers"][0]["env"][0]["name"], VARIABLE, "the user's own stays");
}

#[tokio::test]
async fn an_owner_that_keeps_removing_the_variable_causes_no_loop() {
    let env = TestEnv::new().await;
    let operator = env.deploy_with_policy(plain_web(), hot(announce_only())).await;
    for _ in 0..3 {
        until("Pawl has set it", async || template(&env).await["spec"]["containers"][0]["env"][1].is_object()).await;
        env.kubectl(&["set", "env", "deployment/web", &format!("{VARIABLE}-")], &Value::Null);
    }
    env.ready_reason(POLICY, "AnnounceReverted").await;
    env.rolled_out("web").await;
    env.set_secret("llm", "key-0002").await;
    env.runs_on("web", "llm", "key-0002").await;
    env.quiesce(&operator).await;
    assert_eq!(env.reasons("web").await.iter().filter(|it| *it == "HotReloadSwitched").count(), 3);
}

#[tokio::test]
async fn two_operators_switch_and_reload_once_between_them() {
    let env = TestEnv::new().await;
    let first = env.deploy_with_policy(plain_web(), json!({})).await;
    let second = env.operator(&[]).await;
    env.set_policy(hot(both())).await;
    env.ready_reason(POLICY, "Applied").await;
    env.rolled_out("web").await;
    env.set_secret("llm", "key-0002").await;
    env.event("web", "HotReloaded").await;
    env.quiesce(&first).await;
    env.quiesce(&second).await;
    assert_eq!(env.reasons("web").await, ["HotReloadSwitched", "HotReloaded"]);
}

#[tokio::test]
async fn a_governed_workload_is_left_alone_while_policies_cannot_be_seen() {
    let env = TestEnv::new().await;
    drop(env.deploy_with_policy(plain_web(), hot(both())).await);
    env.grant(Some(&env.namespace), shipped(&["reload"], &["reloadpolicies"])).await;
    let patches = env.patches("web");
    env.quiesce(&env.operator(&[]).await).await;
    assert_eq!(env.patches("web"), patches);
}
