//! The subcommands of `pawl`. `listen` is tested in `route`, and `tenant` in `tenant`.

mod check;
#[cfg(all(feature = "demo", target_os = "linux"))]
mod demo;
mod doctor;
mod habits;
mod plan;
mod run;
mod stale;
mod wait;
mod why;

use pawl_sandbox::objects::{self, consumer, custom, pod_using, workload};
use serde_json::{Value, json};

use crate::harness::*;

impl TestEnv {
    /// Starts an operator, and waits until it has published its settings.
    pub async fn published_operator(&self, args: &[&str]) -> pawl_sandbox::Operator {
        let operator = self.operator(args).await;
        self.published(&[]).await;
        operator
    }

    /// Waits until `pawl-settings` exists with these keys, which can be after the operator is ready.
    pub(crate) async fn published(&self, keys: &[&str]) {
        let maps = objects::api(&self.client, &self.operator_namespace, "v1", "ConfigMap").unwrap();
        let has_keys = |it: kube::api::DynamicObject| keys.iter().all(|key| it.data["data"][key].is_string());
        until("it has published", async || maps.get("pawl-settings").await.is_ok_and(has_keys)).await;
    }

    /// Stops an operator, and hides that it has a heartbeat, so that it only seems to be slow.
    async fn stop_unnoticed(&self, operator: pawl_sandbox::Operator) {
        stop(operator).await;
        let mut entry = self.reload_entry().await;
        entry["heartbeat"] = Value::Null;
        self.publish(&entry).await;
    }

    /// Publishes `entry` as the reload controller's.
    async fn publish(&self, entry: &Value) {
        let settings = objects::config_map("pawl-settings", &[("reload", &entry.to_string())]);
        objects::apply(&self.client, &self.operator_namespace, &settings).await.unwrap();
    }

    async fn published_entries(&self) -> Value {
        let maps = objects::api(&self.client, &self.operator_namespace, "v1", "ConfigMap").unwrap();
        maps.get("pawl-settings").await.unwrap().data["data"].take()
    }

    async fn reload_entry(&self) -> Value {
        serde_json::from_str(self.published_entries().await["reload"].as_str().unwrap()).unwrap()
    }
}

/// A pod that reads one key of a Secret.
fn pod_using_key(secret: &str, key: &str) -> Value {
    let variable = json!({"name": "VALUE", "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}});
    json!({"containers": [{"name": "app", "image": "app:1", "env": [variable]}]})
}

/// Each of a list of findings as `NAME STATE`.
fn states(findings: &Value) -> Vec<String> {
    findings
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["name"].as_str().unwrap(), it["state"].as_str().unwrap()))
        .collect()
}
