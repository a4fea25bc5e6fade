//! A tracker's next step: what to read, what to write, and when to look again.

use std::time::{Duration, Instant};

use pawl_rollout::{Progress, has_old_pods, progress, stamp};
use pawl_runtime::{clock::Now, events::Notice};

use super::{Report, Step, Tracker, World, Write};
use crate::{
    compare::{Comparer, Comparison},
    decide::{Case, Decision, Wait, decide},
    following::{self, Outcome},
    notices,
    pending::{Pending, recent_restarts},
    receipt::{Entries, Receipt, Restart, Stored},
};

/// Events last an hour by default. The Event of an older restart may be missing because it has expired.
const EVENT_IS_RECENT: Duration = Duration::from_secs(30 * 60);
/// Changed sources named in a receipt and an Event.
const MOST_CAUSES: usize = 10;

impl Step {
    fn wake_by(&mut self, at: Option<Instant>) {
        self.wake = self.wake.into_iter().chain(at).min();
    }
}

impl Tracker {
    /// `may_roll` says whether a restart may start now.
    pub(crate) fn step(&mut self, world: &World, now: Now, may_roll: bool) -> Step {
        let mut step = Step::default();
        if self.consumer.workload.deleting {
            self.forget();
            return step;
        }
        self.resume(world, now);
        self.check_rollout(world, now);
        step.wake = self.following.as_ref().and_then(|following| following.holds_place_until());
        if self.writer.is_busy() {
            return step;
        }
        let Some(write) = self.next_write(world, now, may_roll, &mut step) else { return step };
        match self.writer.not_before(&write).filter(|at| *at > now.instant) {
            Some(at) => step.wake_by(Some(at)),
            None if world.dry_run => self.apply(write, world, now),
            None => {
                self.writer.start(write.clone());
                step.write = Some(write);
            }
        }
        step
    }

    /// Picks up the restart that the receipt tells of, once the pods are known.
    pub(crate) fn resume(&mut self, world: &World, now: Now) {
        let restart = std::mem::take(&mut self.inherited_restart).then(|| self.receipt()?.restart).flatten();
        let Some(restart) = restart.filter(|_| self.following.is_none()) else { return };
        let (workload, age) = (&self.consumer.workload, following::age(&restart.stamp, now));
        if age < EVENT_IS_RECENT {
            self.reports.push(Report::FoundRestarted(notices::reloaded(&workload.id, &restart)));
        }
        // Long after a restart, a workload that is not whole has other troubles than that restart.
        let is_relevant = age < world.settings.rollout_timeout || has_old_pods(workload, &world.pods, &restart.stamp);
        // Where the stamp is gone, a pod of the stamp's own second is as likely a successor as a survivor.
        let second = stamp::time(&restart.stamp).map(|time| time.as_second());
        let can_tell = stamp::is_kept(&restart.stamp, workload.stamp.as_deref())
            || world.pods.of(workload).any(|pod| Some(pod.created.second) < second);
        if is_relevant && can_tell && progress(workload, &world.pods, &restart.stamp) != Progress::Done {
            self.follow(&restart.stamp, None, world, now);
        }
    }

    fn check_rollout(&mut self, world: &World, now: Now) {
        let (Some(following), workload) = (&mut self.following, &self.consumer.workload) else { return };
        let Some(outcome) = following.check(workload, &world.pods, world.settings.rollout_timeout, now.instant) else {
            return;
        };
        self.reports.extend(notices::outcome(outcome, workload, &following.stamp).map(Report::Notice));
        self.reports.push(Report::Outcome(outcome));
        if outcome == Outcome::Done {
            self.following = None;
        }
    }

    fn next_write(&mut self, world: &World, now: Now, may_roll: bool, step: &mut Step) -> Option<Write> {
        let stored = self.stored();
        if matches!(stored, Stored::Newer(_)) {
            return None;
        }
        if !self.consumer.rules.opts_in() {
            // A receipt left behind would cause a restart when the workload opts in again.
            self.forget();
            let removal = Write { receipt: None, stamp: None, settles: false };
            return (matches!(stored, Stored::Valid(_)) && !world.dry_run).then_some(removal);
        }
        let known = self.receipt();
        let is_stored = known.as_ref().is_some_and(|known| world.dry_run || stored == Stored::Valid(known.clone()));
        let mut receipt =
            known.unwrap_or_else(|| Receipt::empty(&self.consumer.workload.uid, world.keyring.current().id()));
        let (consumer, fresh_after) = (&self.consumer, self.fresh_after);
        let comparison =
            Comparer { consumer, receipt: &receipt, sources: &world.sources, keyring: &world.keyring, fresh_after }
                .compare();
        step.reads = comparison.unread.iter().chain(&comparison.outdated).cloned().collect();
        if !comparison.unread.is_empty() {
            return None;
        }
        let is_current = self.adopt(&mut receipt, &comparison, world) && is_stored;
        let earlier = self.pending.take().map(|pending| *pending);
        self.pending =
            Pending::update(earlier, &comparison, &self.consumer.workload, &world.pods, now.instant).map(Box::new);

        let draft = Draft { tracker: self, receipt: &receipt, comparison: &comparison, world, now };
        match draft.decision(may_roll) {
            Some(Decision::Restart) => Some(draft.restart()),
            Some(Decision::AlreadyRolled) if !comparison.changed.is_empty() => Some(draft.already_rolled()),
            decision => {
                let write = (!is_current).then(|| draft.write(comparison.kept.clone(), None));
                match decision {
                    Some(Decision::Wait(wait)) => self.wait(wait, &receipt, now, step),
                    _ => {
                        self.clear_pending();
                        self.redoing = false;
                    }
                }
                write
            }
        }
    }

    /// Takes new sources into the receipt in force at once, so that a change is seen even if writing that takes long.
    /// Returns whether there was nothing to take.
    fn adopt(&mut self, receipt: &mut Receipt, comparison: &Comparison, world: &World) -> bool {
        let key = world.keyring.current().id();
        if self.receipt.is_some() && comparison.kept == receipt.sources && receipt.key == key {
            return true;
        }
        let key_lost = comparison.key_lost.then(|| notices::key_lost(&receipt.key));
        let warnings = key_lost.into_iter().chain(self.stale_at_adoption(comparison, world));
        self.reports.extend(warnings.map(Report::Notice));
        (receipt.key, receipt.sources) = (key.to_owned(), comparison.kept.clone());
        self.receipt = Some(receipt.text());
        false
    }

    fn stale_at_adoption(&self, comparison: &Comparison, world: &World) -> Option<Notice> {
        let workload = &self.consumer.workload;
        // Pods that do not run yet, or are about to be replaced, will read the present data.
        let stay = workload.available > 0 && comparison.changed.is_empty();
        let oldest = world.pods.staying(workload).iter().map(|pod| pod.created.second).min().filter(|_| stay)?;
        let newer = comparison.adopted.iter().filter(|(_, written)| *written > oldest);
        let sources = notices::list(newer.map(|(id, _)| id).take(MOST_CAUSES));
        (!sources.is_empty()).then(|| notices::stale_at_adoption(&sources))
    }

    fn wait(&mut self, wait: Wait, receipt: &Receipt, now: Now, step: &mut Step) {
        step.wake_by(wait.until());
        match wait {
            Wait::Queued => step.queued = true,
            Wait::Covered => {
                self.pending.iter_mut().for_each(|it| it.covered_by = Some(self.consumer.workload.template))
            }
            Wait::Missing(source) => self.warn_once(notices::source_missing(&source, receipt.serial)),
            Wait::Flapping(_) => {
                let sources = notices::list(self.pending.iter().flat_map(|pending| &pending.sources));
                self.warn_once(notices::flapping(&recent_restarts(receipt, now), &sources));
            }
            _ => {}
        }
    }
}

/// Turns a comparison into a decision and a write.
struct Draft<'a> {
    tracker: &'a Tracker,
    receipt: &'a Receipt,
    comparison: &'a Comparison,
    world: &'a World,
    now: Now,
}

impl Draft<'_> {
    fn decision(&self, may_roll: bool) -> Option<Decision> {
        let Self { tracker, receipt, comparison, world, now } = *self;
        let (workload, template_edit) = (&tracker.consumer.workload, tracker.template_edit);
        let (pending, pods, settings) = (tracker.pending.as_deref()?, &world.pods, &world.settings);
        Some(decide(&Case { workload, receipt, comparison, pending, template_edit, pods, settings, now, may_roll }))
    }

    fn restart(&self) -> Write {
        let stamp = stamp::next(self.now.time, self.tracker.consumer.workload.stamp.as_deref());
        let sources = self.tracker.pending.iter().flat_map(|pending| &pending.sources);
        let cause = sources.take(MOST_CAUSES).map(ToString::to_string).collect();
        let mut recent = Vec::new();
        if self.world.settings.flap_limit > 0 {
            recent = recent_restarts(self.receipt, self.now);
            recent.push(self.now.time.as_second());
        }
        let restart = Restart { stamp, cause, recent, ..self.receipt.restart.clone().unwrap_or_default() };
        Write { settles: true, ..self.write(self.comparison.settled(), Some(restart)) }
    }

    fn already_rolled(&self) -> Write {
        Write { settles: true, ..self.write(self.comparison.settled(), None) }
    }

    fn write(&self, sources: Entries, restart: Option<Restart>) -> Write {
        let mut next = self.receipt.clone();
        // A dry run's receipts must not outrank those that a real instance writes.
        next.serial = next.serial.saturating_add(u64::from(!self.world.dry_run));
        next.sources = sources;
        let stamp = restart.as_ref().map(|restart| restart.stamp.as_str().into());
        next.restart = restart.or(next.restart);
        Write { receipt: Some(next.text()), stamp, settles: false }
    }
}
