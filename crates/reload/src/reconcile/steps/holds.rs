//! What holds a change back until a stage or a person lets it go: staging, a halt and a freeze.

use pawl_core::Freeze;

use crate::cache::{CopyId, Series};
use crate::compare::{Comparison, Move};
use crate::events::{Record, Report};
use crate::model::{Content, Entry, Receipt, SeriesId, SourceId, SourceKind, StagedChange, proof};
use crate::reconcile::{decision::Wait, pass::Pass};
use crate::state::{Delivery, StagedSource, StagingState};

/// How the pending sources of a workload stand.
#[derive(Default)]
pub(crate) struct Holds {
    /// The sources that must not cause a restart yet. A restart for another source takes them along.
    pub(crate) held: Vec<(SourceId, Wait)>,
    /// Whether a source needs a restart whatever the held ones wait for.
    pub(crate) is_forced: bool,
    /// Whether the restart takes back a staged change that is not done.
    pub(crate) is_rollback: bool,
    /// Whether a pinned source has to move at once. Only a freeze holds that back.
    pub(crate) is_urgent: bool,
    /// For each promoted source, the line that a freeze must list to let its change through.
    pub(crate) passes: Vec<String>,
}

impl<'a> Pass<'a> {
    fn content(&self, id: &SourceId) -> Option<&'a Content> {
        self.cache.sources.content(&self.consumer.workload.id.namespace, id)
    }

    /// The staged changes of a source, if the policy stages it. Its labels decide, so it must have been read.
    pub(crate) fn series(&self, id: &SourceId, comparison: &Comparison) -> Option<&'a Series> {
        let (policy, namespace) = (self.consumer.policy.as_ref()?, self.consumer.workload.id.namespace.clone());
        let is_staged = policy.stages(id, &self.content(id)?.labels) && !comparison.hot.contains(id);
        is_staged
            .then(|| self.cache.staged.get(&SeriesId { namespace, policy: policy.name.clone(), source: id.clone() }))
    }

    pub(crate) fn version(&self, id: &SourceId) -> Option<String> {
        self.cache.staged_version(self.consumer.policy.as_ref()?, &self.consumer.workload.id.namespace, id)
    }

    /// Whether the workload's data of `id` is from a staged change that has not proven itself.
    pub(crate) fn has_unproven(&self, id: &SourceId, comparison: &Comparison) -> bool {
        let received = comparison.kept.get(&id.to_string()).and_then(|entry| entry.staged.as_deref());
        received.zip(self.series(id, comparison)).is_some_and(|(received, series)| series.is_unproven(received))
    }

    /// Whether the present data of a staged source has halted.
    pub(crate) fn has_halted(&self, id: &SourceId, comparison: &Comparison) -> bool {
        self.current_change(id, comparison).is_some_and(|change| change.is_halted())
    }

    pub(crate) fn current_change(&self, id: &SourceId, comparison: &Comparison) -> Option<&'a StagedChange> {
        self.series(id, comparison)?.current(&self.version(id)?)
    }

    /// Whether another instance has rolled the workload back for a halt that this one's watch has yet to show.
    fn lags_behind_rollback(&self, id: &SourceId, comparison: &Comparison) -> bool {
        let rolled_back = comparison.kept.get(&id.to_string()).and_then(|it| it.pin.as_ref()?.rolled_back.as_deref());
        rolled_back.zip(self.current_change(id, comparison)).is_some_and(|(time, change)| change.predates(time))
    }

    /// Whether `id` has gone back to the data that the workload had before an unproven staged change.
    pub(crate) fn rolls_back(&self, id: &SourceId, comparison: &Comparison) -> bool {
        let previous = comparison.kept.get(&id.to_string()).and_then(|entry| entry.previous.as_ref());
        previous.is_some_and(|it| Some(&*it.digest) == comparison.digest(id)) && self.has_unproven(id, comparison)
    }

    /// Whether too many workloads have failed on the present data of a source that is not staged.
    pub(crate) fn is_failing(&self, id: &SourceId) -> bool {
        let failing = self.cache.failing.get(&(self.consumer.workload.id.namespace.clone(), id.clone()));
        self.content(id).is_some_and(|content| failing == Some(&content.written) && !content.proceeds)
    }

    fn is_halted(&self, id: &SourceId, content: &Content, comparison: &Comparison) -> bool {
        let marked = comparison.kept.get(&id.to_string()).and_then(|entry| entry.halted.as_deref());
        let has_failed = id.kind == SourceKind::ConfigMap && self.is_failing(id);
        content.is_aborted || has_failed || (marked.is_some() && marked == comparison.digest(id) && !content.proceeds)
    }

    pub(crate) fn holds(&self, comparison: &Comparison, is_hot_reloading: bool) -> Holds {
        let (workload, mut holds) = (&self.consumer.workload.id, Holds::default());
        let mut is_reached = false;
        for id in self.memory.pending_sources() {
            // A lost copy must not stay in the template, so that source goes unpinned.
            if self.uncopied.contains(id) && !comparison.pins.has(id, Move::CopyLost) {
                holds.held.push((id.clone(), Wait::CopyRefused(id.clone())));
                continue;
            }
            let Some(content) = self.content(id).filter(|_| comparison.changed.contains_key(id)) else {
                holds.is_forced |= !self.unchanged.contains(id);
                continue;
            };
            let has_reached = |series: &Series| self.version(id).is_some_and(|it| series.has_reached(&it, workload));
            match self.series(id, comparison) {
                _ if is_hot_reloading && comparison.reloadable.contains(id) => {}
                _ if comparison.pins.is_urgent(id) => (holds.is_forced, holds.is_urgent) = (true, true),
                _ if content.is_promoted => {
                    let revision = content.revision(id.kind).unwrap_or_default();
                    holds.passes.push(Freeze::pass_for(&workload.namespace, &id.to_string(), &revision));
                    holds.is_forced = true;
                }
                Some(_) if self.rolls_back(id, comparison) => (holds.is_forced, holds.is_rollback) = (true, true),
                Some(series)
                    if has_reached(series) && !content.is_aborted && !self.lags_behind_rollback(id, comparison) =>
                {
                    is_reached = true
                }
                Some(_) => holds.held.push((id.clone(), Wait::Staged(id.clone()))),
                None if self.is_halted(id, content, comparison) => {
                    holds.held.push((id.clone(), Wait::Halted(id.clone())))
                }
                None => holds.is_forced = true,
            }
        }
        // Changes that are under way wait for each other. But a pinned one that has halted can stay behind.
        let stays_behind = |id: &SourceId| comparison.pins.pinned.contains(id) && self.has_halted(id, comparison);
        holds.is_forced |= is_reached && !holds.held.is_empty() && holds.held.iter().all(|(id, _)| stays_behind(id));
        holds
    }

    /// Takes out of the next restart the held changes of pinned sources, and the pins whose copies are not ready.
    pub(crate) fn withhold(&mut self, comparison: &mut Comparison) {
        for id in &self.withheld {
            comparison.changed.remove(id);
            self.memory.pending.iter_mut().for_each(|pending| pending.sources.retain(|it| it != id));
        }
        for id in &self.uncopied {
            comparison.changed.get_mut(id).into_iter().for_each(|entry| entry.pin = None);
        }
    }

    /// The freeze that keeps the workload from restarting. A promoted change passes those freezes that list it.
    pub(crate) fn freeze(&self, passes: &[String]) -> Option<Wait> {
        let (freezes, namespace) = (&self.cache.freezes, &self.consumer.workload.id.namespace);
        let mut holding = freezes.holding(namespace, self.consumer.freeze.as_deref(), self.now.time);
        match holding.find(|freeze| !passes.iter().any(|pass| freeze.lets_pass(pass))) {
            Some(freeze) => Some(Wait::Frozen(freeze.to_string(), freeze.until().map(|it| self.now.timer_for(it)))),
            None => (!freezes.are_known()).then_some(Wait::FreezesUnknown),
        }
    }

    /// Whether no pod can have read the pending changes. A change that waits for its stage then needs no write.
    pub(crate) fn pods_predate_changes(&self) -> bool {
        let (workload, pods) = (&self.consumer.workload, &self.cache.pods);
        let Some(pending) = self.memory.pending.as_ref().filter(|_| pods.knows(workload)) else { return false };
        let follows_pods =
            |id| pending.began.get(id).is_some_and(|it| pods.of(workload).all(|pod| it.is_after(pod.written)));
        pending.sources.difference(&pending.unread).all(follows_pods)
    }

    /// Remembers how the workload stands with each staged source, for the planning of the stages.
    pub(crate) fn update_staging(&mut self, receipt: &Receipt, comparison: &Comparison, wait: Option<&Wait>) {
        let Some(policy) = self.consumer.policy.as_ref().filter(|policy| policy.staging.is_some()) else {
            return self.memory.staging = None;
        };
        let is_staged = |id: &&SourceId| self.content(id).is_some_and(|it| policy.stages(id, &it.labels));
        let entries = comparison.kept.iter().filter_map(|(name, entry)| Some((name.parse().ok()?, entry)));
        let own_freeze = self.consumer.freeze.as_ref().filter(|freeze| freeze.holds(self.now.time));
        let thaw = own_freeze.and_then(|freeze| freeze.until()).map(|until| self.now.timer_for(until));
        let state = StagingState {
            sources: entries.filter_map(|(id, entry)| self.staged_source(id, entry, comparison, wait)).collect(),
            is_outdated: false,
            hot_source: comparison.hot.iter().find(is_staged).cloned(),
            is_blocked: own_freeze.is_some() || !comparison.missing.is_empty(),
            copies: self.copies.iter().map(CopyId::name).collect(),
            pin_problem: self.pin_problem(),
            restart: receipt.restart.as_ref().map(|restart| restart.mark()),
            was_unhealthy: receipt.restart.as_ref().is_some_and(|restart| restart.was_unhealthy),
        };
        let has_halted = state.sources.iter().any(|source| {
            let latest = self.series(&source.id, comparison).and_then(Series::latest);
            let is_cause = receipt.restart.as_ref().is_some_and(|it| it.cause.contains(&source.id.to_string()));
            is_cause && latest.is_some_and(|change| change.is_halted() && source.received == Some(change.id()))
        });
        if let Some((monitor, restart)) = self.memory.monitor.as_mut().zip(receipt.restart.as_ref())
            && has_halted
            && !std::mem::replace(&mut monitor.is_halted, true)
        {
            self.memory.reports.push(Report::History(Record::of_restart(
                &self.consumer.workload.id,
                restart,
                "halted",
            )));
        }
        self.memory.staging = Some(state.into());
        self.requeue_by(thaw);
    }

    fn staged_source(
        &self,
        id: SourceId,
        entry: &Entry,
        comparison: &Comparison,
        wait: Option<&Wait>,
    ) -> Option<StagedSource> {
        let (version, is_changed) = (self.version(&id), comparison.changed.contains_key(&id));
        // A source that is missing for a moment must not end its staged change.
        if version.is_some() {
            self.series(&id, comparison)?;
        }
        let delivery = match wait {
            _ if !is_changed && entry.has_proof(proof::RESTART) => Delivery::Restarted,
            _ if !is_changed => Delivery::Recorded,
            _ if self.rolls_back(&id, comparison) => Delivery::RollingBack,
            Some(Wait::Covered) => Delivery::Covered,
            _ => Delivery::Waiting,
        };
        let is_settling = is_changed && matches!(wait, Some(Wait::Settling(_) | Wait::Reading(_)));
        Some(StagedSource { is_settled: !is_settling, id, version, delivery, received: entry.staged.clone() })
    }
}
