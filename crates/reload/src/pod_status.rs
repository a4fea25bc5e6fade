//! The parts of a pod's status that tell whether, and since when, its containers run.

use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodStatus {
    pub(crate) phase: String,
    #[serde(rename = "podIP")]
    pub(crate) address: String,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: String,
    state: Value,
}

impl PodStatus {
    /// A container's `state`, if the kubelet has reported one.
    pub(crate) fn state_of(&self, container: &str) -> Option<&Value> {
        let mut all = self.container_statuses.iter().chain(&self.init_container_statuses);
        all.find(|it| it.name == container).map(|it| &it.state)
    }
}
