//! Describes what holds changes back: stages, halts and freezes.

use std::collections::BTreeSet;
use std::time::Instant;

use pawl_api::condition::READY;
use pawl_api::finding::{Finding, Health};
use pawl_core::{Error, EventOrigin, Freeze, Meta, NamespaceFreeze, Resource, WatchEvent, if_found};
use pawl_rollout::WorkloadId;

use super::inspector::Inspector;
use crate::events;
use crate::model::{Consumer, Receipt, SeriesId, SourceId, StagedChange};
use crate::reconcile::{Decision, Wait};
use crate::staging::{Target, preview};
use crate::state::WorkloadState;

impl Inspector<'_> {
    /// Reads the freezes of the namespaces in scope and of the cluster. One that may not be read is only noted.
    pub async fn read_freezes(&mut self, operator_namespace: &str) -> Result<(), Error> {
        let (scope, origin) = (self.namespace.clone(), EventOrigin::List { started: Instant::now() });
        let freezes = &mut self.cache.freezes;
        let mut add = |meta: Meta, json: &str| {
            Freeze::parse(&meta, json, operator_namespace).map(|it| freezes.apply("", WatchEvent::Seen(it, origin)))
        };
        let mut outcomes = Vec::new();
        if scope.is_empty() {
            outcomes.push(self.kube.for_each(&Freeze::query(""), &mut add).await);
        }
        for namespace in [&*scope, operator_namespace].into_iter().filter(|_| !scope.is_empty()) {
            let reply = if_found(self.kube.get(&Resource::CONFIG_MAPS.object(namespace, Freeze::NAME)).await);
            outcomes.push(reply.and_then(|reply| Ok(reply.map_or(Ok(()), |it| add(Meta::of(&it.json)?, &it.json))?)));
        }
        for error in outcomes.into_iter().filter_map(Result::err) {
            self.freeze_error = Some(if error.is_permanent() { error } else { return Err(error) });
        }
        Ok(())
    }

    /// The freezes of namespaces and of the cluster that are in force.
    pub fn freezes(&self) -> impl Iterator<Item = &NamespaceFreeze> {
        self.cache.freezes.iter().filter(|it| it.freeze.holds(self.kube.now().time))
    }

    /// The StagedChange that delivers the present data of a source to a workload.
    pub(super) fn staged_change(&self, consumer: &Consumer, source: &SourceId) -> Option<&StagedChange> {
        let (namespace, policy) = (consumer.workload.id.namespace.clone(), consumer.policy.as_ref()?.name.clone());
        let version =
            self.cache.sources.content(&namespace, source)?.version(self.cache.keyring.current(), &namespace, source);
        let is_current = |it: &&StagedChange| it.spec.data_version() == version && !it.is_superseded();
        self.cache.staged.get(&SeriesId { namespace, policy, source: source.clone() }).latest().filter(is_current)
    }

    /// Why the change of `source` has halted for a workload, if it has.
    pub(super) fn halt(&self, consumer: &Consumer, source: &SourceId) -> Option<String> {
        let staged = self.staged_change(consumer, source).filter(|it| it.is_halted());
        let message = staged.and_then(|it| Some(it.status.conditions.get(READY)?.message.clone()));
        message.or_else(|| match self.plan(consumer, &self.receipt_of(consumer)).decision {
            Decision::Wait(Wait::Halted(halted)) if halted == *source => {
                Some(format!("The change of {source} has halted"))
            }
            _ => None,
        })
    }

    /// The tracked workloads that are waiting for a change of `source`, each with its other waiting changes.
    pub async fn waiting_for(
        &mut self,
        source: &SourceId,
    ) -> Result<Vec<(WorkloadId, Option<Freeze>, Vec<SourceId>)>, Error> {
        self.list_sources().await?;
        self.read_sources(|it| it.interest(source).is_some()).await?;
        let describe = |consumer: &Consumer| {
            let comparison = self.compare(consumer, &self.receipt_of(consumer));
            let mut pending: BTreeSet<SourceId> = comparison.changed.into_keys().chain(comparison.due).collect();
            // Without Pawl's key, a change that the operator has not marked cannot be seen.
            let is_waiting =
                pending.remove(source) || (!self.has_key && comparison.kept.contains_key(&source.to_string()));
            is_waiting.then(|| {
                (consumer.workload.id.clone(), consumer.freeze.as_deref().cloned(), pending.into_iter().collect())
            })
        };
        Ok(self.tracked().filter_map(describe).collect())
    }

    /// How each policy would stage a change of `source`. `receipts` are those of the workloads that may use it.
    pub(super) fn preview_stages(&self, source: &SourceId, receipts: &[(&Consumer, &Receipt)]) -> Vec<Finding> {
        let state = |(consumer, receipt): &(&Consumer, &Receipt)| {
            let mut state = WorkloadState::for_inspection((*consumer).clone(), receipt, Instant::now());
            state.memory = self.plan(consumer, receipt).next;
            state
        };
        let states: Vec<WorkloadState> = receipts.iter().map(state).collect();
        let policies = self.cache.policies.staging_in(&self.namespace);
        let previews = policies.filter_map(|policy| {
            let id =
                SeriesId { namespace: self.namespace.clone(), policy: policy.name.clone(), source: source.clone() };
            let version = self.cache.staged_version(policy, &self.namespace, source)?;
            let governed = states.iter().filter(|it| it.consumer.policy_ref() == Some(&policy.reference));
            let targets: Vec<Target> = governed.filter_map(|it| Target::of(it, &id, &version, &self.cache)).collect();
            let stages = preview(&policy.valid_staging()?.stages, &targets);
            let (count, first) = (stages.len(), events::list(stages.first()?.1.iter().take(3)).to_lowercase());
            let message =
                format!("{source} goes in {count} stage{}, beginning with {first}", if count == 1 { "" } else { "s" });
            let details =
                stages.iter().map(|(stage, names)| format!("{}: {}", stage.name, events::list(names))).collect();
            Some(Finding {
                details,
                ..Finding::new([&self.namespace, "ReloadPolicy", &policy.name], Health::Busy, "Staged", message)
            })
        });
        previews.collect()
    }
}
