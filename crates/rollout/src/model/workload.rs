//! Reads an object of any kind that has a pod template.

use std::{fmt, ops::Deref, sync::Arc};

use pawl_api::annotations::{RESTART_STRATEGY, STAMP, reloader};
use pawl_api::selector::Selector;
use pawl_core::{Meta, ObjectRef, OwnerReference, ShortHash};
use serde::Deserialize;
use serde_json::Value;

use super::block_reason::{ArgoPause, BlockReason};
use super::declared::{self, Declared};
use super::health::Condition;
use super::template::{Template, TemplateMaps, json_at};
use crate::kinds::{Kind, Method, Replicas, Tracking};
use crate::stamp;

/// Names a workload. Ids sort by namespace first. Clones share their fields, because many indexes hold each id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId(Arc<WorkloadName>);

/// The fields of a [`WorkloadId`].
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct WorkloadName {
    pub namespace: Arc<str>,
    pub kind: Kind,
    pub name: Arc<str>,
}

impl Deref for WorkloadId {
    type Target = WorkloadName;

    fn deref(&self) -> &WorkloadName {
        &self.0
    }
}

impl WorkloadId {
    /// The workload of this kind and name in `namespace`.
    pub fn new(namespace: &str, kind: Kind, name: &str) -> Self {
        Self(WorkloadName { namespace: namespace.into(), kind, name: name.into() }.into())
    }

    /// Its path in the API.
    pub fn path(&self) -> String {
        self.kind.resource().object(&self.namespace, &self.name)
    }

    /// The command that restarts it by hand.
    pub fn restart_command(&self) -> String {
        let WorkloadName { namespace, kind, name } = &**self;
        match kind.spec().kubectl_plugin {
            _ if kind.is_declared() => format!("kubectl delete pod -n {namespace} for each pod of {name} in turn"),
            Some(plugin) => format!("kubectl {plugin} restart {name} -n {namespace}"),
            None => format!("kubectl rollout restart {}/{name} -n {namespace}", kind.name().to_lowercase()),
        }
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}/{}", self.kind.name(), self.namespace, self.name)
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
    pub template: ShortHash,
    /// The stamp in its pod template.
    pub stamp: Option<Box<str>>,
    /// What keeps it from replacing its pods.
    pub blocked_by: Option<BlockReason>,
    /// Whether it asks to be restarted by eviction.
    pub evicts: bool,
    /// Whether the counts below describe this generation.
    pub observed: bool,
    /// The pods that it should have.
    pub desired: i32,
    /// The pods of its current template.
    pub updated: i32,
    /// The pods that are available.
    pub available: i32,
    /// Whether it is a CronJob that is suspended.
    pub is_suspended: bool,
    /// The Deployment that a Rollout takes its template from.
    pub template_from: Option<Box<str>>,
    /// The generation of that Deployment that the Rollout has seen.
    template_generation: i64,
    /// The uid of the Rollout that uses its template and owns the pods.
    rollout_uid: Option<ShortHash>,
    pub(crate) total: i32,
    pub(crate) deadline_exceeded: bool,
    pub(crate) is_aborted: bool,
    /// The ordinal of a StatefulSet's first pod.
    pub(crate) start_ordinal: i32,
    /// How its pods or ReplicaSets name its current template.
    pub(crate) revision: Option<ShortHash>,
    /// The same as a number, for a kind that counts its revisions.
    pub revision_number: Option<u32>,
    pub(crate) has_annotations: bool,
    template_maps: TemplateMaps,
    /// Set for a declared kind. All its pods then count as updated, so only their age tells the old ones.
    pub(crate) declared: Option<Box<Declared>>,
}

#[derive(Deserialize)]
struct Object {
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    workload_ref: Option<OwnerReference>,
    suspend: bool,
    replicas: Option<i32>,
    selector: Option<Selector>,
    paused: bool,
    update_strategy: UpdateStrategy,
    ordinals: Ordinals,
    strategy: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: i32,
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
    observed_generation: Generation,
    workload_observed_generation: Generation,
    #[serde(alias = "currentNumberScheduled")]
    replicas: i32,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: i32,
    #[serde(alias = "numberAvailable")]
    available_replicas: i32,
    desired_number_scheduled: i32,
    update_revision: Option<String>,
    conditions: Vec<Condition>,
    abort: bool,
    pause_conditions: Option<Vec<ArgoPause>>,
    current_step_index: usize,
}

/// A generation. Argo writes it as a string, and the built-in kinds as a number.
#[derive(Default, Deserialize)]
struct Generation(Value);

impl Generation {
    fn number(&self) -> i64 {
        self.0.as_i64().or_else(|| self.0.as_str()?.parse().ok()).unwrap_or(0)
    }
}

const NO_TEMPLATE: &str = r#"{"spec": {}}"#;

impl Workload {
    /// Reads the object in `json`, and also returns its pod templates.
    pub fn parse<'a>(kind: Kind, meta: &Meta, json: &'a str) -> serde_json::Result<(Self, Vec<Template<'a>>)> {
        match kind.is_declared() {
            true => Self::parse_declared(kind, meta, json),
            false => Self::parse_built_in(kind, meta, json).map(|(workload, template)| (workload, vec![template])),
        }
    }

    fn parse_built_in<'a>(kind: Kind, meta: &Meta, json: &'a str) -> serde_json::Result<(Self, Template<'a>)> {
        let Object { spec, status } = serde_json::from_str(json)?;
        let row = kind.spec();
        let template_json = match row.template {
            Some(pointer) if spec.workload_ref.is_none() => json_at(json, pointer)?.unwrap_or(NO_TEMPLATE),
            _ => NO_TEMPLATE,
        };
        let template = Template { pointer: row.template.unwrap_or_default(), ..serde_json::from_str(template_json)? };
        let pauses = status.pause_conditions.unwrap_or_default();
        let blocked_by = match spec.update_strategy.rolling_update.partition {
            _ if spec.paused => Some(BlockReason::Paused),
            _ if spec.update_strategy.r#type == "OnDelete" => Some(BlockReason::OnDelete),
            partition if partition > 0 => Some(BlockReason::Partition(partition)),
            _ => BlockReason::of_argo_pauses(&pauses, &spec.strategy, status.current_step_index),
        };
        let desired = match row.replicas {
            Replicas::Spec => spec.replicas.unwrap_or(1),
            Replicas::PerNode => status.desired_number_scheduled,
            Replicas::None => 0,
        };
        let revision = match row.tracking {
            Tracking::ReplicaSetRevision(key) | Tracking::TemplateGeneration(key) => meta.annotation(key),
            Tracking::UpdateRevision => status.update_revision.as_deref(),
            Tracking::Phase { .. } | Tracking::PodAge => None,
        };
        let is_late = |it: &Condition| it.r#type == "Progressing" && it.reason == "ProgressDeadlineExceeded";
        let workload = Self {
            id: WorkloadId::new(&meta.namespace, kind, &meta.name),
            uid: meta.uid.as_str().into(),
            version: meta.resource_version.as_str().into(),
            generation: meta.generation,
            deleting: meta.deletion_timestamp.is_some(),
            selector: spec.selector.unwrap_or_default().to_string().into(),
            template: ShortHash::of(template_json),
            stamp: template.metadata.annotation(STAMP).map(Box::from),
            blocked_by,
            evicts: !kind.is_batch()
                && (meta.annotation(RESTART_STRATEGY) == Some("evict")
                    || meta.annotation(reloader::ROLLOUT_STRATEGY) == Some("restart")),
            is_suspended: row.restart == Method::CreateJob && spec.suspend,
            template_from: spec.workload_ref.filter(|it| it.kind == "Deployment").map(|it| it.name.into()),
            template_generation: status.workload_observed_generation.number(),
            rollout_uid: None,
            observed: status.observed_generation.number() >= meta.generation,
            desired,
            updated: status.updated_replicas,
            available: status.available_replicas,
            total: status.replicas,
            deadline_exceeded: status.conditions.iter().any(is_late),
            is_aborted: status.abort,
            start_ordinal: spec.ordinals.start,
            revision: revision.map(ShortHash::of),
            revision_number: revision.and_then(|it| it.parse().ok()),
            has_annotations: !meta.annotations.is_empty(),
            template_maps: template.maps(true),
            declared: None,
        };
        Ok((workload, template))
    }

    fn parse_declared<'a>(kind: Kind, meta: &Meta, json: &'a str) -> serde_json::Result<(Self, Vec<Template<'a>>)> {
        let (object, (bare, _)) =
            (declared::Object::parse(kind, meta, json)?, Self::parse_built_in(kind, meta, NO_TEMPLATE)?);
        let stamps = object.declared.templates.iter().filter_map(|it| it.stamp.clone());
        let desired = object.declared.replicas.unwrap_or(1);
        let workload = Self {
            template: object.hash,
            stamp: stamps.max_by_key(|it| stamp::time(it)),
            blocked_by: object.blocked_by,
            evicts: bare.evicts || kind.spec().always_evicts || object.needs_eviction,
            observed: object.is_observed,
            desired,
            updated: desired,
            available: object
                .ready
                .filter(|_| object.declared.replicas.is_some())
                .map_or(desired, |it| it.min(desired)),
            total: desired,
            declared: Some(object.declared.into()),
            ..bare
        };
        Ok((workload, object.templates))
    }

    /// The JSON pointer to each of its templates, with the maps that it has.
    pub(crate) fn template_maps(&self) -> Vec<(&'static str, TemplateMaps)> {
        match &self.declared {
            Some(declared) => declared.templates.iter().map(|it| (it.pointer, it.maps)).collect(),
            None => vec![(self.id.kind.spec().template.unwrap_or_default(), self.template_maps)],
        }
    }

    /// The stamp of the template that was stamped longest ago.
    pub(crate) fn oldest_stamp(&self) -> Option<&str> {
        let stamps = self.declared.iter().flat_map(|it| &it.templates).map(|it| it.stamp.as_deref());
        stamps.min_by_key(|it| it.and_then(stamp::time)).unwrap_or(self.stamp.as_deref())
    }

    /// What is wrong, if `--workload-kinds` names a path that holds no pod template in this object.
    pub fn template_problem(&self) -> Option<String> {
        let path = self.declared.as_ref()?.bad_path?.trim_start_matches('/').replace('/', ".");
        Some(format!(
            "it has no pod template at {path} that Pawl can read. Correct the object, or the paths in --workload-kinds"
        ))
    }

    /// Notes that one of a declared kind's templates cannot be read.
    pub fn mark_bad_template(&mut self, pointer: &'static str) {
        self.declared.iter_mut().for_each(|it| it.bad_path = Some(pointer));
    }

    /// How many pods it must have once a restart is done. A declared kind without `spec.replicas` may have none.
    pub fn min_pods(&self) -> i32 {
        self.declared.as_ref().map_or(self.desired, |it| it.replicas.unwrap_or(0))
    }

    /// This Deployment, as the template of `rollout`: patches go to the Deployment, and the pods are the Rollout's.
    pub fn with_pods_of(&self, rollout: &Self) -> Self {
        Self {
            selector: rollout.selector.clone(),
            blocked_by: rollout.blocked_by,
            desired: rollout.desired,
            updated: rollout.updated,
            available: rollout.available,
            total: rollout.total,
            deadline_exceeded: rollout.deadline_exceeded,
            is_aborted: rollout.is_aborted,
            revision: rollout.revision,
            revision_number: rollout.revision_number,
            observed: rollout.observed && rollout.template_generation >= self.generation,
            rollout_uid: Some(rollout.owner_uid()),
            evicts: false,
            ..self.clone()
        }
    }

    /// How to restart it. `edits_template` says whether the same patch changes the pod template anyway.
    pub fn restart_method(&self, edits_template: bool) -> Method {
        // An edit of the template replaces the pods by itself, unless a setting such as OnDelete prevents that.
        let rolls_anyway = edits_template
            && !self.blocked_by.is_some_and(BlockReason::ignores_edits)
            && !self.id.kind.spec().always_evicts;
        let row = self.id.kind.spec();
        if self.evicts && !rolls_anyway { row.restart_by_eviction } else { row.restart }
    }

    /// The uid that the owner references of its pods or ReplicaSets have.
    pub fn owner_uid(&self) -> ShortHash {
        self.rollout_uid.unwrap_or_else(|| ShortHash::of(&self.uid))
    }

    /// Whether its last status counts all pods as updated and available. That status may be of an older generation.
    pub fn looks_complete(&self) -> bool {
        self.updated >= self.desired && self.total <= self.updated && self.available >= self.desired
    }

    /// Whether its last status counts enough available pods, and no unavailable pod.
    pub fn looks_healthy(&self) -> bool {
        self.available >= self.desired && !self.has_unready_pods()
    }

    /// Whether the pods of earlier templates can account for all that are available.
    pub fn has_only_broken_updates(&self) -> bool {
        self.available <= self.total.saturating_sub(self.updated)
    }

    /// Whether it lacks available pods, and no rollout that is under way explains that.
    pub fn is_unavailable(&self) -> bool {
        let is_rolling = self.total > self.updated && !self.deadline_exceeded && self.blocked_by.is_none();
        self.available < self.desired && !(is_rolling && self.available > 0)
    }

    /// Its counts, for a message.
    pub fn counts(&self) -> String {
        let Self { updated, desired, available, total, .. } = self;
        if self.declared.is_some() {
            return "pods from before the restart are left, or new ones are not ready".into();
        }
        format!("{updated} of {desired} pods are updated, and {available} of the {total} that exist are available")
    }

    /// Why its rollout failed, worded to follow "it".
    pub fn failure(&self) -> &'static str {
        if self.is_aborted { "was aborted" } else { "passed its progress deadline" }
    }

    /// Whether its last status counts a pod that is not available.
    pub fn has_unready_pods(&self) -> bool {
        self.available < self.total
    }

    /// Whether its controller counts no pod of an earlier template, terminating ones aside.
    pub fn has_only_updated_pods(&self) -> bool {
        self.observed && self.total <= self.updated
    }

    /// Whether `self` is the same object as `known`, and no newer. False if a version is not a number.
    pub fn is_no_newer_than(&self, known: &Self) -> bool {
        let number = |workload: &Self| pawl_core::version_number(&workload.version);
        self.uid == known.uid && number(self).zip(number(known)).is_some_and(|(this, known)| this <= known)
    }

    /// Names it in an Event.
    pub fn subject(&self) -> ObjectRef {
        let WorkloadName { namespace, kind, name } = &*self.id;
        let (namespace, name) = (namespace.to_string(), name.to_string());
        ObjectRef { resource: kind.resource(), namespace, name, uid: self.uid.to_string() }
    }
}
