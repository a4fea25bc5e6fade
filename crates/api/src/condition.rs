//! The conditions in the status of every Pawl resource.

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The resource is as its spec asks.
pub const READY: &str = "Ready";
/// Present while retrying cannot help, and the spec has to change.
pub const STALLED: &str = "Stalled";

/// One aspect of a resource's state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// `Ready`, or `Stalled` while the spec has to change.
    #[serde(rename = "type")]
    pub kind: String,
    /// `True` or `False`.
    pub status: String,
    /// The cause, as one word.
    pub reason: String,
    /// The cause, and what to do.
    pub message: String,
    /// The generation of the spec that this is about.
    pub observed_generation: i64,
    /// When `status` last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
}

/// How a resource stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Readiness {
    /// Whether it is ready, and if not, whether it can get there by itself.
    pub state: State,
    /// The cause, as one word.
    pub reason: &'static str,
    /// The cause, and what to do.
    pub message: String,
}

/// See [`Readiness::state`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It is as its spec asks.
    Ready,
    /// It is not, but may become so.
    NotReady,
    /// Its spec has to change.
    Stalled,
}

impl Readiness {
    /// One with these parts.
    pub fn new(state: State, reason: &'static str, message: impl Into<String>) -> Self {
        Self { state, reason, message: message.into() }
    }

    /// Its conditions. Those of `earlier` whose status stays keep their time, so that no change means no write.
    pub fn conditions(&self, earlier: &[Condition], generation: i64, now: Timestamp) -> Vec<Condition> {
        let condition = |kind: &str, holds: bool| {
            let status = if holds { "True" } else { "False" };
            let same = earlier.iter().find(|it| it.kind == kind && it.status == status);
            Condition {
                kind: kind.into(),
                status: status.into(),
                reason: self.reason.into(),
                message: self.message.clone(),
                observed_generation: generation,
                last_transition_time: same.map_or_else(|| format!("{now:.0}"), |it| it.last_transition_time.clone()),
            }
        };
        let stalled = (self.state == State::Stalled).then(|| condition(STALLED, true));
        [condition(READY, self.state == State::Ready)].into_iter().chain(stalled).collect()
    }
}
