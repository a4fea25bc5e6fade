//! The engine's fields, how it starts, and what the controller can ask it.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use pawl_api::staged_change::Phase;
use pawl_core::{Now, ShortHash, SyncedNamespaces};
use pawl_rollout::{Kind, WorkloadId};

use super::messages::Command;
use super::scheduling::queue::{Counts, Reconciled, WorkQueue};
use super::scheduling::{catch_up::CatchUp, stager::Stager};
use crate::cache::{Cache, ServedNamespaces};
use crate::model::{Consumer, Scope, WorkloadRefs};
use crate::reconcile::WorkloadTask;
use crate::state::WorkloadState;

#[derive(Clone)]
pub(crate) struct Engine {
    pub(super) cache: Cache,
    pub(super) workloads: BTreeMap<WorkloadId, Box<WorkloadState>>,
    pub(super) by_uid: HashMap<ShortHash, WorkloadId>,
    pub(super) queue: WorkQueue,
    /// The id of each running hot reload, by the workload's uid.
    pub(super) hot_reloads: HashMap<ShortHash, ShortHash>,
    pub(super) tasks: HashMap<ShortHash, WorkloadTask>,
    pub(super) stager: Stager,
    /// When to collect the unused copies of each namespace.
    pub(super) collections: HashMap<Scope, Instant>,
    pub(super) refs: WorkloadRefs,
    pub(super) namespaces: ServedNamespaces,
    /// The workloads in unserved namespaces. Another operator may serve them, so even their receipts are left alone.
    pub(super) unserved: BTreeMap<WorkloadId, Consumer>,
    pub(super) started: bool,
    pub(super) is_standby: bool,
    pub(super) has_caught_up: bool,
    pub(super) catch_up: CatchUp,
    pub(super) reads: usize,
    pub(super) pod_reads: usize,
    pub(super) commands: Vec<Command>,
}

impl Engine {
    /// An engine that fills its cache, and reconciles nothing until it gets `Input::Leading`.
    pub(crate) fn standby(cache: Cache, synced: SyncedNamespaces) -> Self {
        let queue = WorkQueue::new(&cache.settings);
        let (workloads, by_uid, hot_reloads, tasks, refs, unserved, commands) = Default::default();
        Self {
            cache,
            workloads,
            by_uid,
            queue,
            hot_reloads,
            tasks,
            stager: Stager::default(),
            collections: HashMap::new(),
            refs,
            namespaces: ServedNamespaces::new(synced),
            unserved,
            started: false,
            is_standby: true,
            has_caught_up: false,
            catch_up: CatchUp::default(),
            reads: 0,
            pod_reads: 0,
            commands,
        }
    }

    /// Starts reconciling. Call it once every watch has listed or failed, since half a list would look like deletions.
    pub(crate) fn start(&mut self, now: Now) {
        self.started = true;
        self.catch_up.start();
        for (id, state) in self.workloads.iter_mut().filter(|_| !self.is_standby) {
            // Rollouts that are under way must get their slots before a new one asks for one.
            state.memory.resume_restart(&state.consumer.workload, &self.cache, now);
            state.memory.check_writes_after(id.kind, self.catch_up.downtime_start());
            self.queue.record(id, state, &Reconciled::default(), now);
            self.queue.add(id);
        }
        self.stage_soon(&"".into(), now.instant);
    }

    pub(crate) fn is_standby(&self) -> bool {
        self.is_standby
    }

    pub(crate) fn opted_in(&self) -> usize {
        self.workloads.values().filter(|it| it.consumer.opts_in()).count()
    }

    /// How long the oldest change has been due. One that waits for a window or a pause period is not due yet.
    pub(crate) fn longest_wait(&self, now: Now) -> Option<Duration> {
        self.queue.oldest_due().map(|since| now.instant.saturating_duration_since(since))
    }

    /// Whether all that can be done now has been done.
    pub(crate) fn is_idle(&self) -> bool {
        let is_reading = self.reads + self.pod_reads > 0 || self.cache.sources.has_awaited_reads();
        self.started && !self.queue.has_work() && !is_reading
    }

    /// The Unix second for the heartbeat to store. `i64::MAX` means now.
    pub(crate) fn caught_up_to(&self) -> Option<i64> {
        self.catch_up.reached
    }

    pub(crate) fn counts(&self) -> Counts {
        let is_served = |namespace: &str| !self.is_standby && self.namespaces.has(&self.cache.settings, namespace);
        let (counts, count) = (self.queue.counts(), |phase| self.cache.staged.count(phase, is_served));
        Counts {
            invalid_policies: self.cache.policies.count_invalid(),
            progressing: count(Phase::Progressing),
            unapproved: count(Phase::WaitingForApproval),
            halted: count(Phase::Halted) + count(Phase::RolledBack) + counts.halted,
            ..counts
        }
    }

    /// When to poll again if no input arrives.
    pub(crate) fn next_requeue(&self) -> Option<Instant> {
        let retries = [self.cache.sources.next_retry(), self.cache.policies.next_retry()];
        let timers =
            [self.queue.next_requeue(), self.catch_up.next_recheck(), self.stager.next_plan().filter(|_| self.started)];
        let collection = self.collections.values().min().copied().filter(|_| self.started);
        retries.into_iter().chain(timers).chain([collection]).flatten().min()
    }
}

/// The entries of one namespace, or all if `scope` is empty.
pub(super) fn in_scope<'a, T>(
    all: &'a BTreeMap<WorkloadId, T>,
    scope: &str,
) -> impl Iterator<Item = (&'a WorkloadId, &'a T)> {
    let first = WorkloadId::new(scope, Kind::FIRST, "");
    all.range(first..).take_while(move |(id, _)| scope.is_empty() || *id.namespace == *scope)
}
