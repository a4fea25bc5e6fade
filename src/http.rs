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

/// `ready` holds one latch per controller.
pub fn router(registry: Registry, ready: Vec<Latch>) -> Router {
    let registry = Arc::new(registry);
    let metrics = async move || {
        let mut text = String::new();
        encode(&mut text, &registry)
            .map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let readiness = async move || match ready.iter().all(Latch::is_set) {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "starting; the log says what it waits for\n"),
    };
    // The controllers share this thread and the process ends with any of them, so an answer shows that they run.
    let health = async || "ok\n";
    Router::new().route("/metrics", get(metrics)).route("/readyz", get(readiness)).route("/healthz", get(health))
}
