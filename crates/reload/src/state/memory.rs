//! The part of a workload's state that a reconcile changes.
//!
//! It only avoids needless restarts, and restores a receipt that someone has removed. Pawl acts on every change
//! exactly once without it, so nothing is lost when the process ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pawl_core::{Event, Now, ShortHash, WriteTime};
use pawl_rollout::{EvictionState, Kind, RestartMarker, Workload};

use super::downtime::{Containers, Downtime};
use super::hot_reload::{HotReloadFailure, HotReloadRun};
use super::monitor::{RolloutMonitor, restart_age, unfinished_progress};
use super::pending::Pending;
use super::staging::StagingState;
use crate::cache::Cache;
use crate::events::{self, Report};
use crate::model::{Receipt, SourceId};

/// Events last an hour by default, so the Event of an older restart may have expired.
const MAX_EVENT_AGE: Duration = Duration::from_secs(30 * 60);

/// A restart that was found in the receipt, and whether its Event has been checked.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InheritedRestart {
    New,
    Reported,
}

#[derive(Clone, Default)]
pub(crate) struct Memory {
    /// The latest receipt, even if the annotation has been reset. It is kept as text, which is far smaller.
    pub(crate) receipt: Option<Arc<str>>,
    /// The newly adopted sources, each with the Unix time of its last write, until they are compared with the pods.
    pub(crate) adopted: Vec<(SourceId, i64)>,
    pub(crate) pending: Option<Box<Pending>>,
    pub(crate) monitor: Option<Box<RolloutMonitor>>,
    /// It gets a monitor once the pods are known.
    pub(crate) inherited_restart: Option<InheritedRestart>,
    pub(crate) downtime: Option<Box<Downtime>>,
    /// Whether the pending restart repeats one that was undone. A restart is repeated only once.
    pub(crate) is_repeating: bool,
    pub(crate) hot_reload: Option<Box<HotReloadRun>>,
    /// Set if its policy stages changes.
    pub(crate) staging: Option<Box<StagingState>>,
    /// Whether the stored receipt and the template matched the policy at the last reconcile.
    pub(crate) matches_policy: bool,
    pub(crate) policy_deleted_at: Option<Instant>,
    /// The reasons of the warnings that have been reported and still hold.
    pub(crate) warned: Vec<&'static str>,
    /// What the engine has yet to pass on.
    pub(crate) reports: Vec<Report>,
}

impl Memory {
    pub(crate) fn receipt(&self) -> Option<Receipt> {
        self.receipt.as_deref().and_then(Receipt::parse)
    }

    pub(crate) fn pending_sources(&self) -> impl Iterator<Item = &SourceId> {
        self.pending.iter().flat_map(|pending| &pending.sources)
    }

    /// Until when its rollout counts against `--max-concurrent-rollouts`, if it does.
    pub(crate) fn holds_slot_until(&self) -> Option<Instant> {
        self.monitor.as_ref()?.holds_slot_until()
    }

    /// Whether its last restart has failed or timed out, and has not recovered.
    pub(crate) fn has_failed(&self) -> bool {
        self.monitor.as_ref().is_some_and(|monitor| monitor.has_failed())
    }

    /// Reports a warning, unless one with the same reason still holds.
    pub(crate) fn warn_once(&mut self, event: Event) {
        if !self.warned.contains(&event.reason) {
            self.warned.push(event.reason);
            self.reports.push(Report::Event(event));
        }
    }

    pub(crate) fn clear_warnings(&mut self, reasons: &[&str]) {
        self.warned.retain(|reason| !reasons.contains(reason));
    }

    pub(crate) fn clear_pending(&mut self) {
        (self.pending, self.hot_reload) = (None, None);
        self.clear_warnings(&[events::SOURCE_MISSING, events::IMMUTABLE_REPLACED, events::CHANGE_HELD]);
        self.clear_warnings(&[events::COPY_REFUSED, events::HALTED_VERSION_DELIVERED]);
    }

    /// Drops the receipt, and all that depends on it.
    pub(crate) fn reset(&mut self) {
        (self.receipt, self.monitor, self.downtime, self.is_repeating) = (None, None, None, false);
        self.adopted.clear();
        self.clear_pending();
    }

    /// Starts to monitor a restart. `receipt_before` is the receipt to go back to if someone undoes the restart.
    pub(crate) fn start_monitor(
        &mut self,
        workload: &Workload,
        mark: RestartMarker,
        receipt_before: Option<Arc<str>>,
        cache: &Cache,
        now: Now,
    ) {
        if workload.id.kind.is_batch() {
            return;
        }
        let time_left = cache.settings.rollout_timeout.saturating_sub(restart_age(&mark.stamp, now));
        let mut monitor = RolloutMonitor::new(mark, workload, time_left, now.instant);
        // If the last restart has not finished, the oldest pods are from before that one.
        let earlier = self.monitor.take().and_then(|earlier| earlier.receipt_before);
        monitor.receipt_before = earlier.or(receipt_before).filter(|_| !std::mem::take(&mut self.is_repeating));
        self.monitor = Some(monitor.into());
    }

    /// Monitors the restart in the receipt, if another process left it unfinished.
    pub(crate) fn resume_restart(&mut self, workload: &Workload, cache: &Cache, now: Now) {
        let Some(inherited) = self.inherited_restart.take().filter(|_| self.monitor.is_none()) else { return };
        let Some(restart) = self.receipt().and_then(|receipt| receipt.restart) else { return };
        self.inherited_restart = (!cache.pods.knows(workload)).then_some(InheritedRestart::Reported);
        let (mark, age) = (restart.mark(), restart_age(&restart.stamp, now));
        if inherited == InheritedRestart::New && age < MAX_EVENT_AGE {
            self.reports.push(Report::FoundRestarted(events::reloaded(&workload.id, &restart)));
        }
        // If the stamp is gone, a pod from the same second as the stamp may be an old pod or a new one.
        let can_tell = mark.is_kept(workload) || cache.pods.of(workload).any(|pod| pod.created.second < mark.cutoff());
        if can_tell && unfinished_progress(workload, &mark, cache, now).is_some() {
            self.start_monitor(workload, mark, None, cache, now);
        }
    }

    /// Makes the next reconcile look for writes after `since` that the receipt has missed. An earlier time stays.
    pub(crate) fn check_writes_after(&mut self, kind: Kind, since: Option<WriteTime>) {
        // Times alone are too weak a reason to run a Job again.
        let Some(since) = since.filter(|_| !kind.is_batch()) else { return };
        if self.downtime.as_ref().is_none_or(|earlier| earlier.only_unrecorded || earlier.since.is_after(since)) {
            self.downtime = Some(Downtime { since, containers: Containers::Unread, only_unrecorded: false }.into());
        }
    }

    /// The Unix second from which writes have yet to be checked.
    pub(crate) fn unchecked_since(&self) -> Option<i64> {
        self.downtime.as_ref().filter(|it| !it.only_unrecorded).map(|it| it.since.second)
    }

    /// The id of the hot reload that should be running.
    pub(crate) fn running_hot_reload(&self) -> Option<ShortHash> {
        self.hot_reload.as_ref().filter(|run| run.outcome.is_none()).map(|run| run.id)
    }

    pub(crate) fn hot_reload_failure(&self) -> Option<&HotReloadFailure> {
        self.hot_reload.as_ref()?.outcome.as_ref()?.as_ref().err()
    }

    pub(crate) fn reject_hot_reload(&mut self, id: ShortHash, pod: &str) {
        let Some(run) = self.hot_reload.as_mut().filter(|run| run.id == id && run.outcome.is_none()) else { return };
        if !std::mem::replace(&mut run.is_rejected, true) {
            self.reports.push(Report::HotReloadRejected(events::reload_rejected(pod, run.target.to_string())));
        }
    }

    pub(crate) fn finish_hot_reload(&mut self, id: ShortHash, outcome: Result<(), HotReloadFailure>) {
        let Some(run) = self.hot_reload.as_mut().filter(|run| run.id == id && run.outcome.is_none()) else { return };
        if let Err(HotReloadFailure { reason, message }) = &outcome {
            let text = format!("Hot reload did not work, so the workload restarts: {message}");
            let event = reason.map(|reason| Event::warning(reason, run.target.to_string(), text));
            self.reports.extend(event.map(Report::Event).into_iter().chain([Report::HotReloadFailed]));
        }
        run.outcome = Some(outcome);
    }

    pub(crate) fn set_eviction_state(&mut self, cutoff: i64, state: EvictionState) {
        if let Some(monitor) = self.monitor.as_mut().filter(|it| it.mark.cutoff() == cutoff) {
            monitor.eviction = state;
        }
    }
}
