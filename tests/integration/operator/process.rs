//! The operator's process: its permissions, its API requests, its log and its shutdown.

use std::path::Path;

use base64::{Engine, engine::general_purpose::STANDARD};
use pawl_sandbox::Operator;
use pawl_sandbox::objects::{self, config_map, consumer};
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn a_change_costs_one_read_and_a_patch_and_an_event_per_workload() {
    let env = TestEnv::new().await;
    env.set_secret("db", "1").await;
    env.set_secret("unused", "1").await;
    for name in ["a", "b"] {
        env.deploy(consumer(name, &["db"])).await;
    }
    let operator = env.operator(&[]).await;
    env.quiesce(&operator).await;
    let before = env.requests().len();

    env.set_secret("unused", "2").await;
    env.set_secret("db", "2").await;
    env.runs_on("a", "db", "2").await;
    env.runs_on("b", "db", "2").await;
    env.quiesce(&operator).await;
    let mut cost: Vec<String> =
        env.requests()[before..].iter().map(|it| format!("{} {}", it.verb, it.resource)).collect();
    cost.sort();
    assert_eq!(cost, ["create events", "create events", "get secrets", "patch deployments", "patch deployments"]);

    for request in env.requests() {
        assert_eq!(request.user_agent, "pawl");
        assert!(request.code != 403 && !request.namespace.is_empty() && request.name != "unused", "{request:?}");
    }
    let managers = env.get("a").await["metadata"]["managedFields"].to_string();
    assert!(managers.contains(r#""manager":"pawl""#), "{managers}");
}

#[tokio::test]
async fn a_forbidden_kind_or_namespace_is_reported_once_and_stalls_only_itself() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    env.apply(config_map("settings", &[("key", "1")])).await;
    env.annotate("web", "configmap.reloader.stakater.com/reload", Some("settings")).await;
    drop(env.operator(&[]).await);
    env.grant(Some(&env.namespace), shipped(&["reload"], &["configmaps", "statefulsets", "pods"])).await;
    let operator = env.operator(&["--namespaces", "kube-public"]).await;

    env.set_secret("web", "2").await;
    env.runs_on("web", "web", "2").await;
    logged(&operator, "the restart is done").await;
    let refusals = || env.requests().iter().filter(|it| it.resource == "statefulsets" && it.code == 403).count();
    until("both namespaces are tried several times", async || refusals() >= 6).await;
    let log = operator.process.output();
    let mut warnings: Vec<&str> = log.lines().filter_map(|line| Some(line.split_once("WARN")?.1)).collect();
    assert!(warnings.iter().all(|line| line.contains("grant list and watch")), "{log}");
    assert_eq!(warnings.len(), 4 + 12, "{log}");
    warnings.sort();
    warnings.dedup();
    assert_eq!(warnings.len(), 4 + 12);
    assert_eq!(operator.metric("pawl_watches_failing").await.unwrap(), 16.0);

    // Once the permission is granted, the operator acts on the changes that it could not see.
    env.apply(config_map("settings", &[("key", "2")])).await;
    env.allow(Some(&env.namespace), &["reload"], &[]).await;
    until("it restarts again", async || env.rollouts("web").await == 2).await;
    until("the watches work", async || operator.metric("pawl_watches_failing").await.unwrap() == 12.0).await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_watch_that_is_throttled_is_reported_only_if_that_lasts() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    let arguments = ["--namespaces", &env.namespace, "--operator-namespace", &env.operator_namespace];
    proxy.throttle("/deployments", 2);
    let operator = env.spawn_behind(&proxy, &arguments).await;
    env.rotate_and_wait("web", "2").await;
    let log = operator.process.output();
    assert!(!log.contains("cannot watch") && !log.contains("watching again"), "{log}");
    stop(operator).await;

    proxy.throttle("/deployments", usize::MAX);
    let operator = env.spawn_behind(&proxy, &arguments).await;
    logged(&operator, "cannot watch; retrying").await;
    assert_eq!(operator.metric("pawl_watches_failing").await.unwrap(), 1.0);
}

#[tokio::test]
async fn an_object_with_an_absurd_time_stalls_nothing() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let mut entries = env.get("Secret/web").await["metadata"]["managedFields"].clone();
    entries[0]["time"] = "9999-12-31T23:59:59Z".into();
    let patch = json!({"metadata": {"managedFields": entries, "labels": {"or": "nothing-is-written"}}}).to_string();
    env.kubectl(&["patch", "secret/web", "--type", "merge", "-p", &patch], &Value::Null);
    assert!(env.kubectl(&["get", "secret/web", "-o", "json", "--show-managed-fields"], &Value::Null).contains("9999-"));
    let _operator = env.operator(&[]).await;
    env.set_secret("web", "2").await;
    env.runs_on("web", "web", "2").await;
}

#[tokio::test]
async fn a_refused_patch_is_reported_once_and_retried() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("locked").await;
    env.deploy_with_secret("open").await;
    let operator = env.operator(&[]).await;
    let mut rules = shipped(&["reload"], &["deployments"]);
    rules.extend([
        json!({"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list", "watch"]}),
        json!({"apiGroups": ["apps"], "resources": ["deployments"], "resourceNames": ["open"], "verbs": ["patch"]}),
    ]);
    env.grant(Some(&env.namespace), rules).await;
    env.set_secret("locked", "2").await;
    env.set_secret("open", "2").await;
    env.runs_on("open", "open", "2").await;
    assert!(env.event("locked", "ReloadFail").await.contains("forbidden"));
    until("it retries", async || env.requests().iter().filter(|it| it.code == 403).count() >= 3).await;

    env.allow(Some(&env.namespace), &["reload"], &[]).await;
    env.runs_on("locked", "locked", "2").await;
    env.quiesce(&operator).await;
    assert_eq!(env.reasons("locked").await, ["ReloadFail", "Reloaded"]);
    assert_eq!(operator.process.output().matches("ReloadFail").count(), 1);
}

#[tokio::test]
async fn no_value_reaches_a_log_an_event_an_annotation_or_a_metric() {
    let env = TestEnv::new().await;
    let markers = ["marker-4f9c2a-first", "marker-4f9c2a-second"];
    let apply = |value: &str| {
        let mut manifest = objects::secret("web", &[("key", value)]);
        manifest["stringData"] = json!({"plain": value});
        env.kubectl(&["apply", "-f", "-"], &manifest)
    };
    apply(markers[0]);
    env.deploy(consumer("web", &["web"])).await;
    let operator = env.operator(&["--log-level", "trace"]).await;
    apply(markers[1]);
    env.runs_on("web", "web", markers[1]).await;
    env.quiesce(&operator).await;
    assert!(env.get("Secret/web").await["metadata"].to_string().contains(markers[1]), "kubectl kept no copy");

    let everything = [
        operator.process.output(),
        operator.get("/metrics").await.unwrap().1,
        env.kubectl(&["get", "events,deployments,replicasets,pods", "-o", "json"], &Value::Null),
    ];
    assert!(everything[0].contains("TRACE"));
    let kubeconfig: Value = serde_json::from_slice(&std::fs::read(&env.identity.kubeconfig).unwrap()).unwrap();
    let mut secrets = vec![
        kubeconfig["users"][0]["user"]["token"].as_str().unwrap().to_owned(),
        env.kubectl(
            &["get", "secret/pawl-key", "-n", &env.operator_namespace, "-o", "jsonpath={.data.key}"],
            &Value::Null,
        ),
    ];
    secrets.extend(markers.iter().flat_map(|marker| [marker.to_string(), STANDARD.encode(marker)]));
    for secret in secrets {
        assert!(everything.iter().all(|text| !text.contains(&secret)), "{secret} leaked");
    }
}

#[tokio::test]
async fn a_dry_run_says_what_it_would_do_and_writes_nothing() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    env.deploy_with_secret("last").await;
    let operator = env.operator(&["--dry-run", "--log-format", "json"]).await;
    env.set_secret("web", "2").await;
    logged(&operator, "secret/web").await;
    env.set_secret("last", "2").await;
    logged(&operator, "secret/last").await;

    let lines: Vec<Value> = operator.process.output().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let would_restart = lines.iter().filter(|line| line["message"] == "dry run: would restart");
    assert_eq!(would_restart.map(|line| &line["name"]).collect::<Vec<_>>(), ["web", "last"]);
    assert_eq!(env.requests().into_iter().filter(|it| it.is_write()).collect::<Vec<_>>(), []);
}

#[tokio::test]
async fn it_is_healthy_but_not_ready_until_it_can_work_and_says_why() {
    let env = TestEnv::new().await;
    let args = ["--namespaces", &env.namespace, "--operator-namespace", "not-yet"];
    env.allow(None, &["common", "key", "saved-jobs"], &[]).await;
    let operator = Operator::spawn(&env.sandbox, Path::new(PAWL), &env.identity.kubeconfig, &args).await.unwrap();
    logged(&operator, "--operator-namespace").await;
    assert_eq!(operator.get("/healthz").await.unwrap().0, 200);
    assert_eq!(operator.get("/readyz").await.unwrap().0, 503);
    objects::apply(&env.client, "", &objects::namespace("not-yet")).await.unwrap();
    operator.ready().await.unwrap();
}

#[tokio::test]
async fn sigterm_ends_it_cleanly_and_a_waiting_change_survives() {
    let env = TestEnv::new().await;
    env.deploy_with_secret("web").await;
    let mut operator = env.operator(&["--settle", "1h"]).await;
    env.set_secret("web", "2").await;
    until("it is pending", async || operator.metric("pawl_reload_workloads_pending").await.unwrap() == 1.0).await;
    operator.process.terminate().unwrap();
    assert_eq!(until_some("it ends", async || operator.process.exit_status()).await.code(), Some(0));

    let _operator = env.operator(&[]).await;
    env.runs_on("web", "web", "2").await;
}
