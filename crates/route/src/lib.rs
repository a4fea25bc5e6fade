//! The route controller: sends each change to the selected objects of a fleet to one endpoint per route.
//!
//! Each route has a task, and within it each cluster a [`stream`]. The receipt is that stream's [`ledger`] of what the
//! endpoint has accepted: whatever differs between it and the cluster is an event to send.

mod controller;
mod courier;
mod destination;
mod endpoint;
mod event;
mod ledger;
mod metrics;
mod pace;
mod publisher;
mod route;
mod selection;
mod serve;
mod shards;
mod source;
mod status;
mod stream;
pub mod wire;

pub use controller::Controller;
pub use metrics::Metrics;
pub use route::{Route, SIGNING_KEY, check, endpoint_url};
