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
    members: Labelled<Gauge>,
}

/// Holds a gauge higher by some amount until it is dropped.
pub struct Raised(Gauge, i64);

impl Raised {
    /// Raises it by one.
    pub fn new(gauge: Gauge) -> Self {
        Self::by(gauge, 1)
    }

    /// Raises it by `amount`.
    pub fn by(gauge: Gauge, amount: usize) -> Self {
        let amount = amount.try_into().unwrap_or_default();
        gauge.inc_by(amount);
        Self(gauge, amount)
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        self.0.dec_by(self.1);
    }
}

impl Metrics {
    /// Makes the metrics and adds them to `registry`.
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { requests, watches, failing_watches, lost_events, members } = metrics.clone();
        registry.register("pawl_api_requests", "Requests to the API server; code 0 is no answer", requests);
        registry.register("pawl_watches", "Watches, working or not", watches);
        registry.register("pawl_watches_failing", "Watches that do not work at present", failing_watches);
        registry.register("pawl_events_lost", "Events that could not be written", lost_events);
        registry.register("pawl_members", "Member clusters in use, by the reason of their Ready condition", members);
        metrics
    }

    pub(crate) fn count_request(&self, method: &http::Method, code: u16) {
        self.requests.get_or_create(&[("method", method.to_string()), ("code", code.to_string())]).inc();
    }

    pub(crate) fn failing_watch(&self, resource: &str) -> Raised {
        Raised::new(self.failing_watches.get_or_create_owned(&[("resource", resource.to_owned())]))
    }

    pub(crate) fn member(&self, reason: &'static str) -> Raised {
        Raised::new(self.members.get_or_create_owned(&[("reason", reason)]))
    }

    pub(crate) fn watch(&self) -> Raised {
        Raised::new(self.watches.clone())
    }
}
