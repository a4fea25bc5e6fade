//! `pawl why` for a workload: its state, and what a change to each of its sources does.

use std::collections::BTreeSet;

use pawl_api::finding::{Finding, Health};
use pawl_core::{Error, Meta};
use pawl_rollout::{Kind, WorkloadId};

use super::{describe::about, inspector::Inspector};
use crate::cache::View;
use crate::events;
use crate::model::{Consumer, Interest, SourceId, SourceKind};
use crate::reloader::lint;

impl Inspector<'_> {
    /// A workload that does not exist is an error for which [`Error::is_not_found`] holds.
    pub async fn explain(&mut self, kind: Kind, name: &str) -> Result<Finding, Error> {
        let mut id = WorkloadId::new(&self.namespace, kind, name);
        let reply = self.kube.get(&id.path()).await?;
        let (settings, mut details) = (self.cache.settings.clone(), Vec::new());
        let own = Consumer::parse(kind, &Meta::of(&reply.json)?, &reply.json, &settings)?;
        if let Some(partner) = self.acting_partner(&id) {
            details.push(format!("By workloadRef it is one workload with {partner}, which has the receipt"));
            id = partner;
        }
        self.list_sources().await?;
        self.read_sources(|it| it.workload.id == id).await?;
        self.read_containers(|it| it.workload.id == id).await?;
        self.read_blockers(|it| it.workload.id == id).await?;
        let (consumer, lints) =
            (self.consumers.get(&id).unwrap_or(&own), lint(&serde_json::from_str(&reply.json)?, &settings.keys));
        let untracked = |message: &str| Finding::new(about(&id), Health::Problem, "NotTracked", message);
        let mut finding = match kind {
            _ if !self.serves(&id.namespace) => untracked("The operator does not serve its namespace")
                .then("See the operator's --namespaces, --namespaces-to-ignore and --namespace-selector"),
            Kind::ROLLOUT if !settings.restarts(kind) => {
                untracked("The operator does not watch Argo Rollouts").then("Pass it --is-Argo-Rollouts=true")
            }
            _ if !settings.restarts(kind) => {
                untracked("The operator ignores its kind").then("See the operator's --ignored-workload-types")
            }
            _ if consumer.is_delegated && !kind.is_batch() => {
                untracked("An object of a declared kind manages it").then("Ask about that object")
            }
            _ if consumer.is_delegated => {
                untracked("A Job of a CronJob or of a ScaledJob is never run again").then("Ask about its owner")
            }
            _ if self.is_tracked(consumer) => self.finding(consumer, &self.receipt_of(consumer)),
            _ if consumer.rules.opts_out() && lints.is_empty() => {
                untracked(&format!("It has opted out: {} is false, which no policy overrides", settings.keys.auto))
                    .then("Remove that annotation, or set it to true")
            }
            _ if lints.is_empty() => untracked("It has not opted in").then(format!(
                "kubectl -n {} annotate {}/{name} {}=true",
                id.namespace,
                kind.name().to_lowercase(),
                settings.keys.auto
            )),
            _ => untracked("It has not opted in, although it has an annotation that tries to")
                .then("Correct that annotation"),
        };
        if !lints.is_empty() {
            finding.health = Health::Problem;
        }
        let other = consumer.other_restarter.filter(|_| self.is_tracked(consumer));
        details.extend(other.map(|name| format!("Both Pawl and {name} restart it, so it rolls twice. Switch one off")));
        details.extend(lints.into_iter().map(|it| it.message));
        details.extend(settings.adopt_only.then(|| "Restarts are off: the operator runs with --adopt-only".into()));
        details.extend(consumer.policy.iter().map(|policy| format!("The ReloadPolicy {} governs it", policy.name)));
        if finding.state != "NotTracked" {
            let receipt = self.receipt_of(consumer);
            let comparison = self.compare(consumer, &receipt);
            let recorded = comparison.kept.keys().filter_map(|it| it.parse().ok());
            let sources: BTreeSet<SourceId> = recorded.chain(consumer.references.ids().cloned()).collect();
            details.extend(sources.iter().map(|source| {
                format!("{source}: {}", self.effect_of_change(consumer, source, comparison.hot.contains(source)))
            }));
            details.extend(sources.iter().filter_map(|source| self.describe_pin(consumer, source)));
            details.extend(receipt.restart.map(|it| {
                format!("Its last restart was at {}, for {}", it.stamp, events::list(it.cause.iter().chain(&it.note)))
            }));
        }
        finding.details.extend(details);
        Ok(Finding { kind: kind.name().into(), name: name.into(), ..finding })
    }

    fn describe_pin(&self, consumer: &Consumer, id: &SourceId) -> Option<String> {
        let version = consumer.pinned(id)?;
        let newest = self.cache.sources.content(&consumer.workload.id.namespace, id).map(|it| it.pin_version());
        Some(match newest.filter(|newest| newest != version) {
            Some(newest) => {
                format!("{id} is pinned to the version {version}. The newest is {newest}: see `pawl diff {id}`")
            }
            None => format!("{id} is pinned to the version {version}"),
        })
    }

    fn acting_partner(&self, id: &WorkloadId) -> Option<WorkloadId> {
        let idle = &self.consumers.get(id).filter(|it| it.is_delegated && it.unlinked.is_some())?.workload;
        let is_partner = |other: &&Consumer| match id.kind {
            Kind::ROLLOUT => {
                other.workload.id.kind == Kind::DEPLOYMENT
                    && idle.template_from.as_deref() == Some(&other.workload.id.name)
            }
            _ => other.workload.template_from.as_deref() == Some(&id.name),
        };
        self.consumers.values().find(is_partner).map(|it| it.workload.id.clone())
    }

    /// What a change to one source does to the workload.
    fn effect_of_change(&self, consumer: &Consumer, id: &SourceId, is_hot: bool) -> String {
        let (settings, namespace) = (&self.cache.settings, &*consumer.workload.id.namespace);
        let content = match self.cache.sources.view(namespace, id) {
            View::Read(reading) => reading.content.as_ref(),
            View::Unread | View::Unavailable => None,
        };
        let source_meta = self.cache.sources.source_meta(namespace, id);
        let cause = match consumer.interest(id) {
            _ if id.kind == SourceKind::SecretProviderClass && !settings.csi => {
                "the operator lacks --enable-csi-integration".into()
            }
            _ if !settings.follows(id.kind) => "the operator's --resources-to-ignore names its kind".into(),
            _ if consumer.rules.excludes(id) => "the workload's exclude annotation names it".into(),
            _ if consumer.policy.as_ref().is_some_and(|it| it.ignores(id, content.map(|it| &it.labels))) => {
                "the policy ignores it".into()
            }
            None if consumer.workload.is_suspended => {
                "the CronJob is suspended, and no reload annotation names it".into()
            }
            None => "no annotation covers it".into(),
            Some(_) if source_meta.is_some_and(|it| it.ignored) => {
                format!("it has the annotation {}, or --resource-label-selector leaves it out", settings.keys.ignore)
            }
            Some(Interest::IfMatched) if source_meta.is_some_and(|it| !it.matched) => {
                format!("it lacks the annotation {}=true", settings.keys.r#match)
            }
            Some(interest) => {
                let usage = consumer.references.get(id).filter(|_| interest != Interest::Named);
                let keys = usage.and_then(|usage| usage.keys.list());
                let is_unused = |key: &&str| usage.is_some_and(|usage| !usage.keys.include(key));
                let unused = content.iter().flat_map(|it| it.keys()).filter(is_unused);
                let which = match keys {
                    None => "any key".into(),
                    Some([key]) => format!("the key {key}"),
                    Some(keys) => format!("the keys {}", events::list(keys)),
                };
                let effect = match consumer.workload.id.kind.is_batch() {
                    _ if is_hot => "is hot reloaded",
                    _ if content
                        .zip(consumer.policy.as_ref())
                        .is_some_and(|(it, policy)| policy.stages(id, &it.labels)) =>
                    {
                        "restarts it in its stage"
                    }
                    true => "runs it again",
                    false => "restarts it",
                };
                let unused = Some(events::list(unused.take(20))).filter(|it| !it.is_empty());
                let remark = match self.cache.sources.view(namespace, id) {
                    View::Unavailable => Some(". It cannot be read".into()),
                    _ if source_meta.is_none() => Some(". It was not found".into()),
                    _ => unused.map(|keys| format!(". The pod does not use {keys}")),
                };
                return format!("a change to {which} {effect}{}", remark.unwrap_or_default());
            }
        };
        format!("a change does nothing, because {cause}")
    }
}
