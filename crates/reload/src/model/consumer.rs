//! A consumer is a workload together with its annotations, its policy and the sources that it uses.

use std::{sync::Arc, time::Duration};

use pawl_api::annotations::{ANNOUNCED, RECEIPT, VERSIONS};
use pawl_api::duration;
use pawl_api::pinning::Versions;
use pawl_api::policy::Port;
use pawl_api::selector::Labels;
use pawl_core::{Freeze, Meta, ShortHash, WriteTime};
use pawl_rollout::{Kind, Method, PodOwner, TemplateSet, Workload, stamp};

use super::annotations::{Interest, Rules};
use super::job_manifest;
use super::pod::other_restarters::other_restarter;
use super::pod::references::References;
use super::pod::spec::{PodSpec, containers_hash};
use super::policy::spec::{HotReloadSpec, Policy};
use super::receipt::ParsedReceipt;
use super::settings::Settings;
use super::source::Content;
use super::source_id::{SourceId, SourceKind};

#[derive(Clone, Debug)]
pub(crate) struct Consumer {
    pub(crate) workload: Workload,
    pub(crate) labels: Labels,
    pub(crate) rules: Rules,
    /// The policy that governs it. Parsing leaves this empty, and the cache fills it in.
    pub(crate) policy: Option<Arc<Policy>>,
    /// Sources with an undelivered change from before it lost its policy. They still get their restart.
    pub(crate) owed: Vec<SourceId>,
    /// The annotation that records which hot reload variable Pawl has added to the template.
    pub(crate) added_env: Option<Box<str>>,
    pub(crate) references: References,
    /// The versions that its template names.
    pub(crate) versions: Versions,
    /// A hash of its template's containers and volumes.
    pub(crate) pod_spec: ShortHash,
    /// The text of the receipt annotation.
    pub(crate) receipt: Option<Arc<str>>,
    /// Whether the receipt was copied from a Job that Pawl created, as a restore from a backup does.
    pub(crate) has_copied_receipt: bool,
    /// This version was written no earlier than this.
    pub(crate) written: WriteTime,
    /// Its `pause-period`, or an error if that is not a duration.
    pub(crate) pause: Option<Result<Duration, ()>>,
    /// The freeze that its own labels ask for.
    pub(crate) freeze: Option<Box<Freeze>>,
    /// Another tool that restarts it too.
    pub(crate) other_restarter: Option<&'static str>,
    /// The Unix time at which Reloader says it was paused.
    pub(crate) paused_at: Option<i64>,
    /// Whether Pawl leaves it to another object: its CronJob, its ScaledJob, its owner of a declared kind, or its
    /// `workloadRef` partner.
    pub(crate) is_delegated: bool,
    /// The workload as it was read, if it has since been [linked](crate::model::workload_ref) to another.
    pub(crate) unlinked: Option<Box<Consumer>>,
}

impl Consumer {
    pub(crate) fn parse(kind: Kind, meta: &Meta, json: &str, settings: &Settings) -> serde_json::Result<Self> {
        let ((mut workload, templates), mut specs) = (Workload::parse(kind, meta, json)?, Vec::new());
        for template in &templates {
            match serde_json::from_str::<PodSpec>(template.spec.get()) {
                Ok(spec) => specs.push((template.pointer, spec)),
                // A CRD may let anything through.
                Err(_) if kind.is_declared() => workload.mark_bad_template(template.pointer),
                Err(error) => return Err(error),
            }
        }
        let (first_spec, mut template) = (templates.first().map_or("{}", |it| it.spec.get()), Meta::default());
        // The first template's annotation counts if several have the same key.
        templates.into_iter().rev().for_each(|it| template.annotations.extend(it.metadata.annotations));
        // What a CronJob or an object of a declared kind makes has its annotations. Only that owner is restarted.
        let owner = meta.controller().and_then(|owner| Kind::find(&owner.api_version, &owner.kind));
        // KEDA's Jobs do work that must not be repeated, and it starts the next ones on the new data.
        let is_of_keda =
            meta.controller().is_some_and(|it| it.kind == "ScaledJob" && it.api_version.starts_with("keda.sh/"));
        let is_spawned = is_of_keda
            || owner.is_some_and(|owner| match kind {
                Kind::JOB => owner == Kind::CRON_JOB,
                _ => owner.spec().pods == PodOwner::Descendant && !kind.is_batch() && !kind.is_declared(),
            });
        let rules = Rules::parse(meta, &template, settings, settings.auto_reload_all && !kind.is_batch());
        let rules = if kind.is_batch() { rules } else { rules.with_wave(meta) };
        let paused_at = meta.annotation(&settings.keys.paused_at).filter(|_| kind == Kind::DEPLOYMENT);
        let versions = Versions::parse(template.annotation(VERSIONS).filter(|_| !kind.is_batch()), &meta.namespace);
        Ok(Self {
            labels: Labels::new(&meta.labels),
            policy: None,
            owed: Vec::new(),
            added_env: template.annotation(ANNOUNCED).map(Box::from),
            rules: if is_spawned { Rules::default() } else { rules },
            references: References::of_templates(specs.iter().map(|(pointer, spec)| (*pointer, spec))),
            pod_spec: match versions.0.is_empty() && !settings.pinning {
                true => ShortHash::of(""),
                false => containers_hash(first_spec)?,
            },
            versions,
            receipt: meta.annotation(RECEIPT).map(Arc::from),
            has_copied_receipt: kind.spec().restart == Method::RecreateJob
                && job_manifest::is_copy_of_successor(meta, json),
            written: WriteTime { second: meta.written().map_or(0, |time| time.as_second()), version: meta.version() },
            pause: meta.annotation(&settings.keys.pause_period).map(|period| duration::parse(period).map_err(drop)),
            other_restarter: other_restarter(meta, &template),
            freeze: Freeze::of_workload(meta),
            paused_at: paused_at.map(|time| stamp::time(time).map_or(0, |time| time.as_second())),
            is_delegated: is_spawned,
            unlinked: None,
            workload,
        })
    }

    /// What its receipt annotation holds.
    pub(crate) fn stored(&self) -> ParsedReceipt {
        ParsedReceipt::read(self.receipt.as_deref().filter(|_| !self.has_copied_receipt), &self.workload.uid)
    }

    /// Whether a policy can govern it.
    pub(crate) fn accepts_policy(&self) -> bool {
        !self.workload.id.kind.is_batch() && !self.is_delegated && !self.rules.opts_out()
    }

    /// How long its restarts wait.
    pub(crate) fn pause_period(&self) -> Option<Duration> {
        self.pause?.ok().filter(|period| !period.is_zero())
    }

    pub(crate) fn opts_in(&self) -> bool {
        self.rules.opts_in() || self.policy.is_some()
    }

    /// Whether, and why, it follows a source of its namespace, going by the source's name alone.
    /// A pinned source counts until it has been unpinned, or later edits of it would reach no pod.
    pub(crate) fn interest(&self, id: &SourceId) -> Option<Interest> {
        self.own_interest(id).or_else(|| self.pinned(id).map(|_| Interest::Referenced))
    }

    fn own_interest(&self, id: &SourceId) -> Option<Interest> {
        let interest =
            self.rules.interest(id, self.references.get(id).is_some(), self.policy.is_some() || self.owed.contains(id));
        let interest = interest.filter(|it| *it == Interest::Named || !self.workload.is_suspended);
        interest.filter(|_| !self.policy.as_ref().is_some_and(|policy| policy.ignores(id, None)))
    }

    /// Whether the source's own annotations and labels agree with that interest.
    pub(crate) fn admits(&self, interest: Interest, id: &SourceId, content: &Content) -> bool {
        self.pinned(id).is_some() || self.is_followed(interest, id, content)
    }

    fn is_followed(&self, interest: Interest, id: &SourceId, content: &Content) -> bool {
        interest.admits(&content.source_meta)
            && !self.policy.as_ref().is_some_and(|it| it.ignores(id, Some(&content.labels)))
    }

    /// The version of a source that its template names, if its pods refer to that source.
    pub(crate) fn pinned(&self, id: &SourceId) -> Option<&str> {
        let is_used = || id.kind == SourceKind::ConfigMap && !self.is_delegated && self.references.get(id).is_some();
        self.versions.get(&id.name).filter(|_| is_used())
    }

    pub(crate) fn has_pins(&self) -> bool {
        self.references.ids().any(|id| self.pinned(id).is_some())
    }

    pub(crate) fn policy_pins(&self) -> bool {
        self.policy.as_ref().is_some_and(|policy| policy.pins)
    }

    pub(crate) fn concerns_pinning(&self) -> bool {
        self.policy_pins() || self.has_pins()
    }

    /// The versions go into the patch of a restart, so that has to change the template. Pawl cannot know which
    /// copies the revisions of a declared kind need.
    pub(crate) fn is_pinnable(&self) -> bool {
        self.workload.restart_method(false) == Method::StampTemplate && !self.workload.id.kind.is_declared()
    }

    /// Whether its policy asks to pin a ConfigMap. `content` is `None` if that is absent.
    pub(crate) fn should_pin(&self, id: &SourceId, content: Option<&Content>) -> bool {
        let (Some(policy), Some(interest)) = (self.policy.as_ref(), self.own_interest(id)) else { return false };
        let is_staged = match content {
            Some(content) => self.is_followed(interest, id, content) && policy.stages(id, &content.labels),
            None => self.pinned(id).is_some() || policy.stages(id, &Labels::default()),
        };
        policy.pins && is_staged && self.is_pinnable()
    }

    /// The templates whose pods may read a source. If only an annotation names it, any may.
    pub(crate) fn templates_with(&self, id: &SourceId) -> TemplateSet {
        let is_named = self.own_interest(id) == Some(Interest::Named);
        self.references.get(id).filter(|_| !is_named).map_or(TemplateSet::ALL, |usage| usage.templates)
    }

    pub(crate) fn policy_ref(&self) -> Option<&str> {
        self.policy.as_ref().map(|policy| policy.reference.as_str())
    }

    /// The hot reload settings, if its policy switches hot reload on.
    pub(crate) fn hot_reload_spec(&self) -> Option<&HotReloadSpec> {
        self.policy.as_ref()?.parsed.as_ref().ok()?.hot.as_ref().filter(|_| self.unlinked.is_none())
    }

    /// The port that its policy confirms on, if no container declares it.
    pub(crate) fn undeclared_port(&self) -> Option<&Port> {
        let port = &self.hot_reload_spec()?.confirm.as_ref()?.port;
        self.references.containers.iter().all(|container| container.port(port).is_none()).then_some(port)
    }
}
