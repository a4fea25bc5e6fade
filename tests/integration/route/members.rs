//! Members that come, go, and cannot be reached.

use super::*;

#[tokio::test]
async fn an_unreachable_member_is_not_an_empty_one_and_stalls_no_other() {
    let (scene, mut seen) = (Routed::new().await, 0);
    scene.put("a", "1").await;
    scene.put("b", "1").await;
    // A second member, which is the hub's own API server.
    scene.set_own("core", &[("kubeconfig", &std::fs::read_to_string(&scene.identity.kubeconfig).unwrap())]).await;
    scene.apply(with_label(objects::member("core", &scene.home), "region", "eu")).await;
    scene.set_route(json!({})).await;
    let operator = scene.start(&[]).await;
    scene.expect(&mut seen, &["created a", "created b"]).await;

    scene.relay.set_cut(true);
    scene.ready_reason(EDGE, "Unreachable").await;
    assert!(scene.reason(&scene.route, "Watching", "MemberNotReady").await.contains("Cluster edge: Unreachable"));
    scene.put("a", "2").await;
    scene.put("c", "1").await;
    stop(operator).await;
    let _operator = scene.start(&[]).await;
    scene.apply(with_label(config_map("d", &[]), WATCHED_BY, &scene.name)).await;
    scene.expect(&mut seen, &["created d"]).await;

    scene.relay.set_cut(false);
    scene.ready_reason(EDGE, "Reachable").await;
    scene.quiesce_routes().await;
    scene.expect(&mut seen, &["updated a", "created c"]).await;
}

#[tokio::test]
async fn a_404_from_a_proxy_before_a_member_deletes_nothing() {
    let (scene, mut seen, proxy) = (Routed::new().await, 0, Receiver::start().await.unwrap());
    scene.put("a", "1").await;
    scene.set_route(json!({})).await;
    let _operator = scene.start(&["--member-kubeconfig-allow", "insecure-skip-tls-verify"]).await;
    scene.expect(&mut seen, &["created a"]).await;
    // It stands in for an ingress that loses its route just after the probe.
    proxy.answer(|it| Answer::Status(if it.path == "/api" { 200 } else { 404 }));
    let mut kubeconfig: Value = serde_json::from_str(&scene.relay.kubeconfig).unwrap();
    kubeconfig["clusters"][0]["cluster"]["server"] = proxy.server.url("").into();
    scene.set_own("edge", &[("value", &kubeconfig.to_string())]).await;
    scene.ready_reason(&scene.route, "WatchFailed").await;
    scene.set_own("edge", &[("value", &scene.relay.kubeconfig)]).await;
    scene.quiesce_routes().await;
    scene.expect(&mut seen, &[]).await;
}

#[tokio::test]
async fn a_member_that_leaves_a_route_has_its_objects_unselected_and_its_ledger_removed() {
    let (scene, mut seen) = (Routed::new().await, 0);
    scene.put("a", "1").await;
    scene.set_route(json!({})).await;
    let operator = scene.start(&[]).await;
    scene.expect(&mut seen, &["created a"]).await;
    for (region, event) in [("us", "deleted a (Unselected)"), ("eu", "created a")] {
        scene.patch(EDGE, json!({"metadata": {"labels": {"region": region}}})).await;
        scene.expect(&mut seen, &[event]).await;
        until("the ledger follows", async || scene.ledgers().await.len() == usize::from(region == "eu")).await;
    }
    scene.converges().await;
    scene.all_recorded().await;
    drop(operator);
    scene.delete(EDGE).await;
    let _operator = scene.start(&[]).await;
    scene.expect(&mut seen, &["deleted a (Unselected)"]).await;
    scene.ready_reason(&scene.route, "NoClusters").await;
    until("the ledger is gone", async || scene.ledgers().await.is_empty()).await;
}

#[tokio::test]
async fn a_credential_that_is_revoked_or_lacks_rights_is_reported() {
    let (scene, mut seen) = (Routed::new().await, 0);
    scene.put("a", "1").await;
    scene
        .set_route(
            json!({"resources": [{"apiVersion": "v1", "kind": "ConfigMap"}, {"apiVersion": "v1", "kind": "Node"}]}),
        )
        .await;
    let _operator = scene.start(&[]).await;
    assert!(scene.ready_reason(&scene.route, "Forbidden").await.contains("grant list and watch on Node"));
    scene.expect(&mut seen, &["created a"]).await;
    scene.set_own("edge", &[("value", &scene.relay.kubeconfig.replace("\"token\": \"", "\"token\": \"x"))]).await;
    scene.ready_reason(EDGE, "Unauthorized").await;
    scene.kubectl(&["-n", &scene.home, "delete", "secret", "edge"], &Value::Null);
    scene.ready_reason(EDGE, "SecretNotFound").await;
    scene.expect(&mut seen, &[]).await;
}

#[tokio::test]
async fn each_selected_secret_gets_a_member_that_follows_it() {
    let scene = Routed::new().await;
    let secret = |name: &str, key: &str, region: &str| {
        let mut secret = objects::secret(name, &[(key, &scene.relay.kubeconfig)]);
        secret["metadata"]["labels"] = json!({"fleet": "yes", "region": region, "kyma-project.io/runtime-id": "4f1c"});
        secret["metadata"]["annotations"] = json!({"pawl.dev/tenant": "acme"});
        secret
    };
    for (name, key) in [
        ("capi", "value"),
        ("kyma", "config"),
        ("hosted", "kubeconfig"),
        ("flux", "value.yaml"),
        ("capi-ca", "tls.crt"),
        ("edge", "value"),
    ] {
        scene.apply(secret(name, key, "us")).await;
    }
    let _operator =
        scene.start(&["--member-secret-selector", "fleet=yes", "--secret-namespaces", &scene.namespace]).await;
    let names = || scene.kubectl(&["get", "memberclusters", "-o", "jsonpath={.items[*].metadata.name}"], &Value::Null);
    let all = format!("capi edge edge.{} flux hosted kyma", scene.namespace);
    until("there is one for each", async || names() == all).await;
    for name in all.split(' ') {
        scene.ready_reason(&format!("MemberCluster/{name}"), "Reachable").await;
    }
    let spec = json!({"kubeconfigSecretRef": {"namespace": scene.namespace, "name": "kyma"}, "runtimeID": "4f1c", "tenant": "acme"});
    assert_eq!(scene.get("MemberCluster/kyma").await["spec"], spec);

    scene.apply(secret("kyma", "config", "ap")).await;
    until("it follows", async || scene.get("MemberCluster/kyma").await["metadata"]["labels"]["region"] == "ap").await;
    scene.delete("Secret/capi").await;
    scene.patch("Secret/flux", json!({"metadata": {"labels": {"fleet": "no"}}})).await;
    until("both are gone", async || names() == all.replace("capi ", "").replace("flux ", "")).await;
    let writes = |verb: &str| {
        scene.requests().iter().filter(|it| it.resource == "memberclusters" && it.verb == verb && it.code < 300).count()
    };
    assert_eq!([writes("create"), writes("delete")], [5, 2]);
}
