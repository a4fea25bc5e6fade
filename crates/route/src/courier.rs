//! The marked events of one stream that are on their way. Each is tried until it is accepted.

use std::{collections::BTreeMap, sync::Arc};

use pawl_api::condition::Readiness;
use pawl_runtime::{backoff::Backoff, task};
use tokio::{sync::mpsc, task::JoinSet};

use crate::{
    endpoint::Endpoint,
    event::{Event, ObjectKey},
    pace::Lane,
    wire::Origin,
};

/// Dropping it ends their attempts.
pub(crate) struct Couriers {
    endpoint: Arc<Endpoint>,
    origin: Arc<Origin>,
    tasks: JoinSet<(u64, ObjectKey)>,
    sink: mpsc::Sender<(u64, Readiness)>,
    failures: mpsc::Receiver<(u64, Readiness)>,
    /// By sequence number: why the last attempt failed.
    failing: BTreeMap<u64, Readiness>,
}

impl Couriers {
    pub(crate) fn new(endpoint: Arc<Endpoint>, origin: Origin) -> Self {
        let ((tasks, failing), (sink, failures)) = (Default::default(), mpsc::channel(16));
        Self { endpoint, origin: origin.into(), tasks, sink, failures, failing }
    }

    pub(crate) fn dispatch(&mut self, events: Vec<Event>) {
        for event in events {
            let (endpoint, origin, failures) = (self.endpoint.clone(), self.origin.clone(), self.sink.clone());
            self.tasks.spawn(async move {
                let (mut targets, mut lane, mut backoff) = (endpoint.targets(), Lane::First, Backoff::default());
                while let Err(failure) = endpoint.attempt(&mut targets, lane, &origin, &event).await {
                    let _ = failures.send((event.mark.sequence, failure)).await;
                    lane = Lane::Retry;
                    tokio::select! {
                        () = backoff.wait() => {}
                        () = task::changed(&mut targets) => backoff = Backoff::default(),
                    }
                }
                (event.mark.sequence, event.key)
            });
        }
    }

    /// Waits for the next attempt to end, and returns the object if its event was accepted.
    pub(crate) async fn next(&mut self) -> Option<ObjectKey> {
        tokio::select! {
            // An event's failures come before its success.
            biased;
            Some((sequence, failure)) = self.failures.recv() => {
                self.failing.insert(sequence, failure);
                None
            }
            Some(ended) = self.tasks.join_next() => {
                let (sequence, key) = ended.ok()?;
                self.failing.remove(&sequence);
                Some(key)
            }
        }
    }

    /// How many wait for their first attempt to end.
    pub(crate) fn untried(&self) -> usize {
        self.tasks.len().saturating_sub(self.failing.len())
    }

    /// Why the oldest failing event fails.
    pub(crate) fn failure(&self) -> Option<&Readiness> {
        self.failing.values().next()
    }
}
