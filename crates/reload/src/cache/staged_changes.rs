//! The index of all StagedChanges, by policy and source.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use pawl_api::policy::HaltedChange;
use pawl_api::staged_change::Phase;
use pawl_core::{Error, ShortHash, WatchEvent};
use pawl_rollout::WorkloadId;

use super::sources::ReadSequence;
use crate::model::staged_change::change_id;
use crate::model::{SeriesId, SourceId, SourceKind, StagedChange};

/// The changes that one policy has staged for one source.
#[derive(Clone, Default)]
pub(crate) struct Series {
    /// By serial.
    pub(crate) changes: BTreeMap<i64, StagedChange>,
    /// Only a read that started after this can show that the source differs from the latest change.
    pub(crate) fresh_after: ReadSequence,
    /// Whether this instance has decided to halt the latest change, and the watch has yet to show that.
    pub(crate) is_halting: bool,
    /// A change that was deleted while it was halted.
    deleted_halt: Option<HaltedChange>,
}

impl Series {
    pub(crate) fn latest(&self) -> Option<&StagedChange> {
        self.changes.values().next_back()
    }

    /// The change that delivers `version`, unless it has yet to be created.
    pub(crate) fn current(&self, version: &str) -> Option<&StagedChange> {
        self.latest().filter(|it| it.spec.version == version && !it.is_superseded())
    }

    pub(crate) fn next_serial(&self) -> i64 {
        let next = self.latest().map_or(1, |it| it.spec.serial.saturating_add(1));
        self.deleted_halt.as_ref().map_or(next, |it| it.serial.max(next))
    }

    /// The id that the change of `version` has, or is about to get.
    pub(crate) fn id_of(&self, version: &str) -> String {
        self.current(version).map_or_else(|| change_id(self.next_serial(), version), StagedChange::id)
    }

    /// Whether the change with this id has come since the last one that was done. Its data is then unproven.
    pub(crate) fn is_unproven(&self, id: &str) -> bool {
        let mut unfinished = self.changes.values().rev().take_while(|it| it.status.phase != Some(Phase::Done));
        unfinished.any(|it| it.id() == id) || self.is_deleted_halt(id)
    }

    pub(crate) fn has_reached(&self, version: &str, workload: &WorkloadId) -> bool {
        !self.is_halting && self.current(version).is_some_and(|it| it.has_reached(workload))
    }

    /// Whether the change with this id has halted, even if it has been superseded or deleted since.
    pub(crate) fn has_halted(&self, id: &str) -> bool {
        self.is_deleted_halt(id) || self.changes.values().any(|it| it.status.halt.is_some() && it.id() == id)
    }

    fn is_deleted_halt(&self, id: &str) -> bool {
        self.deleted_halt.as_ref().is_some_and(|it| change_id(it.serial, &it.version) == id)
    }

    /// The halt that is in force.
    pub(crate) fn halt(&self) -> Option<HaltedChange> {
        self.deleted_halt.clone().or_else(|| halt_of(self.latest()?))
    }
}

fn halt_of(change: &StagedChange) -> Option<HaltedChange> {
    let (source, version) = (change.spec.source.clone(), change.spec.version.clone());
    change.is_halted().then_some(HaltedChange { source, version, serial: change.spec.serial })
}

#[derive(Clone, Default)]
pub(crate) struct StagedChanges {
    all: BTreeMap<SeriesId, Series>,
    /// Stands in for a series that has no change yet.
    empty: Series,
    listed: HashSet<Arc<str>>,
    /// Why StagedChanges cannot be listed or created, if that is so.
    pub(crate) error: Option<Error>,
}

impl StagedChanges {
    pub(crate) fn knows(&self, namespace: &str) -> bool {
        self.listed.contains("") || self.listed.contains(namespace)
    }

    pub(crate) fn get(&self, id: &SeriesId) -> &Series {
        self.all.get(id).unwrap_or(&self.empty)
    }

    /// Returns whether that has changed anything.
    pub(crate) fn set_halting(&mut self, id: &SeriesId, is_halting: bool) -> bool {
        self.all.get_mut(id).is_some_and(|series| std::mem::replace(&mut series.is_halting, is_halting) != is_halting)
    }

    /// Takes up a halt from a policy's status, in case its StagedChange has been deleted.
    pub(crate) fn recall(&mut self, id: SeriesId, halt: HaltedChange) {
        let series = self.all.entry(id).or_default();
        if !series.changes.values().any(|it| it.status.phase.is_some() && it.spec.serial >= halt.serial) {
            series.deleted_halt.get_or_insert(halt);
        }
    }

    /// How many changes are in a phase, in the namespaces that `is_served`.
    pub(crate) fn count(&self, phase: Phase, is_served: impl Fn(&str) -> bool) -> usize {
        let is_in_phase = |series: &Series| series.latest().is_some_and(|it| it.status.phase == Some(phase));
        self.all.iter().filter(|(id, series)| is_in_phase(series) && is_served(&id.namespace)).count()
    }

    /// The series of one namespace, or all if `scope` is empty.
    pub(crate) fn in_scope(&self, scope: &str) -> impl Iterator<Item = (&SeriesId, &Series)> {
        let source = SourceId::new(SourceKind::ConfigMap, "");
        let first = SeriesId { namespace: scope.into(), policy: String::new(), source };
        self.all.range(first..).take_while(move |(id, _)| scope.is_empty() || *id.namespace == *scope)
    }

    /// Applies a watch event, and returns the series that it has changed. `sequence` numbers the last read.
    pub(crate) fn apply(
        &mut self,
        scope: &Arc<str>,
        event: WatchEvent<Box<StagedChange>>,
        sequence: ReadSequence,
    ) -> Vec<SeriesId> {
        match event {
            WatchEvent::Seen(change, _) => {
                let Some(id) = change.series() else { return Vec::new() };
                let series = self.all.entry(id.clone()).or_default();
                series.deleted_halt.take_if(|it| change.status.phase.is_some() && it.serial <= change.spec.serial);
                // Whoever has created a change, or superseded one, may have read newer data than this instance.
                let earlier = series.changes.get(&change.spec.serial).filter(|it| it.subject.uid == change.subject.uid);
                if earlier.is_none_or(|it| it.is_superseded() != change.is_superseded()) {
                    series.fresh_after = sequence;
                }
                series.changes.insert(change.spec.serial, *change);
                vec![id]
            }
            WatchEvent::Deleted(change) => {
                self.remove(&change.subject.namespace, |it| it.subject.uid == change.subject.uid)
            }
            WatchEvent::Listed(present) => {
                self.listed.insert(scope.clone());
                self.error = None;
                self.remove(scope, |it| !present.contains(&ShortHash::of(&it.subject.uid)))
            }
            WatchEvent::Failed(error) => {
                self.error = Some(error).filter(Error::is_permanent);
                Vec::new()
            }
            WatchEvent::Resumed => Vec::new(),
        }
    }

    fn remove(&mut self, scope: &str, is_gone: impl Fn(&StagedChange) -> bool) -> Vec<SeriesId> {
        let touched = self.in_scope(scope).filter(|(_, series)| series.changes.values().any(&is_gone));
        let ids: Vec<SeriesId> = touched.map(|(id, _)| id.clone()).collect();
        for id in &ids {
            let Some(mut series) = self.all.remove(id) else { continue };
            series.deleted_halt = series.latest().filter(|it| is_gone(it)).and_then(halt_of).or(series.deleted_halt);
            series.changes.retain(|_, change| !is_gone(change));
            if !series.changes.is_empty() || series.deleted_halt.is_some() {
                self.all.insert(id.clone(), series);
            }
        }
        ids
    }
}
