//! `pawl why`.

use super::*;

impl TestEnv {
    async fn why(&self, object: &str, code: i32, words: &[&str]) {
        let (found, said) = self.command(&["why", object], "").await;
        assert!(found == code && words.iter().all(|word| said.contains(word)), "{found}: {said}");
    }
}

#[tokio::test]
async fn it_explains_why_a_workload_does_not_restart() {
    let env = TestEnv::new().await;
    env.apply(objects::secret("db", &[("user", "hunter2"), ("password", "hunter2")])).await;
    env.set_secret("muted", "1").await;
    env.annotate("Secret/muted", "reloader.stakater.com/ignore", Some("true")).await;
    let mut in_labels = workload("Deployment", "labelled", &json!({}), &pod_using(&["db"]));
    in_labels["metadata"]["labels"][AUTO] = "true".into();
    let manifests = [
        workload("Deployment", "plain", &json!({}), &pod_using(&["db"])),
        workload("StatefulSet", "typo", &json!({"reloader.stakater.com/atuo": "true"}), &pod_using(&["db"])),
        in_labels,
        workload("Deployment", "one-key", &json!({AUTO: "true"}), &pod_using_key("db", "user")),
        consumer("ignoring", &["muted"]),
    ];
    futures::future::join_all(manifests.into_iter().map(|it| env.deploy(it))).await;
    tokio::join!(env.deploy_with_secret("nightly"), env.deploy_with_secret("paused"));
    env.why("deployment/one-key", 3, &["NotAdopted", "No reload controller has run", "Next: Start `pawl run`"]).await;

    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(48);
    let window =
        json!({"days": [soon.strftime("%a").to_string()], "start": "02:00", "end": "03:00", "timeZone": "UTC"});
    env.apply(custom(
        "ReloadPolicy",
        "window",
        &json!({"workloadSelector": {"matchLabels": {"app": "nightly"}}, "windows": [window]}),
    ))
    .await;
    let operator = env.published_operator(&["--settle", "0"]).await;
    env.patch("paused", json!({"spec": {"paused": true}})).await;
    tokio::join!(env.set_secret("nightly", "2"), env.set_secret("paused", "2"));
    env.event("paused", "RolloutBlocked").await;
    until("its change waits", async || env.adopted("nightly").await["sources"]["secret/nightly"]["due"] == true).await;
    env.stop_unnoticed(operator).await;
    env.patch("Secret/db", json!({"stringData": {"user": "other"}})).await;

    env.why("deploy/plain", 3, &["It has not opted in", "annotate deployment/plain reloader.stakater.com/auto=true"])
        .await;
    env.why("sts/typo", 3, &["did you mean reloader.stakater.com/auto?"]).await;
    env.why("deployments.apps/labelled", 3, &["move it to the annotations"]).await;
    env.why("Deployment/ignoring", 0, &["secret/muted: a change does nothing, because it has the annotation"]).await;
    env.why(
        "deploy/nightly",
        0,
        &["WaitingForWindow", &format!("at {}T02:00:00Z", soon.strftime("%F")), "ReloadPolicy window"],
    )
    .await;
    let (_, waiting) = env.command(&["wait", "secret/nightly", "--timeout", "0", "-o", "wide"], "").await;
    assert!(waiting.contains("it restarts when its policy's window opens"), "{waiting}");
    env.why("deploy/paused", 3, &["RolloutBlocked", "Resume it"]).await;
    env.why("policy/window", 0, &["Applied"]).await;
    env.why("deploy/absent", 1, &["there is no deployment/absent"]).await;
    env.why("service/web", 1, &["does not manage"]).await;
    until("the change is overdue", async || env.command(&["why", "deploy/one-key"], "").await.0 == 3).await;
    env.why("deploy/one-key", 3, &["Overdue", "does not use password", "Check that `pawl run` is running"]).await;
    env.why("deploy/one-key", 3, &["secret/db: a change to the key user restarts it"]).await;

    // The operator would wait for the policy to come back, so no restart is predicted.
    env.patch("nightly", json!({"metadata": {"annotations": {AUTO: "true"}}})).await;
    env.kubectl(&["delete", "reloadpolicy", "window"], &Value::Null);
    let edit = objects::secret("nightly", &[("value", "3")]).to_string();
    assert_eq!(states(&env.command_json(&["plan", "-f", "-"], &edit).await["findings"]), ["nightly PolicyGone"]);
}

#[tokio::test]
async fn it_explains_gates_routes_and_tenants_and_plan_shows_what_they_wait_for() {
    let (env, tenant) = (ExclusiveEnv::new().await, unique("acme"));
    let flag = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": env.namespace, "name": "flag"});
    env.apply(custom(
        "RestartGate",
        "auth",
        &json!({"waitFor": [flag], "podSelector": {"matchLabels": {"a": tenant}}}),
    ))
    .await;
    env.apply(objects::route(&tenant, "http://127.0.0.1:1/", &json!({"suspend": true}))).await;
    env.apply(custom("Tenant", &tenant, &json!({}))).await;
    env.why("gate/auth", 3, &["NotSeen", "No gate controller has run"]).await;
    let roles = ["gate", "route", "members", "tenants", "tenant", "storage", "storage-namespace"];
    env.allow(None, &roles, &[rule("", &["configmaps"], &["list", "watch"])]).await;
    env.allow(Some(&env.operator_namespace), &["common", "key", "ledgers", "gate-records"], &[]).await;
    let _operator = env
        .unscoped_operator(&["--enable-reload-controller=false", "--operator-namespace", &env.operator_namespace])
        .await;
    env.published(&[]).await;
    for (object, reason) in [
        ("RestartGate/auth", "Waiting"),
        (&format!("EventRoute/{tenant}"), "Suspended"),
        (&format!("Tenant/{tenant}"), "ClassNotFound"),
    ] {
        env.ready_reason(object, reason).await;
    }
    env.why("gate/auth", 0, &["Waiting", "flag is not ready"]).await;
    env.why(&format!("route/{tenant}"), 0, &["endpoint: http://127.0.0.1:1/", "Next: Set spec.suspend to false"]).await;
    env.why(&format!("tenant/{tenant}"), 3, &["There is no TenantClass default"]).await;
    assert_eq!(
        states(&env.command_json(&["plan"], "").await["findings"]),
        [format!("{tenant} ClassNotFound"), format!("{tenant} Suspended"), "auth Waiting".into()]
    );
    let labelled = objects::with_label(objects::config_map("prices", &[]), objects::WATCHED_BY, &tenant).to_string();
    assert_eq!(
        states(&env.command_json(&["plan", "-f", "-"], &labelled).await["findings"]),
        [format!("{tenant} Event")]
    );
}
