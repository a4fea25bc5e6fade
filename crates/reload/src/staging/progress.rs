//! Moves one StagedChange on: starts its stages, judges their health, and halts it.
//!
//! A stage's workloads restart only once the stored status names them, and a bake counts from a stored time. So a crash
//! skips no stage, and cuts no bake short.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use pawl_api::condition::Readiness;
use pawl_api::staged_change::{Halt, Phase, StagePhase, StageStatus, StagedChangeStatus};
use pawl_core::one_line;

use super::{assign, health::Health, target::Target, wording};
use crate::cache::{Answer, PodWatch};
use crate::model::{Stage, StagedChange, Staging, Takes};

/// A stage's status names no more workloads than this, in no more bytes than this.
const MAX_NAMES: usize = 50;
const MAX_NAME_BYTES: usize = 2000;
const ABORTED: &str = "Aborted";

/// All that a step depends on.
pub(super) struct Situation<'a> {
    pub(super) change: &'a StagedChange,
    pub(super) staging: &'a Staging,
    pub(super) targets: &'a [Target<'a>],
    /// Whether every workload has been compared with this version, so that `targets` is complete.
    pub(super) is_complete: bool,
    pub(super) is_secret: bool,
    pub(super) is_promoted: bool,
    pub(super) is_aborted: bool,
    /// Whether this same version had halted in a StagedChange that is gone or superseded.
    pub(super) had_halted: bool,
    /// Whether the change before this one had halted.
    pub(super) follows_halt: bool,
    pub(super) pods: Option<&'a PodWatch>,
    /// The last answer to `abortWhen`, with the time at which it was asked.
    pub(super) answer: Option<&'a (Timestamp, Answer)>,
    pub(super) now: Timestamp,
}

#[derive(Debug, Default)]
pub(super) struct Step {
    /// The next status. `None` if too little is known to decide.
    pub(super) status: Option<StagedChangeStatus>,
    /// When to take the next step if nothing else happens.
    pub(super) requeue_at: Option<Timestamp>,
    /// The pods have to be listed, and the query asked, after this time.
    pub(super) needs_checks_after: Option<Timestamp>,
}

/// How a step ends.
type Outcome = (Phase, Readiness);

struct Progress<'a> {
    at: &'a Situation<'a>,
    status: StagedChangeStatus,
    step: Step,
}

pub(super) fn advance(at: &Situation<'_>) -> Step {
    let mut status = at.change.status.clone();
    if status.stages.is_empty() {
        status.stages_hash.clone_from(&at.staging.stages_hash);
        status.stages =
            at.staging.stages.iter().map(|it| StageStatus { name: it.name.clone(), ..Default::default() }).collect();
    }
    let mut progress = Progress { at, status, step: Step::default() };
    let Some((phase, readiness)) = progress.decide() else { return progress.step };
    progress.count();
    let Progress { mut status, step, .. } = progress;
    status.stage = status.stages.iter().find(|it| !has_passed(it) && phase != Phase::Done).map(|it| it.name.clone());
    Step { status: Some(conclude(status, phase, &readiness, at.change, at.now)), ..step }
}

/// `status`, with this phase and its conditions.
pub(super) fn conclude(
    status: StagedChangeStatus,
    phase: Phase,
    readiness: &Readiness,
    change: &StagedChange,
    now: Timestamp,
) -> StagedChangeStatus {
    let conditions = readiness.conditions(&status.conditions, change.generation, now);
    StagedChangeStatus { observed_generation: change.generation, phase: Some(phase), conditions, ..status }
}

fn has_passed(stage: &StageStatus) -> bool {
    matches!(stage.phase, StagePhase::Healthy | StagePhase::Promoted)
}

fn time(text: Option<&String>) -> Option<Timestamp> {
    text?.parse().ok()
}

fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

fn progressing(message: String) -> Option<Outcome> {
    Some((Phase::Progressing, Readiness::not_ready("Progressing", message)))
}

impl<'a> Progress<'a> {
    fn decide(&mut self) -> Option<Outcome> {
        let at = self.at;
        if at.is_promoted {
            return self.finish("Promoted", "Someone has promoted it to every workload");
        }
        if at.had_halted && at.change.status.phase.is_none() {
            return self.halt("HaltedBefore", "this version had halted in an earlier StagedChange".into());
        }
        if self.status.halt.is_some() {
            return if self.resume() { progressing("It goes on after its halt".into()) } else { self.halted() };
        }
        if at.is_aborted {
            return self.halt(ABORTED, "someone has aborted it".into());
        }
        let pods = at.pods?;
        if let Some(error) = &pods.error {
            return error.is_permanent().then(|| progressing(format!("Pawl cannot watch the pods: {error}"))).flatten();
        }
        if !pods.is_current() {
            return None;
        }
        if let Some((reason, message)) = self.failure() {
            return self.halt(reason, message);
        }
        // Not even the deadline may pass over a workload that may have failed.
        if at.targets.iter().any(|it| it.is_evidence && !it.is_waiting() && !it.is_compared) {
            return None;
        }
        let deadline =
            time(Some(&at.change.spec.since)).filter(|_| at.is_secret).map(|it| after(it, at.staging.deadline));
        if deadline.is_some_and(|it| self.has_come(it)) {
            return self.finish("DeadlineReached", "Its deadline has come, so it goes to every workload");
        }
        if !at.is_complete {
            return None;
        }
        while let Some(index) = self.current() {
            let outcome = self.run_stage(index, at.staging.stages.get(index)?);
            if self.current() == Some(index) {
                return outcome;
            }
        }
        self.finish("Done", "Every stage is healthy")
    }

    /// The first stage that has not passed.
    fn current(&self) -> Option<usize> {
        self.status.stages.iter().position(|it| !has_passed(it))
    }

    /// Whether `time` has come. If not, the next step is taken then.
    fn has_come(&mut self, time: Timestamp) -> bool {
        self.step.requeue_at = self.step.requeue_at.into_iter().chain(Some(time).filter(|it| *it > self.at.now)).min();
        time <= self.at.now
    }

    fn finish(&mut self, reason: &'static str, message: &str) -> Option<Outcome> {
        self.status.stages.iter_mut().filter(|it| !has_passed(it)).for_each(|it| it.phase = StagePhase::Promoted);
        self.status.halt = None;
        Some((Phase::Done, Readiness::ready(reason, message)))
    }

    fn halt(&mut self, reason: &str, message: String) -> Option<Outcome> {
        let (time, generation) = (format!("{:.0}", self.at.now), self.at.change.generation);
        self.status.halt = Some(Halt { reason: reason.into(), message: one_line(&message, 700), time, generation });
        self.halted()
    }

    fn halted(&self) -> Option<Outcome> {
        let stage = &self.status.stages.get(self.current()?)?.name;
        let message = wording::halted(&self.at.change.spec.source, stage, &self.status.halt.as_ref()?.message);
        Some(match self.is_rolled_back() {
            true => (Phase::RolledBack, Readiness::not_ready("RolledBack", format!("{message}. It is rolled back"))),
            false => (Phase::Halted, Readiness::not_ready("Halted", message)),
        })
    }

    /// Whether this halted, pinned version had reached some workloads, and is in none of their templates now.
    fn is_rolled_back(&self) -> bool {
        let Situation { change, targets, is_complete, .. } = self.at;
        if !is_complete {
            return change.status.phase == Some(Phase::RolledBack);
        }
        change.is_halted()
            && change.spec.version != change.spec.data_version()
            && self.status.stages.iter().any(|it| !it.members.is_empty())
            && targets.iter().all(|it| it.is_waiting() && it.is_pinned)
    }

    /// Ends the halt if someone has asked for that.
    fn resume(&mut self) -> bool {
        let (at, Some(index), Some(halt)) = (self.at, self.current(), &self.status.halt) else { return false };
        let was_aborted = halt.reason == ABORTED;
        if at.is_aborted
            || !at.is_complete
            || !(was_aborted || (at.change.generation > halt.generation && self.is_approved(index)))
        {
            return false;
        }
        // The workloads that have failed would halt it again, so from now on their health does not count.
        if !was_aborted {
            let (taken, excused) = (self.taken(), &self.status.excused);
            let is_excused = |it: &&Target| !it.is_waiting() || taken.contains(&*it.hash) || excused.contains(&it.hash);
            self.status.excused =
                at.targets.iter().filter(is_excused).map(|it| &*it.hash).collect::<Vec<_>>().join(" ");
        }
        // The last stage that had started starts anew. That also tells a rolled-back workload that the halt is over.
        let last_started = self.status.stages.iter_mut().rfind(|it| it.started_at.is_some());
        last_started.into_iter().for_each(|it| it.started_at = Some(format!("{:.3}", at.now)));
        for stage in self.status.stages.iter_mut().take(index + 1) {
            stage.phase = if was_aborted || stage.started_at.is_none() { stage.phase } else { StagePhase::Promoted };
        }
        self.status.halt = None;
        true
    }

    fn is_approved(&self, index: usize) -> bool {
        let approved = self.at.change.spec.approved_stage.as_ref();
        self.status.stages.iter().skip(index).any(|it| Some(&it.name) == approved)
    }

    fn members(&self, index: usize) -> Vec<&'a Target<'a>> {
        let hashes: HashSet<&str> =
            self.status.stages.get(index).into_iter().flat_map(|it| it.members.split(' ')).collect();
        self.at.targets.iter().filter(|it| hashes.contains(&*it.hash)).collect()
    }

    fn taken(&self) -> HashSet<&str> {
        self.status.stages.iter().flat_map(|it| it.members.split(' ')).collect()
    }

    fn add_members(&mut self, index: usize, mut added: Vec<&Target<'_>>) {
        let taken = self.taken();
        added.retain(|it| !taken.contains(&*it.hash));
        if let Some(stage) = self.status.stages.get_mut(index) {
            let members = stage.members.split_whitespace().chain(added.iter().map(|it| it.hash.as_str()));
            stage.members = members.collect::<Vec<_>>().join(" ");
        }
    }

    /// A reason to halt that is not tied to one stage's timers. A stage that has passed can still give one.
    fn failure(&self) -> Option<(&'static str, String)> {
        let judged = self.at.targets.iter().filter(|it| it.is_evidence && it.is_compared);
        let mut restarted = judged.filter_map(|it| Some((it.name(), it.health.as_ref()?))).peekable();
        let has_begun = restarted.peek().is_some();
        let of_workload = restarted.find_map(|(name, health)| match (health.crash_looping(), health.failure) {
            (Some(pod), _) => Some(("CrashLoop", wording::crash_loop(&name, pod))),
            (_, Some(failure)) => {
                Some(("RolloutFailed", format!("the rollout of {name} {failure}: {}", health.explain())))
            }
            _ => None,
        });
        of_workload.or_else(|| self.firing().filter(|_| has_begun))
    }

    /// A reason to halt if `abortWhen` has returned series since the first stage began.
    fn firing(&self) -> Option<(&'static str, String)> {
        let Some((asked, Answer::Series(count @ 1..))) = self.at.answer else { return None };
        let (first, stages) = (self.status.stages.iter().position(|it| !it.members.is_empty())?, &self.status.stages);
        let mut counts_from = time(stages.get(first)?.started_at.as_ref())?;
        // The series that halted the last version take a while to go, so its correction gets until the end of a bake.
        if self.at.follows_halt && self.current() == Some(first) {
            counts_from = after(time(stages.get(first)?.ready_at.as_ref())?, self.at.staging.stages.get(first)?.bake);
        }
        (*asked >= counts_from).then(|| ("AbortWhen", format!("abortWhen has returned {count} series")))
    }

    /// Starts a stage or judges it. The outcome counts only if the stage has not passed.
    fn run_stage(&mut self, index: usize, stage: &Stage) -> Option<Outcome> {
        let (at, title) = (self.at, wording::stage_title(&self.status.stages, index));
        if self.status.stages.get(index)?.started_at.is_none() {
            if at.targets.iter().any(Target::is_waiting) {
                if stage.needs_approval && !self.is_approved(index) {
                    let message = format!("{title} waits for approval. Run: pawl promote {}", at.change.spec.source);
                    return Some((Phase::WaitingForApproval, Readiness::not_ready("WaitingForApproval", message)));
                }
                if at.staging.abort_when.is_some() && !matches!(at.answer, Some((_, Answer::Series(_)))) {
                    return self.unanswered(&title);
                }
            }
            let status = self.status.stages.get_mut(index)?;
            (status.phase, status.started_at) = (StagePhase::Restarting, Some(format!("{:.3}", at.now)));
        }
        let added = assign::additions(&at.staging.stages, index, &self.taken(), at.targets);
        self.add_members(index, added);
        match assign::to_end_deadlock(&self.members(index), &self.taken(), at.targets) {
            Some(target) if assign::may_take(&at.staging.stages, index, target) => {
                self.add_members(index, vec![target])
            }
            Some(target) => return self.halt("Deadlock", wording::deadlock(&target.name())),
            None => {}
        }
        let has_size = matches!(stage.takes, Takes::Count(_) | Takes::Percent(_));
        let mut judged = self.members(index);
        judged.retain(|it| it.is_evidence && (it.can_restart || !it.is_waiting() || !has_size));
        // Without a canary, the workloads that are held up now would all restart at once later.
        let taken = self.taken();
        let has_canary = at.targets.iter().any(|it| it.counts() && taken.contains(&*it.hash));
        let is_held_up =
            |it: &&Target| it.is_evidence && it.is_waiting() && assign::may_take(&at.staging.stages, index, it);
        if let Some(target) = (has_size && !has_canary).then(|| at.targets.iter().find(is_held_up)).flatten() {
            return progressing(format!("{title} waits for a workload that can restart, such as {}", target.name()));
        }
        if judged.is_empty() {
            self.status.stages.get_mut(index)?.phase = StagePhase::Healthy;
            return None;
        }
        self.judge(index, stage, &judged, &title)
    }

    /// Why `abortWhen` gives no verdict.
    fn unanswered(&self, title: &str) -> Option<Outcome> {
        match &self.at.answer?.1 {
            Answer::Series(_) => None,
            Answer::Unavailable(why) => progressing(format!("{title} waits for an answer to abortWhen: {why}")),
            Answer::Invalid(why) => Some((
                Phase::Progressing,
                Readiness::stalled("InvalidQuery", format!("{title} waits. Correct the policy's abortWhen: {why}")),
            )),
        }
    }

    fn judge(&mut self, index: usize, stage: &Stage, judged: &[&Target<'_>], title: &str) -> Option<Outcome> {
        let (at, status) = (self.at, self.status.stages.get(index)?);
        let (started, ready_at) = (time(status.started_at.as_ref())?, time(status.ready_at.as_ref()));
        let healths = || judged.iter().filter_map(|it| Some((it, it.health.as_ref()?)));
        let crashed =
            healths().find_map(|(it, health)| Some((it.name(), health.crashed_since(ready_at?.as_second())?)));
        if let Some((name, (pod, how))) = crashed {
            return self
                .halt("ContainerRestarted", format!("the pod {pod} of {name} has crashed during the bake: {how}"));
        }
        let all = |holds: &dyn Fn(&Health) -> bool| judged.iter().all(|it| it.health.as_ref().is_some_and(holds));
        let has_stayed = |since: &Timestamp| {
            all(&|it| it.has_stayed_ready(since.as_second()) && it.restarted <= Some(since.as_second()))
        };
        let ready_at = ready_at.filter(has_stayed).or(all(&|it| it.is_ready()).then_some(at.now));
        let status = self.status.stages.get_mut(index)?;
        status.phase = if ready_at.is_some() { StagePhase::Baking } else { StagePhase::Restarting };
        status.ready_at = ready_at.map(|it| format!("{it:.3}"));
        if let Some(ready_at) = time(status.ready_at.as_ref()) {
            return self.bake(index, after(ready_at, stage.bake), stage, title);
        }
        // The timeout is each workload's own, because a window or a queue can delay its restart.
        for (target, health) in healths().filter(|(_, health)| !health.is_ready()) {
            let restarted = health.restarted.and_then(|second| Timestamp::from_second(second.saturating_add(1)).ok());
            if self.has_come(after(restarted.unwrap_or(started).max(started), at.staging.timeout)) {
                return self.halt(
                    "TimedOut",
                    format!("{} is not ready within the timeout: {}", target.name(), health.explain()),
                );
            }
        }
        progressing(wording::restarting(title, judged))
    }

    /// Lets a stage pass if its bake has ended, and checks from after that end agree.
    fn bake(&mut self, index: usize, end: Timestamp, stage: &Stage, title: &str) -> Option<Outcome> {
        let (at, baking) = (self.at, progressing(format!("{title} is baking until {end:.0}")));
        if !self.has_come(end) {
            return baking;
        }
        // A watch can lag unnoticed, so only a new list shows that nothing has crashed.
        let has_list = stage.bake.is_zero() || at.pods.is_some_and(|it| it.started >= end);
        let answer = at.answer.filter(|(asked, _)| *asked >= end).map(|(_, answer)| answer);
        match answer {
            _ if !has_list => {}
            _ if at.staging.abort_when.is_none() || answer == Some(&Answer::Series(0)) => {
                self.status.stages.get_mut(index)?.phase = StagePhase::Healthy;
                return None;
            }
            Some(Answer::Unavailable(why)) if self.has_come(after(end, at.staging.timeout)) => {
                return self.halt("TimedOut", format!("abortWhen has had no answer within the timeout: {why}"));
            }
            Some(_) => return self.unanswered(title).or(baking),
            None => {}
        }
        self.step.needs_checks_after = Some(end);
        baking
    }

    /// Updates the counts and the names.
    fn count(&mut self) {
        let number = |count: usize| i32::try_from(count).unwrap_or(i32::MAX);
        let restarted =
            |targets: &mut dyn Iterator<Item = &Target<'_>>| number(targets.filter(|it| !it.is_waiting()).count());
        if !self.at.is_complete {
            return;
        }
        (self.status.total, self.status.restarted) =
            (number(self.at.targets.len()), restarted(&mut self.at.targets.iter()));
        for index in 0..self.status.stages.len() {
            let (members, mut bytes) = (self.members(index), 0);
            let Some(stage) = self.status.stages.get_mut(index) else { continue };
            (stage.total, stage.restarted) = (number(members.len()), restarted(&mut members.iter().copied()));
            stage.ready =
                number(members.iter().filter(|it| it.health.as_ref().is_some_and(|it| it.is_ready())).count());
            let fits = |name: &String| {
                bytes += name.len();
                bytes <= MAX_NAME_BYTES
            };
            stage.workloads = members.iter().map(|it| it.name()).take(MAX_NAMES).take_while(fits).collect();
        }
    }
}
