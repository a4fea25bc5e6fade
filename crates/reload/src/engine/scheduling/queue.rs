//! The work queue: which workload to reconcile next, and which may start a rollout.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pawl_core::{Now, ShortHash};
use pawl_rollout::WorkloadId;

use super::limiter::{RolloutLimiter, TimeQueue};
use crate::model::{Settings, SourceId};
use crate::reconcile::{Admission, Decision, Skip, Wait};
use crate::state::WorkloadState;

const MAX_WRITES: usize = 32;
/// A lower limit for each namespace, so that one hanging admission webhook cannot hold up the others.
const MAX_WRITES_IN_NAMESPACE: usize = 8;
/// How many late changes roll out at once. After an outage there can be many, and none is urgent.
const MAX_PACED_ROLLOUTS: usize = 2;

/// The numbers for the metrics.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) tracked: usize,
    pub(crate) pending: usize,
    pub(crate) rolling: usize,
    pub(crate) frozen: usize,
    pub(crate) invalid_policies: usize,
    /// These three count changes, not workloads.
    pub(crate) progressing: usize,
    pub(crate) unapproved: usize,
    pub(crate) halted: usize,
}

/// What the queue needs to know of a workload's last reconcile.
#[derive(Default)]
pub(crate) struct Reconciled {
    /// `None` before its first.
    pub(crate) decision: Option<Decision>,
    pub(crate) has_written: bool,
    pub(crate) is_unrecorded: bool,
    pub(crate) requeue_at: Option<Instant>,
}

#[derive(Clone, Default)]
pub(crate) struct WorkQueue {
    /// First in, first out, so that no busy workload starves another.
    ready: VecDeque<WorkloadId>,
    queued: HashSet<WorkloadId>,
    /// Queued workloads whose namespace is at its limit of writes.
    parked: HashMap<Arc<str>, VecDeque<WorkloadId>>,
    /// The namespace of each write in flight, by the workload's uid.
    writes: HashMap<ShortHash, Arc<str>>,
    timers: TimeQueue<Instant>,
    /// The workloads with a change that is due, by when it became due.
    due: TimeQueue<Instant>,
    /// The workloads whose receipts lag behind, by the Unix second since which they do.
    unrecorded: TimeQueue<i64>,
    rollouts: RolloutLimiter,
    paced_rollouts: RolloutLimiter,
    rollout_timeout: Duration,
    tracked: HashSet<WorkloadId>,
    pending: HashSet<WorkloadId>,
    rolling: HashSet<WorkloadId>,
    frozen: HashSet<WorkloadId>,
    /// The workloads that have not been compared with their sources, because those have to be read first.
    reading: HashSet<WorkloadId>,
    /// The workloads that wait for an unstaged change which has halted, each with its source.
    halted: HashMap<WorkloadId, SourceId>,
}

impl WorkQueue {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            rollouts: RolloutLimiter::new(settings.max_concurrent_rollouts),
            paced_rollouts: RolloutLimiter::new(MAX_PACED_ROLLOUTS),
            rollout_timeout: settings.rollout_timeout,
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, id: &WorkloadId) {
        if self.queued.insert(id.clone()) {
            self.ready.push_back(id.clone());
        }
    }

    pub(crate) fn has_work(&self) -> bool {
        !self.queued.is_empty() || !self.writes.is_empty()
    }

    /// The next workload to reconcile, among those that would be allowed to write.
    pub(crate) fn next(&mut self) -> Option<WorkloadId> {
        while self.writes.len() < MAX_WRITES {
            let id = self.ready.pop_front()?;
            if self.writes.values().filter(|namespace| **namespace == id.namespace).count() < MAX_WRITES_IN_NAMESPACE {
                self.queued.remove(&id);
                return Some(id);
            }
            self.parked.entry(id.namespace.clone()).or_default().push_back(id);
        }
        None
    }

    pub(crate) fn start_write(&mut self, uid: ShortHash, id: &WorkloadId) {
        self.writes.insert(uid, id.namespace.clone());
    }

    pub(crate) fn end_write(&mut self, uid: ShortHash) {
        let namespace = self.writes.remove(&uid);
        self.ready.extend(namespace.and_then(|namespace| self.parked.remove(&namespace)).unwrap_or_default());
    }

    pub(crate) fn next_requeue(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| at)
    }

    /// Queues the workloads whose timers have run out.
    pub(crate) fn advance(&mut self, now: Instant) {
        while let Some(id) = self.timers.first().filter(|(at, _)| *at <= now).map(|(_, id)| id.clone()) {
            self.timers.set(&id, None);
            self.add(&id);
        }
    }

    pub(crate) fn admission(&self, id: &WorkloadId, is_alone: bool, now: Instant) -> Admission {
        Admission {
            may_roll: self.rollouts.admits(id, now),
            may_catch_up: self.paced_rollouts.admits(id, now),
            is_alone,
        }
    }

    /// Whether its memory reflects all that the watches have delivered.
    pub(crate) fn is_reconciled(&self, id: &WorkloadId) -> bool {
        !self.queued.contains(id) && !self.reading.contains(id)
    }

    pub(crate) fn is_rolling(&self, id: &WorkloadId) -> bool {
        self.rolling.contains(id)
    }

    /// Updates a workload's timers and rollout slots after a reconcile.
    pub(crate) fn record(&mut self, id: &WorkloadId, state: &WorkloadState, last: &Reconciled, now: Now) {
        let is_pending = state.memory.pending.is_some();
        let is_due = is_pending && !last.decision.as_ref().is_some_and(Decision::is_scheduled);
        self.due.set(id, is_due.then(|| self.due_since(id).unwrap_or(now.instant)));
        let lagging = [self.unrecorded.get(id), state.memory.unchecked_since(), Some(now.time.as_second() - 1)];
        self.unrecorded.set(id, lagging.into_iter().flatten().min().filter(|_| last.is_unrecorded));

        let has_started = !self.rolling.contains(id) || (last.has_written && state.writer.is_restarting());
        let is_paced = last.decision == Some(Decision::Restart { is_paced: true });
        let (deadline, mut requeue_at) = (now.instant + self.rollout_timeout, last.requeue_at);
        for (limiter, applies, wait) in
            [(&mut self.rollouts, true, Wait::Queued), (&mut self.paced_rollouts, is_paced, Wait::Paced)]
        {
            let change = || state.memory.pending_sources().next().cloned();
            let since = state.pending_since().filter(|_| last.decision == Some(Decision::Wait(wait)));
            limiter.set_waiting(id, since.map(|since| (change(), since)));
            if state.is_rolling() {
                let until = limiter.hold(id, (has_started && applies).then(|| (change(), deadline)), now.instant);
                requeue_at = requeue_at.into_iter().chain(until).min();
            } else {
                limiter.release(id);
            }
        }
        self.timers.set(id, requeue_at);
        match &last.decision {
            Some(Decision::Wait(Wait::Halted(source))) => self.halted.insert(id.clone(), source.clone()),
            _ => self.halted.remove(id),
        };
        let is_frozen = matches!(last.decision, Some(Decision::Wait(Wait::Frozen(..))));
        let is_reading = matches!(last.decision, None | Some(Decision::Skip(Skip::Reading | Skip::PolicyMissing(_))))
            || (last.decision == Some(Decision::Skip(Skip::WriteInFlight)) && state.memory.staging.is_none());
        self.set_membership(id, [state.consumer.opts_in(), is_pending, state.is_rolling(), is_frozen, is_reading]);
    }

    pub(crate) fn remove(&mut self, id: &WorkloadId) {
        self.timers.set(id, None);
        self.unrecorded.set(id, None);
        for limiter in [&mut self.rollouts, &mut self.paced_rollouts] {
            limiter.set_waiting(id, None);
            limiter.release(id);
        }
        self.due.set(id, None);
        self.halted.remove(id);
        self.set_membership(id, [false; 5]);
    }

    pub(crate) fn due_since(&self, id: &WorkloadId) -> Option<Instant> {
        self.due.get(id)
    }

    pub(crate) fn oldest_due(&self) -> Option<Instant> {
        self.due.first().map(|(since, _)| since)
    }

    /// The Unix second up to which the receipts hold every change that was seen. `None` while workloads are queued.
    pub(crate) fn recorded_until(&self) -> Option<i64> {
        self.queued.is_empty().then(|| self.unrecorded.first().map_or(i64::MAX, |(since, _)| since))
    }

    pub(crate) fn counts(&self) -> Counts {
        let (tracked, pending, rolling) = (self.tracked.len(), self.pending.len(), self.rolling.len());
        let halted: HashSet<_> = self.halted.iter().map(|(id, source)| (&id.namespace, source)).collect();
        Counts { tracked, pending, rolling, frozen: self.frozen.len(), halted: halted.len(), ..Counts::default() }
    }

    fn set_membership(&mut self, id: &WorkloadId, memberships: [bool; 5]) {
        let sets = [&mut self.tracked, &mut self.pending, &mut self.rolling, &mut self.frozen, &mut self.reading];
        for (set, is_member) in sets.into_iter().zip(memberships) {
            if is_member {
                set.insert(id.clone());
            } else {
                set.remove(id);
            }
        }
        [self.rollouts.next(), self.paced_rollouts.next()].iter().flatten().for_each(|next| self.add(next));
    }
}

#[cfg(test)]
mod tests {
    use pawl_rollout::Kind;

    use super::*;

    #[test]
    fn a_namespace_whose_writes_hang_holds_up_only_itself() {
        let mut queue = WorkQueue::new(&Settings::default());
        for (namespace, name) in (0..100).map(|name| ("slow", name)).chain([("other", 100)]) {
            queue.add(&WorkloadId::new(namespace, Kind::DEPLOYMENT, &name.to_string()));
        }
        let mut started = Vec::new();
        while let Some(id) = queue.next() {
            queue.start_write(ShortHash::of(&id.name), &id);
            started.push(id.name.to_string());
        }
        assert_eq!(started, ["0", "1", "2", "3", "4", "5", "6", "7", "100"]);
        queue.end_write(ShortHash::of("3"));
        assert_eq!(&*queue.next().unwrap().name, "8");
    }
}
