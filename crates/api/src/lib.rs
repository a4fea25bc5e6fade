//! Pawl's custom resources, annotation keys and value formats. No I/O.

pub mod annotations;
pub mod condition;
pub mod duration;
pub mod gate;
pub mod member;
pub mod names;
pub mod policy;
pub mod route;
pub mod secret;
pub mod selector;

use kube::CustomResourceExt;

/// Every CustomResourceDefinition, as a manifest.
pub fn crds() -> serde_json::Result<Vec<serde_json::Value>> {
    let crds =
        [policy::ReloadPolicy::crd(), gate::RestartGate::crd(), member::MemberCluster::crd(), route::EventRoute::crd()];
    crds.iter().map(serde_json::to_value).collect()
}
