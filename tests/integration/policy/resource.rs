//! The resource itself: selection, validation and status.

use std::process::Command;

use pawl_sandbox::objects::{custom, pod_using, workload};

use super::*;

#[tokio::test]
async fn a_policy_opts_in_what_it_selects_except_what_it_ignores() {
    let env = TestEnv::new().await;
    for name in ["db", "dashboards-1", "labelled"] {
        env.set_secret(name, "1").await;
    }
    env.patch("Secret/labelled", json!({"metadata": {"labels": {"noisy": "true"}}})).await;
    for name in ["web", "other"] {
        env.deploy(workload("Deployment", name, &json!({}), &pod_using(&["db", "dashboards-1", "labelled"]))).await;
    }
    let operator = env.operator(&[]).await;
    let ignore = json!([{"kind": "Secret", "name": "dashboards-*"}, {"kind": "Secret", "selector": {"matchLabels": {"noisy": "true"}}}]);
    env.set_policy(json!({"ignore": ignore})).await;
    env.kubectl(&["wait", "--for=condition=Ready", "reloadpolicy/policy", "--timeout=90s"], &Value::Null);

    env.set_secret("dashboards-1", "2").await;
    env.set_secret("labelled", "2").await;
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("web").await, 0);
    env.set_secret("db", "2").await;
    env.runs_on("web", "db", "2").await;
    env.quiesce(&operator).await;
    assert_eq!((env.rollouts("web").await, env.patches("other")), (1, 0));

    let table = env.kubectl(&["get", "pawl"], &Value::Null);
    let cells: Vec<&str> = table.split_whitespace().collect();
    assert_eq!(
        (&cells[..6], &cells[7..10]),
        (&["NAME", "HOT", "WORKLOADS", "READY", "REASON", "AGE"][..], &["1", "True", "Applied"][..])
    );

    // Labels are followed live, and a new operator finds nothing to write.
    env.patch("other", json!({"metadata": {"labels": {"app": "web"}}})).await;
    until("it governs both", async || env.get(POLICY).await["status"]["workloads"] == 2).await;
    env.adopted("other").await;
    // A kill could leave the Event of that adoption under way, to be counted as the new operator's write.
    stop(operator).await;
    let before = env.requests().len();
    env.quiesce(&env.operator(&[]).await).await;
    assert!(!env.requests()[before..].iter().any(|request| request.is_write()));
}

#[tokio::test]
async fn the_oldest_policy_applies_and_the_others_report_the_conflict() {
    let env = TestEnv::new().await;
    let _operator = env.deploy_with_policy(web("app:1"), json!({})).await;
    let younger =
        json!({"workloadSelector": {"matchLabels": {"app": "web"}}, "ignore": [{"kind": "Secret", "name": "*"}]});
    env.apply(custom("ReloadPolicy", "younger", &younger)).await;
    assert!(env.ready_reason("ReloadPolicy/younger", "Overlapping").await.contains("web is governed by policy"));
    env.set_secret("tls", "2").await;
    env.runs_on("web", "tls", "2").await;
    env.delete(POLICY).await;
    env.ready_reason("ReloadPolicy/younger", "Applied").await;
    assert_eq!(env.adopted("web").await["sources"], json!({}));
}

#[tokio::test]
async fn a_bad_spec_is_refused_at_apply() {
    let env = TestEnv::new().await;
    let confirm = |port: Value, timeout: &str| hot(json!({"confirm": {"port": port, "timeout": timeout}}));
    let window = |start: &str, end: &str| json!({"windows": [{"start": start, "end": end}]});
    for (mut spec, advice) in [
        (hot(json!({})), "set announceEnv, confirm or both"),
        (json!({"hotReload": {"enabled": true, "announceEnv": "A"}}), "list the sources"),
        (hot(json!({"announceEnv": "A=B"})), "announceEnv"),
        (confirm(70_000.into(), "2m"), "a port is a number"),
        (confirm("8081".into(), "2m"), "without quotes"),
        (confirm(8081.into(), "soon"), "such as 2m"),
        (confirm(8081.into(), "0s"), "such as 2m"),
        (window("25:00", "04:00"), "start"),
        (window("02:00", "02:00"), "must differ"),
        (json!({"windows": [{"days": ["Caturday"], "start": "02:00", "end": "04:00"}]}), "Mon"),
        (json!({"ignore": [{"kind": "Secret"}]}), "give a name or a selector"),
        (
            json!({"ignore": [{"kind": "Secret", "selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}]}),
            "need values",
        ),
    ] {
        spec["workloadSelector"] = json!({});
        let error = env.try_kubectl(&["apply", "-f", "-"], &custom("ReloadPolicy", "bad", &spec)).unwrap_err();
        assert!(error.contains(advice), "{error}");
    }
}

#[tokio::test]
async fn a_mistake_that_only_pawl_detects_is_reported_and_restarts_continue() {
    let env = TestEnv::new().await;
    let mut manifest = web("app:1");
    container(&mut manifest)["env"] = json!([]);
    let operator = env.deploy_with_policy(manifest, hot(both())).await;
    let with = |path: &str, value: Value| {
        let mut spec = hot(both());
        spec["windows"] = json!([{"start": "00:00", "end": "24:00", "timeZone": "UTC"}]);
        spec["ignore"] = json!([{"kind": "Secret", "name": "none"}]);
        *spec.pointer_mut(path).unwrap() = value;
        spec
    };
    let cases = [
        (with("/ignore/0/name", "**".into()), "InvalidSpec", "ignore[0]: \"**\" is not a name or a glob"),
        (with("/hotReload/sources/0/name", "llm-[".into()), "InvalidSpec", "hotReload.sources[0]: \"llm-[\""),
        (with("/hotReload/confirm/port", 9999.into()), "PortNotDeclared", "no container declares the TCP port 9999"),
    ];
    for (round, (spec, reason, cause)) in cases.into_iter().enumerate() {
        env.set_policy(spec).await;
        let message = env.ready_reason(POLICY, reason).await;
        assert!(message.contains(cause), "{message}");
        assert_eq!(objects::condition(&env.get(POLICY).await, "Stalled").is_some(), reason == "InvalidSpec");
        env.set_secret("llm", &format!("key-{round}")).await;
        env.runs_on("web", "llm", &format!("key-{round}")).await;
    }
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("web").await, 1 + 3, "a typing error must not roll the variable out or in");
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_crd_installed_later_is_picked_up_and_the_example_works() {
    let env = TestEnv::isolated().await;
    env.deploy_with_secret("plain").await;
    let operator = env.operator(&[]).await;
    env.quiesce(&operator).await;
    let before = env.requests().len();
    until("it looks again", async || env.requests().len() > before).await;
    assert!(env.requests()[before..].iter().all(|request| request.verb == "watch"));
    assert!(!operator.process.output().contains("WARN"));

    let crds = env.sandbox.dir().join("crds.yaml");
    std::fs::write(&crds, Command::new(PAWL).arg("crds").output().unwrap().stdout).unwrap();
    env.kubectl(&["apply", "-f", crds.to_str().unwrap()], &Value::Null);
    env.kubectl(&["wait", "--for=condition=Established", "-f", crds.to_str().unwrap()], &Value::Null);
    env.set_secret("llm-provider", "key-0001").await;
    env.set_secret("assistant-tls", "1").await;
    env.apply(objects::secret("assistant-database", &[("password", "1")])).await;
    services::install(&env);
    env.kubectl(&["apply", "-f", &format!("{}/examples/hot-reload.yaml", services::ROOT)], &Value::Null);
    env.set_image("assistant", "python").await;
    env.rolled_out("assistant").await;
    env.ready_reason("ReloadPolicy/assistant", "Applied").await;
    // The policy is also ready if Pawl has yet to see the Deployment.
    until("it is hot", async || env.adopted("assistant").await["sources"]["secret/llm-provider"]["hot"] == true).await;

    env.set_secret("llm-provider", "key-0002").await;
    env.event("assistant", "HotReloaded").await;
    env.patch("ReloadPolicy/assistant", json!({"spec": {"windows": null}})).await;
    env.set_secret("assistant-tls", "2").await;
    env.runs_on("assistant", "assistant-tls", "2").await;
}
