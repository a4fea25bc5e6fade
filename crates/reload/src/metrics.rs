//! The reload controller's metrics.

use pawl_rollout::Kind;
use pawl_runtime::metrics::Labelled;
use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};

use crate::{
    engine::Census,
    following::Outcome,
    receipt::proof::{CONFIRMED, NUDGED},
};

/// The reload controller's metrics. Clones share them.
#[derive(Clone, Default)]
pub struct Metrics {
    restarts: Labelled<Counter>,
    rollouts: Labelled<Counter>,
    hot_reloads: Labelled<Counter>,
    tracked: Gauge,
    pending: Gauge,
    rolling: Gauge,
}

pub(crate) const FAILED: &str = "failed";
const RESULTS: [&str; 5] = ["done", "failed", "timed_out", "blocked", "reverted"];

impl Metrics {
    /// Makes the metrics and adds them to `registry`.
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { restarts, rollouts, hot_reloads, tracked, pending, rolling } = metrics.clone();
        // A series that starts at zero lets `increase` see its first step.
        Kind::ALL.iter().for_each(|kind| drop(restarts.get_or_create(&[("kind", kind.name())])));
        RESULTS.iter().for_each(|result| drop(rollouts.get_or_create(&[("result", result)])));
        [CONFIRMED, NUDGED, FAILED].iter().for_each(|result| drop(hot_reloads.get_or_create(&[("result", result)])));
        registry.register("pawl_reload_hot_reloads", "Hot reloads; one that fails becomes a restart", hot_reloads);
        registry.register("pawl_reload_restarts", "Restarts, for new data or for the hot reload variable", restarts);
        registry.register("pawl_reload_rollouts", "How those restarts turned out", rollouts);
        registry.register("pawl_reload_workloads_tracked", "Workloads that have opted in", tracked);
        registry.register("pawl_reload_workloads_pending", "Workloads with a change that is not yet acted on", pending);
        registry.register("pawl_reload_workloads_rolling", "Workloads whose restart is under way", rolling);
        metrics
    }

    pub(crate) fn count_restart(&self, kind: Kind) {
        self.restarts.get_or_create(&[("kind", kind.name())]).inc();
    }

    pub(crate) fn count_hot_reload(&self, result: &'static str) {
        self.hot_reloads.get_or_create(&[("result", result)]).inc();
    }

    pub(crate) fn count_outcome(&self, outcome: &Outcome) {
        let [done, failed, timed_out, blocked, reverted] = RESULTS;
        let result = match outcome {
            Outcome::Done => done,
            Outcome::Failed => failed,
            Outcome::TimedOut => timed_out,
            Outcome::Blocked(_) | Outcome::EvictionBlocked(_) => blocked,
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
