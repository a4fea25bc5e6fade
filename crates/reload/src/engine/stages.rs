//! Plans the staged changes of each namespace, and turns those plans into commands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use pawl_api::condition::READY;
use pawl_api::staged_change::StagedChangeStatus;
use pawl_core::{Error, Now, status_patch};

use super::lifecycle::{Engine, in_scope};
use super::messages::{ChangeWrite, Command};
use crate::cache::{Answer, PodWatch, PromQuery};
use crate::model::{SeriesId, StagedChange};
use crate::staging::{self, Action, SeriesPlan, plan_series};
use crate::state::WorkloadState;

/// A status that differs only in its counts is written no more often than this.
const COUNTS_INTERVAL: Duration = Duration::from_secs(3);
const QUERY_INTERVAL: Duration = Duration::from_secs(5);
/// How long a write that has worked waits to be shown by the watch.
const WATCH_TIMEOUT: Duration = Duration::from_secs(5);

/// Whether two statuses differ in more than their counts and messages.
fn differ_in_state(one: &StagedChangeStatus, other: &StagedChangeStatus) -> bool {
    let state = |it: &StagedChangeStatus| {
        let stages: Vec<_> = it.stages.iter().map(|it| (it.phase, it.members.len(), it.ready_at.clone())).collect();
        (it.phase, it.observed_generation, it.conditions.get(READY).map(|it| it.reason.clone()), stages)
    };
    state(one) != state(other)
}

impl Engine {
    /// Notes that something has happened in a namespace, or in all if `scope` is empty.
    pub(super) fn stage_soon(&mut self, scope: &Arc<str>, now: Instant) {
        let Self { cache, stager, .. } = self;
        let all = cache.policies.namespaces().chain(cache.staged.in_scope("").map(|(id, _)| &id.namespace));
        for namespace in all.take_while(|_| scope.is_empty()).chain([scope]) {
            let has_work = stager.planned.contains_key(namespace)
                || cache.policies.staging_in(namespace).next().is_some()
                || cache.staged.in_scope(namespace).next().is_some();
            if has_work && !namespace.is_empty() {
                stager.plan_at(namespace, now);
            }
        }
    }

    /// Handles what the watch has shown of a series.
    pub(super) fn observe_series(&mut self, id: &SeriesId, now: Instant) {
        if let Some(writer) = self.stager.writers.get_mut(id) {
            (writer.is_outdated, writer.not_before) = (true, None);
        }
        self.enqueue_consumers(&(id.namespace.clone(), id.source.clone()));
        self.cache.policies.mark_dirty(&id.namespace);
        self.stage_soon(&id.namespace, now);
    }

    pub(super) fn finish_change_write(&mut self, id: &SeriesId, outcome: Result<(), Error>, now: Instant) {
        self.stage_soon(&id.namespace, now);
        let Some(writer) = self.stager.writers.get_mut(id) else { return };
        writer.in_flight = false;
        writer.not_before = match &outcome {
            Ok(()) | Err(Error::Conflict) if writer.is_outdated => None,
            Ok(()) => Some(now + WATCH_TIMEOUT),
            Err(_) => Some(now + writer.backoff.fail()),
        };
        match outcome {
            Ok(()) => (writer.backoff, self.cache.staged.error) = Default::default(),
            Err(error)
                if error.is_permanent() && self.cache.staged.get(id).latest().is_none_or(|_| !error.is_not_found()) =>
            {
                self.cache.staged.error = Some(error);
            }
            Err(_) => {}
        }
        self.cache.policies.mark_dirty(&id.namespace);
    }

    pub(super) fn finish_query(&mut self, query: PromQuery, asked: Timestamp, answer: Answer, now: Instant) {
        self.stager.asked.remove(&query);
        self.cache.policies.mark_dirty(&query.namespace);
        self.stage_soon(&query.namespace, now);
        self.cache.checks.answers.insert(query, (asked, answer));
    }

    /// Plans the namespaces whose time has come.
    pub(super) fn stage(&mut self, now: Now) {
        let due: Vec<Arc<str>> = self.stager.due.extract_if(.., |_, at| *at <= now.instant).map(|(it, _)| it).collect();
        if !self.is_standby && !self.cache.dry_run {
            due.iter().for_each(|namespace| self.stage_namespace(namespace, now));
        }
    }

    fn stage_namespace(&mut self, namespace: &Arc<str>, now: Now) {
        self.stager.planned.insert(namespace.clone(), now.instant);
        let plans = self.plan_namespace(namespace, now.time);
        let is_running = plans.iter().any(|(_, plan)| plan.is_running);
        let needed = plans.iter().filter_map(|(_, plan)| plan.needs_checks_after).max();
        self.watch_pods(namespace, is_running, needed, now.time);
        self.ask_queries(namespace, &plans, now);
        self.stager
            .writers
            .retain(|id, it| id.namespace != *namespace || it.in_flight || plans.iter().any(|(it, _)| it == id));
        if plans.is_empty() {
            self.stager.planned.remove(namespace);
        }
        for (id, plan) in plans {
            plan.requeue_at.into_iter().for_each(|at| self.stager.plan_at(namespace, now.timer_for(at)));
            self.report(&id);
            // A halt that is decided and not yet stored stays in force while too little is known.
            let is_halting = matches!(&plan.action, Some(Action::SetStatus(status)) if status.is_halted());
            if !plan.is_undecided && self.cache.staged.set_halting(&id, is_halting) {
                self.enqueue_consumers(&(id.namespace.clone(), id.source.clone()));
            }
            self.carry_out(id, plan.action, now.instant);
        }
    }

    fn plan_namespace(&self, namespace: &Arc<str>, now: Timestamp) -> Vec<(SeriesId, SeriesPlan)> {
        let cache = &self.cache;
        let is_known = cache.policies.knows(namespace) && cache.staged.knows(namespace);
        if !is_known || !self.namespaces.has(&cache.settings, namespace) || cache.settings.adopt_only {
            return Vec::new();
        }
        let mut governed: BTreeMap<&str, Vec<&WorkloadState>> = BTreeMap::new();
        let mut ids: BTreeSet<SeriesId> = cache.staged.in_scope(namespace).map(|(id, _)| id.clone()).collect();
        for (_, state) in in_scope(&self.workloads, namespace) {
            let Some(policy) = &state.consumer.policy else { continue };
            governed.entry(&policy.name).or_default().push(state);
            let sources = state.memory.staging.iter().flat_map(|it| &it.sources).filter(|it| it.delivery.is_pending());
            ids.extend(sources.map(|it| SeriesId {
                namespace: namespace.clone(),
                policy: policy.name.clone(),
                source: it.id.clone(),
            }));
        }
        let plan = |id: SeriesId| {
            let workloads = governed.get(&*id.policy).map_or(&[][..], Vec::as_slice);
            let are_reconciled = workloads.iter().all(|it| self.queue.is_reconciled(&it.consumer.workload.id));
            let plan = plan_series(&id, workloads, are_reconciled, cache, now);
            (id, plan)
        };
        ids.into_iter().map(plan).collect()
    }

    /// Starts or stops the watch of whole pods. It starts again if its list is older than `needed`.
    fn watch_pods(&mut self, namespace: &Arc<str>, is_wanted: bool, needed: Option<Timestamp>, now: Timestamp) {
        let started = self.cache.checks.pods.get(namespace).map(|it| it.started);
        if is_wanted && (started.is_none() || started < needed) {
            self.cache.checks.pods.insert(namespace.clone(), PodWatch::new(now));
            self.commands.push(Command::WatchPods(namespace.clone(), Some(now)));
        } else if !is_wanted && self.cache.checks.pods.remove(namespace).is_some() {
            self.commands.push(Command::WatchPods(namespace.clone(), None));
        }
    }

    /// Asks each `abortWhen` once, so that a mistake shows early, and again and again while a change is under way.
    fn ask_queries(&mut self, namespace: &Arc<str>, plans: &[(SeriesId, SeriesPlan)], now: Now) {
        let (cache, mut wanted) = (&mut self.cache, Vec::new());
        for policy in cache.policies.staging_in(namespace).filter(|_| self.namespaces.has(&cache.settings, namespace)) {
            let Some(text) = policy.valid_staging().and_then(|it| it.abort_when.clone()) else { continue };
            let query = PromQuery { namespace: namespace.clone(), text };
            let mut running = plans.iter().filter(|(id, plan)| id.policy == policy.name && plan.is_running).peekable();
            let next = match cache.checks.answers.get(&query).map(|(asked, _)| *asked) {
                None => Some(now.time),
                Some(_) if running.peek().is_none() => None,
                Some(asked) if running.any(|(_, plan)| plan.needs_checks_after > Some(asked)) => Some(now.time),
                Some(asked) => asked.checked_add(QUERY_INTERVAL).ok(),
            };
            match next {
                Some(next) if next > now.time => self.stager.plan_at(namespace, now.timer_for(next)),
                Some(_) if self.stager.asked.insert(query.clone()) => {
                    self.commands.push(Command::Query(query.clone(), now.time))
                }
                _ => {}
            }
            wanted.push(query);
        }
        cache.checks.answers.retain(|query, _| query.namespace != *namespace || wanted.contains(query));
    }

    /// Publishes the Event for the stored state, so that a lost reply loses none.
    fn report(&mut self, id: &SeriesId) {
        let Some(change) = self.cache.staged.get(id).latest() else { return };
        // A change that had finished before this process began has had its Event.
        let is_old = !self.stager.writers.contains_key(id) && change.status.is_finished();
        let writer = self.stager.writers.entry(id.clone()).or_default();
        let Some(event) = staging::event(change) else { return };
        let key = Some((event.reason, format!("{}/{}", change.subject.uid, event.occasion)));
        if std::mem::replace(&mut writer.reported, key.clone()) != key && !is_old {
            self.commands.push(Command::Publish(change.subject.clone(), event));
        }
    }

    fn carry_out(&mut self, id: SeriesId, action: Option<Action>, now: Instant) {
        let (series, writer) = (self.cache.staged.get(&id), self.stager.writers.entry(id.clone()).or_default());
        let mut not_before = writer.not_before;
        let write = match (action, series.latest()) {
            _ if writer.in_flight => return,
            (Some(Action::Read), _) => return self.cache.sources.request((id.namespace, id.source)),
            (Some(Action::Create(manifest)), _) => ChangeWrite::Create(manifest),
            (Some(Action::Delete(path, uid)), _) => ChangeWrite::Delete(path, uid),
            (Some(Action::SetStatus(status)), Some(latest @ StagedChange { resource_version, .. })) => {
                let is_minor = !differ_in_state(&status, &latest.status);
                not_before = not_before.max(writer.written.filter(|_| is_minor).map(|it| it + COUNTS_INTERVAL));
                ChangeWrite::Status(latest.path(), status_patch(resource_version, &status))
            }
            _ => return,
        };
        if let Some(at) = not_before.filter(|at| *at > now) {
            return self.stager.plan_at(&id.namespace, at);
        }
        (writer.in_flight, writer.is_outdated, writer.written) = (true, false, Some(now));
        self.commands.push(Command::WriteChange(id, write));
    }
}
