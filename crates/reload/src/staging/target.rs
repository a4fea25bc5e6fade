//! A workload that a staged change affects, reduced to what the planning needs.

use pawl_api::selector::Labels;
use pawl_rollout::WorkloadId;

use super::health::Health;
use crate::cache::{Cache, Series};
use crate::model::staged_change::{is_of_version, member_hash};
use crate::model::{SeriesId, StagedChange};
use crate::state::{Delivery, StagedSource, StagingState, WorkloadState};

#[derive(Clone, Debug)]
pub(crate) struct Target<'a> {
    pub(super) id: &'a WorkloadId,
    pub(super) labels: &'a Labels,
    /// How a stage's `members` name it.
    pub(super) hash: String,
    /// Whether it has been compared with the present version. If not, its health may be that of an earlier restart.
    pub(super) is_compared: bool,
    /// How its new pods are doing. `None` while it waits for its restart.
    pub(super) health: Option<Health>,
    /// Whether it has replicas and was healthy before. If not, how it fares says nothing about the data.
    pub(super) is_evidence: bool,
    /// False if it is paused, frozen on its own or lacks a source, and so would keep a stage waiting.
    pub(super) can_restart: bool,
    /// Whether its template names a version of the source, and is not about to be rolled back.
    pub(super) is_pinned: bool,
    /// Whether it has got an earlier version, which was superseded before it was done.
    pub(super) has_unproven: bool,
    /// Whether that version has broken it.
    pub(super) is_broken: bool,
    /// Whether it also waits for another source's staged change to reach it.
    pub(super) waits_for_other: bool,
    /// Whether an older change of another source has reached it, and so waits for this one.
    pub(super) holds_up_other: bool,
}

impl<'a> Target<'a> {
    /// `None` if the present `version` of the series' source does not concern the workload.
    pub(crate) fn of(state: &'a WorkloadState, id: &SeriesId, version: &str, cache: &Cache) -> Option<Self> {
        let (consumer, staging, series) = (&state.consumer, state.memory.staging.as_deref()?, cache.staged.get(id));
        let (workload, source) = (&consumer.workload, staging.source(&id.source)?);
        let unproven = source.received.as_deref().filter(|it| series.is_unproven(it));
        let has_this =
            source.received == Some(series.id_of(version)) || unproven.is_some_and(|it| is_of_version(it, version));
        let has_unproven = unproven.is_some() && !has_this;
        // Pods are also unready in a rollout that goes well.
        let has_failed = unproven.is_some_and(|it| series.has_halted(it)) || state.memory.has_failed();
        let is_broken = has_unproven
            && has_failed
            && !staging.was_unhealthy
            && (workload.id.kind.is_declared() || !workload.looks_healthy());
        let (health, is_evidence) = match source.delivery {
            Delivery::Waiting if is_broken => (None, true),
            // Pawl's own restart for something else can make it unavailable for a moment.
            Delivery::Waiting => (None, !workload.is_unavailable() || (state.is_rolling() && !staging.was_unhealthy)),
            Delivery::Covered => (Some(Health::of(workload, None, cache)), true),
            Delivery::Restarted if has_this || has_unproven => {
                (Some(Health::of(workload, staging.restart.as_ref(), cache)), !staging.was_unhealthy)
            }
            Delivery::Recorded if has_this || has_unproven => (Some(Health::of(workload, None, cache)), true),
            // A halted change is not rolled back until this workload is.
            Delivery::RollingBack if series.current(version).is_some_and(StagedChange::is_halted) => (None, false),
            Delivery::RollingBack | Delivery::Restarted | Delivery::Recorded => return None,
        };
        // A declared kind without a number of replicas may have scaled to zero.
        let has_pods = workload.min_pods() > 0 || (workload.desired > 0 && cache.pods.of(workload).next().is_some());
        let hash = member_hash(&workload.id);
        let is_excused = series.current(version).is_some_and(|it| it.status.excused.contains(&hash));
        let others: Vec<(bool, &Series)> = other_changes(staging, id, &workload.id, cache).collect();
        let age = |it: &StagedChange| (it.spec.since.clone(), it.spec.source.clone());
        Some(Self {
            id: &workload.id,
            labels: &consumer.labels,
            hash,
            is_compared: staging.reflects(&id.source, version),
            health,
            is_evidence: is_evidence && has_pods && !is_excused,
            can_restart: !staging.is_blocked && (workload.blocked_by.is_none() || workload.evicts),
            is_pinned: consumer.pinned(&id.source).is_some() && source.delivery != Delivery::RollingBack,
            has_unproven,
            is_broken,
            waits_for_other: others.iter().any(|(has_reached, _)| !has_reached),
            holds_up_other: others
                .iter()
                .any(|(has_reached, other)| *has_reached && other.latest().map(age) < series.latest().map(age)),
        })
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.health.is_none()
    }

    /// Whether it can make up a stage's `size`. One that needs no restart for this version does not try it out.
    pub(super) fn counts(&self) -> bool {
        self.is_evidence && if self.is_waiting() { self.can_restart } else { !self.has_unproven }
    }

    pub(super) fn name(&self) -> String {
        format!("{}/{}", self.id.kind.name(), self.id.name)
    }
}

/// The workload's other staged changes, each with whether it has reached the workload.
fn other_changes<'c>(
    staging: &StagingState,
    id: &SeriesId,
    workload: &WorkloadId,
    cache: &'c Cache,
) -> impl Iterator<Item = (bool, &'c Series)> {
    let others = staging.sources.iter().filter(|it| it.id != id.source && it.delivery == Delivery::Waiting);
    others.filter_map(move |StagedSource { id: source, version, .. }| {
        let series = cache.staged.get(&SeriesId { source: source.clone(), ..id.clone() });
        Some((series.has_reached(version.as_deref()?, workload), series))
    })
}
