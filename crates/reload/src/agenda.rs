//! Which workload to look at next, and which may start a rollout.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Instant,
};

use pawl_rollout::WorkloadId;
use pawl_runtime::meta::Tag;

use crate::{
    engine::Census,
    tracker::{Step, Tracker},
};

const MOST_WRITES: usize = 32;
/// So that one namespace's hanging admission webhook cannot hold up the others.
const MOST_WRITES_IN_NAMESPACE: usize = 8;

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
    /// Marked workloads whose namespace has all the writes that it may have.
    parked: HashMap<Arc<str>, VecDeque<WorkloadId>>,
    /// The namespace of each write in flight, by the workload's uid.
    writes: HashMap<Tag, Arc<str>>,
    timers: Line,
    /// Those that wait for a place, by the start of their change.
    queue: Line,
    /// Those with a change that is due, by when it became so.
    due: Line,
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
        !self.is_marked.is_empty() || !self.writes.is_empty()
    }

    /// The next workload to look at, among those that would be allowed to write.
    pub(crate) fn next(&mut self) -> Option<WorkloadId> {
        while self.writes.len() < MOST_WRITES {
            let id = self.marked.pop_front()?;
            if self.writes.values().filter(|namespace| **namespace == id.namespace).count() < MOST_WRITES_IN_NAMESPACE {
                self.is_marked.remove(&id);
                return Some(id);
            }
            self.parked.entry(id.namespace.clone()).or_default().push_back(id);
        }
        None
    }

    pub(crate) fn start_write(&mut self, uid: Tag, id: &WorkloadId) {
        self.writes.insert(uid, id.namespace.clone());
    }

    pub(crate) fn end_write(&mut self, uid: Tag) {
        let namespace = self.writes.remove(&uid);
        self.marked.extend(namespace.and_then(|namespace| self.parked.remove(&namespace)).unwrap_or_default());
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
    pub(crate) fn record(&mut self, id: &WorkloadId, tracker: &Tracker, step: Option<&Step>, now: Instant) {
        let is_due = tracker.is_pending() && step.is_none_or(|step| !step.is_scheduled);
        self.due.set(id, is_due.then(|| self.due_since(id).unwrap_or(now)));
        self.timers.set(id, step.and_then(|step| step.wake));
        self.queue.set(id, tracker.pending_since().filter(|_| step.is_some_and(|step| step.queued)));
        self.set_membership(id, [tracker.consumer.opts_in(), tracker.is_pending(), tracker.is_rolling()]);
    }

    pub(crate) fn remove(&mut self, id: &WorkloadId) {
        self.timers.set(id, None);
        self.queue.set(id, None);
        self.due.set(id, None);
        self.set_membership(id, [false; 3]);
    }

    pub(crate) fn due_since(&self, id: &WorkloadId) -> Option<Instant> {
        self.due.places.get(id).copied()
    }

    pub(crate) fn oldest_due(&self) -> Option<Instant> {
        self.due.order.first().map(|(since, _)| *since)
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

#[cfg(test)]
mod tests {
    use pawl_rollout::Kind;

    use super::*;

    #[test]
    fn a_namespace_whose_writes_hang_holds_up_only_itself() {
        let mut agenda = Agenda::new(0);
        for (namespace, name) in (0..100).map(|name| ("slow", name)).chain([("other", 100)]) {
            agenda.mark(&WorkloadId {
                namespace: namespace.into(),
                kind: Kind::Deployment,
                name: name.to_string().into(),
            });
        }
        let mut started = Vec::new();
        while let Some(id) = agenda.next() {
            agenda.start_write(Tag::of(&id.name), &id);
            started.push(id.name.to_string());
        }
        assert_eq!(started, ["0", "1", "2", "3", "4", "5", "6", "7", "100"]);
        agenda.end_write(Tag::of("3"));
        assert_eq!(&*agenda.next().unwrap().name, "8");
    }
}
