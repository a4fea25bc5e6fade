//! A StagedChange, as a watch delivers it. It is the receipt of a change's stages.

use std::sync::Arc;

use pawl_api::annotations::labels::{MANAGED_BY, SOURCE};
use pawl_api::pinning::{VERSION_LENGTH, copy_name};
use pawl_api::staged_change::{Phase, StagedChangeSpec, StagedChangeStatus};
use pawl_core::{MANAGER, Meta, ObjectRef, Resource, ShortHash};
use pawl_rollout::WorkloadId;
use serde::Deserialize;
use serde_json::{Value, json};

use super::source_id::SourceId;

/// One version of a StagedChange.
#[derive(Clone, Debug)]
pub struct StagedChange {
    /// Names it in the API and in Events.
    pub subject: ObjectRef,
    pub(crate) resource_version: String,
    pub(crate) generation: i64,
    pub(crate) is_deleting: bool,
    /// The Unix time of its last write.
    pub(crate) written: i64,
    /// Its spec.
    pub spec: StagedChangeSpec,
    /// Its status, or an empty one.
    pub status: StagedChangeStatus,
}

/// Names the series of changes that one policy stages for one source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SeriesId {
    pub(crate) namespace: Arc<str>,
    pub(crate) policy: String,
    pub(crate) source: SourceId,
}

/// How a stage's `members` name a workload.
pub(crate) fn member_hash(id: &WorkloadId) -> String {
    format!("{:.10}", ShortHash::of(&format!("{}/{}", id.kind.name(), id.name)).to_string())
}

/// How a workload's receipt names the change with this serial and version.
pub(crate) fn change_id(serial: i64, version: &str) -> String {
    format!("{serial}/{version:.8}")
}

/// Whether a [`change_id`] is that of a change with this version.
pub(crate) fn is_of_version(id: &str, version: &str) -> bool {
    id.split_once('/').is_some_and(|(_, start)| version.starts_with(start))
}

/// The start of `name`, with a hash of `whole` after it, in at most 63 characters.
fn shortened(name: &str, whole: &str) -> String {
    format!("{}-{:.8}", format!("{name:.54}").trim_end_matches(['.', '-']), ShortHash::of(whole).to_string())
}

impl StagedChange {
    /// Where the API serves its kind.
    pub const RESOURCE: Resource = Resource::own("StagedChange", "stagedchanges");

    /// Reads the object in `json`.
    pub fn parse(meta: Meta, json: &str) -> serde_json::Result<Box<Self>> {
        #[derive(Deserialize)]
        struct Object {
            spec: StagedChangeSpec,
            status: Option<StagedChangeStatus>,
        }
        let Object { spec, status } = serde_json::from_str(json)?;
        let (is_deleting, written) = (meta.deletion_timestamp.is_some(), meta.written().map_or(0, |it| it.as_second()));
        let Meta { namespace, name, uid, resource_version, generation, .. } = meta;
        let subject = ObjectRef { resource: Self::RESOURCE, namespace, name, uid };
        Ok(Self {
            subject,
            resource_version,
            generation,
            is_deleting,
            written,
            spec,
            status: status.unwrap_or_default(),
        }
        .into())
    }

    /// Its path in the API.
    pub fn path(&self) -> String {
        Self::RESOURCE.object(&self.subject.namespace, &self.subject.name)
    }

    pub(crate) fn series(&self) -> Option<SeriesId> {
        let (namespace, policy) = (self.subject.namespace.as_str().into(), self.spec.policy.clone());
        Some(SeriesId { namespace, policy, source: self.spec.source.parse().ok()? })
    }

    pub(crate) fn id(&self) -> String {
        change_id(self.spec.serial, &self.spec.version)
    }

    pub(crate) fn is_superseded(&self) -> bool {
        self.status.phase == Some(Phase::Superseded)
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.status.is_halted()
    }

    /// Its id, and when its last stage has started. Ending a halt starts that stage anew. The times sort as text.
    pub(crate) fn position(&self) -> String {
        let last_start = self.status.stages.iter().filter_map(|stage| stage.started_at.as_deref()).max();
        format!("{}@{}", self.id(), last_start.unwrap_or_default())
    }

    /// Whether this may be an old status, from before the halt at this [`Self::position`].
    pub(crate) fn predates(&self, halt: &str) -> bool {
        let is_same_change = halt.split_once('@').is_some_and(|(id, _)| id == self.id());
        is_same_change && self.status.phase != Some(Phase::Done) && *self.position() <= *halt
    }

    /// The name of its copy, if it was superseded while a restart to that copy may have been on its way.
    pub(crate) fn copy_in_flight(&self) -> Option<String> {
        let Self { spec, status, .. } = self;
        let was_restarting = status.stages.iter().any(|it| !it.members.is_empty() && it.restarted < it.total);
        let was_cut_short = self.is_superseded() && status.halt.is_none() && was_restarting;
        let version = spec.version.strip_suffix(StagedChangeSpec::PINNED)?.get(..VERSION_LENGTH)?;
        Some(copy_name(&self.series().filter(|_| was_cut_short)?.source.name, version))
    }

    /// Whether a workload may restart for it.
    pub(crate) fn has_reached(&self, id: &WorkloadId) -> bool {
        match self.status.phase {
            Some(Phase::Done) => true,
            Some(Phase::Progressing | Phase::WaitingForApproval) if !self.spec.abort => {
                let member = member_hash(id);
                self.status.stages.iter().any(|stage| stage.members.contains(&member))
            }
            _ => false,
        }
    }
}

impl SeriesId {
    /// The manifest of the change with this spec. Two instances give it the same name, so only one creates it.
    pub(crate) fn manifest(&self, spec: &StagedChangeSpec, source_uid: &str) -> Value {
        let SourceId { kind, name: source } = &self.source;
        let name = format!("{}-{}", shortened(source, &format!("{}/{}", self.policy, self.source)), spec.serial);
        let label = format!("{}.{source}", kind.word());
        let label = if label.len() <= 63 { label } else { shortened(&label, &label) };
        let owner = json!({"apiVersion": "v1", "kind": kind.resource().kind, "name": source, "uid": source_uid});
        let metadata =
            json!({"name": name, "labels": {MANAGED_BY: MANAGER, SOURCE: label}, "ownerReferences": [owner]});
        let Resource { api_version, kind, .. } = StagedChange::RESOURCE;
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }
}

#[cfg(test)]
mod tests {
    use pawl_api::names::is_valid_name;
    use pawl_rollout::Kind;

    use super::*;
    use crate::model::SourceKind;

    #[test]
    fn v1alpha1_opens_whole() {
        let golden = include_str!("../../fixtures/staged-change-v1alpha1.json");
        let (change, stored) = (
            StagedChange::parse(Meta::of(golden).unwrap(), golden).unwrap(),
            serde_json::from_str::<Value>(golden).unwrap(),
        );
        assert_eq!([json!(change.spec), json!(change.status)], [stored["spec"].clone(), stored["status"].clone()]);
        let id = WorkloadId::new("shop", Kind::DEPLOYMENT, "web");
        assert_eq!((member_hash(&id), change.id()), (change.status.stages[0].members.clone(), "3/9c1185a5".into()));
        assert_eq!(change.series().unwrap().manifest(&change.spec, "")["metadata"]["name"], change.subject.name);
    }

    #[test]
    fn the_longest_name_gives_a_valid_name_and_label() {
        let source = SourceId::new(SourceKind::ConfigMap, &format!("{}a", "a.".repeat(126)));
        let manifest = SeriesId { namespace: "".into(), policy: "p".into(), source }.manifest(&Default::default(), "");
        let label = manifest["metadata"]["labels"][SOURCE].as_str().unwrap();
        assert!(
            is_valid_name(manifest["metadata"]["name"].as_str().unwrap()) && is_valid_name(label) && label.len() <= 63
        );
    }
}
