//! The timing of the stages and the choice of their workloads, with a given time.

use jiff::{SignedDuration, Timestamp};
use pawl_api::selector::Labels;
use pawl_api::staged_change::{Phase, StagePhase, StagedChangeSpec};
use pawl_core::{Meta, WatchEvent};
use pawl_rollout::{Kind, PodHealth, WorkloadId};
use serde_json::{Value, json};

use super::progress::{Situation, advance};
use super::{assign::preview, health::Health, target::Target};
use crate::cache::{Answer, PodWatch};
use crate::model::{StagedChange, Staging, staged_change::member_hash};

fn at(second: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(second)
}

fn staging(spec: Value) -> Staging {
    Staging::parse(&serde_json::from_value(spec).unwrap()).unwrap()
}

/// A healthy workload that waits for its restart.
fn target(name: &str, tier: &str) -> Target<'static> {
    let id = Box::leak(Box::new(WorkloadId::new("ns", Kind::DEPLOYMENT, name)));
    let labels = Box::leak(Box::new(Labels::new(&[("tier".into(), tier.into())].into())));
    let (has_unproven, is_broken, waits_for_other, holds_up_other) = Default::default();
    let (hash, health, is_evidence, can_restart) = (member_hash(id), None, true, true);
    Target {
        is_pinned: false,
        is_compared: true,
        id,
        labels,
        hash,
        health,
        is_evidence,
        can_restart,
        has_unproven,
        is_broken,
        waits_for_other,
        holds_up_other,
    }
}

/// A workload that was restarted in second 0, and whose one pod has been ready since `ready_since`.
fn restarted(ready_since: Option<i64>) -> Option<Health> {
    let pod = PodHealth { name: "pod".into(), ready_since, ..PodHealth::default() };
    Some(Health { restarted: Some(0), is_complete: ready_since.is_some(), pods: vec![(0, pod)], ..Health::default() })
}

struct Run {
    change: StagedChange,
    staging: Staging,
    targets: Vec<Target<'static>>,
    answer: Option<(Timestamp, Answer)>,
    follows_halt: bool,
    is_secret: bool,
}

impl Run {
    /// A change of the workloads `a` and `b`, whose first stage has begun in second 0.
    fn start(spec: Value) -> Self {
        let object = json!({"spec": StagedChangeSpec::default()}).to_string();
        let (change, targets) =
            (*StagedChange::parse(Meta::default(), &object).unwrap(), vec![target("a", ""), target("b", "")]);
        let answer = Some((at(0), Answer::Series(0)));
        let mut run = Self { change, staging: staging(spec), targets, answer, follows_halt: false, is_secret: false };
        run.step(0, 0);
        run
    }

    /// Takes a step in second `now`, with pods that were listed in second `listed`. Returns the first stage's phase.
    fn step(&mut self, now: i64, listed: i64) -> StagePhase {
        let mut pods = PodWatch::new(at(listed));
        pods.apply(WatchEvent::Listed(Default::default()));
        let step = advance(&Situation {
            change: &self.change,
            staging: &self.staging,
            targets: &self.targets,
            is_complete: true,
            is_secret: self.is_secret,
            is_promoted: false,
            is_aborted: false,
            had_halted: false,
            follows_halt: self.follows_halt,
            pods: Some(&pods),
            answer: self.answer.as_ref(),
            now: at(now),
        });
        self.change.status = step.status.unwrap_or(self.change.status.clone());
        self.change.status.stages[0].phase
    }

    fn halt(&self) -> Option<&str> {
        self.change.status.halt.as_ref().map(|it| &*it.reason)
    }
}

#[test]
fn a_bake_ends_on_time_and_only_with_a_list_from_after_its_end() {
    let mut run = Run::start(json!({}));
    run.targets[0].health = restarted(Some(5));
    let phases = [(10, 0), (69, 69), (70, 69), (70, 70)].map(|(now, listed)| run.step(now, listed));
    assert_eq!(phases, [StagePhase::Baking, StagePhase::Baking, StagePhase::Baking, StagePhase::Healthy]);
}

#[test]
fn a_pod_that_was_unready_for_a_moment_starts_the_bake_again() {
    let mut run = Run::start(json!({}));
    run.targets[0].health = restarted(Some(5));
    run.step(10, 0);
    run.targets[0].health = restarted(Some(40));
    assert_eq!(
        [70, 129, 130].map(|now| run.step(now, now)),
        [StagePhase::Baking, StagePhase::Baking, StagePhase::Healthy]
    );
}

#[test]
fn a_failure_counts_only_once_the_workload_is_compared_with_this_version() {
    let mut run = Run::start(json!({}));
    // The deadline has long passed, and has to wait too.
    (run.is_secret, run.change.spec.since) = (true, at(-1_000_000).to_string());
    run.targets[0].health = restarted(None).map(|it| Health { failure: Some("was taken back"), ..it });
    for (is_compared, halt) in [(false, None), (true, Some("RolloutFailed"))] {
        run.targets[0].is_compared = is_compared;
        run.step(1, 0);
        assert_eq!((run.halt(), run.change.status.is_finished()), (halt, false));
    }
}

#[test]
fn the_timeout_counts_only_from_a_workloads_own_restart() {
    let mut run = Run::start(json!({}));
    run.step(9000, 0);
    run.targets[0].health = restarted(None).map(|it| Health { restarted: Some(9000), ..it });
    run.step(9600, 0);
    assert_eq!(run.halt(), None);
    run.step(9601, 0);
    assert_eq!(run.halt(), Some("TimedOut"));
}

#[test]
fn a_query_without_an_answer_never_lets_a_stage_pass() {
    let mut run = Run::start(json!({"abortWhen": "up == 0"}));
    run.targets[0].health = restarted(Some(5));
    run.step(10, 0);
    assert_eq!(run.step(70, 70), StagePhase::Baking, "the empty answer is from before the end");
    run.answer = Some((at(70), Answer::Unavailable("down".into())));
    assert_eq!((run.step(669, 70), run.halt()), (StagePhase::Baking, None));
    run.step(670, 70);
    assert_eq!(run.halt(), Some("TimedOut"));
}

#[test]
fn a_correction_has_one_bake_for_the_series_of_the_halted_version_to_go() {
    for (follows_halt, asked, halt) in [(false, 20, Some("AbortWhen")), (true, 20, None), (true, 70, Some("AbortWhen"))]
    {
        let mut run = Run { follows_halt, ..Run::start(json!({"abortWhen": "up == 0"})) };
        run.targets[0].health = restarted(Some(5));
        run.step(10, 0);
        run.answer = Some((at(asked), Answer::Series(2)));
        run.step(asked, asked);
        assert_eq!(run.halt(), halt);
    }
}

#[test]
fn of_two_changes_that_wait_for_each_other_the_newer_gives_way() {
    let mut run = Run::start(json!({}));
    (run.targets[0].waits_for_other, run.targets[1].holds_up_other) = (true, true);
    run.step(1, 0);
    assert!(run.change.status.phase == Some(Phase::Progressing) && run.change.has_reached(run.targets[1].id));
}

#[test]
fn a_size_is_made_up_only_of_workloads_that_prove_something_and_that_no_later_stage_names() {
    let database = json!({"name": "database", "selector": {"matchLabels": {"tier": "db"}}});
    let staging =
        staging(json!({"stages": [{"name": "canary", "size": 1}, {"name": "half", "size": "50%"}, database]}));
    let mut targets = vec![
        target("a", "db"),
        Target { is_evidence: false, ..target("b", "") },
        Target { can_restart: false, ..target("c", "") },
    ];
    targets.extend(["d", "e", "f", "g"].map(|name| target(name, "")));
    let stages =
        preview(&staging.stages, &targets).into_iter().map(|(_, names)| names.concat().replace("Deployment/", ""));
    assert_eq!(stages.collect::<Vec<_>>(), ["d", "ef", "a", "bcg"]);
}

#[test]
fn a_deadlock_halts_rather_than_break_the_order_of_a_selector() {
    let mut run = Run::start(json!({"stages": [{"name": "database", "selector": {"matchLabels": {"tier": ""}}}]}));
    run.targets.iter_mut().for_each(|it| it.waits_for_other = true);
    run.targets.push(Target { holds_up_other: true, ..target("app", "web") });
    run.step(1, 0);
    assert_eq!(run.halt(), Some("Deadlock"));
}

#[test]
fn a_stage_with_a_size_waits_while_no_workload_can_restart() {
    let mut run = Run::start(json!({}));
    run.targets.iter_mut().for_each(|it| it.can_restart = false);
    assert_eq!(run.step(1, 0), StagePhase::Restarting);
    assert!(!run.change.has_reached(run.targets[1].id));
}
