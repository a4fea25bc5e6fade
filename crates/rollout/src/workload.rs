//! A workload, shrunk to what a restart needs.

use std::{fmt, sync::Arc};

use pawl_api::{
    annotations::{RESTART_STRATEGY, STAMP, reloader},
    selector::Selector,
};
use pawl_runtime::{
    events::Subject,
    meta::{Meta, Strings, Tag},
    resource::Resource,
};
use serde::Deserialize;
use serde_json::value::RawValue;

/// The kinds that restart by a stamp in their pod template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the names are Kubernetes' own")]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet];

    /// As in a manifest.
    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
        }
    }

    /// Where the API serves it.
    pub fn resource(self) -> Resource {
        let plural = match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
            Self::DaemonSet => "daemonsets",
        };
        Resource::new("apps/v1", self.name(), plural)
    }
}

/// Names a workload. The order keeps each namespace together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct WorkloadId {
    pub namespace: Arc<str>,
    pub kind: Kind,
    pub name: Arc<str>,
}

impl WorkloadId {
    /// Its path in the API.
    pub fn path(&self) -> String {
        self.kind.resource().object(&self.namespace, &self.name)
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}/{}", self.kind.name(), self.namespace, self.name)
    }
}

/// A setting that keeps old pods although the template has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// `spec.paused`.
    Paused,
    /// The update strategy `OnDelete`.
    OnDelete,
    /// A StatefulSet keeps the pods below this ordinal.
    Partition(i32),
}

/// The cause, and what to do.
impl fmt::Display for Hold {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Paused => write!(out, "the workload is paused. Resume it"),
            Self::OnDelete => write!(
                out,
                "the workload updates OnDelete. Delete the old pods, or annotate it with {RESTART_STRATEGY}=evict"
            ),
            Self::Partition(kept) => write!(out, "the rollout stops at partition {kept}. Lower the partition"),
        }
    }
}

/// One version of a workload.
#[derive(Clone, Debug)]
pub struct Workload {
    /// Its name.
    pub id: WorkloadId,
    /// Its uid.
    pub uid: Box<str>,
    /// Its resource version.
    pub version: Box<str>,
    /// Its generation.
    pub generation: i64,
    /// Whether it is being deleted.
    pub deleting: bool,
    /// Its pods' label selector, as text.
    pub selector: Box<str>,
    /// Changes whenever the pod template does.
    pub template: Tag,
    /// The stamp in its pod template.
    pub stamp: Option<Box<str>>,
    /// What keeps it from replacing its pods.
    pub hold: Option<Hold>,
    /// Whether it asks to be restarted by eviction.
    pub evicts: bool,
    /// Whether the counts below describe this generation.
    pub observed: bool,
    /// The pods that it should have.
    pub desired: i32,
    /// The pods of its current template.
    pub updated: i32,
    /// The pods that serve.
    pub available: i32,
    pub(crate) total: i32,
    pub(crate) deadline_exceeded: bool,
    /// How its pods or ReplicaSets name its current template.
    pub(crate) revision: Option<Tag>,
    pub(crate) has_annotations: bool,
    pub(crate) template_has_annotations: bool,
}

/// The parts of a pod template that are not kept.
#[derive(Debug, Deserialize)]
pub struct Template<'a> {
    /// Its labels and annotations.
    #[serde(default)]
    pub metadata: Meta,
    /// The pod spec, still as JSON.
    #[serde(borrow)]
    pub spec: &'a RawValue,
}

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(borrow)]
    spec: Spec<'a>,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec<'a> {
    #[serde(borrow)]
    template: &'a RawValue,
    replicas: Option<i32>,
    #[serde(default)]
    selector: Selector,
    #[serde(default)]
    paused: bool,
    #[serde(default)]
    update_strategy: UpdateStrategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpdateStrategy {
    r#type: String,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RollingUpdate {
    partition: i32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    #[serde(alias = "currentNumberScheduled")]
    replicas: i32,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: i32,
    #[serde(alias = "numberAvailable")]
    available_replicas: i32,
    desired_number_scheduled: i32,
    update_revision: Option<String>,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    reason: String,
}

pub(crate) const DEPLOYMENT_REVISION: &str = "deployment.kubernetes.io/revision";
const DAEMON_SET_GENERATION: &str = "deprecated.daemonset.template.generation";

impl Workload {
    /// Shrinks the object in `json`.
    pub fn parse<'a>(kind: Kind, meta: &Meta, json: &'a str) -> serde_json::Result<(Self, Template<'a>)> {
        let Object { spec, status } = serde_json::from_str(json)?;
        let template: Template<'a> = serde_json::from_str(spec.template.get())?;
        let hold = match spec.update_strategy.rolling_update.partition {
            _ if spec.paused => Some(Hold::Paused),
            _ if spec.update_strategy.r#type == "OnDelete" => Some(Hold::OnDelete),
            partition => (partition > 0).then_some(Hold::Partition(partition)),
        };
        let (desired, revision) = match kind {
            Kind::Deployment => (spec.replicas.unwrap_or(1), meta.annotation(DEPLOYMENT_REVISION)),
            Kind::StatefulSet => (spec.replicas.unwrap_or(1), status.update_revision.as_deref()),
            Kind::DaemonSet => (status.desired_number_scheduled, meta.annotation(DAEMON_SET_GENERATION)),
        };
        let gave_up = |it: &Condition| it.r#type == "Progressing" && it.reason == "ProgressDeadlineExceeded";
        let has = |annotations: &Strings| !annotations.is_empty();
        let workload = Self {
            id: WorkloadId { namespace: meta.namespace.as_str().into(), kind, name: meta.name.as_str().into() },
            uid: meta.uid.as_str().into(),
            version: meta.resource_version.as_str().into(),
            generation: meta.generation,
            deleting: meta.deletion_timestamp.is_some(),
            selector: spec.selector.to_string().into(),
            template: Tag::of(spec.template.get()),
            stamp: template.metadata.annotation(STAMP).map(Box::from),
            hold,
            evicts: meta.annotation(RESTART_STRATEGY) == Some("evict")
                || meta.annotation(reloader::ROLLOUT_STRATEGY) == Some("restart"),
            observed: status.observed_generation >= meta.generation,
            desired,
            updated: status.updated_replicas,
            available: status.available_replicas,
            total: status.replicas,
            deadline_exceeded: status.conditions.iter().any(gave_up),
            revision: revision.map(Tag::of),
            has_annotations: has(&meta.annotations),
            template_has_annotations: has(&template.metadata.annotations),
        };
        Ok((workload, template))
    }

    /// Whether its last status counts all pods as updated and available. That status may be of an older generation.
    pub fn looks_complete(&self) -> bool {
        self.updated >= self.desired && self.total <= self.updated && self.available >= self.desired
    }

    /// Its counts, for a message.
    pub fn counts(&self) -> String {
        format!("{} of {} pods are updated and {} available", self.updated, self.desired, self.available)
    }

    /// Whether its controller counts no pod of an earlier template, terminating ones aside.
    pub fn has_only_updated_pods(&self) -> bool {
        self.observed && self.total <= self.updated
    }

    /// Whether `self` is a version of the same object as `known`, and no newer. Versions that are not numbers never are.
    pub fn is_no_newer_than(&self, known: &Self) -> bool {
        let number = |workload: &Self| pawl_runtime::meta::version_number(&workload.version);
        self.uid == known.uid && number(self).zip(number(known)).is_some_and(|(this, known)| this <= known)
    }

    /// Names it in an Event.
    pub fn subject(&self) -> Subject {
        let WorkloadId { namespace, kind, name } = &self.id;
        let (namespace, name) = (namespace.to_string(), name.to_string());
        Subject { resource: kind.resource(), namespace, name, uid: self.uid.to_string() }
    }
}
