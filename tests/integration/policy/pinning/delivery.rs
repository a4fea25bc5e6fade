//! How pinned workloads get a change, lose a bad one, and are kept from one that waits.

use super::*;

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_bad_change_is_rolled_back_and_its_correction_restarts_each_workload_once() {
    let env = TestEnv::new().await;
    let operator = env.deploy_pinned(["a", "b"].map(app), canary("0s")).await;
    let (old, pods) = (env.versions("a").await, env.pod_uids("a").await);
    env.set_settings(CRASH).await;
    let written = env.get("ConfigMap/settings").await;
    env.change(2, "RolledBack").await;
    assert!(env.event("a", "RolledBack").await.contains(old.get("settings").unwrap()));
    env.in_mode(&["a", "b"], "1").await;
    assert_eq!((env.versions("a").await, env.pod_uids("a").await), (old.clone(), pods), "its old pod has stayed");
    assert_eq!(env.get("ConfigMap/settings").await, written);
    let (code, said) = env.command(&["wait", "configmap/settings", "-o", "wide"], "").await;
    assert!(code == 1 && said.contains("rolled back"), "{said}");
    let why = env.command(&["why", "deployment/b"], "").await.1;
    assert!(why.contains(&format!("pinned to the version {}. The newest", old.get("settings").unwrap())), "{why}");

    // New pods get the old data, with or without Pawl. So does a restart for a Secret.
    stop(operator).await;
    env.scale("b", 2).await;
    env.in_mode(&["b"], "1").await;
    let operator = env.operator(FLAGS).await;
    env.set_secret("db", "2").await;
    tokio::join!(env.runs_on("a", "db", "2"), env.runs_on("b", "db", "2"));
    env.in_mode(&["a", "b"], "1").await;
    env.quiesce_but(&operator, 2).await;
    assert_eq!(env.restarts(["a", "b"]).await, [2, 1]);

    env.deliver("2", 3, &["a", "b"]).await;
    env.run_ok(&["wait", "configmap/settings"]).await;
    env.quiesce(&operator).await;
    assert_eq!(env.restarts(["a", "b"]).await, [3, 2]);
    let delivered = format!("configmap/settings@{}", env.versions("b").await.get("settings").unwrap());
    until("the history names it", async || env.run_ok(&["history", "deployment/b"]).await.contains(&delivered)).await;
    env.has_copies(&["1", "2", CRASH]).await;
    for name in ["a", "b"] {
        env.patch(name, json!({"spec": {"revisionHistoryLimit": 0}})).await;
    }
    env.has_copies(&["2"]).await;
}

#[tokio::test]
async fn a_stateful_set_heals_itself_and_a_revert_then_restarts_nothing() {
    let (env, names) = (TestEnv::new().await, ["StatefulSet/a", "StatefulSet/b"]);
    let operator = env.deploy_pinned(["a", "b"].map(stateful), canary("0s")).await;
    env.set_settings(CRASH).await;
    env.change(2, "RolledBack").await;
    env.in_mode(&names, "1").await;
    let stamps = [env.stamp(names[0]).await, env.stamp(names[1]).await];
    env.set_settings("1").await;
    env.change(2, "Superseded").await;
    env.run_ok(&["wait", "configmap/settings"]).await;
    env.quiesce(&operator).await;
    assert_eq!([env.stamp(names[0]).await, env.stamp(names[1]).await], stamps);

    // A StatefulSet's old revisions go with the next rollout, and their copies with them.
    for name in names {
        env.patch(name, json!({"spec": {"revisionHistoryLimit": 0}})).await;
    }
    env.deliver("2", 3, &names).await;
    env.has_copies(&["2"]).await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_an_abort_rolls_back_and_a_promotion_offers_the_version_again() {
    let env = TestEnv::new().await;
    let _operator = env.deploy_pinned(["a", "b"].map(app), approval()).await;
    env.set_settings("2").await;
    env.change(2, "WaitingForApproval").await;
    env.run_ok(&["abort", "configmap/settings"]).await;
    env.change(2, "RolledBack").await;
    env.in_mode(&["a", "b"], "1").await;
    env.run_ok(&["promote", "configmap/settings"]).await;
    env.change(2, "WaitingForApproval").await;
    env.in_mode(&["a"], "2").await;
    env.run_ok(&["promote", "configmap/settings"]).await;
    env.in_mode(&["a", "b"], "2").await;

    // A full promotion delivers a version that was rolled back, and a revert takes it away again.
    env.set_settings("3").await;
    env.change(3, "WaitingForApproval").await;
    env.run_ok(&["abort", "configmap/settings"]).await;
    env.change(3, "RolledBack").await;
    env.run_ok(&["promote", "--full", "configmap/settings"]).await;
    env.in_mode(&["a", "b"], "3").await;
    env.change(3, "Done").await;
    env.set_settings("2").await;
    env.change(4, "WaitingForApproval").await;
    env.run_ok(&["promote", "configmap/settings"]).await;
    env.in_mode(&["a", "b"], "2").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_an_undo_brings_back_that_revisions_data_until_the_next_change() {
    let (env, names) = (TestEnv::new().await, ["Deployment/a", "StatefulSet/b"]);
    let operator = env.deploy_pinned([app("a"), stateful("b")], json!({"stages": []})).await;
    env.deliver("2", 2, &names).await;
    env.deliver("3", 3, &names).await;
    let undo =
        |flags: &[&str]| names.map(|name| env.kubectl(&[&["rollout", "undo", name], flags].concat(), &json!(null)));
    undo(&[]);
    env.in_mode(&names, "2").await;
    env.quiesce(&operator).await;
    env.in_mode(&names, "2").await;
    let (code, said) = env.command(&["wait", "configmap/settings", "-o", "wide"], "").await;
    assert!(code == 1 && said.contains("by hand"), "{said}");

    // The first revision is from before the pinning.
    stop(operator).await;
    undo(&["--to-revision=2"]);
    env.in_mode(&names, "1").await;
    let operator = env.operator(FLAGS).await;
    env.quiesce(&operator).await;
    env.in_mode(&names, "1").await;
    assert_eq!(env.restarts(names).await, [2, 2]);
    env.deliver("4", 4, &names).await;
}

#[tokio::test]
async fn an_edit_of_the_containers_takes_the_waiting_version_along_and_a_restart_does_not() {
    let env = TestEnv::new().await;
    let operator = env.deploy_pinned(["a", "b", "c"].map(app), approval()).await;
    env.set_settings("2").await;
    env.change(2, "WaitingForApproval").await;
    let old = env.pod_uids("c").await;
    env.kubectl(&["rollout", "restart", "deployment/c"], &json!(null));
    env.set_image("b", "app:2").await;
    env.in_mode(&["a", "b"], "2").await;
    until("c has a new pod", async || env.pod_uids("c").await.iter().all(|it| !old.contains(it))).await;
    env.quiesce_but(&operator, 1).await;
    env.in_mode(&["c"], "1").await;

    // The new image may not run on the old data, so only `a` goes back.
    env.run_ok(&["abort", "configmap/settings"]).await;
    env.in_mode(&["a"], "1").await;
    env.set_image("c", "app:2").await;
    env.event("c", "HaltedVersionDelivered").await;
    env.quiesce_but(&operator, 1).await;
    env.in_mode(&["b", "c"], "2").await;
    env.change(2, "Halted").await;
}

#[tokio::test]
async fn a_version_that_is_rolled_back_does_not_hold_up_another_config_map() {
    let env = TestEnv::new().await;
    env.apply(objects::config_map("other", &[("mode", "1")])).await;
    let manifest = |name| objects::with_label(objects::configured_by(name, &["settings", "other"]), "staged", "yes");
    let _operator = env.deploy_pinned(["a", "b"].map(manifest), canary("0s")).await;
    env.set_settings(CRASH).await;
    env.change(2, "RolledBack").await;
    env.apply(objects::config_map("other", &[("mode", "2")])).await;
    env.run_ok(&["wait", "configmap/other"]).await;
    assert_eq!(env.values("b", "configmap/other", "mode").await, [Some("2".into())]);
    env.in_mode(&["a", "b"], "1").await;
}

#[tokio::test]
async fn a_change_that_follows_the_pinning_at_once_is_rolled_back_and_a_removed_pin_is_put_back() {
    let (env, mut staging) = (TestEnv::new().await, approval());
    env.install_pinning().await;
    let (_operator, canary) = (env.deploy_staged(["a", "b"].map(app), approval(), &["--pinning"]).await, "a");
    staging["pin"] = true.into();
    env.set_staging(staging).await;
    env.change(1, "WaitingForApproval").await;
    let old = env.versions(canary).await;
    env.set_settings(CRASH).await;
    env.event(canary, "RolledBack").await;
    env.in_mode(&[canary], "1").await;

    env.patch(canary, json!({"spec": {"template": {"metadata": {"annotations": {VERSIONS: null}}}}})).await;
    until("it is pinned again", async || env.versions(canary).await == old).await;
    env.in_mode(&[canary], "1").await;
}

#[tokio::test]
async fn a_halt_leaves_an_undone_canary_where_it_is_and_a_revert_still_reaches_it() {
    let env = TestEnv::new().await;
    let operator = env.deploy_pinned([app("a")], json!({"stages": []})).await;
    env.deliver("2", 2, &["a"]).await;
    env.set_staging(json!({"stages": [{"name": "all", "bake": "1h"}], "pin": true})).await;
    env.set_settings("3").await;
    env.in_mode(&["a"], "3").await;
    env.kubectl(&["rollout", "undo", "deployment/a", "--to-revision=2"], &json!(null));
    env.run_ok(&["abort", "configmap/settings"]).await;
    env.change(3, "RolledBack").await;
    env.quiesce_but(&operator, 1).await;
    env.in_mode(&["a"], "1").await;
    env.set_settings("2").await;
    env.in_mode(&["a"], "2").await;
}
