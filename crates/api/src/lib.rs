//! Pawl's custom resources, annotation keys and value formats. No I/O.

pub mod annotations;
pub mod condition;
pub mod duration;
pub mod gate;
pub mod names;
pub mod policy;
pub mod selector;

use kube::CustomResourceExt;

/// Every CustomResourceDefinition, as a manifest.
pub fn crds() -> serde_json::Result<Vec<serde_json::Value>> {
    [policy::ReloadPolicy::crd(), gate::RestartGate::crd()].iter().map(serde_json::to_value).collect()
}
