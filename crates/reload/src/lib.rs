//! The reload controller: one restart per settled change of the Secrets and ConfigMaps that a workload uses.
//!
//! ```text
//! watches ─▶ engine ─▶ tracker (one per workload) ─▶ compare ─▶ decide ─▶ commands ─▶ controller
//! ```
//!
//! Only `controller`, `hot::refresh` and `survey` do I/O. All else is told the time and returns what to do.

mod agenda;
mod compare;
mod consumer;
mod controller;
mod currency;
mod decide;
mod engine;
mod following;
mod hot;
mod metrics;
mod notices;
mod pending;
mod pod_spec;
mod policy;
mod receipt;
mod references;
mod rules;
#[cfg(test)]
mod simulation;
mod source;
mod source_index;
mod startup;
mod survey;
mod tracker;

use std::time::Duration;

pub use controller::Controller;
pub use currency::Currency;
pub use metrics::Metrics;
pub use source::SourceId;
pub use survey::{Standing, survey};

/// What the operator's flags say about reloading.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The namespaces to serve; none means all.
    pub namespaces: Vec<String>,
    /// How long data must stay unchanged before its consumers restart.
    pub settle: Duration,
    /// The restarts of one workload in ten minutes after which Pawl slows down; 0 is no limit.
    pub flap_limit: usize,
    /// The rollouts that may run at once; 0 is no limit.
    pub max_concurrent_rollouts: usize,
    /// How long a rollout may take before it is reported and gives up its place.
    pub rollout_timeout: Duration,
}
