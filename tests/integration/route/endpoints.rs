//! Endpoints that fail, and the ways of reaching one.

use std::time::Duration;

use pawl_route::wire::Signer;
use pawl_sandbox::Authority;

use super::*;

#[tokio::test]
async fn a_failing_endpoint_loses_nothing_shows_its_backlog_and_stalls_no_other_route() {
    let (scene, mut seen) = (Routed::new().await, 0);
    let (healthy, other) = (Receiver::start().await.unwrap(), unique("other"));
    let elsewhere = healthy.server.url("/redirected");
    scene.apply(objects::route(&other, &healthy.server.url("/"), &json!({}))).await;
    scene.set_route(json!({})).await;
    let _operator = scene.start(&[]).await;
    for (name, answer, reason, text) in [
        ("down", None, "EndpointUnreachable", "cannot be reached"),
        ("broken", Some(Answer::Status(500)), "EndpointFailing", "answers 500"),
        ("absent", Some(Answer::Status(404)), "EndpointNotFound", "the path /hook"),
        ("moved", Some(Answer::Header(307, "location", elsewhere)), "EndpointFailing", "no redirect"),
    ] {
        scene.receiver.server.set_down(answer.is_none());
        scene.receiver.answer(move |_| answer.clone().unwrap());
        scene.put(name, "1").await;
        assert!(scene.reason(&scene.route, "Delivering", reason).await.contains(text), "{name}");
        for value in ["2", "3", "4"] {
            scene.put(name, value).await;
        }
        let before = healthy.count();
        scene.apply(with_label(config_map(name, &[]), WATCHED_BY, &other)).await;
        until("the other route flows", async || healthy.count() > before).await;
        let route = scene.get(&scene.route).await;
        assert!(route["status"]["pending"] == 1 && route["status"]["oldestPendingTime"].is_string(), "{route}");
        assert_eq!(["Ready", "Watching"].map(|it| objects::condition(&route, it).unwrap().0), [false, true]);

        scene.receiver.answer(|_| Answer::Status(202));
        scene.receiver.server.set_down(false);
        scene.expect(&mut seen, &[&format!("created {name}"), &format!("updated {name}")]).await;
        scene.ready_reason(&scene.route, "Watching").await;
    }
    scene.converges().await;
    assert!(healthy.deliveries().iter().all(|it| it.path == "/"));
}

#[tokio::test]
async fn an_event_that_is_rejected_or_hangs_holds_up_only_its_object() {
    let (scene, mut seen) = (Routed::new().await, 0);
    scene.receiver.answer(|it| match &*it.text("/data/name") {
        "bad" => Answer::Status(422),
        "stuck" => Answer::Hang,
        _ => Answer::Status(200),
    });
    scene.set_route(json!({})).await;
    let _operator = scene.start(&[]).await;
    scene.put("bad", "1").await;
    scene.put("stuck", "1").await;
    assert!(scene.ready_reason(&scene.route, "EventRejected").await.contains("/bad\" of edge"));
    scene.remove("bad").await;
    scene.put("good", "1").await;
    scene.expect(&mut seen, &["created good"]).await;
    until("two wait", async || scene.get(&scene.route).await["status"]["pending"] == 2).await;
    scene.receiver.answer(|_| Answer::Status(200));
    scene.expect(&mut seen, &["created bad", "deleted bad", "created stuck"]).await;
    scene.converges().await;
}

#[tokio::test]
async fn retry_after_holds_every_request() {
    let (scene, mut seen) = (Routed::new().await, 0);
    let mut answers = [Answer::Header(429, "retry-after", "3".into())].into_iter();
    scene.receiver.answer(move |_| answers.next().unwrap_or(Answer::Status(200)));
    scene.put("a", "1").await;
    scene.set_route(json!({})).await;
    let operator = scene.start(&[]).await;
    until("it is refused", async || operator.metric("pawl_route_deliveries_total").await.unwrap() > 0.0).await;
    scene.put("b", "1").await;
    scene.expect(&mut seen, &["created a", "created b"]).await;
    let deliveries = scene.receiver.deliveries();
    assert!(deliveries[1].at - deliveries[0].at >= Duration::from_secs(3));
}

#[tokio::test]
async fn a_service_is_called_by_its_name_in_the_cluster() {
    let scene = Routed::new().await;
    let port = scene.receiver.server.port();
    let service = json!({"namespace": "billing", "name": "hook", "port": port, "path": "/k8s"});
    scene.put("a", "1").await;
    scene.set_route(json!({"destination": {"service": service}})).await;
    let _operator = scene.start(&["--resolve", "hook.billing.svc=127.0.0.1"]).await;
    scene.expect(&mut 0, &["created a"]).await;
    let (event, host) = (&scene.taken()[0], format!("hook.billing.svc:{port}"));
    assert_eq!((&*event.path, &event.headers["host"]), ("/k8s", &host));
    scene.ready_reason(&scene.route, "Watching").await;
    assert_eq!(scene.get(&scene.route).await["status"]["endpoint"], format!("http://{host}/k8s"));
}

#[tokio::test]
async fn the_kubeconfig_the_ca_and_the_signing_key_rotate_while_an_object_keeps_changing() {
    let scene = Routed::new().await;
    let use_credentials = async |secret: &'static str| {
        let (authority, signer) = (Authority::generate().unwrap(), Signer::parse(secret).unwrap());
        scene.receiver.server.use_tls(&authority, true).unwrap();
        scene.receiver.answer(move |it| {
            let verdict = signer.verify(
                |name| it.headers.get(name).map(String::as_str),
                it.body.as_bytes(),
                jiff::Timestamp::now().as_second(),
            );
            Answer::Status(if verdict.is_ok() && it.headers["webhook-id"] == it.text("/id") { 200 } else { 401 })
        });
        let client = authority.issue().unwrap();
        scene
            .set_own("tls", &[("ca.crt", &authority.pem()), ("tls.crt", &client.certificate), ("tls.key", &client.key)])
            .await;
        scene.set_own("signing", &[("secret", &format!("{secret}\n"))]).await;
    };
    use_credentials(SIGNING_SECRETS[0]).await;
    let destination = json!({"url": scene.url(), "tlsSecretRef": scene.reference("tls"), "signingSecretRef": scene.reference("signing")});
    scene.set_route(json!({"destination": destination})).await;
    let _operator = scene.start(&[]).await;

    let successor = Scene::new().await;
    successor.grant(None, member_rules()).await;
    let flows = async || {
        let before = scene.taken().len();
        until("events flow", async || scene.taken().len() > before + 1).await;
    };
    let rotate = async {
        flows().await;
        use_credentials(SIGNING_SECRETS[1]).await;
        flows().await;
        scene.set_own("edge", &[("value", &std::fs::read_to_string(&successor.identity.kubeconfig).unwrap())]).await;
        scene.relay.set_cut(true);
        until("it uses the new one", async || successor.requests().iter().any(|it| it.verb == "watch")).await;
        flows().await;
    };
    let keep_changing = until("for ever", async || {
        scene.put("busy", &unique("value")).await;
        false
    });
    tokio::select! {
        () = rotate => {}
        () = keep_changing => {}
    }
    scene.put("busy", "last").await;
    scene.converges().await;
}
