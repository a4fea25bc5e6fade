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
    /// The aspect, such as `Ready`. `Stalled` is there while the spec has to change.
    #[serde(rename = "type")]
    pub kind: String,
    /// `True` or `False`.
    pub status: String,
    /// The cause, as one word.
    pub reason: String,
    /// The cause, and what to do.
    #[serde(default)]
    pub message: String,
    /// The generation of the spec that this is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// When `status` last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
}

impl Condition {
    /// Whether its status is `True`.
    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}

/// A resource's conditions, keyed by type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline, extend("maxItems" = 16, "x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    /// The one of this type.
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|it| it.kind == kind)
    }

    /// Those of these types, in that order.
    pub fn only(&self, kinds: &[&str]) -> Self {
        Self(kinds.iter().filter_map(|kind| self.get(kind).cloned()).collect())
    }

    /// The condition that follows its like among these. A status that stays keeps its time, so no change means no write.
    pub fn next(
        &self,
        kind: &str,
        holds: bool,
        (reason, message): (&str, &str),
        generation: i64,
        now: Timestamp,
    ) -> Condition {
        let same = self.get(kind).filter(|it| it.holds() == holds);
        Condition {
            kind: kind.into(),
            status: if holds { "True" } else { "False" }.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: Some(generation),
            last_transition_time: same.map_or_else(|| format!("{now:.0}"), |it| it.last_transition_time.clone()),
        }
    }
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

    /// One that is as its spec asks.
    pub fn ready(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(State::Ready, reason, message)
    }

    /// One that is not, but may become so.
    pub fn not_ready(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(State::NotReady, reason, message)
    }

    /// One whose spec has to change.
    pub fn stalled(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(State::Stalled, reason, message)
    }

    /// Whether it is as its spec asks.
    pub fn is_ready(&self) -> bool {
        self.state == State::Ready
    }

    /// `Ready`, and `Stalled` if it is.
    pub fn conditions(&self, earlier: &Conditions, generation: i64, now: Timestamp) -> Conditions {
        let stalled = (self.state == State::Stalled).then(|| self.describe(STALLED, true, earlier, generation, now));
        Conditions([self.condition(READY, earlier, generation, now)].into_iter().chain(stalled).collect())
    }

    /// The condition of type `kind` that holds if this is ready.
    pub fn condition(&self, kind: &str, earlier: &Conditions, generation: i64, now: Timestamp) -> Condition {
        self.describe(kind, self.is_ready(), earlier, generation, now)
    }

    fn describe(&self, kind: &str, holds: bool, earlier: &Conditions, generation: i64, now: Timestamp) -> Condition {
        earlier.next(kind, holds, (self.reason, &self.message), generation, now)
    }
}
