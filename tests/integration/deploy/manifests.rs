//! install.yaml, the dashboard and alerts, and the manifests in the examples and the docs.

use std::{collections::BTreeSet, fs};

use pawl_sandbox::{
    Receiver,
    aap::{Aap, TOKEN},
    playbooks::Playbooks,
};
use regex_lite::Regex;

use super::*;

fn files(folder: &str, extension: &str) -> Vec<String> {
    let all = fs::read_dir(path(folder)).unwrap().map(|it| it.unwrap().path());
    all.filter(|it| it.extension().is_some_and(|it| it == extension)).map(|it| it.display().to_string()).collect()
}

fn matches(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].to_owned()).collect()
}

async fn do_every_job(scene: &Scene) -> (Receiver, Aap) {
    let (receiver, aap) =
        (Receiver::start().await.unwrap(), Aap::start(Playbooks::new(scene.client.clone())).await.unwrap());
    scene.pair("web").await;
    scene.rotates("web", "2").await;
    scene.apply(objects::custom("RestartGate", "gate", &json!({"podSelector": {"matchLabels": {"app": "web"}}}))).await;
    scene.apply(objects::route("route", &receiver.server.url("/"), &json!({}))).await;
    scene.apply(objects::with_label(objects::config_map("watched", &[]), objects::WATCHED_BY, "route")).await;
    // It warns, and is not ready.
    scene.apply(objects::member("absent", HOME)).await;
    objects::apply(&scene.client, "pawl-storage", &objects::secret("aap", &[("token", TOKEN)])).await.unwrap();
    scene.apply(objects::osac_class(&aap.server.url(""))).await;
    scene.apply(objects::custom("Tenant", "acme", &json!({}))).await;
    scene.ready_reason("RestartGate/gate", "Done").await;
    scene.ready_reason("Tenant/acme", "Ready").await;
    until("the event has come", async || receiver.count() == 1).await;
    assert_eq!(scene.rollouts("web").await, 2);
    (receiver, aap)
}

async fn check_metrics(operator: &Operator) {
    for controller in ["reload", "gate", "route", "tenant", "storage"] {
        let series = format!("pawl_reaction_seconds_count{{controller=\"{controller}\"");
        until(&series, async || operator.metric(&series).await.unwrap() > 0.0).await;
    }
    until("nothing is due", async || operator.metric("pawl_backlog_age_seconds").await.unwrap() == 0.0).await;
    let text = operator.get("/metrics").await.unwrap().1;
    let (series, manual) = (matches(r"(?m)^(\w+)[{ ]", &text), fs::read_to_string(path("docs/operations.md")).unwrap());
    for file in ["deploy/chart/files/dashboard.json", "deploy/chart/files/alerts.yaml", "docs/operations.md"] {
        let named = matches(r"\b(pawl_\w+)", &fs::read_to_string(path(file)).unwrap());
        let exists = |name: &&String| series.contains(*name) || series.contains(&format!("{name}_bucket"));
        assert!(named.len() > 5 && named.iter().all(|it| exists(&it)), "{file}: {:?}", named.difference(&series));
    }
    let alerts = matches(r"alert: (\w+)", &fs::read_to_string(path("deploy/chart/files/alerts.yaml")).unwrap());
    let families = matches(r"(?m)^# TYPE (\w+)", &text);
    assert_eq!(families.iter().chain(&alerts).find(|it| !manual.contains(*it)), None, "the manual lacks it");
    assert!(!["web", "acme", "absent"].iter().any(|name| text.contains(&format!("\"{name}\""))), "{text}");
}

#[tokio::test]
async fn install_yaml_does_every_job_and_an_uninstall_keeps_what_is_stored() {
    let mut scene = Scene::alone().await;
    scene.at_home(&["apply", "-f", INSTALL, "--namespace="]);
    scene.at_home(&["wait", "crd", "--all", "--for=condition=Established"]);
    assert!(!scene.at_home(&["apply", "-k", &path("deploy"), "--namespace="]).contains("created"));
    scene.become_account(HOME, "pawl").await;
    let operator = scene.run_deployment("pawl").await;
    let _stand_ins = do_every_job(&scene).await;
    assert_eq!(scene.requests().iter().find(|it| it.is_forbidden), None);

    scene.expect_refusals();
    let nodes = json!({"resources": [{"apiVersion": "v1", "kind": "Node"}]});
    scene.apply(objects::route("forbidden", "http://127.0.0.1:9/", &nodes)).await;
    until("it warns", async || operator.metric("pawl_warnings_total").await.unwrap() > 0.0).await;
    check_metrics(&operator).await;

    for (role, writes) in [("view", false), ("edit", true)] {
        scene.at_home(&["create", "clusterrolebinding", role, "--clusterrole", role, "--user", role]);
        until("the roles are aggregated", async || {
            scene.may(role, "list tenants") && scene.may(role, "create reloadpolicies") == writes
        })
        .await;
        assert!(
            !["create restartgates", "patch tenants", "get eventroutes", "get tenantclasses"]
                .iter()
                .any(|it| scene.may(role, it))
        );
    }

    stop(operator).await;
    scene.at_home(&["delete", "-f", INSTALL, "-l", "!pawl.dev/keep", "--namespace="]);
    let left = scene.at_home(&["get", "deployments,roles,secrets,configmaps,tenants", "-o", "name"]);
    assert!(["secret/pawl-key", "configmap/pawl-ledger-", "/acme"].iter().all(|it| left.contains(it)), "{left}");
    assert!(!left.contains("deployment") && !left.contains("role"), "{left}");
}

#[tokio::test]
async fn the_api_server_accepts_every_example_and_every_manifest_in_the_docs() {
    let scene = Scene::new().await;
    let mut all = files("examples", "yaml");
    let pages = [files("docs", "md"), files("", "md")].concat().into_iter().map(|it| fs::read_to_string(it).unwrap());
    for block in pages.flat_map(|page| matches(r"(?s)```yaml\n(.*?)```", &page)) {
        // The others are Helm's values.
        if block.contains("\nkind: ") || block.starts_with("kind: ") {
            let file = scene.sandbox.dir().join(unique("manifest"));
            fs::write(&file, block).unwrap();
            all.push(file.display().to_string());
        }
    }
    assert!(all.len() >= 9, "{all:?}");
    for file in all {
        let outcome = scene.try_kubectl(&["apply", "--dry-run=server", "--namespace=", "-f", &file], &Value::Null);
        assert!(outcome.is_ok(), "{outcome:?} for {}", fs::read_to_string(file).unwrap());
    }
}
