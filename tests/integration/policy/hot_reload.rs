//! Hot reloads, and the restarts that they fall back to.

use std::time::{Duration, Instant};

use axum::Router;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use pawl_sandbox::node::FROZEN;

use super::{services::key_in_use, *};

fn name(pod: &Pod) -> String {
    format!("Pod/{}", pod.name_any())
}

#[tokio::test]
async fn without_hot_reload_a_rotation_restarts() {
    let env = TestEnv::new().await;
    let mut spec = hot(both());
    spec["hotReload"].as_object_mut().unwrap().remove("enabled");
    let mut manifest = web("rust");
    manifest["metadata"]["annotations"][AUTO] = "true".into();
    let operator = env.deploy_with_policy(manifest, spec).await;
    env.set_secret("llm", "key-0002").await;
    env.runs_on("web", "llm", "key-0002").await;
    env.delete(POLICY).await;
    env.set_secret("llm", "key-0003").await;
    env.runs_on("web", "llm", "key-0003").await;
    env.quiesce(&operator).await;
    assert_eq!(env.reasons("web").await, ["Reloaded"; 2]);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_both_examples_serve_the_new_key_with_no_failed_request_and_no_new_pod() {
    // Each service confirms on a separate port, and also through a route in its web framework.
    for (image, port) in [("rust", "confirm"), ("rust", "http"), ("python", "confirm"), ("python", "http")] {
        let env = TestEnv::new().await;
        let (mut manifest, mut how) = (web(image), both());
        (manifest["spec"]["replicas"], how["confirm"]["port"]) = (2.into(), port.into());
        let operator = env.deploy_with_policy(manifest, hot(how)).await;
        let (pods, uids) = (env.pods("web").await, env.pod_uids("web").await);

        // The first answer must come before the rotation, however slow the service is.
        let mut seen = vec![key_in_use(&pods[0]).await];
        let client = async {
            while seen.last().unwrap() != "0002" {
                seen.push(key_in_use(&pods[0]).await);
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            seen.dedup();
            seen
        };
        let rotation = async {
            env.set_secret("llm", "key-0002").await;
            assert!(env.event("web", "HotReloaded").await.contains("confirmed the new data of secret/llm"));
            assert_eq!([key_in_use(&pods[0]).await, key_in_use(&pods[1]).await], ["0002"; 2], "confirmed too early");
        };
        assert_eq!(tokio::join!(biased; client, rotation).0, ["0001", "0002"]);
        env.quiesce(&operator).await;
        assert_eq!((env.pod_uids("web").await, env.rollouts("web").await), (uids, 0));
        assert_eq!(env.reasons("web").await, ["HotReloaded"]);
        assert_eq!(operator.metric("pawl_reload_hot_reloads_total{result=\"confirmed\"}").await.unwrap(), 1.0);
        assert!(!operator.process.output().contains("key-000"));
    }
}

#[tokio::test]
async fn the_reload_is_recorded_only_a_poll_period_after_the_last_confirmation() {
    let (env, (confirmed, confirmed_at)) = (TestEnv::new().await, tokio::sync::watch::channel(None));
    let confirm = async move |question: String| {
        let question: Value = serde_json::from_str(&question).unwrap();
        confirmed.send_replace(Some(Instant::now()));
        (axum::http::StatusCode::NO_CONTENT, [("pawl-confirmed", question["nonce"].as_str().unwrap().to_owned())])
    };
    env.sandbox.node().install_image("confirms-at-once", move |start| {
        let socket = std::net::TcpListener::bind((start.address, 8081))?;
        socket.set_nonblocking(true)?;
        let server = axum::serve(tokio::net::TcpListener::from_std(socket)?, Router::new().fallback(confirm.clone()));
        Ok(pawl_runtime::task::spawn(async move { drop(server.await) }))
    });
    let mut manifest = web("confirms-at-once");
    container(&mut manifest)["readinessProbe"]["tcpSocket"]["port"] = 8081.into();
    let _operator = env.deploy_with_policy(manifest, hot(both())).await;
    env.set_secret("llm", "key-0002").await;
    env.event("web", "HotReloaded").await;
    let waited = confirmed_at.borrow().unwrap().elapsed();
    assert!(waited >= Duration::from_millis(250), "{waited:?}");
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_cold_source_restarts_once_alone_or_with_a_hot_one() {
    let env = TestEnv::new().await;
    let operator = env.deploy_with_policy(web("rust"), hot(both())).await;
    env.set_secret("tls", "2").await;
    env.runs_on("web", "tls", "2").await;
    env.event("web", "Reloaded").await;
    drop(operator);
    env.set_secret("llm", "key-0002").await;
    env.set_secret("tls", "3").await;
    let operator = env.operator(&[]).await;
    env.runs_on("web", "tls", "3").await;
    env.quiesce(&operator).await;
    assert_eq!(key_in_use(&env.pods("web").await[0]).await, "0002");
    assert_eq!((env.rollouts("web").await, env.reasons("web").await), (2, vec!["Reloaded".into(); 2]));
}

#[tokio::test]
async fn an_old_image_is_restarted_at_the_timeout_and_the_event_says_why() {
    let cases = [
        ("no-listener", "ConfirmUnreachable", "cannot be reached on port 8081"),
        ("always-404", "ConfirmTimedOut", "answered 404"),
        ("always-200", "ConfirmTimedOut", "answered 200"),
        ("always-204", "ConfirmTimedOut", "answered 204 and no confirmation"),
    ];
    let run = async |(image, reason, why)| {
        let env = TestEnv::new().await;
        let operator = env.deploy_with_policy(web(image), hot(short_timeout())).await;
        env.set_secret("llm", "key-0002").await;
        env.runs_on("web", "llm", "key-0002").await;
        env.quiesce(&operator).await;
        let mut events = env.events("web").await;
        events.sort();
        assert_eq!([&events[0].0, &events[1].0], [reason, "Reloaded"]);
        assert!(events.len() == 2 && events.iter().all(|(_, message)| message.contains::<&str>(why)), "{events:?}");
        assert_eq!(env.rollouts("web").await, 1);
    };
    futures::future::join_all(cases.map(run)).await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_one_pod_of_three_that_never_confirms_restarts_the_workload() {
    let env = TestEnv::new().await;
    let mut manifest = web("rust");
    manifest["spec"]["replicas"] = 3.into();
    let operator = env.deploy_with_policy(manifest, hot(both())).await;
    let mut pods = env.pods("web").await;
    let stuck = pods.remove(1);
    env.annotate(&name(&stuck), FROZEN, Some("")).await;
    env.set_secret("llm", "key-0002").await;
    for pod in &pods {
        until("the pod has the new key", async || key_in_use(pod).await == "0002").await;
    }
    // The timeout becomes short only now, so that the other two cannot miss it.
    drop(operator);
    env.set_policy(hot(short_timeout())).await;
    let _operator = env.operator(&[]).await;
    let message = env.event("web", "ConfirmTimedOut").await;
    assert!(
        message.ends_with(&format!("restarts: the pod {} has not loaded the new files", stuck.name_any())),
        "{message}"
    );
    env.runs_on("web", "llm", "key-0002").await;
    assert_eq!(env.rollouts("web").await, 1);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_change_is_completed_after_a_crash_between_the_nudge_and_the_confirmation() {
    let env = TestEnv::new().await;
    let operator = env.deploy_with_policy(web("python"), hot(both())).await;
    let (pod, receipt) = (env.pods("web").await.remove(0), env.adopted("web").await);
    env.annotate(&name(&pod), FROZEN, Some("")).await;
    env.set_secret("llm", "key-0002").await;
    let nudges = || env.requests().iter().filter(|it| it.verb == "patch" && it.resource == "pods").count();
    until("it nudges again after a \"not yet\"", async || nudges() >= 2).await;
    drop(operator);
    let digest = |receipt: Value| receipt["sources"]["secret/llm"]["digest"].clone();
    assert_eq!((key_in_use(&pod).await.as_str(), digest(env.adopted("web").await)), ("0001", digest(receipt)));

    let _operator = env.operator(&[]).await;
    env.annotate(&name(&pod), FROZEN, None).await;
    env.event("web", "HotReloaded").await;
    assert_eq!((key_in_use(&pod).await.as_str(), env.rollouts("web").await), ("0002", 0));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_container_that_starts_just_after_the_nudge_is_still_asked() {
    let env = TestEnv::new().await;
    let mut how = short_timeout();
    how["confirm"]["timeout"] = "6s".into();
    let _operator = env.deploy_with_policy(web("no-listener"), hot(how)).await;
    // Hold the pod, so that it is still there if the restart comes before this test's next step.
    let pod = env.hold_pods("web").await.remove(0);
    let set_state = |state: Value| {
        let patch = json!([{"op": "replace", "path": "/status/containerStatuses/0/state", "value": state}]).to_string();
        env.kubectl(&["patch", &pod, "--subresource=status", "--type=json", "-p", &patch], &Value::Null);
    };
    set_state(json!({"waiting": {"reason": "ContainerCreating"}}));
    env.set_secret("llm", "key-0002").await;
    until("it nudges", async || env.get(&pod).await["metadata"]["annotations"]["pawl.dev/refresh"].is_string()).await;
    set_state(json!({"running": {}}));
    env.release_pods(&[pod]).await;
    env.runs_on("web", "llm", "key-0002").await;
    assert!(!env.reasons("web").await.contains(&"HotReloaded".into()));
}

#[tokio::test]
async fn an_immutable_source_restarts_and_its_deletion_switches_nothing() {
    let env = TestEnv::new().await;
    let mut manifest = web("app:1");
    container(&mut manifest)["env"] = json!([]);
    let operator = env.deploy_with_policy(manifest, json!({})).await;
    let immutable = async |value| {
        env.set_secret("llm", value).await;
        env.patch("Secret/llm", json!({"immutable": true})).await;
    };
    immutable("key-0001").await;
    env.quiesce(&operator).await;
    env.set_policy(hot(both())).await;
    env.ready_reason(POLICY, "Applied").await;
    env.delete("Secret/llm").await;
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("web").await, 0);
    drop(operator);
    immutable("key-0002").await;
    let _operator = env.operator(&[]).await;
    assert!(env.event("web", "Reloaded").await.contains("immutable"));
}

#[tokio::test]
async fn a_source_that_cannot_be_hot_restarts_and_the_event_says_why() {
    type Case = (&'static str, fn(&mut Value));
    let changes: [Case; 6] = [
        ("read through env", |it| container(it)["envFrom"] = json!([{"secretRef": {"name": "llm"}}])),
        ("mounted with subPath", |it| container(it)["volumeMounts"][0]["subPath"] = "key".into()),
        ("a number of its own", |it| {
            let mut twin = container(it).clone();
            twin["name"] = "twin".into();
            it["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(twin);
        }),
        ("hostNetwork", |it| it["spec"]["template"]["spec"]["hostNetwork"] = true.into()),
        ("an init container", |it| {
            let mounts = container(it)["volumeMounts"].clone();
            it["spec"]["template"]["spec"]["initContainers"] =
                json!([{"name": "init", "image": "x", "volumeMounts": mounts}]);
        }),
        ("the container proxy mounts it and does not declare the port confirm", |it| {
            let proxy = json!({"name": "proxy", "image": "x", "volumeMounts": container(it)["volumeMounts"]});
            it["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(proxy);
        }),
    ];
    let run = async |(why, change): Case| {
        let (env, mut manifest) = (TestEnv::new().await, web("app:1"));
        change(&mut manifest);
        let _operator = env.deploy_with_policy(manifest, hot(both())).await;
        env.set_secret("llm", "key-0002").await;
        env.runs_on("web", "llm", "key-0002").await;
        let message = env.event("web", "Reloaded").await;
        assert!(message.contains("secret/llm cannot be hot") && message.contains(why), "{message}");
        assert_eq!(env.rollouts("web").await, 1);
    };
    futures::future::join_all(changes.map(run)).await;
}

#[tokio::test]
async fn without_confirm_it_is_hot_only_while_every_pod_has_the_variable() {
    let env = TestEnv::new().await;
    let operator = env.deploy_with_policy(web("rust"), hot(announce_only())).await;
    let pod = env.pods("web").await.remove(0);
    env.set_secret("llm", "key-0002").await;
    assert!(env.event("web", "HotReloaded").await.contains("expected to re-read"));
    until("the service has the new key", async || key_in_use(&pod).await == "0002").await;

    // The user's own value is never touched, and with it the library reads only once.
    let mut manifest = web("rust");
    container(&mut manifest)["env"][0]["value"] = "false".into();
    env.deploy(manifest).await;
    env.set_secret("llm", "key-0003").await;
    env.runs_on("web", "llm", "key-0003").await;
    env.quiesce(&operator).await;
    assert!(env.event("web", "Reloaded").await.contains("does not have CREDENTIAL_HOT_RELOAD=true"));
    assert_eq!(container(&mut env.get("web").await)["env"], json!([{"name": VARIABLE, "value": "false"}]));
    assert_eq!(env.rollouts("web").await, 2);
}

#[tokio::test]
async fn with_the_variable_unset_the_services_read_once_and_do_not_confirm() {
    let run = async |image| {
        let (env, mut manifest) = (TestEnv::new().await, web(image));
        container(&mut manifest)["env"] = json!([]);
        let _operator = env.deploy_with_policy(manifest, hot(json!({"confirm": short_timeout()["confirm"]}))).await;
        env.set_secret("llm", "key-0002").await;
        assert!(env.event("web", "ConfirmTimedOut").await.contains("has not loaded the new files"));
        env.runs_on("web", "llm", "key-0002").await;
    };
    futures::future::join_all(["rust", "python"].map(run)).await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_removed_key_is_confirmed_only_once_its_file_is_gone() {
    let env = TestEnv::new().await;
    let mut manifest = web("rust");
    let sources =
        json!([{"secret": {"name": "llm"}}, {"secret": {"name": "tls", "items": [{"key": "key", "path": "a/b"}]}}]);
    manifest["spec"]["template"]["spec"]["volumes"][0] = json!({"name": "llm", "projected": {"sources": sources}});
    let operator = env.deploy_with_policy(manifest, hot(both())).await;
    env.apply(objects::secret("llm", &[("key", "key-0001"), ("role", "admin")])).await;
    env.event("web", "HotReloaded").await;

    let pod = name(&env.pods("web").await[0]);
    env.annotate(&pod, FROZEN, Some("")).await;
    let nudges = || env.requests().iter().filter(|it| it.verb == "patch" && it.resource == "pods").count();
    let before = nudges();
    env.set_secret("llm", "key-0001").await;
    until("the pod has said \"not yet\"", async || nudges() >= before + 2).await;
    assert_eq!(env.reasons("web").await, ["HotReloaded"]);
    env.annotate(&pod, FROZEN, None).await;
    until("it is confirmed", async || env.reasons("web").await == ["HotReloaded"; 2]).await;
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("web").await, 0);
}

#[tokio::test]
async fn sources_can_be_hot_by_their_labels_and_deleting_one_rolls_nothing() {
    let env = TestEnv::new().await;
    let (mut manifest, mut spec) = (web("rust"), hot(both()));
    container(&mut manifest)["env"] = json!([]);
    spec["hotReload"]["sources"] = json!([{"kind": "Secret", "selector": {"matchLabels": {"hot": "yes"}}}]);
    let operator = env.deploy_with_policy(manifest, spec).await;
    let labelled = |value| {
        let mut secret = objects::secret("llm", &[("key", value)]);
        secret["metadata"]["labels"] = json!({"hot": "yes"});
        secret
    };
    env.apply(labelled("key-0001")).await;
    env.event("web", "HotReloadSwitched").await;
    env.rolled_out("web").await;
    env.delete("Secret/llm").await;
    env.quiesce(&operator).await;
    env.apply(labelled("key-0002")).await;
    env.event("web", "HotReloaded").await;
    assert_eq!(env.rollouts("web").await, 1);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_dry_run_nudges_nothing() {
    let env = TestEnv::new().await;
    // After a kill, the write of the policy's status could reach the audit log late, and count as the dry run's.
    stop(env.deploy_with_policy(web("app:1"), hot(both())).await).await;
    let before = env.requests().len();
    let operator = env.operator(&["--dry-run"]).await;
    env.set_secret("llm", "key-0002").await;
    logged(&operator, "dry run: would hot reload").await;
    env.set_policy(json!({})).await;
    env.set_secret("tls", "2").await;
    logged(&operator, "dry run: would restart").await;
    assert!(!env.requests()[before..].iter().any(|request| request.is_write()));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_the_node_syncs_volumes_by_itself_on_its_period() {
    let options = pawl_sandbox::node::Options { sync_period: Duration::from_secs(1), ..Default::default() };
    let env = TestEnv::on(pawl_sandbox::Sandbox::start_with(options).await.unwrap().into()).await;
    objects::install(&env.client, &pawl_api::crds().unwrap()).await.unwrap();
    services::install(&env);
    env.set_secret("llm", "key-0001").await;
    env.set_secret("tls", "1").await;
    env.deploy(web("rust")).await;
    let pod = env.pods("web").await.remove(0);
    env.set_secret("llm", "key-0002").await;
    until("the service has the new key", async || key_in_use(&pod).await == "0002").await;
    let folder = env.sandbox.dir().join("pods").join(pod.uid().unwrap()).join("etc/llm");
    assert_eq!(std::fs::read_link(folder.join("key")).unwrap().to_str(), Some("..data/key"));
    until("the old version is gone", async || std::fs::read_dir(&folder).unwrap().count() == 3).await;
}
