//! Alerts, the webhook, Events and metrics.

use pawl_sandbox::{Answer, Receiver};

use super::*;

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_each_sink_gets_reloaders_message_and_one_that_hangs_delays_no_restart() {
    let (env, receiver) = (TestEnv::new().await, Receiver::start().await.unwrap());
    receiver.answer(|_| Answer::Hang);
    env.deploy_with_secret("web").await;
    let (url, namespace) = (format!("ALERT_WEBHOOK_URL={}", receiver.server.url("/T0/hunter2")), &env.namespace);
    let text = format!(
        "prod : Reloader detected changes in *web* of type *SECRET* in namespace *{namespace}*. Hence reloaded *web* of type *Deployment* in namespace *{namespace}*"
    );
    let slack = json!({"attachments": [{"color": "good", "author_name": "Reloader", "text": text}]}).to_string();
    let plain = json!({"text": text}).to_string();
    for (index, (sink, body)) in
        [(" Slack ", &slack), ("GChat", &plain), ("gchat", &plain), ("other", &text.replace('*', ""))]
            .into_iter()
            .enumerate()
    {
        let variables = [
            "ALERT_ON_RELOAD=true",
            &url,
            "ALERT_ADDITIONAL_INFO=prod",
            &format!("ALERT_SINK={sink}"),
            "--flap-limit=0",
        ];
        let operator = env.operator(&variables).await;
        for (count, value) in [(2 * index + 1, "a"), (2 * index + 2, "b")] {
            env.set_secret("web", value).await;
            until("it alerts", async || receiver.count() == count).await;
            assert_eq!(receiver.deliveries()[count - 1].body, *body);
            // A pod that is created after the next change has that data, and rightly gets no restart or alert.
            env.runs_on("web", "web", value).await;
        }
        assert!(!operator.process.output().contains("hunter2"));
    }

    // The proxy gets the whole URL. Reloader's counters count each restart.
    let proxy = format!("ALERT_WEBHOOK_PROXY={}", receiver.server.url(""));
    let operator = env.operator(&["ALERT_ON_RELOAD=true", &url, &proxy, "METRICS_COUNT_BY_NAMESPACE=enabled"]).await;
    assert!(
        operator.get("/metrics").await.unwrap().1.contains("reloader_reload_executed_total{success=\"false\"} 0\n")
    );
    env.set_secret("web", "c").await;
    until("it alerts", async || receiver.count() == 9).await;
    assert_eq!(receiver.deliveries()[8].path, receiver.server.url("/T0/hunter2"));
    for name in [
        "reloader_reload_executed_total{success=\"true\"}",
        &format!("reloader_reload_executed_total_by_namespace{{success=\"true\",namespace=\"{namespace}\"}}"),
    ] {
        assert_eq!(operator.metric(name).await.unwrap(), 1.0, "{name}");
    }
    assert!(
        env.kubectl(&["get", "events", "--field-selector=source=reloader-secrets"], &Value::Null).contains("Reloaded")
    );
}

#[tokio::test]
async fn the_webhook_replaces_restarts_and_is_called_for_every_change_of_data() {
    let (env, receiver) = (TestEnv::new().await, Receiver::start().await.unwrap());
    env.deploy_with_secret("web").await;
    env.apply(objects::config_map("unused", &[("key", "1")])).await;
    env.allow_webhook().await;
    receiver.server.set_down(true);
    let operator = env.operator(&["--webhook-url", &receiver.server.url("/hook")]).await;
    env.annotate("Secret/web", "only", Some("metadata")).await;
    env.set_secret("created", "1").await;
    env.set_secret("web", "2").await;
    logged(&operator, "cannot call the webhook").await;
    receiver.answer(|_| Answer::Status(500));
    receiver.server.set_down(false);
    env.apply(objects::config_map("unused", &[("key", "2")])).await;
    until("it has called twice", async || operator.process.output().matches("called the webhook").count() == 2).await;
    stop(operator).await;
    assert_eq!(
        receiver.deliveries().iter().map(|it| &*it.body).collect::<Vec<_>>(),
        [r#"{"webhook":"update successful"}"#; 2]
    );
    assert_eq!(env.patches("web"), 0);
}
