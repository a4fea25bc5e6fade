//! Restarts wait for a window; hot reloads do not.

use jiff::{Timestamp, ToSpan};

use super::*;

/// A daily window in a zone far from UTC, which starts and ends this many minutes from now.
pub(super) fn window(from: i64, to: i64) -> Value {
    let zone = "Asia/Kathmandu";
    let at = |minutes: i64| (Timestamp::now() + minutes.minutes()).in_tz(zone).unwrap().strftime("%H:%M").to_string();
    json!([{"start": at(from), "end": at(to), "timeZone": zone}])
}

#[tokio::test]
async fn a_restart_waits_for_its_window_across_a_crash_and_a_hot_reload_does_not() {
    let env = TestEnv::new().await;
    let mut spec = hot(both());
    spec["windows"] = window(60, -60);
    let operator = env.deploy_with_policy(web("rust"), spec.clone()).await;
    env.set_secret("tls", "2").await;
    env.set_secret("llm", "key-0002").await;
    env.event("web", "HotReloaded").await;
    drop(operator);

    let operator = env.operator(&[]).await;
    assert_eq!(operator.metric("pawl_reload_workloads_pending").await.unwrap(), 1.0);
    env.set_secret("llm", "key-0003").await;
    until("it is reloaded again", async || env.reasons("web").await == ["HotReloaded"; 2]).await;
    assert_eq!(env.stamp("web").await, None);

    spec["windows"] = window(-60, 60);
    env.set_policy(spec).await;
    env.runs_on("web", "tls", "2").await;
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("web").await, 1);
    assert!(!env.event("web", "Reloaded").await.contains("llm"));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_restart_starts_by_itself_when_the_window_opens() {
    let env = TestEnv::new().await;
    let _operator = env.deploy_with_policy(web("app:1"), json!({})).await;
    // Windows have whole minutes: this is the first that starts at least five seconds from now.
    let opening = Timestamp::from_second((Timestamp::now().as_second() + 65) / 60 * 60).unwrap();
    let at = |time: Timestamp| time.strftime("%H:%M").to_string();
    env.set_policy(json!({"windows": [{"start": at(opening), "end": at(opening + 1.hour())}]})).await;
    env.ready_reason(POLICY, "Applied").await;
    env.set_secret("tls", "2").await;
    let stamp = until_some("it restarts", async || env.stamp("web").await).await;
    assert!(stamp.parse::<Timestamp>().unwrap() >= opening, "{stamp} is before {opening}");
}

#[tokio::test]
async fn data_that_goes_back_while_a_restart_waits_is_not_forgotten_in_a_crash() {
    let env = TestEnv::new().await;
    let operator = env.deploy_with_policy(web("app:1"), json!({"windows": window(60, -60)})).await;
    let is_due = async || env.adopted("web").await["sources"]["secret/tls"]["due"] == true;
    // If no pod has started in between, there is no restart.
    env.set_secret("tls", "2").await;
    until("it is due", &is_due).await;
    env.set_secret("tls", "1").await;
    until("it is dismissed", async || !is_due().await).await;

    env.set_secret("tls", "2").await;
    until("it is due", &is_due).await;
    env.patch("web", json!({"spec": {"replicas": 2}})).await;
    env.rolled_out("web").await;
    drop(operator);
    env.set_secret("tls", "1").await;
    assert_eq!(super::waiting::look(&env, "secret/tls").await, (1, json!({"web": "waiting"})));
    env.set_policy(json!({})).await;
    let _operator = env.operator(&[]).await;
    env.runs_on("web", "tls", "1").await;
    assert_eq!(env.rollouts("web").await, 1);
}

#[tokio::test]
async fn a_waiting_restart_outlasts_the_loss_of_the_key() {
    let env = TestEnv::new().await;
    let operator = env.deploy_with_policy(web("app:1"), json!({"windows": window(60, -60)})).await;
    env.set_secret("tls", "2").await;
    until("it is due", async || env.adopted("web").await["sources"]["secret/tls"]["due"] == true).await;
    drop(operator);
    env.kubectl(&["delete", "secret/pawl-key", "-n", &env.operator_namespace], &Value::Null);
    env.set_policy(json!({})).await;
    let _operator = env.operator(&[]).await;
    env.runs_on("web", "tls", "2").await;
    assert_eq!(env.rollouts("web").await, 1);
}
