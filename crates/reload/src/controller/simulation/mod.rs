//! Runs real engines against a model of a cluster, one step at a time. The caller chooses the order of the steps.
//!
//! This tests the decisions alone. What Kubernetes itself does is tested against the real API server.

mod api_server;
mod cluster;
mod fuzz;
mod generated;
mod instance;
mod invariants;
mod lagging;
mod model_check;
mod requests;
mod runner;
mod settling;
