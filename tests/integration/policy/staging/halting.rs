//! A bad change stops at its canary. Then it is corrected, reverted or promoted.

use pawl_sandbox::Receiver;

use super::*;

#[tokio::test]
async fn a_bad_config_restarts_one_of_thirty_and_its_correction_reaches_all() {
    let (env, receiver) = (TestEnv::new().await, Receiver::start().await.unwrap());
    let names: Vec<String> = (0..30).map(|index| format!("app-{index:02}")).collect();
    let url = format!("ALERT_WEBHOOK_URL={}", receiver.server.url("/"));
    let operator = env.deploy_staged(names.iter().map(|it| app(it)), json!({}), &["ALERT_ON_RELOAD=true", &url]).await;
    let plan = env
        .command(&["plan", "-f", "-", "-o", "wide"], &objects::config_map("settings", &[("mode", "2")]).to_string())
        .await
        .1;
    assert!(plan.contains("3 stages, beginning with deployment/app-00"), "{plan}");
    let patches = || env.requests().iter().filter(|it| it.verb == "patch" && it.resource == "deployments").count();
    let before = patches();

    env.set_settings(CRASH).await;
    let (change, pod) = (env.change(1, "Halted").await, env.crashing_pod("app-00").await);
    let (reason, message) = halt_of(&change);
    assert!(reason == "CrashLoop" && message.contains(&pod) && message.contains("CrashLoopBackOff"), "{message}");
    assert_eq!(change["metadata"]["labels"]["pawl.dev/source"], "configmap.settings");
    assert!(env.event(&object(&change), "ChangeHalted").await.contains(&pod));
    until("it alerts", async || receiver.deliveries().iter().any(|it| it.body.contains("ChangeHalted"))).await;
    let (code, status) = env.command(&["status", "-o", "wide"], "").await;
    let lines: Vec<&str> = status.lines().filter(|line| line.contains("settings") || line.contains("app-")).collect();
    assert!(code == 3 && lines.len() == 1 && lines[0].contains("30 workloads") && lines[0].contains(&pod), "{status}");
    let (code, said) = env.command(&["wait", "configmap/settings", "-o", "wide"], "").await;
    assert!(code == 1 && said.contains("has halted") && !said.contains("Timed out"), "{said}");
    assert_eq!(operator.metric(r#"pawl_reload_changes{phase="Halted"}"#).await.unwrap(), 1.0);
    env.quiesce_but(&operator, 29).await;
    assert_eq!(patches(), before + 1, "the others are not even written to");

    // Shorter bakes make the policy's stages new, which must not release the halted version.
    env.set_staging(json!({"stages": [{"name": "canary", "size": 1}, {"name": "quarter", "size": "25%"}]})).await;
    assert_eq!(halt_of(&env.change(2, "Halted").await).0, "HaltedBefore");
    env.ready_reason(POLICY, "Applied").await;
    let before = patches();
    env.set_settings("2").await;
    let stages = env.change(3, "Done").await["status"]["stages"].take();
    assert_eq!([0, 1, 2].map(|index| stages[index]["total"].clone()), [1, 7, 22]);
    assert_eq!(stages[0]["workloads"], json!(["Deployment/app-00"]));
    env.run_ok(&["wait", "configmap/settings"]).await;
    env.quiesce(&operator).await;
    assert_eq!(patches(), before + 30);
    env.in_mode(&["app-00", "app-29"], "2").await;
}

#[tokio::test]
async fn the_broken_workload_gets_the_correction_first_and_a_revert_restarts_only_it() {
    let env = TestEnv::new().await;
    let (mut idle, frozen) = (app("a"), objects::with_label(app("b"), "pawl.dev/suspend", "true"));
    idle["spec"]["replicas"] = 0.into();
    let operator = env.deploy_staged([idle, frozen, app("c"), app("d")], canary("0s"), &[]).await;
    let old = env.pod_uids("c").await;
    env.set_settings(CRASH).await;
    env.change(1, "Halted").await;
    env.set_settings("1").await;
    env.run_ok(&["wait", "configmap/settings"]).await;
    env.ready_reason(&object(&env.change(1, "Superseded").await), "Reverted").await;
    env.quiesce(&operator).await;
    assert_eq!(env.restarts(["a", "b", "c", "d"]).await, [0, 0, 2, 0]);
    assert_eq!((env.pod_uids("c").await, env.changes().await.len()), (old, 1));

    env.set_settings(CRASH).await;
    env.change(2, "Halted").await;
    // Now `b` would be the first choice, if `c` were not broken.
    env.run_ok(&["resume", "deployment/b"]).await;
    env.set_settings("2").await;
    assert_eq!(env.change(3, "Done").await["status"]["stages"][0]["workloads"], json!(["Deployment/c"]));
    env.in_mode(&["b", "c", "d"], "2").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_pod_that_crashes_during_the_bake_halts_it_even_if_pawl_was_down() {
    let env = TestEnv::new().await;
    let operator = env.deploy_staged([app("a"), app("b")], canary("1h"), &[]).await;
    // Otherwise the next operator could not rule out that `b` has started on data that nobody saw.
    env.caught_up().await;
    env.set_settings("2").await;
    env.baking(1).await;
    drop(operator);
    next_second().await;
    let pod = env.pods("a").await.remove(0);
    let (mut statuses, now) = (json!(pod.status.unwrap().container_statuses), format!("{:.0}", jiff::Timestamp::now()));
    statuses[0]["restartCount"] = 1.into();
    statuses[0]["lastState"] = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": now}});
    let (name, patch) = (pod.metadata.name.unwrap(), json!({"status": {"containerStatuses": statuses}}).to_string());
    env.kubectl(&["patch", "pod", &name, "--subresource=status", "--type=merge", "-p", &patch], &Value::Null);

    let operator = env.operator(&[]).await;
    let change = env.change(1, "Halted").await;
    assert!(halt_of(&change).1.contains(&name) && halt_of(&change).1.contains("OOMKilled"), "{change}");
    // The canary's rollout was complete, so a revert has to restart it.
    env.set_settings("1").await;
    env.in_mode(&["a"], "1").await;
    env.quiesce(&operator).await;
    assert_eq!(env.restarts(["a", "b"]).await, [2, 0]);
}

#[tokio::test]
async fn a_rollout_that_never_ends_halts_at_the_timeout_and_promote_goes_on() {
    let env = TestEnv::new().await;
    let mut staging = canary("1h");
    staging["timeout"] = "1s".into();
    let operator = env.deploy_staged([app("a"), app("b")], staging, &[]).await;
    env.hold_pods("a").await;
    env.set_settings("2").await;
    assert_eq!(halt_of(&env.change(1, "Halted").await).0, "TimedOut");
    env.set_staging(canary("1h")).await;
    assert!(env.run_ok(&["promote", "configmap/settings"]).await.contains("past its halt"));
    assert_eq!(env.change(1, "Done").await["status"]["stages"][0]["phase"], "Promoted");
    env.quiesce(&operator).await;
    assert_eq!(env.restarts(["a", "b"]).await, [1, 1]);
}

#[tokio::test]
async fn a_rotation_passes_a_halt_and_says_that_the_halted_data_goes_with_it() {
    let env = TestEnv::new().await;
    let mut canary_app = app("a");
    canary_app["spec"]["template"]["spec"]["containers"][0]["envFrom"].as_array_mut().unwrap().remove(0);
    // The broken canary must not keep the only slot.
    let _operator = env.deploy_staged([canary_app, app("b")], canary("1h"), &["--max-concurrent-rollouts=1"]).await;
    env.set_settings(CRASH).await;
    env.change(1, "Halted").await;
    env.set_secret("db", "2").await;
    let message = env.event("b", "Reloaded").await;
    assert!(
        message.contains("secret/db") && message.contains("halted change of configmap/settings goes with"),
        "{message}"
    );
    until("a pod has it", async || env.values("b", "secret/db", "key").await.contains(&Some("2".into()))).await;
}

#[tokio::test]
async fn while_pawl_is_down_the_last_of_promote_and_abort_holds() {
    let env = TestEnv::new().await;
    let operator = env.deploy_staged([app("a"), app("b")], approval(), &[]).await;
    env.set_settings("2").await;
    env.change(1, "WaitingForApproval").await;
    drop(operator);
    env.run_ok(&["promote", "--full", "configmap/settings"]).await;
    env.run_ok(&["abort", "configmap/settings"]).await;
    // This takes the abort back, and approves nothing.
    assert!(env.run_ok(&["promote", "configmap/settings"]).await.contains("goes on in the stage rest"));
    let operator = env.operator(&[]).await;
    env.quiesce_but(&operator, 1).await;
    env.change(1, "WaitingForApproval").await;

    drop(operator);
    env.run_ok(&["promote", "--full", "configmap/settings"]).await;
    env.run_ok(&["abort", "configmap/settings"]).await;
    let operator = env.operator(&[]).await;
    assert_eq!(halt_of(&env.change(1, "Halted").await).0, "Aborted");
    env.quiesce_but(&operator, 1).await;
    assert_eq!(env.restarts(["a", "b"]).await, [1, 0]);
}

#[tokio::test]
async fn an_aborted_change_stays_halted_when_its_record_is_deleted() {
    let env = TestEnv::new().await;
    let operator = env.deploy_staged([app("a"), app("b")], approval(), &[]).await;
    env.set_settings("2").await;
    env.change(1, "WaitingForApproval").await;
    let settings = env.get("ConfigMap/settings").await;
    env.run_ok(&["abort", "configmap/settings"]).await;
    assert_eq!(halt_of(&env.change(1, "Halted").await).0, "Aborted");
    assert_eq!(env.get("ConfigMap/settings").await, settings);
    env.run_ok(&["promote", "configmap/settings"]).await;
    env.change(1, "WaitingForApproval").await;
    env.run_ok(&["abort", "configmap/settings"]).await;
    let change = env.change(1, "Halted").await;
    until("the policy lists it", async || {
        env.get(POLICY).await["status"]["halted"][0]["source"] == "configmap/settings"
    })
    .await;

    drop(operator);
    env.delete(&object(&change)).await;
    let operator = env.operator(&[]).await;
    assert_eq!(halt_of(&env.change(1, "Halted").await).0, "HaltedBefore");
    env.quiesce_but(&operator, 1).await;
    assert_eq!(env.restarts(["a", "b"]).await, [1, 0]);
    env.run_ok(&["promote", "--full", "configmap/settings"]).await;
    env.in_mode(&["a", "b"], "2").await;
    until("the policy lists nothing", async || env.get(POLICY).await["status"]["halted"].is_null()).await;
}
