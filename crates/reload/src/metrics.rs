//! The reload controller's metrics.

use pawl_rollout::Kind;
use pawl_runtime::metrics::Labelled;
use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};

use crate::{engine::Census, following::Outcome};

/// The reload controller's metrics. Clones share them.
#[derive(Clone, Default)]
pub struct Metrics {
    restarts: Labelled<Counter>,
    rollouts: Labelled<Counter>,
    tracked: Gauge,
    pending: Gauge,
    rolling: Gauge,
}

const RESULTS: [&str; 5] = ["done", "failed", "timed_out", "blocked", "reverted"];

impl Metrics {
    /// Makes the metrics and adds them to `registry`.
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { restarts, rollouts, tracked, pending, rolling } = metrics.clone();
        // A series that starts at zero lets `increase` see its first step.
        Kind::ALL.iter().for_each(|kind| drop(restarts.get_or_create(&[("kind", kind.name())])));
        RESULTS.iter().for_each(|result| drop(rollouts.get_or_create(&[("result", result)])));
        registry.register("pawl_reload_restarts", "Restarts that a change of data caused", restarts);
        registry.register("pawl_reload_rollouts", "How those restarts turned out", rollouts);
        registry.register("pawl_reload_workloads_tracked", "Workloads that have opted in", tracked);
        registry.register("pawl_reload_workloads_pending", "Workloads with a change that is not yet acted on", pending);
        registry.register("pawl_reload_workloads_rolling", "Workloads whose restart is under way", rolling);
        metrics
    }

    pub(crate) fn count_restart(&self, kind: Kind) {
        self.restarts.get_or_create(&[("kind", kind.name())]).inc();
    }

    pub(crate) fn count_outcome(&self, outcome: Outcome) {
        let [done, failed, timed_out, blocked, reverted] = RESULTS;
        let result = match outcome {
            Outcome::Done => done,
            Outcome::Failed => failed,
            Outcome::TimedOut => timed_out,
            Outcome::Blocked(_) => blocked,
            Outcome::Reverted => reverted,
        };
        self.rollouts.get_or_create(&[("result", result)]).inc();
    }

    pub(crate) fn show(&self, census: Census) {
        for (gauge, count) in
            [(&self.tracked, census.tracked), (&self.pending, census.pending), (&self.rolling, census.rolling)]
        {
            gauge.set(count.try_into().unwrap_or(i64::MAX));
        }
    }
}
