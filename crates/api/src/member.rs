//! The `MemberCluster` resource, and how other resources choose clusters.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    condition::Conditions,
    secret::SecretKeyRef,
    selector::{Labels, Selector},
};

/// Another cluster, which Pawl reaches with a kubeconfig.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "pawl.dev", version = "v1alpha1", kind = "MemberCluster", category = "pawl")]
#[kube(
    status = "MemberClusterStatus",
    doc = "A cluster of the fleet. Routes and tenant classes select it by its labels."
)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Server", "type": "string", "jsonPath": ".status.server"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Tenant", "type": "string", "priority": 1, "jsonPath": ".spec.tenant"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "priority": 1, "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct MemberClusterSpec {
    /// The Secret with its kubeconfig. `key` defaults to the first of value, value.yaml, config and kubeconfig.
    pub kubeconfig_secret_ref: SecretKeyRef,
    /// What Kyma listeners know it by; by default, its name.
    #[serde(default, rename = "runtimeID", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub runtime_id: Option<String>,
    /// The one Tenant whose storage it gets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = crate::names::LABEL_PATTERN))]
    pub tenant: Option<String>,
}

/// How a member stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberClusterStatus {
    /// The generation of the spec that this is about.
    pub observed_generation: i64,
    /// The address of its API server.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub server: String,
    /// `Ready` means reachable.
    pub conditions: Conditions,
}

/// A choice of clusters. By default it is the local cluster alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Clusters {
    /// Whether the cluster that Pawl runs on is one. By default it is, unless there is a selector.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<bool>,
    /// Selects MemberClusters by their labels; an empty one selects all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
}

impl Clusters {
    /// Whether the local cluster is chosen.
    pub fn has_local(&self) -> bool {
        self.local.unwrap_or(self.selector.is_none())
    }

    /// Whether a member with these labels is chosen.
    pub fn has_member(&self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }
}
