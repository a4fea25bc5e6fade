//! All that the controller knows of one workload.

use std::time::{Duration, Instant};

use pawl_core::WriteTime;

use super::hot_reload::EnvPatchCount;
use super::memory::{InheritedRestart, Memory};
use super::writer::Writer;
use crate::cache::{Cache, PolicyTarget, ReadSequence};
use crate::compare::compare;
use crate::events;
use crate::model::{Consumer, ParsedReceipt, Receipt, SourceId};

/// Far longer than one watch lags behind another, or than `kubectl replace --force` leaves a policy deleted.
pub(crate) const POLICY_LAG: Duration = Duration::from_secs(5);

/// Someone else's change to the pod template.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TemplateEdit {
    /// The change was made no earlier than this.
    pub(crate) made: WriteTime,
    pub(crate) seen: Instant,
}

impl TemplateEdit {
    /// How long to wait for the edit's rollout to show what it covers.
    pub(crate) fn awaited_until(self) -> Instant {
        self.seen + Duration::from_secs(5)
    }
}

#[derive(Clone)]
pub(crate) struct WorkloadState {
    pub(crate) consumer: Consumer,
    /// The Rollout or Deployment that it is linked to by `workloadRef`.
    pub(super) partner: Option<Box<Consumer>>,
    /// See [`crate::compare::compare`].
    pub(crate) fresh_after: ReadSequence,
    pub(crate) template_edit: Option<TemplateEdit>,
    pub(crate) env_patches: Option<Box<EnvPatchCount>>,
    /// How long to wait for a policy that another instance has acted on to arrive here too.
    pub(crate) policy_awaited_until: Option<Instant>,
    /// Set only for the command line, which learns of a failed hot reload from the receipt.
    pub(crate) has_failed_hot_reload: bool,
    pub(crate) writer: Writer,
    pub(crate) memory: Memory,
}

impl WorkloadState {
    /// The state of a workload that is seen for the first time.
    pub(crate) fn new(mut consumer: Consumer, cache: &Cache) -> Self {
        consumer.policy = cache.policy_of(&consumer);
        let mut memory = Memory::default();
        if let Some(receipt) = consumer.stored().valid() {
            memory.receipt = Some(receipt.text());
            memory.inherited_restart = receipt.restart.map(|_| InheritedRestart::New);
        }
        let mut state = Self::with(consumer, memory, cache.sources.sequence());
        state.check_annotations();
        state.share_receipt();
        state
    }

    /// Saves memory in the usual case, in which the latest receipt is the one in the annotation.
    pub(crate) fn share_receipt(&mut self) {
        if self.memory.receipt == self.consumer.receipt {
            self.memory.receipt.clone_from(&self.consumer.receipt);
        }
    }

    /// The state that a running operator has for a workload with this receipt, as far as the cluster shows it.
    pub(crate) fn for_inspection(consumer: Consumer, receipt: &Receipt, now: Instant) -> Self {
        // A deleted policy is taken to have been gone for longer than a watch can lag.
        let policy_deleted_at = now.checked_sub(POLICY_LAG);
        let memory = Memory { receipt: Some(receipt.text()), policy_deleted_at, ..Memory::default() };
        let state = Self::with(consumer, memory, ReadSequence::default());
        Self { has_failed_hot_reload: receipt.is_unconfirmed(), ..state }
    }

    fn with(consumer: Consumer, memory: Memory, fresh_after: ReadSequence) -> Self {
        Self {
            consumer,
            partner: None,
            fresh_after,
            template_edit: None,
            env_patches: None,
            policy_awaited_until: None,
            has_failed_hot_reload: false,
            writer: Writer::default(),
            memory,
        }
    }

    /// When its pending change was first seen, if it has one.
    pub(crate) fn pending_since(&self) -> Option<Instant> {
        self.memory.pending.as_ref().map(|pending| pending.since)
    }

    /// Whether it counts against `--max-concurrent-rollouts`.
    pub(crate) fn is_rolling(&self) -> bool {
        self.writer.is_restarting() || self.memory.holds_slot_until().is_some()
    }

    /// Whether a change to its pods can change its plan.
    pub(crate) fn depends_on_pods(&self) -> bool {
        let Memory { pending, monitor, inherited_restart, .. } = &self.memory;
        pending.is_some() || monitor.is_some() || inherited_restart.is_some() || self.consumer.has_pins()
    }

    /// The names of the copies that must not be collected.
    pub(crate) fn needed_copies(&self) -> impl Iterator<Item = String> {
        self.consumer.versions.copies().chain(self.memory.staging.iter().flat_map(|it| it.copies.iter().cloned()))
    }

    /// The sources that it may have had read.
    pub(crate) fn sources(&self) -> Vec<SourceId> {
        let recorded = self.memory.receipt().into_iter().flat_map(|receipt| receipt.sources.into_keys());
        recorded.filter_map(|name| name.parse().ok()).chain(self.consumer.references.ids().cloned()).collect()
    }

    /// The sources that its next reconcile would have to read.
    pub(crate) fn unread(&self, cache: &Cache) -> Vec<SourceId> {
        if !self.consumer.opts_in() {
            return Vec::new();
        }
        let receipt = self.memory.receipt().unwrap_or_else(|| cache.empty_receipt(&self.consumer));
        let comparison = compare(cache, &self.consumer, &receipt, self.fresh_after);
        [comparison.unread, comparison.outdated].concat()
    }

    /// What the status of its policy needs to know.
    pub(crate) fn as_policy_target(&self) -> PolicyTarget<'_> {
        let undeclared = self.consumer.undeclared_port().map(|port| {
            ("PortNotDeclared", format!("no container declares the TCP port {port}, so every change restarts"))
        });
        let has_given_up = self.memory.warned.contains(&events::ANNOUNCE_REVERTED);
        let reverted = has_given_up.then(|| (events::ANNOUNCE_REVERTED, events::announce_reverted("").message));
        let is_applied = self.consumer.workload.deleting || (self.memory.matches_policy && !self.is_rolling());
        let unpinned = self.memory.staging.as_ref().and_then(|it| it.pin_problem.clone());
        let hot_and_staged = self.memory.staging.as_ref().and_then(|it| it.hot_source.as_ref());
        PolicyTarget {
            consumer: &self.consumer,
            is_applied,
            hot_and_staged,
            blocker: undeclared.or(reverted).or(unpinned),
        }
    }

    /// Warns of annotations that Pawl cannot use.
    pub(super) fn check_annotations(&mut self) {
        let Self { consumer, memory, .. } = self;
        if !consumer.opts_in() {
            return;
        }
        let invalid: Vec<&str> = consumer.rules.invalid_entries().collect();
        if !invalid.is_empty() {
            memory.warn_once(events::invalid_pattern(&invalid));
        }
        let foreign: Vec<&str> = consumer.rules.foreign_entries().collect();
        if !foreign.is_empty() {
            memory.warn_once(events::foreign_sources(&foreign));
        }
        if consumer.pause == Some(Err(())) {
            memory.warn_once(events::invalid_pause());
        }
        match consumer.stored() {
            ParsedReceipt::Invalid => memory.warn_once(events::receipt_unreadable(&consumer.workload.version)),
            ParsedReceipt::Newer(format) => memory.warn_once(events::receipt_too_new(format)),
            ParsedReceipt::None | ParsedReceipt::Valid(_) => {}
        }
    }
}
