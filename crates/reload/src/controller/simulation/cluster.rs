//! What people and Kubernetes' own controllers do in the model. Each Deployment has one replica, and keeps no history.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use pawl_api::annotations::{PINNED, RECEIPT, VERSIONS, reloader::AUTO};
use pawl_api::pinning::{Versions, copy_name};
use serde_json::{Value, json};

use super::api_server::{ApiServer, NAMESPACE, Object, Resource};

/// A pod that reads this value crashes.
pub(super) const BAD: &str = "bad";
/// The value that every source starts with.
pub(super) const FIRST: &str = "first";
pub(super) const BAKE_SECONDS: i64 = 2;
const REVISION: &str = "deployment.kubernetes.io/revision";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Setup {
    /// The Deployment `web` uses key 0 of the Secrets `s0` and `s1`.
    Secrets,
    /// The Deployments `api` and `web` use key 0 of the ConfigMap `s0`. A policy pins it, and has a canary stage.
    Pinned,
}

#[derive(Clone)]
pub(super) struct Cluster {
    pub(super) api: ApiServer,
    pub(super) setup: Setup,
    /// The Deployment and its receipt's sources, at each of Pawl's restarts.
    pub(super) restarts: Vec<(String, String)>,
    /// Whether a crashed instance's deletion of copies has arrived. It can hit one that is in use again.
    pub(super) has_late_deletion: bool,
}

/// The versions that a pod or a template names.
pub(super) fn versions(pod: &Value) -> Versions {
    Versions::parse(pod["metadata"]["annotations"][VERSIONS].as_str(), NAMESPACE)
}

/// The `sources` of a Deployment's receipt.
pub(super) fn recorded_sources(deployment: &Object) -> String {
    serde_json::from_str::<Value>(deployment.meta.annotation(RECEIPT).unwrap()).unwrap()["sources"].to_string()
}

pub(super) fn is_ready(pod: &Object) -> bool {
    pod.value["status"]["conditions"][0]["status"] == "True"
}

impl Cluster {
    pub(super) fn new(setup: Setup) -> Self {
        let (mut this, labels) = (
            Self { api: ApiServer::new(), setup, restarts: Vec::new(), has_late_deletion: false },
            json!({"team": "a"}),
        );
        let (reference, deployments) = match setup {
            Setup::Secrets => ("secretKeyRef", &["web"][..]),
            Setup::Pinned => ("configMapKeyRef", &["api", "web"][..]),
        };
        for name in this.source_names() {
            this.api.put(this.sources(), json!({"metadata": {"name": name}, "data": {"0": this.encode(FIRST)}}));
        }
        this.api.wait(std::time::Duration::from_secs(2));
        for name in deployments {
            let variable = |source| json!({"valueFrom": {reference: {"name": source, "key": "0"}}});
            let container = json!({"name": "app", "env": Vec::from_iter(this.source_names().iter().map(variable))});
            let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
            let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template});
            let metadata = json!({"name": name, "labels": labels, "annotations": {AUTO: "true"}});
            this.api.put(Resource::Deployments, json!({"metadata": metadata, "spec": spec}));
        }
        if setup == Setup::Pinned {
            let stages = json!([{"name": "canary", "size": 1, "bake": format!("{BAKE_SECONDS}s")}]);
            let spec = json!({"workloadSelector": {"matchLabels": labels}, "staging": {"pin": true, "stages": stages}});
            this.api.put(Resource::Policies, json!({"metadata": {"name": "policy"}, "spec": spec}));
        }
        while this.roll() {}
        this
    }

    pub(super) fn sources(&self) -> Resource {
        if self.setup == Setup::Secrets { Resource::Secrets } else { Resource::ConfigMaps }
    }

    fn source_names(&self) -> &'static [&'static str] {
        if self.setup == Setup::Secrets { &["s0", "s1"] } else { &["s0"] }
    }

    fn encode(&self, value: &str) -> String {
        if self.setup == Setup::Secrets { STANDARD.encode(value) } else { value.into() }
    }

    fn source(&self, index: usize) -> Value {
        self.api.get(self.sources(), self.source_names()[index]).unwrap().value.clone()
    }

    /// Writes a source. Without an entry, only its metadata changes.
    pub(super) fn edit(&mut self, index: usize, entry: Option<(usize, &str)>) {
        let mut source = self.source(index);
        if let Some((key, value)) = entry {
            source["data"][key.to_string()] = self.encode(value).into();
        }
        // An unused key's write gets no date. With one, Pawl could not tell it from a revert after a gap in its watch.
        if let Some((0, value)) = entry {
            // A revert gets none either. That is the hardest case, and happens when a revert removes a key.
            let write = json!({"time": self.api.timestamp(), "fieldsV1": {"f:data": {}}});
            source["metadata"]["managedFields"] = Value::from_iter((value != FIRST).then_some(write));
        }
        self.api.update(self.sources(), source);
    }

    pub(super) fn recreate_secret(&mut self, index: usize) {
        let mut secret = self.source(index);
        secret["metadata"]
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !["creationTimestamp", "managedFields"].contains(&&**key));
        secret["data"]["0"] = self.encode("recreated").into();
        self.api.update(Resource::Secrets, secret);
    }

    pub(super) fn web(&self) -> Arc<Object> {
        self.api.get(Resource::Deployments, "web").unwrap()
    }

    fn edit_web(&mut self, edit: impl FnOnce(&mut Value)) {
        let mut deployment = self.web().value.clone();
        edit(&mut deployment);
        self.api.update(Resource::Deployments, deployment);
    }

    pub(super) fn change_image(&mut self) {
        let image = self.api.version.to_string();
        self.edit_web(|it| it["spec"]["template"]["spec"]["containers"][0]["image"] = image.into());
    }

    pub(super) fn strip_receipt(&mut self) {
        self.edit_web(|it| drop(it["metadata"]["annotations"].as_object_mut().unwrap().remove(RECEIPT)));
    }

    pub(super) fn annotate(&mut self, key: &str, value: &str) {
        self.edit_web(|it| it["metadata"]["annotations"][key] = value.into());
    }

    pub(super) fn annotate_template(&mut self, key: &str, value: &str) {
        self.edit_web(|it| it["spec"]["template"]["metadata"]["annotations"][key] = value.into());
    }

    /// The ReplicaSets or the pods of a Deployment.
    pub(super) fn children(&self, resource: Resource, deployment: &Object) -> Vec<Arc<Object>> {
        let is_child = |it: &Arc<Object>| it.meta.labels.get("app") == Some(&deployment.meta.name);
        self.api.list(resource).into_iter().filter(is_child).collect()
    }

    /// The values that a pod would read now from the sources themselves. A model's pod keeps its own in `read`.
    pub(super) fn current_data(&self) -> Value {
        (0..self.source_names().len()).map(|index| self.source(index)["data"]["0"].take()).collect()
    }

    pub(super) fn pods_have_current_data(&self) -> bool {
        self.api.list(Resource::Pods).iter().all(|pod| pod.value["read"] == self.current_data())
    }

    /// A copy that the template of a Deployment or a ReplicaSet names, and that does not exist.
    pub(super) fn missing_copy(&self, owner: &Object) -> Option<String> {
        versions(&owner.value["spec"]["template"]).copies().find(|it| self.api.get(Resource::ConfigMaps, it).is_none())
    }

    /// The first Deployment whose controller has something to do.
    pub(super) fn next_to_roll(&self) -> Option<Arc<Object>> {
        let has_work = |it: &Arc<Object>| {
            it.value["status"]["observedGeneration"] != it.meta.generation || !self.spare_pods(it).is_empty()
        };
        // A real pod would wait for its copy.
        let can_start = |it: &Arc<Object>| self.missing_copy(it).is_none();
        self.api.list(Resource::Deployments).into_iter().find(|it| has_work(it) && can_start(it))
    }

    /// Takes one step of a rollout: it starts the new pod, or else removes old ones. Returns false if none is left.
    pub(super) fn roll(&mut self) -> bool {
        let Some(deployment) = self.next_to_roll() else { return false };
        let mut next = deployment.value.clone();
        if next["status"]["observedGeneration"] == deployment.meta.generation {
            for pod in self.spare_pods(&deployment) {
                self.api.delete(Resource::Pods, &pod.meta.name);
                self.api.delete(Resource::ReplicaSets, &pod.meta.name);
            }
        } else {
            next["metadata"]["annotations"][REVISION] = self.start_revision(&deployment).into();
        }
        let pods = self.children(Resource::Pods, &deployment);
        let (generation, ready) = (deployment.meta.generation, pods.iter().filter(|it| is_ready(it)).count());
        next["status"] = json!({
            "observedGeneration": generation, "replicas": pods.len(), "updatedReplicas": 1, "availableReplicas": ready,
        });
        self.api.put(Resource::Deployments, next);
        true
    }

    fn current_set(&self, deployment: &Object) -> Option<Arc<Object>> {
        let sets = self.children(Resource::ReplicaSets, deployment);
        sets.into_iter().find(|it| it.value["spec"]["template"] == deployment.value["spec"]["template"])
    }

    /// An old pod goes when the new one is ready, or if it is not ready itself. A pod has the name of its ReplicaSet.
    fn spare_pods(&self, deployment: &Object) -> Vec<Arc<Object>> {
        let Some(set) = self.current_set(deployment) else { return Vec::new() };
        let (new, old): (Vec<_>, Vec<_>) =
            self.children(Resource::Pods, deployment).into_iter().partition(|it| it.meta.name == set.meta.name);
        old.into_iter().filter(|pod| new.iter().all(|it| is_ready(it)) || !is_ready(pod)).collect()
    }

    /// Gives the template a ReplicaSet and a pod, unless it has them. Returns its revision.
    fn start_revision(&mut self, deployment: &Object) -> String {
        let revision_of = |it: &Arc<Object>| it.meta.annotation(REVISION).unwrap().parse::<u32>().unwrap();
        let newest = self.children(Resource::ReplicaSets, deployment).iter().map(revision_of).max().unwrap_or(0);
        let (revision, mut annotations) =
            ((newest + 1).to_string(), deployment.value["metadata"]["annotations"].clone());
        annotations[REVISION] = revision.clone().into();
        match self.current_set(deployment) {
            Some(set) if revision_of(&set) == newest => return newest.to_string(),
            Some(set) => {
                let mut reused = set.value.clone();
                annotations[format!("{REVISION}-history")] = revision_of(&set).to_string().into();
                reused["metadata"]["annotations"] = annotations;
                self.api.update(Resource::ReplicaSets, reused);
            }
            None => {
                let (name, template) =
                    (format!("{}-{revision}", deployment.meta.name), &deployment.value["spec"]["template"]);
                let mut set = json!({"metadata": template["metadata"], "spec": {"template": template}});
                set["metadata"]["annotations"] = annotations;
                let set = self.api.put(Resource::ReplicaSets, owned_by(deployment, &name, set));
                self.start_pod(owned_by(&set, &name, template.clone()));
            }
        }
        revision
    }

    /// Applies the admission policy to a pod, and starts it.
    fn start_pod(&mut self, mut pod: Value) {
        pod["read"] = self.current_data();
        if let Some(copy) = versions(&pod).get("s0").map(|version| copy_name("s0", version)) {
            pod["read"] = json!([self.api.get(Resource::ConfigMaps, &copy).map(|it| it.value["data"]["0"].clone())]);
            pod["spec"]["containers"][0]["env"][0]["valueFrom"]["configMapKeyRef"]["name"] = copy.into();
            pod["metadata"]["annotations"][PINNED] = "true".into();
        }
        let time = self.api.timestamp();
        let (ready, state) = match pod["read"][0] == BAD {
            true => ("False", json!({"waiting": {"reason": "CrashLoopBackOff"}})),
            false => ("True", json!({"running": {"startedAt": time}})),
        };
        let conditions = json!([{"type": "Ready", "status": ready, "lastTransitionTime": time}]);
        pod["spec"]["nodeName"] = "node".into();
        pod["status"] = json!({"startTime": time, "conditions": conditions, "containerStatuses": [{"name": "app", "state": state}]});
        self.api.put(Resource::Pods, pod);
    }
}

fn owned_by(owner: &Object, name: &str, mut object: Value) -> Value {
    object["metadata"]["name"] = name.into();
    object["metadata"]["ownerReferences"] = json!([{"uid": owner.meta.uid, "controller": true}]);
    object
}
