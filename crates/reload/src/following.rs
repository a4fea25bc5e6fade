//! Follows one restart to its end.

use std::time::{Duration, Instant};

use pawl_rollout::{PodIndex, Progress, Workload, progress, stamp};
use pawl_runtime::clock::Now;

/// How a restart has turned out. All but `Done` can still end as done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Done,
    Failed,
    TimedOut,
    Blocked(pawl_rollout::Hold),
    Reverted,
}

#[derive(Clone, Debug)]
pub(crate) struct Following {
    pub(crate) stamp: Box<str>,
    /// The receipt from before the restart, to go back to if the restart is undone before it has replaced the pods.
    pub(crate) receipt_before: Option<Box<str>>,
    /// The workload's generation with the stamp. Older ones say nothing about the restart.
    generation: i64,
    deadline: Instant,
    reported: Option<Outcome>,
}

/// How long ago a stamp was written.
pub(crate) fn age(stamp: &str, now: Now) -> Duration {
    let age = stamp::time(stamp).map(|time| now.time.duration_since(time));
    age.map_or(Duration::MAX, |age| age.try_into().unwrap_or_default())
}

impl Following {
    pub(crate) fn new(stamp: &str, workload: &Workload, time_left: Duration, now: Instant) -> Self {
        let (generation, deadline) = (workload.generation, now + time_left);
        Self { stamp: stamp.into(), receipt_before: None, generation, deadline, reported: None }
    }

    /// Until when it counts against `--max-concurrent-rollouts`, if it still does.
    pub(crate) fn holds_place_until(&self) -> Option<Instant> {
        self.reported.is_none().then_some(self.deadline)
    }

    /// Looks again, and returns the outcome if it has not been reported yet.
    pub(crate) fn check(
        &mut self,
        workload: &Workload,
        pods: &PodIndex,
        timeout: Duration,
        now: Instant,
    ) -> Option<Outcome> {
        if matches!(self.reported, Some(Outcome::Blocked(hold)) if workload.hold != Some(hold)) {
            (self.reported, self.deadline) = (None, now + timeout);
        }
        let is_current = workload.generation >= self.generation;
        let outcome = match if is_current { progress(workload, pods, &self.stamp) } else { Progress::Rolling } {
            Progress::Done => Outcome::Done,
            Progress::Failed => Outcome::Failed,
            Progress::Blocked(hold) => Outcome::Blocked(hold),
            Progress::Reverted => Outcome::Reverted,
            Progress::Rolling if self.reported.is_none() && now >= self.deadline => Outcome::TimedOut,
            Progress::Rolling => return None,
        };
        (self.reported.replace(outcome) != Some(outcome)).then_some(outcome)
    }
}
