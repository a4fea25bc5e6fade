//! A pod that has read the new files, and refuses them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::SeqCst};

use axum::{Router, http::StatusCode};

use super::*;
use crate::policy::services::key_in_use;

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_both_libraries_reject_and_no_restart_follows_until_the_data_is_corrected_or_promoted() {
    let run = async |image| {
        let env = TestEnv::new().await;
        let operator = env.deploy_with_policy(web(image), hot(both())).await;
        let pods = env.pods("web").await;
        env.set_secret("llm", "").await;
        env.assert_wait_sees_rejection("secret/llm").await;
        assert!(env.event("web", "ReloadRejected").await.contains(pods[0].metadata.name.as_deref().unwrap()));
        assert_eq!(env.reaches_state("web", "ReloadRejected").await.0, 3);
        assert_eq!(operator.metric("pawl_reload_hot_reloads_total{result=\"rejected\"}").await.unwrap(), 1.0);
        env.set_secret("llm", "key-0002").await;
        env.run_ok(&["wait", "secret/llm"]).await;
        assert_eq!(key_in_use(&pods[0]).await, "0002");

        // A restart for another source would bring the rejected files too. A new operator knows that.
        env.set_secret("llm", " ").await;
        env.assert_wait_sees_rejection("secret/llm").await;
        drop(operator);
        env.set_secret("tls", "2").await;
        let operator = env.operator(&[]).await;
        env.quiesce_but(&operator, 1).await;
        assert_eq!((key_in_use(&pods[0]).await, env.rollouts("web").await), ("0002".into(), 0));

        env.run_ok(&["promote", "--full", "secret/llm"]).await;
        env.event("web", "Reloaded").await;
        env.quiesce(&operator).await;
        assert_eq!(env.rollouts("web").await, 1);
    };
    tokio::join!(run("rust"), run("python"));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_pawl_goes_on_asking_past_the_timeout_and_takes_only_a_rejection_with_its_nonce() {
    let run = async |has_nonce: bool| {
        let (env, image) = (TestEnv::new().await, unique("rejects"));
        let (status, asked) = (Arc::new(AtomicU16::new(424)), Arc::new(AtomicUsize::new(0)));
        let (answer, count) = (status.clone(), asked.clone());
        let confirm = async move |question: String| {
            let question: Value = serde_json::from_str(&question).unwrap();
            let nonce = question["nonce"].as_str().filter(|_| has_nonce).unwrap_or("other").to_owned();
            let status = StatusCode::from_u16(answer.load(SeqCst)).unwrap();
            count.fetch_add(1, SeqCst);
            (status, [("pawl-rejected", nonce.clone()), ("pawl-confirmed", nonce)])
        };
        env.sandbox.node().install_image(&image, move |start| {
            Ok(serve(std::net::TcpListener::bind((start.address, 8081))?, Router::new().fallback(confirm.clone())))
        });
        let mut manifest = web(&image);
        container(&mut manifest)["readinessProbe"]["tcpSocket"]["port"] = 8081.into();
        let operator = env.deploy_with_policy(manifest, hot(json!({"confirm": {"port": 8081, "timeout": "1s"}}))).await;
        env.set_secret("llm", "key-0002").await;
        if !has_nonce {
            return assert!(env.event("web", "Reloaded").await.contains("answered 424"));
        }
        // The second question comes after the timeout.
        until("it has asked twice", async || asked.load(SeqCst) >= 2).await;
        status.store(204, SeqCst);
        env.event("web", "HotReloaded").await;
        env.run_ok(&["wait", "secret/llm"]).await;
        env.quiesce(&operator).await;
        assert_eq!((env.rollouts("web").await, env.reasons("web").await.len()), (0, 2));
    };
    tokio::join!(run(true), run(false));
}
