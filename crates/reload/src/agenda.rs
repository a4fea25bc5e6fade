//! Which workload to look at next, and which may start a rollout.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    time::Instant,
};

use pawl_rollout::WorkloadId;

use crate::{
    engine::Census,
    tracker::{Step, Tracker},
};

/// Workloads in the order of an instant. Each is in it once at most.
#[derive(Default)]
struct Line {
    order: BTreeSet<(Instant, WorkloadId)>,
    places: HashMap<WorkloadId, Instant>,
}

impl Line {
    fn set(&mut self, id: &WorkloadId, at: Option<Instant>) {
        if let Some(earlier) = self.places.remove(id) {
            self.order.remove(&(earlier, id.clone()));
        }
        if let Some(at) = at {
            self.places.insert(id.clone(), at);
            self.order.insert((at, id.clone()));
        }
    }
}

#[derive(Default)]
pub(crate) struct Agenda {
    /// First in, first out, so that no busy workload starves another.
    marked: VecDeque<WorkloadId>,
    is_marked: HashSet<WorkloadId>,
    timers: Line,
    /// Those that wait for a place, by the start of their change.
    queue: Line,
    most_rolling: usize,
    tracked: HashSet<WorkloadId>,
    pending: HashSet<WorkloadId>,
    rolling: HashSet<WorkloadId>,
}

impl Agenda {
    /// `most_rolling` of 0 is no limit.
    pub(crate) fn new(most_rolling: usize) -> Self {
        Self { most_rolling: if most_rolling == 0 { usize::MAX } else { most_rolling }, ..Self::default() }
    }

    pub(crate) fn mark(&mut self, id: &WorkloadId) {
        if self.is_marked.insert(id.clone()) {
            self.marked.push_back(id.clone());
        }
    }

    pub(crate) fn has_work(&self) -> bool {
        !self.marked.is_empty()
    }

    pub(crate) fn next(&mut self) -> Option<WorkloadId> {
        let id = self.marked.pop_front()?;
        self.is_marked.remove(&id);
        Some(id)
    }

    pub(crate) fn next_wake(&self) -> Option<Instant> {
        self.timers.order.first().map(|(at, _)| *at)
    }

    /// Marks the workloads whose timers have run out.
    pub(crate) fn advance(&mut self, now: Instant) {
        while let Some((_, id)) = self.timers.order.first().filter(|(at, _)| *at <= now).cloned() {
            self.timers.set(&id, None);
            self.mark(&id);
        }
    }

    pub(crate) fn may_roll(&self, id: &WorkloadId) -> bool {
        let is_next = self.queue.order.first().is_none_or(|(_, first)| first == id);
        self.rolling.contains(id) || (self.rolling.len() < self.most_rolling && is_next)
    }

    /// Notes where a tracker stands after `step`.
    pub(crate) fn record(&mut self, id: &WorkloadId, tracker: &Tracker, step: Option<&Step>) {
        self.timers.set(id, step.and_then(|step| step.wake));
        self.queue.set(id, tracker.pending_since().filter(|_| step.is_some_and(|step| step.queued)));
        self.set_membership(id, [tracker.consumer.rules.opts_in(), tracker.is_pending(), tracker.is_rolling()]);
    }

    pub(crate) fn remove(&mut self, id: &WorkloadId) {
        self.timers.set(id, None);
        self.queue.set(id, None);
        self.set_membership(id, [false; 3]);
    }

    pub(crate) fn census(&self) -> Census {
        Census { tracked: self.tracked.len(), pending: self.pending.len(), rolling: self.rolling.len() }
    }

    fn set_membership(&mut self, id: &WorkloadId, memberships: [bool; 3]) {
        for (set, is_member) in [&mut self.tracked, &mut self.pending, &mut self.rolling].into_iter().zip(memberships) {
            if is_member {
                set.insert(id.clone());
            } else {
                set.remove(id);
            }
        }
        if let Some((_, first)) = self.queue.order.first().filter(|_| self.rolling.len() < self.most_rolling).cloned() {
            self.mark(&first);
        }
    }
}
