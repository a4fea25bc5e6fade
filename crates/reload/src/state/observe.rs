//! Updates a workload's state when a new version of the workload arrives.

use std::sync::Arc;

use pawl_core::{EventOrigin, Now, WriteTime};
use pawl_rollout::RestartRequest;

use super::workload::{TemplateEdit, WorkloadState};
use crate::cache::Cache;
use crate::events::{self, Report};
use crate::model::{Consumer, workload_ref};

const MAX_WATCH_LAG_SECONDS: i64 = 3;

impl WorkloadState {
    /// Looks up its policy again.
    pub(crate) fn update_policy(&mut self, cache: &Cache) {
        let policy = cache.policy_of(&self.consumer);
        if policy.as_ref().map(Arc::as_ptr) != self.consumer.policy.as_ref().map(Arc::as_ptr) {
            (self.consumer.policy, self.memory.matches_policy, self.fresh_after) =
                (policy, false, cache.sources.sequence());
            self.memory.clear_warnings(&[events::INVALID_POLICY]);
            self.check_annotations();
        }
    }

    /// Stores another version of the workload, unless it is older than the known one.
    pub(crate) fn observe(&mut self, consumer: Consumer, origin: EventOrigin, cache: &Cache, now: Now) {
        // The reply to a patch can overtake a watch or a list. But trust a later list: a restore lowers the versions.
        let is_trusted = matches!(origin, EventOrigin::List { started } if !self.writer.has_written_since(started));
        if !is_trusted && consumer.workload.is_no_newer_than(&self.consumer.workload) {
            return;
        }
        self.replace(workload_ref::link(consumer, self.partner.as_deref()), origin, cache, now);
    }

    /// Stores another version of its `workloadRef` partner.
    pub(crate) fn relink(&mut self, partner: Option<Consumer>, cache: &Cache, now: Now) {
        let was_linked = std::mem::replace(&mut self.partner, partner.map(Box::new)).is_some();
        if was_linked || self.partner.is_some() {
            let own = workload_ref::unlinked(&self.consumer).clone();
            self.replace(workload_ref::link(own, self.partner.as_deref()), EventOrigin::Update, cache, now);
        }
    }

    fn replace(&mut self, consumer: Consumer, origin: EventOrigin, cache: &Cache, now: Now) {
        let earlier = std::mem::replace(&mut self.consumer, consumer);
        self.consumer.policy = earlier.policy.clone();
        self.update_policy(cache);
        let Consumer { workload, rules, references, receipt, written, .. } = &self.consumer;
        let (template_differs, written) = (workload.template != earlier.workload.template, *written);
        if template_differs {
            // Only a watch event is known to show the write that changed the template.
            let made = if origin == EventOrigin::Update { written } else { WriteTime::default() };
            self.template_edit = Some(TemplateEdit { made, seen: now.instant });
        }
        let uses_differ = *rules != earlier.rules
            || *references != earlier.references
            || self.consumer.pause != earlier.pause
            || workload.is_suspended != earlier.workload.is_suspended;
        let is_edited = self.consumer.pod_spec != earlier.pod_spec && self.consumer.has_pins();
        let receipt_differs = *receipt != earlier.receipt;

        if let Some(write) = self.writer.observe(receipt.as_deref(), now.instant) {
            if template_differs
                && origin == EventOrigin::Update
                && !write.restart.as_ref().is_some_and(RestartRequest::stamps_template)
            {
                self.memory.reports.push(Report::Event(events::template_mutated(&self.consumer.workload.version)));
            }
            self.apply_write(write, cache, now);
        } else if receipt_differs {
            self.observe_foreign_receipt(cache, now);
        }
        // A tool such as Helm writes the data and the template together, and Pawl may see either one first.
        if let Some(pending) = self.memory.pending.as_mut().filter(|_| template_differs) {
            pending.note_change(cache.settings.settle, now.instant);
            self.fresh_after = cache.sources.sequence();
        }
        if is_edited {
            self.fresh_after = cache.sources.sequence();
        }
        if uses_differ {
            self.fresh_after = cache.sources.sequence();
            self.memory.clear_warnings(&[events::INVALID_ANNOTATION, events::FOREIGN_SOURCE]);
            // A newly used source can change before Pawl reads it. An edit that only removes a field records no time.
            let is_timed = written.second + MAX_WATCH_LAG_SECONDS >= now.time.as_second();
            let edited = if is_timed { written } else { WriteTime { second: now.time.as_second(), ..written } };
            let since = Some(edited).filter(|_| origin == EventOrigin::Update);
            self.memory.check_writes_after(self.consumer.workload.id.kind, since);
        }
        if receipt_differs {
            self.memory.staging.iter_mut().for_each(|staging| staging.is_outdated = true);
        }
        if uses_differ || receipt_differs {
            self.check_annotations();
        }
    }
}
