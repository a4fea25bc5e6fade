//! Describes the work that takes more than one patch. The folder `tasks` carries it out.

use std::time::Instant;

use pawl_api::annotations::RECEIPT;
use pawl_core::{Meta, Now, ObjectRef, Patch, ShortHash};
use pawl_rollout::{BlockReason, Eviction, PatchBuilder, PodIndex, ReplicaSet, Workload, WorkloadId};

use crate::cache::Cache;
use crate::model::{Consumer, Content, HotReloadSpec, Restart, Settings, SourceId, workload_ref};
use crate::state::Memory;

/// Each task follows from what is stored in the cluster, so a crash loses none.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WorkloadTask {
    Evict(Eviction),
    Rerun(Rerun),
    /// Resumes a Deployment that Reloader has paused, once this Unix second is over.
    Resume(ObjectRef, i64, Patch),
    /// Removes Reloader's annotation from a Deployment that someone else has resumed, or Pawl would
    /// end their next pause.
    RemovePausedAt(ObjectRef, Patch),
}

impl WorkloadTask {
    /// The task that should be running for a workload.
    pub(super) fn needed(consumer: &Consumer, memory: &Memory, cache: &Cache, now: Now) -> Option<Self> {
        if consumer.workload.deleting || cache.dry_run || cache.settings.adopt_only {
            return None;
        }
        // A Job that waits for something else has not begun, so it waits for a freeze too.
        let is_frozen = || {
            let mut freezes =
                cache.freezes.holding(&consumer.workload.id.namespace, consumer.freeze.as_deref(), now.time);
            freezes.next().is_some() && memory.receipt().is_some_and(|it| it.is_rerun_blocked())
        };
        Self::resume(consumer, &cache.settings)
            .or_else(|| Rerun::of(consumer).filter(|_| !is_frozen()).map(Self::Rerun))
            .or_else(|| memory.monitor.as_ref()?.eviction(&consumer.workload, &cache.pods).map(Self::Evict))
    }

    /// Reloader forgets its timer when it stops, which leaves the Deployment paused for good.
    fn resume(consumer: &Consumer, settings: &Settings) -> Option<Self> {
        let period = consumer.pause_period().map_or(0, |period| period.as_secs().try_into().unwrap_or(0));
        let end = consumer.paused_at?.saturating_add(period);
        let (workload, subject) = (&workload_ref::unlinked(consumer).workload, consumer.workload.subject());
        let patch = PatchBuilder::of(workload).unannotate(&settings.keys.paused_at);
        Some(match workload.blocked_by {
            Some(BlockReason::Paused) => {
                Self::Resume(subject, end, patch.add("/spec/paused", false.into()).into_patch())
            }
            _ => Self::RemovePausedAt(subject, patch.into_patch()),
        })
    }
}

/// Creates the Job that a restart in a CronJob's or a Job's receipt calls for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rerun {
    pub(crate) workload: WorkloadId,
    pub(crate) subject: ObjectRef,
    pub(crate) stamp: String,
    /// An edit of the spec starts the task again, since it may end a wait.
    generation: i64,
}

impl Rerun {
    pub(super) fn of(consumer: &Consumer) -> Option<Self> {
        let workload = Some(&consumer.workload).filter(|it| it.id.kind.is_batch())?;
        let receipt = consumer.stored().valid()?;
        let Restart { stamp, .. } = receipt.restart.filter(|it| it.due && !Self::is_suspended(consumer, it))?;
        let (subject, generation) = (workload.subject(), workload.generation);
        Some(Self { workload: workload.id.clone(), subject, stamp, generation })
    }

    /// Whether a CronJob was suspended while its Job waited. The Job then waits until the CronJob is resumed.
    pub(crate) fn is_suspended(consumer: &Consumer, restart: &Restart) -> bool {
        consumer.workload.is_suspended
            && (restart.waits_for.is_some() || restart.refused.is_some())
            && !restart.cause.iter().any(|source| source.parse().is_ok_and(|id| consumer.interest(&id).is_some()))
    }
}

/// One workload's hot reload.
#[derive(Clone, Debug)]
pub(crate) struct HotReloadTask {
    /// Changes with the data, the policy and the set of owners.
    pub(crate) id: ShortHash,
    pub(crate) workload: WorkloadId,
    pub(crate) selector: Box<str>,
    /// The controllers of its pods. If they are not known, every pod that the selector finds counts.
    pub(crate) owners: Option<Vec<ShortHash>>,
    pub(crate) sources: Vec<HotSource>,
    pub(crate) spec: HotReloadSpec,
    pub(crate) deadline: Instant,
    /// Whether a pod has already rejected some of this data.
    pub(crate) was_rejected: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct HotSource {
    pub(crate) id: SourceId,
    pub(crate) content: Content,
    /// The keys that it had before the change, so that the confirm request can name removed files.
    pub(crate) former_keys: Vec<String>,
}

/// Selects the pods and ReplicaSets of one workload.
#[derive(Clone, Debug)]
pub(crate) struct PodQuery {
    pub(crate) namespace: String,
    pub(crate) selector: String,
    /// If they are not known, every pod that the selector finds counts.
    pub(crate) owners: Option<Vec<ShortHash>>,
    pub(crate) was_rolled_back: bool,
    /// The workload's revision, as far as the watch has shown it.
    pub(crate) revision: Option<u32>,
}

impl PodQuery {
    pub(crate) fn of(workload: &Workload, pods: &PodIndex) -> Self {
        let (namespace, selector) = (workload.id.namespace.to_string(), workload.selector.to_string());
        let (owners, was_rolled_back) = (pods.owners(workload), pods.was_rolled_back(workload));
        Self { namespace, selector, owners, was_rolled_back, revision: workload.revision_number }
    }

    /// The receipt on a ReplicaSet. One that is ahead of the watch is left out, or it would look like an undone restart.
    pub(crate) fn receipt_on(&self, replica_set: &Meta) -> Option<Box<str>> {
        let revision = ReplicaSet::revision(replica_set).and_then(|it| it.parse::<u32>().ok());
        let is_ahead = revision.zip(self.revision).is_some_and(|(revision, known)| revision > known);
        replica_set.annotation(RECEIPT).filter(|_| !is_ahead).map(Box::from)
    }
}
