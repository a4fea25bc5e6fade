//! Monitors the rollout of one restart until it is done.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pawl_core::Now;
use pawl_rollout::{
    Eviction, EvictionState, EvictionTarget, PodIndex, Progress, RestartMarker, Workload, has_old_pods, progress, stamp,
};

use crate::{cache::Cache, events::Outcome};

#[derive(Clone, Debug)]
pub(crate) struct RolloutMonitor {
    pub(crate) mark: RestartMarker,
    pub(crate) eviction: EvictionState,
    /// The receipt from before the restart, to go back to if the restart is undone before it has replaced the pods.
    pub(crate) receipt_before: Option<Arc<str>>,
    /// The first generation of the workload that has the stamp. Older ones say nothing about the restart.
    generation: i64,
    deadline: Instant,
    reported: Option<Outcome>,
    /// Whether the change that it delivers has halted. It then gives up its slot, so that it delays no other change.
    pub(crate) is_halted: bool,
    /// Why an eviction was last reported as blocked.
    /// The slot is kept, since a disruption budget can allow it at any time.
    reported_block: Option<String>,
}

/// How long ago a stamp was written.
pub(crate) fn restart_age(stamp: &str, now: Now) -> Duration {
    let age = stamp::time(stamp).map(|time| now.time.duration_since(time));
    age.map_or(Duration::MAX, |age| age.try_into().unwrap_or_default())
}

/// The progress of a past restart, or `None` if it is over.
pub(crate) fn unfinished_progress(
    workload: &Workload,
    mark: &RestartMarker,
    cache: &Cache,
    now: Now,
) -> Option<Progress> {
    // After the rollout timeout, do not blame unready pods on the restart.
    let is_recent = restart_age(&mark.stamp, now) < cache.settings.rollout_timeout;
    let is_relevant = !workload.id.kind.is_batch() && (is_recent || has_old_pods(workload, &cache.pods, mark));
    Some(progress(workload, &cache.pods, mark)).filter(|it| is_relevant && *it != Progress::Done)
}

impl RolloutMonitor {
    pub(crate) fn new(mark: RestartMarker, workload: &Workload, time_left: Duration, now: Instant) -> Self {
        let (generation, deadline) = (workload.generation, now + time_left);
        let (receipt_before, reported, is_halted, reported_block) = Default::default();
        let eviction = EvictionState::InProgress;
        Self { mark, eviction, receipt_before, generation, deadline, reported, is_halted, reported_block }
    }

    /// Until when it counts against `--max-concurrent-rollouts`, if it still does.
    pub(crate) fn holds_slot_until(&self) -> Option<Instant> {
        (self.reported.is_none() && !self.is_halted).then_some(self.deadline)
    }

    pub(super) fn has_failed(&self) -> bool {
        matches!(self.reported, Some(Outcome::Failed | Outcome::TimedOut))
    }

    /// The eviction that should be running.
    pub(crate) fn eviction(&self, workload: &Workload, pods: &PodIndex) -> Option<Eviction> {
        let has_old_pod = || pods.of(workload).any(|pod| !pod.terminating && pod.created.second <= self.mark.cutoff());
        let is_needed = |target: &EvictionTarget| {
            *target == EvictionTarget::All || (workload.generation >= self.generation && has_old_pod())
        };
        Some(Eviction {
            target: self.mark.eviction_target(workload).filter(is_needed)?,
            owners: pods.owners(workload)?,
            namespace: workload.id.namespace.to_string(),
            selector: workload.selector.clone(),
            only: Default::default(),
            cutoff: self.mark.cutoff(),
            desired: workload.min_pods(),
        })
    }

    /// Checks the rollout, and returns its outcome if that has not been reported yet.
    pub(crate) fn check(
        &mut self,
        workload: &Workload,
        pods: &PodIndex,
        timeout: Duration,
        now: Instant,
    ) -> Option<Outcome> {
        if matches!(self.reported, Some(Outcome::Blocked(reason)) if workload.blocked_by != Some(reason)) {
            (self.reported, self.deadline) = (None, now + timeout);
        }
        let is_current = workload.generation >= self.generation;
        let evicts_all = self.mark.eviction_target(workload) == Some(EvictionTarget::All);
        if !evicts_all && self.eviction(workload, pods).is_none() {
            self.eviction = EvictionState::InProgress;
        }
        let progress = match &self.eviction {
            EvictionState::Finished => Progress::Done,
            _ if evicts_all || !is_current => Progress::Rolling,
            _ => progress(workload, pods, &self.mark),
        };
        if let (Progress::Rolling, EvictionState::Blocked(why) | EvictionState::Refused(why)) =
            (progress, &self.eviction)
            && self.reported_block.replace(why.clone()).as_ref() != Some(why)
        {
            return Some(Outcome::EvictionBlocked(why.clone()));
        }
        let outcome = match progress {
            Progress::Done => Outcome::Done,
            Progress::Failed => Outcome::Failed,
            Progress::Blocked(reason) => Outcome::Blocked(reason),
            Progress::Reverted => Outcome::Reverted,
            Progress::Rolling if self.holds_slot_until().is_some_and(|deadline| now >= deadline) => Outcome::TimedOut,
            Progress::Rolling => return None,
        };
        (self.reported.replace(outcome.clone()).as_ref() != Some(&outcome)).then_some(outcome)
    }
}
