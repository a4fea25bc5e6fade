//! The `RestartGate` resource.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{condition::Conditions, selector::Selector};

/// Restarts the owners of the selected pods once, when every dependency holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "pawl.dev", version = "v1alpha1", kind = "RestartGate", category = "pawl")]
#[kube(status = "RestartGateStatus", doc = "Restarts a set of workloads once, when a dependency becomes ready.")]
#[kube(
    printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#,
    printcolumn = r#"{"name": "Total", "type": "integer", "jsonPath": ".status.total"}"#,
    printcolumn = r#"{"name": "Restarted", "type": "integer", "jsonPath": ".status.restarted"}"#,
    printcolumn = r#"{"name": "Skipped", "type": "integer", "jsonPath": ".status.skipped"}"#,
    printcolumn = r#"{"name": "Failed", "type": "integer", "jsonPath": ".status.failed"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "priority": 1, "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RestartGateSpec {
    /// All must hold. A missing kind, object or field is "not yet". With none, the gate opens at once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub wait_for: Vec<Dependency>,
    /// How long they must hold without a break.
    #[serde(default = "zero_seconds")]
    #[schemars(length(max = 32))]
    #[x_kube(validation = Rule::new("duration(self) >= duration('0s') && duration(self) <= duration('24h')")
        .message("write a duration from 0s to 24h, such as 10s"))]
    pub stable_for: String,
    /// Selects the pods whose owners restart.
    #[x_kube(validation = Rule::new("(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)")
        .message("must not be empty: that would restart every pod"))]
    pub pod_selector: Selector,
    /// Selects the namespaces to look in; by default, all.
    #[serde(default)]
    pub namespace_selector: Selector,
    /// The workloads that may restart at once.
    #[serde(default = "five")]
    #[schemars(range(min = 1, max = 1000))]
    pub max_concurrent: i32,
    /// How long one workload may take before it counts as failed.
    #[serde(default = "ten_minutes")]
    #[schemars(length(max = 32))]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s') && duration(self) <= duration('168h')")
        .message("write a duration from 1s to 168h, such as 10m"))]
    pub workload_timeout: String,
    /// Change it to run again.
    #[serde(default, rename = "runID")]
    #[schemars(length(max = 128))]
    pub run_id: String,
    /// While true, the gate does not open and starts no further restart.
    #[serde(default)]
    pub suspend: bool,
}

/// An object to wait for. With neither `when` nor `condition`, it only has to exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("!(has(self.when) && has(self.condition))").message("give when or condition, not both"))]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// As in its manifest.
    #[schemars(length(max = 317), regex(pattern = "^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[a-z0-9]+$"))]
    pub api_version: String,
    /// As in its manifest.
    #[schemars(length(max = 63), regex(pattern = "^[A-Za-z][A-Za-z0-9-]*$"))]
    pub kind: String,
    /// Required if the kind is namespaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = crate::names::LABEL_PATTERN))]
    pub namespace: Option<String>,
    /// Its name.
    #[schemars(length(max = 253), regex(pattern = "^[A-Za-z0-9][A-Za-z0-9:._@+-]*$"))]
    pub name: String,
    /// A CEL expression on `self`, the object, that must be true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub when: Option<String>,
    /// The type of a condition in its status that must be `True`, such as `Available`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 316))]
    pub condition: Option<String>,
}

/// How far a gate has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "documented variants would change the schema's form")]
pub enum Phase {
    #[default]
    Waiting,
    Running,
    Done,
    Failed,
}

/// How a gate stands. It is also the gate's receipt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RestartGateStatus {
    /// The generation of the spec that this is about.
    pub observed_generation: i64,
    /// Waiting, Running, Done or Failed.
    pub phase: Phase,
    /// The `runID` that this is about.
    #[serde(rename = "observedRunID")]
    pub observed_run_id: String,
    /// The last value of the annotation `pawl.dev/retry` that was acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_retry: Option<String>,
    /// While it waits: each dependency, and why it does not hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub waiting_for: Vec<DependencyStatus>,
    /// When it opened, on the API server's clock. Pods created in this second or before are the ones to replace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub opened_at: Option<String>,
    /// The owners of the selected old pods.
    pub total: i32,
    /// Those that have no old pod left.
    pub restarted: i32,
    /// Those that cannot be restarted safely.
    pub skipped: i32,
    /// Those that were refused, or did not finish in time.
    pub failed: i32,
    /// Up to 50 of those that are not restarted, the ones in trouble first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub workloads: Vec<WorkloadStatus>,
    /// `Ready` means Done.
    pub conditions: Conditions,
}

/// How one dependency stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DependencyStatus {
    /// Its kind, namespace and name.
    pub object: String,
    /// Whether it holds.
    pub holds: bool,
    /// Why it does not.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// How one workload stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadStatus {
    /// Its kind.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Failed, Blocked, Evicting, Restarting, Skipped or Pending.
    pub state: WorkloadState,
    /// Why.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// The state of a workload that is not restarted, in the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "documented variants would change the schema's form")]
pub enum WorkloadState {
    Failed,
    Blocked,
    Evicting,
    Restarting,
    Skipped,
    Pending,
}

fn zero_seconds() -> String {
    "0s".into()
}

fn ten_minutes() -> String {
    "10m".into()
}

fn five() -> i32 {
    5
}
