//! Flags that choose what restarts.

use super::*;

#[tokio::test]
async fn all_29_flags_are_taken_as_reloaders_chart_writes_them() {
    let env = TestEnv::new().await;
    let scope = format!("--namespaces=\"{0},{0}\"", env.namespace);
    let keys = [
        "auto",
        "configmap-auto",
        "secret-auto",
        "configmap",
        "secret",
        "auto-search",
        "search-match",
        "ignore",
        "pause-deployment",
        "pause-deployment-time",
    ];
    let keys = keys.map(|it| format!("--{it}-annotation=example.com/{it}"));
    let flags = [
        "--auto-reload-all=true",
        "--enable-ha=true",
        "--sync-after-restart=true",
        "--enable-csi-integration",
        "--enable-pprof",
        "--reload-on-create=true",
        "--reload-on-delete=True",
        "--is-Argo-Rollouts=true",
        "--reload-strategy=env-vars",
        &scope,
        "--namespaces-to-ignore=\"a,b\"",
        "--namespace-selector=\"team:*,tier=web\"",
        "--resource-label-selector=\"watch:yes\"",
        "--resources-to-ignore=configMaps",
        "--ignored-workload-types=jobs,cronjobs",
        "--webhook-url=",
        "--pprof-addr=:6060",
        "--log-format=json",
        "--log-level=verbose",
    ];
    let flags: Vec<&str> = flags.into_iter().chain(keys.iter().map(String::as_str)).collect();
    let guide = include_str!("../../../docs/reference/reloader.md");
    assert_eq!(
        flags.iter().filter(|flag| guide.contains(&format!("`{}`", flag.split('=').next().unwrap()))).count(),
        29
    );
    let variables = [
        &*format!("POD_NAMESPACE={}", env.operator_namespace),
        "POD_NAME=reloader-0",
        "RELOADER_DEPLOYMENT_NAME=reloader",
    ];
    let operator = env.unscoped_operator(&[&flags[..], &variables, &["--reload-on-create", "true"]].concat()).await;

    let published = objects::api(&env.client, &env.operator_namespace, "v1", "ConfigMap").unwrap();
    let entry =
        until_some("it has published", async || published.get("pawl-settings").await.ok()).await.data["data"]["reload"]
            .take();
    let settings = serde_json::from_str::<Value>(entry.as_str().unwrap()).unwrap()["reload"].take();
    for field in ["autoReloadAll", "csi", "reloadOnCreate", "argoRollouts", "ignoresJobs", "ignoresCronJobs"] {
        assert_eq!(settings[field], true, "{field}");
    }
    assert_eq!(
        [&settings["reloadOnDelete"], &settings["ignoredSource"], &settings["ignoredNamespaces"]],
        [&json!(false), &json!("ConfigMap"), &json!(["a", "b"])]
    );
    assert!(
        settings["keys"].as_object().unwrap().values().all(|key| key.as_str().unwrap().starts_with("example.com/"))
    );
    logged(&operator, "the reload controller is ready").await;
    let log = operator.process.output();
    for warned in [
        "--sync-after-restart",
        "--enable-pprof",
        "--pprof-addr",
        "--reload-on-delete",
        "--namespace-selector",
        "--log-level",
        "RELOADER_DEPLOYMENT_NAME",
    ] {
        assert_eq!(log.matches(warned).count(), 1, "{warned}: {log}");
    }
    assert!(log.contains("\"identity\":\"reloader-0_"), "{log}");
    assert_eq!(operator.get("/live").await.unwrap(), (200, "alive".into()));
    let is_unwanted = |it: &&pawl_sandbox::Request| {
        // Discovery names no resource. It is needed if no other test has installed the optional CRDs yet.
        (it.namespace.is_empty() && !it.resource.is_empty())
            || it.resource.contains("jobs")
            || (it.resource == "configmaps" && it.namespace != env.operator_namespace && it.name != "pawl-freeze")
    };
    assert_eq!(env.requests().iter().find(is_unwanted), None);
}

#[tokio::test]
async fn auto_reload_all_other_keys_and_a_source_selector_decide_what_is_followed() {
    let env = TestEnv::new().await;
    let set = async |name: &str, value: &str, watch: &str| {
        env.apply(with_label(objects::secret(name, &[("key", value)]), "watch", watch)).await
    };
    set("db", "1", "yes").await;
    set("late", "1", "no").await;
    for (name, annotations) in
        [("plain", json!({})), ("off", json!({"example.com/auto": "false"})), ("old-key", json!({AUTO: "false"}))]
    {
        env.deploy(workload("Deployment", name, &annotations, &pod_using(&["db", "late"]))).await;
    }
    let flags = [
        "--auto-reload-all",
        "--auto-annotation",
        "example.com/auto",
        "--resource-label-selector=watch:yes",
        "--settle=200ms",
    ];
    let _operator = env
        .unscoped_operator(
            &[
                &flags[..],
                &["--operator-namespace", &env.operator_namespace, &format!("KUBERNETES_NAMESPACE={}", env.namespace)],
            ]
            .concat(),
        )
        .await;
    set("late", "2", "no").await;
    set("db", "2", "yes").await;
    assert!(!env.event("plain", "Reloaded").await.contains("late"));
    env.runs_on("old-key", "db", "2").await;
    // A pod that is created after the next change has that data, and rightly gets no restart.
    env.runs_on("plain", "db", "2").await;

    set("late", "2", "yes").await;
    until("it is adopted", async || env.adopted("plain").await["sources"]["secret/late"].is_object()).await;
    set("late", "3", "yes").await;
    env.runs_on("plain", "late", "3").await;
    assert_eq!((env.rollouts("plain").await, env.patches("off")), (2, 0));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_namespace_selector_follows_labels_and_an_ignored_namespace_is_never_touched() {
    let (env, ignored, team) = (TestEnv::new().await, TestEnv::new().await, unique("team"));
    env.allow(None, &["reload"], &[]).await;
    let label = async |env: &TestEnv, value: Option<&str>| {
        env.patch(&format!("Namespace/{}", env.namespace), json!({"metadata": {"labels": {"team": value}}})).await
    };
    tokio::join!(env.deploy_with_secret("web"), ignored.deploy_with_secret("web"), label(&ignored, Some(&team)));
    let flags =
        [&*format!("--namespace-selector=team:{team}"), &format!("--namespaces-to-ignore={}", ignored.namespace)];
    let operator = env
        .unscoped_operator(
            &[&flags[..], &["--enable-reload-controller", "--operator-namespace", &env.operator_namespace]].concat(),
        )
        .await;
    assert_eq!(env.receipt("web").await, None);
    label(&env, Some(&team)).await;
    let receipt = env.adopted("web").await;

    // Its receipt stays for whoever serves it next.
    label(&env, None).await;
    until("it is let go", async || operator.metric("pawl_reload_workloads_tracked").await.unwrap() == 0.0).await;
    env.set_secret("web", "2").await;
    assert_eq!(env.receipt("web").await, Some(receipt));
    label(&env, Some(&team)).await;
    env.runs_on("web", "web", "2").await;
    assert_eq!((env.rollouts("web").await, ignored.receipt("web").await), (1, None));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_creation_and_deletion_restart_only_with_their_flags() {
    for (flags, expected) in [(&[][..], 0), (&["--reload-on-create=true", "--reload-on-delete=true"], 1)] {
        let env = TestEnv::new().await;
        env.deploy_with_secret("gone").await;
        env.apply(consumer("waiting", &["required"])).await;
        env.deploy(workload("Deployment", "named", &json!({RELOAD: "extra-.*"}), &pod_using(&[]))).await;
        env.set_secret("extra-0", "1").await;
        let operator = env.operator(flags).await;
        env.quiesce(&operator).await;
        assert_eq!(env.rollouts("named").await, 0);
        env.delete("Secret/gone").await;
        env.set_secret("required", "1").await;
        env.set_secret("extra-1", "1").await;
        env.quiesce(&operator).await;
        for name in ["gone", "waiting", "named"] {
            assert_eq!(env.rollouts(name).await, expected, "{name} {flags:?}");
        }
    }
}

#[tokio::test]
async fn reloaders_markers_cause_no_rollout_and_each_strategy_writes_its_own() {
    let env = TestEnv::new().await;
    env.set_secret("db.main", "1").await;
    env.set_secret("tls", "1").await;
    let mut pod = pod_using(&["db.main", "tls"]);
    let left = json!({"name": "STAKATER_TLS_SECRET", "value": "f83e99e324ba68ccc373a58ef1eb42f8ab88646a"});
    pod["containers"].as_array_mut().unwrap().insert(0, json!({"name": "proxy", "image": "proxy:1", "env": [left]}));
    let mut web = workload("Deployment", "web", &json!({AUTO: "true"}), &pod);
    web["spec"]["template"] =
        annotated(web["spec"]["template"].take(), "reloader.stakater.com/last-reloaded-from", "{}");
    env.deploy(web).await;
    let mut operator = env.operator(&["--reload-strategy=env-vars"]).await;
    assert_eq!(env.rollouts("web").await, 0);
    let digest = async |name: &str| env.adopted("web").await["sources"][format!("secret/{name}")]["digest"].take();
    for value in ["2", "3"] {
        // Make both changes while the operator is down, so that they cause one restart.
        stop(operator).await;
        tokio::join!(env.set_secret("db.main", value), env.set_secret("tls", value));
        operator = env.operator(&["--reload-strategy=env-vars"]).await;
        env.runs_on("web", "tls", value).await;
        let variables = json!([{"name": "STAKATER_DB_MAIN_SECRET", "value": digest("db.main").await}, {"name": "STAKATER_TLS_SECRET", "value": digest("tls").await}]);
        let containers = env.get("web").await["spec"]["template"]["spec"]["containers"].take();
        assert_eq!([&containers[0]["env"], &containers[1]["env"]], [&json!([left]), &variables]);
    }

    stop(operator).await;
    let _operator = env.operator(&["--reload-strategy=annotations"]).await;
    env.set_secret("tls", "4").await;
    env.runs_on("web", "tls", "4").await;
    let marker =
        env.get("web").await["spec"]["template"]["metadata"]["annotations"]["reloader.stakater.com/last-reloaded-from"]
            .take();
    let start = format!(
        r#"{{"type":"SECRET","name":"tls","namespace":"{}","hash":{},"containerRefs":["app"],"observedAt":1"#,
        env.namespace,
        digest("tls").await
    );
    assert!(marker.as_str().unwrap().starts_with(&start), "{marker}");
    assert_eq!(env.rollouts("web").await, 3);
}

#[tokio::test]
async fn the_settings_are_published_after_a_refusal() {
    let env = TestEnv::new().await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    proxy.plan_for("pawl-settings", 1, pawl_sandbox::Fault::Refuse(403));
    let arguments = ["--namespaces", &env.namespace, "--operator-namespace", &env.operator_namespace];
    let operator = env.spawn_behind(&proxy, &arguments).await;
    let published = objects::api(&env.client, &env.operator_namespace, "v1", "ConfigMap").unwrap();
    until("it has published", async || published.get("pawl-settings").await.is_ok()).await;
    assert_eq!(operator.process.output().matches("cannot publish").count(), 1);
}
