//! Freezes, and the emergency way past them.

use pawl_sandbox::Grant;
use pawl_sandbox::objects::{self, consumer};
use serde_json::{Value, json};

use crate::harness::*;
use crate::reloader::batch::{cron_job, job};

#[tokio::test]
async fn only_a_promoted_change_passes_and_the_others_follow_once_after_a_crash_and_resume() {
    let env = TestEnv::new().await;
    futures::future::join_all(["a", "b", "c", "back", "db"].map(|name| env.set_secret(name, "1"))).await;
    let manifests =
        [consumer("a", &["a", "b"]), consumer("b", &["b"]), consumer("c", &["c"]), consumer("back", &["back"])];
    futures::future::join_all(manifests.map(|it| env.deploy(it))).await;
    env.deploy(objects::workload("Deployment", "untracked", &json!({}), &objects::pod_using(&["a"]))).await;
    tokio::join!(
        env.apply(job("job", &json!({AUTO: "true"}))),
        env.apply(cron_job("cron", &json!({AUTO: "true"}), false))
    );
    env.run_ok(&["suspend", "--all", "--reason", "sale"]).await;
    let operator = env.operator(&[]).await;
    futures::future::join_all(["a", "b", "c", "back", "db"].map(|name| env.set_secret(name, "2"))).await;
    env.reaches_state("back", "Frozen").await;
    pending(&operator, 6).await;
    assert!(env.event("c", "ChangeHeld").await.contains("is frozen (sale)"));
    assert!(env.command(&["status"], "").await.1.contains("ConfigMap/pawl-freeze"));
    env.event("back", "ChangeHeld").await;
    drop(operator);

    let operator = env.operator(&[]).await;
    env.set_secret("back", "1").await;
    let said = env.run_ok(&["promote", "--full", "secret/a"]).await;
    assert!(said.contains("for Deployment/a.") && said.contains("waiting changes of secret/b"), "{said}");
    env.runs_on("a", "a", "2").await;
    pending(&operator, 4).await;
    // The promotion is for one version only.
    env.set_secret("a", "3").await;
    env.reaches_state("a", "Frozen").await;
    until("it is due", async || env.adopted("a").await["sources"]["secret/a"]["due"] == true).await;
    let jobs = || env.requests().iter().filter(|it| it.has_created("jobs")).count();
    assert_eq!((env.restarts(["a", "b", "c", "back"]).await, jobs()), ([1, 0, 0, 0], 0));

    env.run_ok(&["resume", "--all"]).await;
    env.quiesce(&operator).await;
    until("both have run", async || jobs() == 2).await;
    env.runs_on("a", "a", "3").await;
    assert_eq!(env.restarts(["a", "b", "c", "back", "untracked"]).await, [2, 1, 1, 0, 0]);
    assert_eq!(env.receipt("untracked").await, None);
}

#[tokio::test]
async fn someone_who_may_edit_the_secret_but_not_the_freeze_cannot_pass_it() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let operator = env.operator(&[]).await;
    let home = ["--operator-namespace", &env.operator_namespace];
    until("the cluster is frozen", async || {
        env.run_pawl(&[&["suspend", "-A", "--all"], &home[..]].concat()).await.0 == 0
    })
    .await;
    // A new operator lists the freeze before it acts.
    drop(operator);
    env.set_secret("web", "2").await;
    let operator = env.operator(&[]).await;
    let editor = env.sandbox.identity(&unique("editor")).await.unwrap();
    let rules = json!([{"apiGroups": ["", "apps", "batch", "pawl.dev"], "resources": ["*"], "verbs": ["*"]}]);
    env.sandbox.grant(&editor, Grant { namespace: Some(&env.namespace), rules }).await.unwrap();

    let args = [&["promote", "--full", "secret/web", "-n", &env.namespace], &home[..]].concat();
    let (code, said) = pawl(Some(&editor.kubeconfig), &args, b"").await;
    assert!(code == 4 && said.contains("that freeze still holds"), "{said}");
    // Nor does an entry in a freeze of their own help.
    let revision = env.get("Secret/web").await["metadata"]["annotations"]["pawl.dev/promote"].take();
    let pass = format!("{}/secret/web={}", env.namespace, revision.as_str().unwrap());
    env.apply(objects::config_map("pawl-freeze", &[("promoted", &pass)])).await;
    drop(operator);
    let operator = env.operator(&[]).await;
    assert!(env.reaches_state("web", "Frozen").await.1.contains("the cluster is frozen"));
    until("it is frozen", async || operator.metric("pawl_reload_workloads_frozen").await.unwrap() == 1.0).await;
    assert_eq!(env.stamp("web").await, None);

    env.run_ok(&["promote", "--full", "secret/web"]).await;
    env.runs_on("web", "web", "2").await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_one_workloads_freeze_overrides_its_policy_outlasts_an_undo_and_ends_by_itself() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    env.set_policy(json!({})).await;
    let operator = env.operator(&[]).await;
    env.rotate_and_wait("web", "2").await;
    env.run_ok(&["suspend", "deploy/web", "--until", "1h"]).await;
    env.kubectl(&["rollout", "undo", "deployment/web"], &Value::Null);
    env.rolled_out("web").await;
    env.quiesce(&operator).await;
    env.set_secret("web", "3").await;
    env.quiesce_but(&operator, 1).await;
    assert!(env.event("web", "ChangeHeld").await.contains("the workload is frozen until"));
    env.run_ok(&["promote", "--full", "secret/web"]).await;
    env.runs_on("web", "web", "3").await;

    env.set_secret("web", "4").await;
    env.quiesce_but(&operator, 1).await;
    env.run_ok(&["suspend", "deploy/web", "--until", "2s"]).await;
    env.runs_on("web", "web", "4").await;
    assert_eq!(env.restarts(["web"]).await, [3]);
    assert!(env.command(&["suspend", "--all", "--until", "tomorrow"], "").await.1.contains("such as 48h"));
}
