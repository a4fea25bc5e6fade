//! The metrics that do not belong to one controller. No label ever holds an object's name.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

/// A metric with one label, whose values are fixed when Pawl is built.
pub type Labelled<M> = Family<[(&'static str, &'static str); 1], M>;

/// The client's metrics. Clones share them.
#[derive(Clone, Default)]
pub struct Metrics {
    requests: Family<[(&'static str, String); 2], Counter>,
    failing_watches: Family<[(&'static str, String); 1], Gauge>,
    watches: Gauge,
    pub(crate) lost_events: Counter,
}

/// Holds a gauge one higher until it is dropped.
pub(crate) struct Raised(Gauge);

impl Raised {
    fn new(gauge: Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Metrics {
    /// Makes the metrics and adds them to `registry`.
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { requests, watches, failing_watches, lost_events } = metrics.clone();
        registry.register("pawl_api_requests", "Requests to the API server; code 0 is no answer", requests);
        registry.register("pawl_watches", "Watches, working or not", watches);
        registry.register("pawl_watches_failing", "Watches that do not work at present", failing_watches);
        registry.register("pawl_events_lost", "Events that could not be written", lost_events);
        metrics
    }

    pub(crate) fn count_request(&self, method: &http::Method, code: u16) {
        self.requests.get_or_create(&[("method", method.to_string()), ("code", code.to_string())]).inc();
    }

    pub(crate) fn failing_watch(&self, resource: &str) -> Raised {
        Raised::new(self.failing_watches.get_or_create_owned(&[("resource", resource.to_owned())]))
    }

    pub(crate) fn watch(&self) -> Raised {
        Raised::new(self.watches.clone())
    }
}
