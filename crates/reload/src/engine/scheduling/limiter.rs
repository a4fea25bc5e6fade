//! A limit on how many workloads roll out at once, with the queue of those that wait.

use std::collections::{BTreeSet, HashMap, hash_map::Entry};
use std::sync::Arc;
use std::time::Instant;

use pawl_rollout::WorkloadId;

use crate::model::SourceId;

/// Workloads sorted by a time. Each appears at most once.
#[derive(Clone)]
pub(crate) struct TimeQueue<T> {
    order: BTreeSet<(T, WorkloadId)>,
    times: HashMap<WorkloadId, T>,
}

impl<T> Default for TimeQueue<T> {
    fn default() -> Self {
        Self { order: BTreeSet::new(), times: HashMap::new() }
    }
}

impl<T: Copy + Ord> TimeQueue<T> {
    pub(crate) fn set(&mut self, id: &WorkloadId, at: Option<T>) {
        if let Some(earlier) = self.times.remove(id) {
            self.order.remove(&(earlier, id.clone()));
        }
        if let Some(at) = at {
            self.times.insert(id.clone(), at);
            self.order.insert((at, id.clone()));
        }
    }

    pub(crate) fn get(&self, id: &WorkloadId) -> Option<T> {
        self.times.get(id).copied()
    }

    pub(crate) fn first(&self) -> Option<(T, &WorkloadId)> {
        self.order.first().map(|(at, id)| (*at, id))
    }
}

/// The change that a workload restarts for: the first of its pending sources.
pub(crate) type Change = Option<SourceId>;

/// A limit with a fair queue. Namespaces take turns, and so do the changes within one namespace.
#[derive(Clone, Default)]
pub(crate) struct RolloutLimiter {
    /// 0 is no limit.
    limit: usize,
    /// The workloads that have a slot, each with the time at which it loses it.
    holders: HashMap<WorkloadId, Instant>,
    /// The workloads that wait for each change, by the start of that change.
    queues: HashMap<(Arc<str>, Change), TimeQueue<Instant>>,
    waiting: HashMap<WorkloadId, Change>,
    /// The number of the slot that each namespace, and each change, has got last.
    namespace_turns: HashMap<Arc<str>, u64>,
    change_turns: HashMap<(Arc<str>, Change), u64>,
    turn: u64,
}

impl RolloutLimiter {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    fn has_room(&self) -> bool {
        self.limit == 0 || self.holders.len() < self.limit
    }

    /// Puts a workload into the queue, with its change and the start of that change, or takes it out.
    pub(crate) fn set_waiting(&mut self, id: &WorkloadId, place: Option<(Change, Instant)>) {
        if let Some(change) = self.waiting.remove(id)
            && let Entry::Occupied(mut queue) = self.queues.entry((id.namespace.clone(), change))
        {
            queue.get_mut().set(id, None);
            if queue.get().first().is_none() {
                queue.remove();
            }
        }
        if let Some((change, since)) = place {
            self.queues.entry((id.namespace.clone(), change.clone())).or_default().set(id, Some(since));
            self.waiting.insert(id.clone(), change);
        }
    }

    /// Whether a workload may restart now.
    pub(crate) fn admits(&self, id: &WorkloadId, now: Instant) -> bool {
        let is_next = || self.waiting.is_empty() || self.next().as_ref() == Some(id);
        self.holders.get(id).is_some_and(|until| *until > now) || (self.has_room() && is_next())
    }

    /// Keeps a workload's slot, or gives it a `new` one for a change, until a time. Returns when it loses it.
    ///
    /// Another restart does not extend the time, or a workload that never gets ready could keep its slot for ever.
    pub(crate) fn hold(&mut self, id: &WorkloadId, new: Option<(Change, Instant)>, now: Instant) -> Option<Instant> {
        let until = self.holders.remove(id).filter(|until| *until > now).or_else(|| {
            let (change, until) = new.filter(|_| self.limit > 0)?;
            self.turn += 1;
            self.namespace_turns.insert(id.namespace.clone(), self.turn);
            self.change_turns.insert((id.namespace.clone(), change), self.turn);
            Some(until)
        })?;
        self.holders.insert(id.clone(), until);
        Some(until)
    }

    pub(crate) fn release(&mut self, id: &WorkloadId) {
        if self.holders.remove(id).is_some() && self.holders.is_empty() && self.waiting.is_empty() {
            (self.namespace_turns, self.change_turns) = Default::default();
        }
    }

    /// The workload whose turn it is, if a slot is free.
    pub(crate) fn next(&self) -> Option<WorkloadId> {
        let queues = self.queues.iter().take_while(|_| self.has_room());
        let firsts = queues.filter_map(|(key, queue)| {
            Some((self.namespace_turns.get(&key.0), self.change_turns.get(key), queue.first()?))
        });
        firsts.min().map(|(.., (_, id))| id.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use pawl_rollout::Kind;

    use super::*;

    #[test]
    fn a_workload_that_restarts_again_and_again_loses_its_slot_at_the_first_deadline() {
        let id = |name: &str| WorkloadId::new("ns", Kind::DEPLOYMENT, name);
        let (mut limiter, start) = (RolloutLimiter::new(1), Instant::now());
        let at = |minutes: u64| start + Duration::from_secs(60 * minutes);
        limiter.hold(&id("broken"), Some((None, at(10))), at(0));
        limiter.set_waiting(&id("other"), Some((None, at(1))));
        assert!(limiter.admits(&id("broken"), at(9)) && !limiter.admits(&id("other"), at(9)));
        assert_eq!(limiter.hold(&id("broken"), Some((None, at(19))), at(9)), Some(at(10)));

        assert!(!limiter.admits(&id("broken"), at(10)));
        assert_eq!(limiter.hold(&id("broken"), None, at(10)), None);
        assert_eq!(limiter.next(), Some(id("other")));
        assert!(!limiter.admits(&id("broken"), at(10)) && limiter.admits(&id("other"), at(10)));
    }

    #[test]
    fn namespaces_take_turns_and_so_do_the_changes_of_one_namespace() {
        let (mut limiter, now, mut order) = (RolloutLimiter::new(1), Instant::now(), Vec::new());
        let change = |name: &str| format!("secret/{name:.1}").parse().ok();
        let waiting = [("a", "x1"), ("a", "x2"), ("a", "x3"), ("a", "y1"), ("b", "z1"), ("b", "z2")];
        for (second, (namespace, name)) in (0..).zip(waiting) {
            let id = WorkloadId::new(namespace, Kind::DEPLOYMENT, name);
            limiter.set_waiting(&id, Some((change(name), now + Duration::from_secs(second))));
        }
        while let Some(id) = limiter.next() {
            limiter.set_waiting(&id, None);
            limiter.hold(&id, Some((change(&id.name), now + Duration::from_secs(1))), now);
            limiter.release(&id);
            order.push(id.name.to_string());
        }
        assert_eq!(order, ["x1", "z1", "y1", "z2", "x2", "x3"]);
    }
}
