//! Decides the next write for the changes of one source under one policy: begin one, move it on, end it, or prune.

use jiff::Timestamp;
use pawl_api::condition::{READY, Readiness};
use pawl_api::staged_change::{Phase, StagedChangeSpec, StagedChangeStatus};
use serde_json::Value;

use super::progress::{Situation, advance, conclude};
use super::target::Target;
use crate::cache::{Cache, PromQuery, Reading, Series, View};
use crate::model::{Content, SeriesId, SourceKind, StagedChange, Staging};
use crate::state::WorkloadState;

/// How many changes of one source are kept.
const MAX_CHANGES: usize = 10;
/// The reason of a change that is superseded although the data is the same.
const POLICY_CHANGED: &str = "PolicyChanged";

#[derive(Debug)]
pub(crate) enum Action {
    Create(Value),
    /// Replaces the status of the latest change.
    SetStatus(Box<StagedChangeStatus>),
    /// Deletes an old change, by its path and uid.
    Delete(String, String),
    /// Reads the source again.
    Read,
}

#[derive(Debug, Default)]
pub(crate) struct SeriesPlan {
    pub(crate) action: Option<Action>,
    /// Whether too little is known to judge the latest change.
    pub(crate) is_undecided: bool,
    pub(crate) requeue_at: Option<Timestamp>,
    /// Whether the health of pods matters now, and the answers to `abortWhen`.
    pub(crate) is_running: bool,
    /// The pods have to be listed, and the query asked, after this time.
    pub(crate) needs_checks_after: Option<Timestamp>,
}

impl From<Action> for SeriesPlan {
    fn from(action: Action) -> Self {
        Self { action: Some(action), ..Self::default() }
    }
}

/// `workloads` are those that the policy governs. `are_reconciled` is false while one of them awaits a reconcile.
pub(crate) fn plan_series(
    id: &SeriesId,
    workloads: &[&WorkloadState],
    are_reconciled: bool,
    cache: &Cache,
    now: Timestamp,
) -> SeriesPlan {
    let (plan, changes) = (plan_latest(id, workloads, are_reconciled, cache, now), &cache.staged.get(id).changes);
    let surplus = changes.values().rev().skip(MAX_CHANGES).find(|it| !it.is_deleting);
    SeriesPlan { action: plan.action.or(surplus.map(|it| Action::Delete(it.path(), it.subject.uid.clone()))), ..plan }
}

fn plan_latest(
    id: &SeriesId,
    workloads: &[&WorkloadState],
    are_reconciled: bool,
    cache: &Cache,
    now: Timestamp,
) -> SeriesPlan {
    let series = cache.staged.get(id);
    let unfinished = series.latest().filter(|it| !it.status.is_finished());
    let states = workloads.iter().filter_map(|it| it.memory.staging.as_deref());
    let sources: Vec<_> = states.filter_map(|it| Some((it, it.source(&id.source)?))).collect();
    if sources.is_empty() {
        let ended = unfinished.filter(|_| are_reconciled);
        return ended
            .map(|it| supersede(it, POLICY_CHANGED, "The policy no longer stages it for any workload", now))
            .unwrap_or_default();
    }
    // While the policy is invalid or the source is missing, all stays as it is.
    let policy = cache.policies.get(&id.namespace, &id.policy);
    let staging = policy.and_then(|policy| policy.valid_staging());
    let (Some(staging), View::Read(reading @ Reading { content: Some(content), .. })) =
        (staging, cache.sources.view(&id.namespace, &id.source))
    else {
        return SeriesPlan::default();
    };
    let Some(version) = policy.and_then(|policy| cache.staged_version(policy, &id.namespace, &id.source)) else {
        return SeriesPlan::default();
    };
    let is_compared = sources.iter().all(|(state, source)| source.is_settled && state.reflects(&id.source, &version));
    let targets: Vec<Target> = workloads.iter().filter_map(|it| Target::of(it, id, &version, cache)).collect();
    let is_complete = are_reconciled && is_compared && !reading.outdated;

    let current = series.current(&version);
    if let Some(change) = current.filter(|it| !it.status.is_finished()) {
        if !change.status.stages.is_empty() && change.status.stages_hash != staging.stages_hash {
            return supersede(change, POLICY_CHANGED, "The policy's stages have changed, so they begin again", now);
        }
        return move_on(change, id, staging, content, &targets, is_complete, cache, now);
    }
    let is_needed = current.is_none() && targets.iter().any(Target::is_waiting);
    match unfinished {
        _ if !is_complete || (unfinished.is_none() && !is_needed) => SeriesPlan::default(),
        // Another instance may have staged newer data than this one has read.
        _ if reading.started <= series.fresh_after => Action::Read.into(),
        Some(change) if version.starts_with(change.spec.data_version()) => {
            supersede(change, POLICY_CHANGED, "Pinning has been switched, so the stages begin again", now)
        }
        Some(change) if is_needed => supersede(change, "Superseded", "Newer data has replaced it", now),
        Some(change) => supersede(change, "Reverted", "The data has gone back", now),
        None => Action::Create(id.manifest(&next_spec(id, series, version, now), &content.uid)).into(),
    }
}

fn supersede(change: &StagedChange, reason: &'static str, message: &str, now: Timestamp) -> SeriesPlan {
    let status =
        conclude(change.status.clone(), Phase::Superseded, &Readiness::not_ready(reason, message), change, now);
    Action::SetStatus(status.into()).into()
}

fn has_reason(change: &StagedChange, reason: &str) -> bool {
    change.status.conditions.get(READY).is_some_and(|it| it.reason == reason)
}

fn next_spec(id: &SeriesId, series: &Series, version: String, now: Timestamp) -> StagedChangeSpec {
    // Otherwise a Secret that changes often would never reach its deadline.
    let continued = series.latest().filter(|it| has_reason(it, "Superseded") && it.status.halt.is_none());
    let since = continued.map_or_else(|| format!("{now:.0}"), |it| it.spec.since.clone());
    let (policy, source) = (id.policy.clone(), id.source.to_string());
    StagedChangeSpec { policy, source, version, serial: series.next_serial(), since, ..Default::default() }
}

#[allow(clippy::too_many_arguments, reason = "it gathers them into one struct")]
fn move_on(
    change: &StagedChange,
    id: &SeriesId,
    staging: &Staging,
    content: &Content,
    targets: &[Target<'_>],
    is_complete: bool,
    cache: &Cache,
    now: Timestamp,
) -> SeriesPlan {
    let (series, version) = (cache.staged.get(id), change.spec.data_version());
    let halted_before = series.changes.values().nth_back(1).filter(|it| it.status.halt.is_some());
    let deleted = series.halt();
    let query = staging.abort_when.clone().map(|text| PromQuery { namespace: id.namespace.clone(), text });
    let step = advance(&Situation {
        change,
        staging,
        targets,
        is_complete,
        is_secret: id.source.kind == SourceKind::Secret,
        is_promoted: content.is_promoted,
        is_aborted: change.spec.abort || content.is_aborted,
        had_halted: deleted.is_some_and(|it| it.version.starts_with(version))
            || halted_before.is_some_and(|it| it.spec.data_version() == version && has_reason(it, POLICY_CHANGED)),
        follows_halt: halted_before.is_some(),
        pods: cache.checks.pods.get(&id.namespace),
        answer: query.and_then(|query| cache.checks.answers.get(&query)),
        now,
    });
    let phase = step.status.as_ref().and_then(|it| it.phase);
    SeriesPlan {
        // Without a new status, a halt that someone has ended is waiting for the pods.
        is_running: !matches!(phase, Some(Phase::Halted | Phase::RolledBack | Phase::Done)),
        is_undecided: step.status.is_none(),
        action: step.status.filter(|it| *it != change.status).map(|it| Action::SetStatus(it.into())),
        requeue_at: step.requeue_at,
        needs_checks_after: step.needs_checks_after,
    }
}
