//! Starts and stops tracking workloads, as they and their namespaces come and go.

use std::collections::HashSet;

use pawl_core::{EventOrigin, Now, ShortHash, WatchEvent};
use pawl_rollout::{Kind, WorkloadId};

use super::lifecycle::{Engine, in_scope};
use super::messages::Command;
use crate::model::workload_ref::{self, Reference};
use crate::model::{Consumer, Scope};
use crate::state::WorkloadState;

impl Engine {
    pub(super) fn apply_workload(&mut self, scope: &Scope, kind: Kind, change: WatchEvent<Box<Consumer>>, now: Now) {
        match change {
            WatchEvent::Seen(consumer, origin) => self.upsert(*consumer, origin, now),
            WatchEvent::Deleted(consumer) => self.remove(&consumer.workload.id, now),
            WatchEvent::Listed(present) => {
                self.remove_missing(scope, kind, &present, now);
                if self.cache.listed.insert((scope.clone(), kind)) {
                    in_scope(&self.workloads, scope).for_each(|(id, _)| self.queue.add(id));
                }
            }
            WatchEvent::Failed(_) | WatchEvent::Resumed => {}
        }
    }

    fn upsert(&mut self, mut consumer: Consumer, origin: EventOrigin, now: Now) {
        if let Some((known, _)) = self.workloads.get_key_value(&consumer.workload.id) {
            // Sharing the id that the indexes hold saves memory.
            consumer.workload.id = known.clone();
        }
        let (id, uid) = (consumer.workload.id.clone(), ShortHash::of(&consumer.workload.uid));
        // Other workloads are tracked even if they have not opted in, since a policy may select them at any time.
        let is_needless = !self.cache.settings.serves(&id.namespace)
            || (id.kind.is_batch() && !consumer.opts_in() && consumer.receipt.is_none());
        if is_needless || !self.by_uid.contains_key(&uid) {
            self.remove(&id, now);
        }
        if is_needless {
            return;
        }
        if !self.namespaces.has(&self.cache.settings, &id.namespace) {
            self.unserved.insert(id, consumer);
            return;
        }
        // ControllerRevisions are not watched. Their controllers trim them when they update the workload's status.
        if id.kind != Kind::DEPLOYMENT && (consumer.has_pins() || consumer.receipt.is_some()) {
            self.collect_soon(&id.namespace, now.instant);
        }
        let reference = Reference::of(&consumer);
        if let Some(state) = self.workloads.get_mut(&id) {
            let uses_differ = workload_ref::unlinked(&state.consumer).references != consumer.references;
            let former = if uses_differ { state.sources() } else { Vec::new() };
            if self.is_standby {
                // A standby does not reconcile, so its state goes stale. A new state is always correct.
                **state = WorkloadState::new(consumer, &self.cache);
            } else {
                state.observe(consumer, origin, &self.cache, now);
            }
            former.into_iter().for_each(|source| drop(self.enqueue_consumers(&(id.namespace.clone(), source))));
        } else {
            self.by_uid.insert(uid, id.clone());
            // A new workload's pods can start, and its sources can change, before Pawl has read those sources.
            let downtime_start = match origin {
                EventOrigin::Creation => Some(consumer.written),
                EventOrigin::List { .. } => self.catch_up.downtime_start(),
                EventOrigin::Update => None,
            };
            let mut state = WorkloadState::new(consumer, &self.cache);
            state.memory.check_writes_after(id.kind, downtime_start.filter(|_| !self.is_standby));
            self.workloads.insert(id.clone(), state.into());
        }
        self.queue.add(&id);
        self.relink_around(&id, reference, now);
    }

    /// Updates both sides of a `workloadRef` after one of them has changed.
    fn relink_around(&mut self, id: &WorkloadId, reference: Option<Reference>, now: Now) {
        let former = self.refs.set(id, reference);
        for id in [id].into_iter().chain(self.refs.all(id)).chain(&former).cloned().collect::<Vec<_>>() {
            let partner = self.refs.partner(&id).and_then(|it| self.workloads.get(it));
            let partner = partner.map(|it| workload_ref::unlinked(&it.consumer).clone());
            if let Some(state) = self.workloads.get_mut(&id) {
                state.relink(partner, &self.cache, now);
                self.queue.add(&id);
            }
        }
    }

    fn remove_missing(&mut self, scope: &str, kind: Kind, present: &HashSet<ShortHash>, now: Now) {
        let tracked = in_scope(&self.workloads, scope).map(|(_, state)| &state.consumer);
        let known = tracked.chain(in_scope(&self.unserved, scope).map(|(_, consumer)| consumer)).map(|it| &it.workload);
        let gone =
            known.filter(|workload| workload.id.kind == kind && !present.contains(&ShortHash::of(&workload.uid)));
        gone.map(|workload| workload.id.clone()).collect::<Vec<_>>().iter().for_each(|id| self.remove(id, now));
    }

    fn remove(&mut self, id: &WorkloadId, now: Now) {
        self.unserved.remove(id);
        let Some(state) = self.workloads.remove(id) else { return };
        let uid = ShortHash::of(&state.consumer.workload.uid);
        self.by_uid.remove(&uid);
        self.commands.extend(self.hot_reloads.remove(&uid).map(|_| Command::SetHotReload(uid, None)));
        self.commands.extend(self.tasks.remove(&uid).map(|_| Command::SetTask(uid, None)));
        self.cache.policies.mark_dirty(&id.namespace);
        self.queue.remove(id);
        self.collect_soon(&id.namespace, now.instant);
        self.stage_soon(&id.namespace, now.instant);
        if self.has_failing(&id.namespace) {
            self.find_failing(&id.namespace);
        }
        self.relink_around(id, None, now);
        for source in state.sources() {
            self.enqueue_consumers(&(id.namespace.clone(), source));
        }
    }

    /// Starts or stops tracking a namespace's workloads.
    pub(super) fn update_namespace(&mut self, namespace: &Scope, now: Now) {
        let tracked = in_scope(&self.workloads, namespace).map(|(_, state)| workload_ref::unlinked(&state.consumer));
        let all: Vec<Consumer> =
            tracked.chain(in_scope(&self.unserved, namespace).map(|(_, it)| it)).cloned().collect();
        all.iter().for_each(|consumer| self.remove(&consumer.workload.id, now));
        all.into_iter()
            .for_each(|consumer| self.upsert(Consumer { policy: None, ..consumer }, EventOrigin::Update, now));
        self.cache.policies.mark_dirty(namespace);
        self.collect_soon(namespace, now.instant);
        self.stage_soon(namespace, now.instant);
    }
}
