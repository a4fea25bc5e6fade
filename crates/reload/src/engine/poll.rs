//! Reconciles the queued workloads, and turns their plans into commands.

use pawl_core::{Now, ShortHash};
use pawl_rollout::WorkloadId;

use super::lifecycle::{Engine, in_scope};
use super::messages::Command;
use super::scheduling::queue::Reconciled;
use crate::{cache::StagingView, events::Report, reconcile::reconcile, state::WorkloadState};

/// Reads in flight. Each may hold a megabyte.
const MAX_READS: usize = 4;

impl Engine {
    /// Returns what to do now.
    pub(crate) fn poll(&mut self, now: Now) -> Vec<Command> {
        if !self.started {
            return Vec::new();
        }
        self.queue.advance(now.instant);
        self.catch_up.take_due_rechecks(now.instant).iter().for_each(|scope| self.recheck(scope));
        self.drain_queue(now);
        self.stage(now);
        self.drain_queue(now);
        self.collect(now);
        self.cache.sources.retry(now.instant);
        while let Some(source_ref) = (self.reads < MAX_READS).then(|| self.cache.sources.start_read()).flatten() {
            self.reads += 1;
            self.commands.push(Command::Read(source_ref));
        }
        self.catch_up.advance(self.queue.recorded_until().filter(|_| !self.is_standby), now);
        // Wait for the first pass, or every start would set the policies to "Applying" and then back.
        self.has_caught_up |= self.is_idle() && !self.is_standby;
        if self.has_caught_up && !self.cache.dry_run {
            let settings = &self.cache.settings;
            let governed = |namespace: &str| {
                let workloads = in_scope(&self.workloads, namespace).map(|(_, state)| state);
                let governed = workloads.filter(|it| it.consumer.accepts_policy()).map(|it| it.as_policy_target());
                self.namespaces.has(settings, namespace).then(|| governed.collect())
            };
            let staging = StagingView {
                changes: &self.cache.staged,
                checks: &self.cache.checks,
                pinning: &self.cache.copies.availability,
            };
            self.commands
                .extend(self.cache.policies.writes(governed, &staging, now).into_iter().map(Command::WriteStatus));
        }
        std::mem::take(&mut self.commands)
    }

    fn drain_queue(&mut self, now: Now) {
        while let Some(id) = self.queue.next() {
            if self.is_standby { self.prefetch(&id) } else { self.reconcile_and_tally(&id, now) }
        }
    }

    /// A failure frees a slot, so it has to be counted before the next workload gets that slot.
    fn reconcile_and_tally(&mut self, id: &WorkloadId, now: Now) {
        let has_failed = |this: &Self| this.workloads.get(id).is_some_and(|it| it.memory.has_failed());
        let (had_failed, was_rolling) = (has_failed(self), self.queue.is_rolling(id));
        self.reconcile(id, now);
        let has_ended = was_rolling && !self.queue.is_rolling(id);
        if had_failed != has_failed(self) || (has_ended && self.has_failing(&id.namespace)) {
            self.find_failing(&id.namespace);
        }
        self.stage_soon(&id.namespace, now.instant);
    }

    /// Returns the reports that are left, and starts nothing.
    pub(crate) fn finish(&mut self) -> Vec<Command> {
        let workloads = self.workloads.values_mut().filter(|_| !self.is_standby);
        workloads.for_each(|state| collect_reports(state, &mut self.commands));
        std::mem::take(&mut self.commands)
    }

    /// Checks the workloads of a scope for writes that an interrupted watch has missed.
    fn recheck(&mut self, scope: &str) {
        let workloads = self.workloads.iter_mut().filter(|(id, _)| scope.is_empty() || *id.namespace == *scope);
        for (id, state) in workloads.filter(|(_, state)| !self.is_standby && state.consumer.opts_in()) {
            state.memory.check_writes_after(id.kind, self.catch_up.downtime_start());
            self.queue.add(id);
        }
    }

    fn prefetch(&mut self, id: &WorkloadId) {
        for source in self.workloads.get(id).map(|it| it.unread(&self.cache)).unwrap_or_default() {
            self.cache.sources.request((id.namespace.clone(), source));
        }
    }

    fn reconcile(&mut self, id: &WorkloadId, now: Now) {
        let is_alone = self.workloads.get(id).is_none_or(|state| self.is_alone(id, state));
        let Some(state) = self.workloads.get_mut(id) else { return };
        let plan = reconcile(state, &self.cache, self.queue.admission(id, is_alone, now.instant), now);
        let uid = ShortHash::of(&state.consumer.workload.uid);
        let needed: Vec<String> = state.needed_copies().collect();
        (state.memory, state.consumer.owed) = (plan.next, plan.owed);
        state.share_receipt();
        let has_let_go = needed.iter().any(|name| state.needed_copies().all(|it| it != *name));

        let (mut requeue_at, mut patch) = (plan.requeue_at, None);
        if let Some(write) = plan.write {
            match state.writer.not_before(&write).filter(|at| *at > now.instant) {
                Some(retry_at) => requeue_at = requeue_at.into_iter().chain([retry_at]).min(),
                None if self.cache.dry_run => state.apply_write(write, &self.cache, now),
                None => {
                    patch = Some(write.patch(&state.consumer));
                    state.writer.start(write);
                }
            }
        }
        if state.memory.reports.iter().any(|it| matches!(it, Report::Restarted { .. } | Report::HotReloaded { .. })) {
            let waited = self.queue.due_since(id).map(|since| now.instant.saturating_duration_since(since));
            self.commands.push(Command::Reacted(waited.unwrap_or_default()));
        }
        let (decision, has_written) = (Some(plan.decision), patch.is_some());
        let reconciled = Reconciled { decision, has_written, is_unrecorded: plan.is_unrecorded, requeue_at };
        self.queue.record(id, state, &reconciled, now);
        self.cache.policies.mark_dirty(&id.namespace);

        plan.reads.into_iter().for_each(|source| self.cache.sources.request((id.namespace.clone(), source)));
        if let Some(query) = plan.history_read {
            self.pod_reads += 1;
            self.commands.push(Command::ReadHistory(uid, query));
        }
        if let Some((id, query)) = plan.pod_read {
            self.pod_reads += 1;
            self.commands.push(Command::ReadPods(uid, id, query));
        }
        let running = state.memory.running_hot_reload();
        if self.hot_reloads.remove(&uid) != running || plan.hot_reload.is_some() {
            self.commands.push(Command::SetHotReload(uid, plan.hot_reload));
        }
        self.hot_reloads.extend(running.map(|run| (uid, run)));
        if self.tasks.remove(&uid) != plan.task {
            self.commands.push(Command::SetTask(uid, plan.task.clone()));
        }
        self.tasks.extend(plan.task.map(|task| (uid, task)));
        if let Some(patch) = patch {
            self.queue.start_write(uid, id);
            self.commands.push(Command::Patch(id.clone(), uid, patch));
        }
        collect_reports(state, &mut self.commands);
        self.check_copies(plan.copies, now.instant);
        if has_let_go {
            self.collect_soon(&id.namespace, now.instant);
        }
    }
}

fn collect_reports(WorkloadState { consumer, memory, .. }: &mut WorkloadState, commands: &mut Vec<Command>) {
    let (reports, workload) = (std::mem::take(&mut memory.reports), &consumer.workload);
    commands.extend(reports.into_iter().map(|report| Command::Report(workload.id.kind, workload.subject(), report)));
}
