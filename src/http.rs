//! The operator's probes and metrics.

use std::sync::Arc;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use pawl_runtime::task::Latch;
use prometheus_client::{encoding::text::encode, registry::Registry};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The metrics of the controllers that run, and what shows when they are ready.
#[derive(Default)]
pub struct Probes {
    pub registry: Registry,
    /// Until it is set, this is a standby, which is ready as it is.
    pub leading: Latch,
    ready: Vec<Latch>,
}

impl Probes {
    pub fn add<M>(&mut self, runs: bool, register: impl FnOnce(&mut Registry) -> M) -> Option<(M, Latch)> {
        runs.then(|| (register(&mut self.registry), self.ready.push_mut(Latch::default()).clone()))
    }
}

pub fn router(Probes { registry, leading, ready }: Probes) -> Router {
    let registry = Arc::new(registry);
    let metrics = async move || {
        let mut text = String::new();
        encode(&mut text, &registry)
            .map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let readiness = async move || match !leading.is_set() || ready.iter().all(Latch::is_set) {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "starting; the log says what it waits for\n"),
    };
    // The controllers share this thread and the process ends with any of them, so an answer shows that they run.
    let health = async || "ok\n";
    let probes = Router::new().route("/readyz", get(readiness)).route("/healthz", get(health));
    // The last is Reloader's.
    probes.route("/metrics", get(metrics)).route("/live", get(async || "alive"))
}
