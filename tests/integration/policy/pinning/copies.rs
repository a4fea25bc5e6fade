//! The copies: unusual ConfigMaps, and copies that are refused, deleted or taken.

use pawl_api::pinning::copy_name;

use super::*;

fn quota(config_maps: usize) -> Value {
    let hard = json!({"count/configmaps": config_maps.to_string()});
    json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}})
}

#[tokio::test]
async fn a_large_binary_config_map_with_the_longest_name_is_copied_whole_and_bare() {
    let (env, name) = (TestEnv::new().await, "n".repeat(253));
    let mut large = objects::with_label(objects::config_map(&name, &[("text", &"x".repeat(1_048_000))]), "team", "a");
    large["binaryData"] = json!({"logo": "AP8="});
    env.apply(large.clone()).await;
    let manifest = objects::with_label(objects::configured_by("a", &[&name]), "staged", "yes");
    let _operator = env.deploy_pinned([manifest], canary("0s")).await;
    let copy = env.get(&env.copy_of("a").await).await;
    assert!(copy["data"] == large["data"] && copy["binaryData"] == large["binaryData"] && copy["immutable"] == true);
    assert_eq!(copy["metadata"]["labels"].get("team"), None);
    let pods = json!(env.pods("a").await);
    assert_eq!(pods[0]["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"], copy["metadata"]["name"]);
}

#[tokio::test]
async fn an_absent_optional_config_map_is_staged_and_rolled_back_when_it_appears() {
    let env = TestEnv::new().await;
    let with_extra = |name| {
        let mut manifest = app(name);
        let sources = manifest["spec"]["template"]["spec"]["containers"][0]["envFrom"].as_array_mut().unwrap();
        sources.push(json!({"configMapRef": {"name": "extra", "optional": true}}));
        manifest
    };
    let operator = env.deploy_pinned(["a", "b"].map(with_extra), canary("0s")).await;
    let before = env.versions("a").await;
    assert!(before.get("extra").is_some());
    env.apply(objects::config_map("extra", &[("mode", CRASH)])).await;
    env.change(1, "RolledBack").await;
    env.scale("b", 2).await;
    tokio::join!(env.rolled_out("a"), env.rolled_out("b"));
    assert_eq!((env.versions("a").await, env.values("b", "configmap/extra", "mode").await), (before, vec![None, None]));
    env.apply(objects::config_map("extra", &[("mode", "x")])).await;
    env.run_ok(&["wait", "configmap/extra"]).await;
    env.quiesce(&operator).await;
    assert_eq!(env.values("a", "configmap/extra", "mode").await, [Some("x".into())]);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_change_waits_while_a_quota_refuses_its_copy_and_a_secret_does_not() {
    let env = TestEnv::new().await;
    let _operator = env.deploy_pinned([app("a")], canary("0s")).await;
    let old = env.versions("a").await;
    env.apply(quota(1)).await;
    let probe = objects::config_map("probe", &[]);
    until("the quota holds", async || env.try_kubectl(&["create", "--dry-run=server", "-f", "-"], &probe).is_err())
        .await;
    env.set_settings("2").await;
    assert!(env.ready_reason(POLICY, "CopyRefused").await.contains("quota"));
    env.set_secret("db", "2").await;
    env.runs_on("a", "db", "2").await;
    assert_eq!(env.versions("a").await, old);
    env.delete("ResourceQuota/quota").await;
    env.in_mode(&["a"], "2").await;
    env.ready_reason(POLICY, "Applied").await;
}

#[tokio::test]
async fn someone_elses_config_map_of_a_copys_name_is_neither_used_nor_touched() {
    let env = TestEnv::new().await;
    let operator = env.deploy_pinned([app("a")], canary("0s")).await;
    stop(operator).await;
    env.set_settings("2").await;
    let newest = env.command_json(&["diff", "configmap/settings"], "").await["newest"].take();
    let name = copy_name("settings", newest.as_str().unwrap());
    let foreign =
        objects::with_label(objects::config_map(&name, &[("mode", "other")]), VERSION, newest.as_str().unwrap());
    let (foreign, operator) = (env.apply(foreign).await, env.operator(FLAGS).await);
    assert!(env.ready_reason(POLICY, "CopyRefused").await.contains(&name));
    env.quiesce_but(&operator, 1).await;
    env.in_mode(&["a"], "1").await;
    assert_eq!(env.get(&format!("ConfigMap/{name}")).await["metadata"], foreign["metadata"]);
    env.delete(&format!("ConfigMap/{name}")).await;
    env.in_mode(&["a"], "2").await;
}

#[tokio::test]
async fn a_deleted_copy_is_made_again_or_else_left_for_the_newest_version() {
    let env = TestEnv::new().await;
    let operator = env.deploy_pinned(["a", "b"].map(app), approval()).await;
    let copy = env.copy_of("b").await;
    env.delete(&copy).await;
    assert!(env.event("b", "CopyDeleted").await.contains("made it again"));
    env.quiesce(&operator).await;
    assert!(env.exists(&copy).await && !env.reasons("b").await.contains(&"Reloaded".into()));

    env.set_settings("2").await;
    env.change(2, "WaitingForApproval").await;
    env.delete(&copy).await;
    env.in_mode(&["b"], "2").await;
    until("it says why", async || env.events("b").await.iter().any(|(_, it)| it.contains("cannot be made again")))
        .await;
}
