//! Endpoints that fail, and the ways of reaching one.

use std::{cell::Cell, time::Duration};

use pawl_route::wire::Signer;
use pawl_sandbox::Authority;

use super::*;

#[tokio::test]
async fn a_failing_endpoint_loses_nothing_shows_its_backlog_and_stalls_no_other_route() {
    let (env, mut seen) = (RouteEnv::new().await, 0);
    let (healthy, other) = (Receiver::start().await.unwrap(), unique("other"));
    let elsewhere = healthy.server.url("/redirected");
    env.apply(objects::route(&other, &healthy.server.url("/"), &json!({}))).await;
    env.set_route(json!({})).await;
    let _operator = env.start(&[]).await;
    for (name, answer, reason, text) in [
        ("down", None, "EndpointUnreachable", "cannot be reached"),
        ("broken", Some(Answer::Status(500)), "EndpointFailing", "answers 500"),
        ("absent", Some(Answer::Status(404)), "EndpointNotFound", "the path /hook"),
        ("moved", Some(Answer::Header(307, "location", elsewhere)), "EndpointFailing", "no redirect"),
    ] {
        env.receiver.server.set_down(answer.is_none());
        env.receiver.answer(move |_| answer.clone().unwrap());
        env.put(name, "1").await;
        assert!(env.reason(&env.route, "Delivering", reason).await.contains(text), "{name}");
        for value in ["2", "3", "4"] {
            env.put(name, value).await;
        }
        let before = healthy.count();
        env.apply(with_label(config_map(name, &[]), WATCHED_BY, &other)).await;
        until("the other route flows", async || healthy.count() > before).await;
        let route = env.get(&env.route).await;
        assert!(route["status"]["pending"] == 1 && route["status"]["oldestPendingTime"].is_string(), "{route}");
        assert_eq!(["Ready", "Watching"].map(|it| objects::condition(&route, it).unwrap().0), [false, true]);
        // A watch keeps its order, so Pawl has seen every edit once the sentinel is in the ledger.
        let sentinel = format!("sentinel-{name}");
        env.put(&sentinel, "1").await;
        until("it has seen the edits", async || json!(env.ledgers().await).to_string().contains(&sentinel)).await;

        env.receiver.answer(|_| Answer::Status(202));
        env.receiver.server.set_down(false);
        env.expect(&mut seen, &[&format!("created {name}"), &format!("updated {name}")]).await;
        env.received(&format!("created {sentinel}")).await;
        env.ready_reason(&env.route, "Watching").await;
    }
    env.converges().await;
    assert!(healthy.deliveries().iter().all(|it| it.path == "/"));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_an_event_that_is_rejected_or_hangs_holds_up_only_its_object() {
    let (env, mut seen) = (RouteEnv::new().await, 0);
    env.receiver.answer(|it| match &*it.text("/data/name") {
        "bad" => Answer::Status(422),
        "stuck" => Answer::Hang,
        _ => Answer::Status(200),
    });
    env.set_route(json!({})).await;
    let _operator = env.start(&[]).await;
    env.put("bad", "1").await;
    env.put("stuck", "1").await;
    assert!(env.ready_reason(&env.route, "EventRejected").await.contains("/bad\" of edge"));
    env.remove("bad").await;
    until("the deletion replaces the rejected event", async || {
        env.receiver.deliveries().iter().any(|it| summary(it) == "deleted bad")
    })
    .await;
    env.put("good", "1").await;
    env.expect(&mut seen, &["created good"]).await;
    until("two wait", async || env.get(&env.route).await["status"]["pending"] == 2).await;
    env.receiver.answer(|_| Answer::Status(200));
    env.expect(&mut seen, &["deleted bad", "created stuck"]).await;
}

#[tokio::test]
async fn retry_after_holds_every_request() {
    let (env, mut seen) = (RouteEnv::new().await, 0);
    let mut answers = [Answer::Header(429, "retry-after", "3".into())].into_iter();
    env.receiver.answer(move |_| answers.next().unwrap_or(Answer::Status(200)));
    env.put("a", "1").await;
    env.set_route(json!({})).await;
    let operator = env.start(&[]).await;
    until("it is refused", async || operator.metric("pawl_route_deliveries_total").await.unwrap() > 0.0).await;
    env.put("b", "1").await;
    env.expect(&mut seen, &["created a", "created b"]).await;
    let deliveries = env.receiver.deliveries();
    assert!(deliveries[1].at - deliveries[0].at >= Duration::from_secs(3));
}

#[tokio::test]
async fn a_service_is_called_by_its_name_in_the_cluster() {
    let env = RouteEnv::new().await;
    let port = env.receiver.server.port();
    let service = json!({"namespace": "billing", "name": "hook", "port": port, "path": "/k8s"});
    env.put("a", "1").await;
    env.set_route(json!({"destination": {"service": service}})).await;
    let _operator = env.start(&["--resolve", "hook.billing.svc=127.0.0.1"]).await;
    env.expect(&mut 0, &["created a"]).await;
    let (event, host) = (&env.accepted()[0], format!("hook.billing.svc:{port}"));
    assert_eq!((&*event.path, &event.headers["host"]), ("/k8s", &host));
    env.ready_reason(&env.route, "Watching").await;
    assert_eq!(env.get(&env.route).await["status"]["endpoint"], format!("http://{host}/k8s"));
}

#[tokio::test]
async fn the_kubeconfig_the_ca_and_the_signing_key_rotate_while_an_object_keeps_changing() {
    let env = RouteEnv::new().await;
    let use_credentials = async |secret: &'static str| {
        let (authority, signer) = (Authority::generate().unwrap(), Signer::parse(secret).unwrap());
        env.receiver.server.use_tls(&authority, true).unwrap();
        env.receiver.answer(move |it| {
            let verdict = signer.verify(
                |name| it.headers.get(name).map(String::as_str),
                it.body.as_bytes(),
                jiff::Timestamp::now().as_second(),
            );
            Answer::Status(if verdict.is_ok() && it.headers["webhook-id"] == it.text("/id") { 200 } else { 401 })
        });
        let client = authority.issue().unwrap();
        env.set_operator_secret(
            "tls",
            &[("ca.crt", &authority.pem()), ("tls.crt", &client.certificate), ("tls.key", &client.key)],
        )
        .await;
        env.set_operator_secret("signing", &[("secret", &format!("{secret}\n"))]).await;
    };
    use_credentials(SIGNING_SECRETS[0]).await;
    let destination =
        json!({"url": env.url(), "tlsSecretRef": env.reference("tls"), "signingSecretRef": env.reference("signing")});
    env.set_route(json!({"destination": destination})).await;
    let _operator = env.start(&[]).await;

    let successor = TestEnv::new().await;
    successor.grant(None, member_rules()).await;
    let flows = async || {
        let before = env.accepted().len();
        until("events flow", async || env.accepted().len() > before + 1).await;
    };
    let has_rotated = Cell::new(false);
    let rotate = async {
        flows().await;
        use_credentials(SIGNING_SECRETS[1]).await;
        flows().await;
        env.set_operator_secret(
            "edge",
            &[("value", &std::fs::read_to_string(&successor.identity.kubeconfig).unwrap())],
        )
        .await;
        env.relay.set_cut(true);
        until("it uses the new one", async || successor.requests().iter().any(|it| it.verb == "watch")).await;
        flows().await;
        has_rotated.set(true);
    };
    // No write is cancelled, or it could land after the last one.
    let keep_changing = until("all has rotated", async || {
        env.put("busy", &unique("value")).await;
        has_rotated.get()
    });
    tokio::join!(rotate, keep_changing);
    env.put("busy", "last").await;
    env.converges().await;
}
