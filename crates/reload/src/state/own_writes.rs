//! Updates a workload's state with the result of Pawl's own patches.

use std::sync::Arc;

use pawl_core::{Error, EventOrigin, Now};

use super::hot_reload::EnvPatchCount;
use super::workload::WorkloadState;
use super::writer::{Effect, Write};
use crate::cache::Cache;
use crate::events::{self, Report};
use crate::model::{Consumer, Restart};

impl WorkloadState {
    /// Handles the reply to a patch.
    pub(crate) fn finish_write(&mut self, reply: Result<Consumer, Error>, cache: &Cache, now: Now) {
        match reply {
            Ok(consumer) => {
                self.observe(consumer, EventOrigin::Update, cache, now);
                if let Some(write) = self.writer.succeed(now.instant) {
                    // The patch was accepted, but the reply lacks it.
                    // A webhook has changed it, or someone has undone it.
                    self.apply_write(write, cache, now);
                    self.observe_foreign_receipt(cache, now);
                }
            }
            Err(error) if self.writer.fail(&error, now.instant) => {
                self.memory
                    .warn_once(events::write_failed(&error, self.memory.receipt().map_or(0, |receipt| receipt.serial)));
            }
            Err(_) => {}
        }
    }

    /// Updates the state after a successful patch.
    pub(crate) fn apply_write(&mut self, write: Write, cache: &Cache, now: Now) {
        let before = std::mem::replace(&mut self.memory.receipt, write.receipt);
        self.memory.clear_warnings(&[events::WRITE_FAILED]);
        if let Some(patch) = &write.env_patch {
            self.env_patches =
                Some(EnvPatchCount::after(self.env_patches.as_deref(), patch, &self.consumer, now.instant).into());
        }
        self.memory.reports.extend(write.record.filter(|_| !cache.dry_run).map(Report::History));
        let restart = self.memory.receipt().and_then(|receipt| receipt.restart);
        let report = match (write.effect, restart) {
            (Effect::Record, _) => Report::Recorded,
            (Effect::HotReload { sources, is_confirmed, event }, _) => {
                self.memory.hot_reload = None;
                self.memory.pending.iter_mut().for_each(|pending| pending.sources.retain(|id| !sources.contains(id)));
                self.memory.pending.take_if(|pending| pending.sources.is_empty());
                let cause = events::list(sources);
                if cache.dry_run {
                    Report::DryRun { action: "hot reload", cause }
                } else {
                    Report::HotReloaded { is_confirmed, event }
                }
            }
            (Effect::Dismiss, _) => {
                self.memory.clear_pending();
                Report::Recorded
            }
            (Effect::Covered, _) | (Effect::Restart, None) => {
                self.memory.clear_pending();
                self.memory.is_repeating = false;
                Report::AlreadyRolled
            }
            (Effect::Restart, Some(restart)) => {
                self.memory.clear_pending();
                self.apply_restart(restart, before, cache, now)
            }
        };
        self.memory.reports.push(report);
    }

    fn apply_restart(&mut self, restart: Restart, receipt_before: Option<Arc<str>>, cache: &Cache, now: Now) -> Report {
        if cache.dry_run {
            let cause = events::list(restart.cause.iter().chain(&restart.note));
            return Report::DryRun { action: "restart", cause };
        }
        self.template_edit = None;
        if restart.recent.len() <= cache.settings.flap_limit {
            self.memory.clear_warnings(&[events::FLAPPING]);
        }
        self.memory.start_monitor(&self.consumer.workload, restart.mark(), receipt_before, cache, now);
        let cause = restart.cause.first().and_then(|source| source.parse().ok());
        Report::Restarted { event: events::reloaded(&self.consumer.workload.id, &restart), cause }
    }
}
