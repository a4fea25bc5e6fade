//! Tracks a workload's one patch in flight. It retries a failure, and backs off from an owner that undoes the patch.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pawl_api::annotations::{RECEIPT, VERSIONS, labels::PIN};
use pawl_api::pinning::Versions;
use pawl_core::{Backoff, Error, Event, Patch};
use pawl_rollout::{PatchBuilder, RestartRequest};
use serde_json::Value;

use crate::compare::EnvPatch;
use crate::events::Record;
use crate::model::{Consumer, SourceId};

/// A write that is undone within this time was undone by a controller, not by a person.
const AUTOMATED_UNDO_TIME: Duration = Duration::from_secs(10);
/// After this many such writes in a row, Pawl backs off.
const MAX_UNDOS: u8 = 3;

/// A change of the receipt, with or without a restart.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Write {
    /// The new receipt. `None` removes it.
    pub(crate) receipt: Option<Arc<str>>,
    pub(crate) restart: Option<RestartRequest>,
    /// The change to the hot reload variable. It always comes with a stamp.
    pub(crate) env_patch: Option<EnvPatch>,
    /// The versions for the pod template, if they change. They always come with a stamp.
    pub(crate) versions: Option<Versions>,
    /// Further fields to set or remove, each with its JSON pointer.
    pub(crate) marker: Vec<(String, Option<Value>)>,
    pub(crate) effect: Effect,
    /// What the history should say once the write is made, if it delivers a change.
    pub(crate) record: Option<Record>,
}

/// What a write means for the pending change.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Effect {
    /// The change stays pending.
    #[default]
    Record,
    /// The change is dropped, because no pod needs it.
    Dismiss,
    /// The change is delivered by someone else's rollout.
    Covered,
    /// The change is delivered by this restart.
    Restart,
    /// The change to these sources has been hot reloaded.
    HotReload { sources: Vec<SourceId>, is_confirmed: bool, event: Event },
}

impl Write {
    /// Receipt and stamp in one patch, conditional on the receipt that `consumer` has.
    pub(crate) fn patch(&self, consumer: &Consumer) -> Patch {
        let edit = PatchBuilder::of(&consumer.workload);
        let edit = edit.swap_annotation(RECEIPT, consumer.receipt.as_deref(), self.receipt.as_deref());
        let edit = self.restart.iter().fold(edit, |edit, restart| restart.add_to(edit));
        let edit = self.versions.iter().fold(edit, |edit, versions| {
            let annotation = versions.annotation(&consumer.workload.id.namespace);
            edit.annotate_template(VERSIONS, annotation.as_deref()).label_template(PIN, annotation.and(Some("true")))
        });
        let edit = self.marker.iter().fold(edit, |edit, (pointer, value)| match value {
            Some(value) => edit.add(pointer, value.clone()),
            None => edit.remove(pointer),
        });
        self.env_patch.iter().fold(edit, |edit, env_patch| env_patch.apply(edit)).into_patch()
    }
}

#[derive(Clone, Default)]
pub(crate) struct Writer {
    /// The last write, until it is known to be applied. It is kept after an error, since only the reply may be lost.
    attempt: Option<Box<Write>>,
    in_flight: bool,
    /// Whether the workload has changed since the attempt was decided.
    is_outdated: bool,
    backoff: Backoff,
    retry: Option<Retry>,
    last_applied: Option<Instant>,
    undos: u8,
}

#[derive(Clone, Copy)]
struct Retry {
    at: Instant,
    after_conflict: bool,
}

impl Writer {
    pub(crate) fn is_busy(&self) -> bool {
        self.in_flight
    }

    pub(crate) fn is_restarting(&self) -> bool {
        self.in_flight && self.attempt.as_ref().is_some_and(|write| write.effect == Effect::Restart)
    }

    /// The earliest time for `write`, if there is one.
    pub(crate) fn not_before(&self, write: &Write) -> Option<Instant> {
        let undos = self.undos.checked_sub(MAX_UNDOS).filter(|_| write.effect == Effect::Record);
        let delay = undos.map(|excess| Duration::from_secs((30 << excess.min(5)).min(600)));
        let after_delay = self.last_applied.zip(delay).map(|(applied, delay)| applied + delay);
        self.retry.map(|retry| retry.at).max(after_delay)
    }

    pub(crate) fn has_written_since(&self, instant: Instant) -> bool {
        self.last_applied.is_some_and(|applied| applied >= instant)
    }

    pub(crate) fn start(&mut self, write: Write) {
        (self.attempt, self.in_flight, self.is_outdated) = (Some(write.into()), true, false);
    }

    /// Returns the attempt if a new version of the workload, with this receipt, shows that it was applied.
    pub(crate) fn observe(&mut self, receipt: Option<&str>, now: Instant) -> Option<Write> {
        self.is_outdated = true;
        self.retry.take_if(|retry| retry.after_conflict);
        self.attempt.as_ref().filter(|write| write.receipt.as_deref() == receipt)?;
        self.applied(now)
    }

    /// Returns the attempt, unless the watch has shown it applied already.
    pub(crate) fn succeed(&mut self, now: Instant) -> Option<Write> {
        self.in_flight = false;
        self.applied(now)
    }

    /// Returns whether the failure is worth a warning.
    pub(crate) fn fail(&mut self, error: &Error, now: Instant) -> bool {
        self.in_flight = false;
        let (after_conflict, is_lasting) = (*error == Error::Conflict, self.backoff.is_lasting(error));
        if self.attempt.is_some() && !(after_conflict && self.is_outdated) {
            self.retry = Some(Retry { at: now + self.backoff.fail(), after_conflict });
        }
        is_lasting && !error.is_not_found()
    }

    /// Counts that someone has undone the last write, and returns whether Pawl now backs off.
    pub(crate) fn undone(&mut self, now: Instant) -> bool {
        let is_automated = self.last_applied.is_some_and(|applied| now < applied + AUTOMATED_UNDO_TIME);
        self.undos = if is_automated { self.undos.saturating_add(1) } else { 0 };
        self.undos >= MAX_UNDOS
    }

    fn applied(&mut self, now: Instant) -> Option<Write> {
        let write = self.attempt.take()?;
        (self.backoff, self.retry, self.last_applied) = (Backoff::default(), None, Some(now));
        Some(*write)
    }
}
