//! The `ReloadPolicy` resource.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{condition::Conditions, selector::Selector};

/// Opts workloads of its namespace in to restarts on change, and says when and how they get their new data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "pawl.dev", version = "v1alpha1", kind = "ReloadPolicy", namespaced, category = "pawl")]
#[kube(status = "ReloadPolicyStatus", doc = "How and when workloads get changed Secrets and ConfigMaps.")]
#[kube(
    printcolumn = r#"{"name": "Hot", "type": "boolean", "jsonPath": ".spec.hotReload.enabled"}"#,
    printcolumn = r#"{"name": "Workloads", "type": "integer", "jsonPath": ".status.workloads"}"#,
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ReloadPolicySpec {
    /// Selects Deployments, StatefulSets and DaemonSets by their own labels. Of several policies, the oldest governs.
    pub workload_selector: Selector,
    /// Sources that the workloads never follow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub ignore: Vec<SourceMatch>,
    /// If there are any, restarts start only within one of these. Hot reloads never wait.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub windows: Vec<Window>,
    /// Lets running pods re-read some sources, in place of a restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hot_reload: Option<HotReload>,
}

/// Secrets or ConfigMaps, by name, by labels, or by both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.name) || has(self.selector)").message("give a name or a selector"))]
pub struct SourceMatch {
    /// `Secret` or `ConfigMap`.
    pub kind: SourceKind,
    /// A name, in which `*`, `?` and `[a-z]` match as in a shell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    /// Selects by the source's labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
}

/// The kind of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the names are Kubernetes' own")]
pub enum SourceKind {
    ConfigMap,
    Secret,
}

/// A weekly span of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("self.start != self.end").message("start and end must differ; a whole day is 00:00 to 24:00"))]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// The days on which it starts; by default, all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 7))]
    #[x_kube(merge_strategy = ListMerge::Set)]
    pub days: Vec<Day>,
    /// The local time at which it opens, as `HH:MM`.
    #[schemars(length(max = 5), regex(pattern = "^([01][0-9]|2[0-3]):[0-5][0-9]$"))]
    pub start: String,
    /// The local time at which it closes. One before `start` is on the next day.
    #[schemars(length(max = 5), regex(pattern = "^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$"))]
    pub end: String,
    /// An IANA time zone, such as `Europe/Berlin`.
    #[serde(default = "utc")]
    #[schemars(length(max = 64))]
    pub time_zone: String,
}

/// A day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "they are the days of the week")]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// The one switch for hot reload, which reaches both Pawl and the service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new("has(self.announceEnv) || has(self.confirm) || !self.enabled")
        .message("set announceEnv, confirm or both: otherwise nothing shows that the pods re-read their files"),
    validation = Rule::new("(has(self.sources) && size(self.sources) > 0) || !self.enabled")
        .message("list the sources that are hot")
)]
#[serde(rename_all = "camelCase")]
pub struct HotReload {
    /// Off by default: every change restarts.
    #[serde(default)]
    pub enabled: bool,
    /// The sources that are hot. All others still restart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub sources: Vec<SourceMatch>,
    /// A variable that Pawl sets to `true` in the containers that mount a hot source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128), regex(pattern = "^[A-Za-z_][A-Za-z0-9_]*$"))]
    pub announce_env: Option<String>,
    /// Ask each pod whether it has loaded the new files, and restart the workload if one has not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirm: Option<Confirm>,
}

/// Where to ask the pods, and for how long.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
pub struct Confirm {
    /// A port that the container declares, by number or name.
    #[x_kube(validation = Rule::new("type(self) == int ? self >= 1 && self <= 65535 : self.matches('^[a-z0-9-]*[a-z][a-z0-9-]*$')")
        .message("a port is a number from 1 to 65535, without quotes, or the name of a container's port"))]
    pub port: Port,
    /// How long the pods have to confirm.
    #[serde(default = "two_minutes")]
    #[schemars(length(max = 32))]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s') && duration(self) <= duration('24h')")
        .message("write a duration from 1s to 24h, such as 2m"))]
    pub timeout: String,
}

/// A container's port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Port {
    /// Its `containerPort`.
    Number(i64),
    /// Its `name`.
    Name(String),
}

impl JsonSchema for Port {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Port".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 15})
    }
}

impl std::fmt::Display for Port {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Name(name) => name.fmt(out),
        }
    }
}

/// How a policy stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReloadPolicyStatus {
    /// The generation of the spec that this is about.
    #[serde(default)]
    pub observed_generation: i64,
    /// The workloads that it governs.
    #[serde(default)]
    pub workloads: i32,
    /// `Ready` means valid and applied.
    #[serde(default)]
    pub conditions: Conditions,
}

fn utc() -> String {
    "UTC".into()
}

fn two_minutes() -> String {
    "2m".into()
}
