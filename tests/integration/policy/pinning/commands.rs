//! `pawl diff` and `pawl unpin`, and the data on which pods start once nothing pins them.

use super::*;

const DIFF: [&str; 2] = ["diff", "configmap/settings"];

async fn unpin(env: &TestEnv, flags: &[&str]) -> (i32, String) {
    env.run_pawl(&[&["unpin", "--all", "-n", &env.namespace], flags].concat()).await
}

/// The version of `settings` that a workload's template names.
async fn version_of(env: &TestEnv, workload: &str) -> Option<String> {
    env.versions(workload).await.get("settings").map(String::from)
}

async fn is_pinning(env: &TestEnv) -> bool {
    env.get(POLICY).await["spec"]["staging"]["pin"] == true
}

/// Deletes a workload's pod, and waits until the next one has started in this mode.
async fn next_pod_starts_in(env: &TestEnv, workload: &str, mode: &str) {
    let old = env.pod_uids(workload).await;
    env.kubectl(&["delete", "pods", "-l", &format!("app={workload}")], &json!(null));
    until("it has a new pod", async || env.pod_uids(workload).await.iter().any(|it| !old.contains(it))).await;
    env.in_mode(&[workload], mode).await;
}

#[tokio::test]
async fn diff_shows_each_key_that_differs_from_the_pinned_version() {
    let env = TestEnv::new().await;
    let operator = env.deploy_pinned(["a", "b"].map(app), canary("0s")).await;
    let old = version_of(&env, "a").await.unwrap();
    assert_eq!(
        env.run_ok(&DIFF).await,
        format!("Every pinned workload has the newest version of {}, {old}.\n", DIFF[1])
    );

    stop(operator).await;
    let mut settings = objects::config_map("settings", &[("mode", "2"), ("banner", "\x1b[2Jhello\n"), ("empty", "")]);
    settings["binaryData"] = json!({"logo": "AAEC"});
    env.apply(settings).await;
    let report = env.command_json(&DIFF, "").await;
    let new = report["newest"].as_str().unwrap();
    assert_eq!(report["older"][0]["keys"][2], json!({"key": "logo", "change": "added", "diff": null}));
    let expected = format!(
        "The newest version of configmap/settings is {new}.\n\n\
         Pinned to {old}: Deployment/a, Deployment/b\n\
         --- banner@{old}\n+++ banner@{new}\n@@ -0,0 +1 @@\n+\\u{{1b}}[2Jhello\n\
         The key empty was added.\n\
         The binary key logo was added.\n\
         --- mode@{old}\n+++ mode@{new}\n@@ -1 +1 @@\n-1\n+2\n"
    );
    assert_eq!(env.command(&DIFF, "").await, (3, expected));

    env.delete(&env.copy_of("a").await).await;
    let (code, said) = env.command(&DIFF, "").await;
    assert!(code == 3 && said.contains(&format!("settings-pawl-{old} is missing")), "{said}");
}

#[tokio::test]
async fn diff_and_unpin_explain_what_they_cannot_do() {
    let env = TestEnv::new().await;
    let (code, said) = env.command(&["diff", "secret/db"], "").await;
    assert!(code == 2 && said.contains("never copies a Secret"), "{said}");
    let (code, said) = env.command(&DIFF, "").await;
    assert!(code == 1 && said.contains("there is no configmap/settings"), "{said}");
    env.set_settings("1").await;
    assert_eq!(env.run_ok(&DIFF).await, "No workload is pinned to a version of configmap/settings.\n");

    assert_eq!(env.run_pawl(&["unpin", "-n", &env.namespace]).await.0, 2);
    let (code, said) = unpin(&env, &[]).await;
    assert!(code == 0 && said.starts_with("No workload is pinned."), "{said}");
}

#[tokio::test]
async fn after_unpin_pods_start_on_the_config_maps_own_data() {
    let env = TestEnv::new().await;
    stop(env.deploy_pinned(["a", "b"].map(app), canary("0s")).await).await;
    let (code, said) = unpin(&env, &["--timeout=0"]).await;
    assert!(code == 1 && said.contains("still pinned: Deployment/a in") && !is_pinning(&env).await, "{said}");

    let operator = env.operator(FLAGS).await;
    let (code, said) = unpin(&env, &["--timeout=90s"]).await;
    assert!(code == 0 && said.contains("kubectl delete configmaps"), "{said}");
    assert_eq!((version_of(&env, "a").await, version_of(&env, "b").await), (None, None));
    env.in_mode(&["a", "b"], "1").await;

    stop(operator).await;
    env.kubectl(&["delete", "configmaps", "-l", "pawl.dev/version"], &json!(null));
    env.set_settings("2").await;
    next_pod_starts_in(&env, "b", "2").await;
}

#[tokio::test]
async fn unpin_delivers_a_rolled_back_version_only_with_force() {
    let env = TestEnv::new().await;
    let _operator = env.deploy_pinned(["a", "b"].map(app), canary("1h")).await;
    env.set_settings("2").await;
    env.in_mode(&["a"], "2").await;
    let halted = version_of(&env, "a").await.unwrap();
    env.run_ok(&["abort", "configmap/settings"]).await;
    env.change(2, "RolledBack").await;

    let (code, said) = unpin(&env, &[]).await;
    assert!(code == 3 && said.contains(&format!("configmap/settings@{halted}")) && is_pinning(&env).await, "{said}");
    let (code, said) = unpin(&env, &["--force", "--timeout=90s"]).await;
    assert!(code == 0 && said.contains("is promoted"), "{said}");
    env.in_mode(&["a", "b"], "2").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_after_an_uninstall_without_unpin_pods_start_on_the_config_maps_own_data() {
    // The admission policy is the whole cluster's.
    let env = TestEnv::on(control_plane().await).await;
    let operator = env.deploy_pinned(["a", "b"].map(app), canary("0s")).await;
    env.set_settings(CRASH).await;
    env.change(2, "RolledBack").await;
    stop(operator).await;
    env.set_settings("2").await;
    next_pod_starts_in(&env, "b", "1").await;

    let template = env.get("b").await["spec"]["template"].take();
    let mut metadata = template["metadata"].clone();
    metadata["name"] = json!("probe");
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
    let admitted = || env.kubectl(&["create", "--dry-run=server", "-o", "json", "-f", "-"], &pod);
    assert!(admitted().contains("settings-pawl-"));
    let kinds = "mutatingadmissionpolicybindings,mutatingadmissionpolicies";
    env.kubectl(&["delete", kinds, "pawl-pinning"], &json!(null));
    until("the policy no longer acts", async || !admitted().contains("settings-pawl-")).await;
    next_pod_starts_in(&env, "b", "2").await;
}
