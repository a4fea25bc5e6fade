//! An Argo Rollout with `workloadRef`, and the Deployment whose template it takes, are one workload.
//!
//! The receipt and the restart must go in one patch, so the object that a restart edits acts for both. That is the
//! Deployment, or with `rollout-strategy: restart` the Rollout.

use std::collections::{BTreeSet, HashMap};

use pawl_rollout::{Kind, WorkloadId};

use super::{annotations::Rules, consumer::Consumer};

/// A Rollout's reference to a Deployment.
#[derive(Clone)]
pub(crate) struct Reference {
    deployment: WorkloadId,
    /// The Rollout with the lowest rank becomes the Deployment's partner. It rolls out on an edit, and has opted in.
    rank: (bool, bool),
}

impl Reference {
    pub(crate) fn of(Consumer { workload, rules, .. }: &Consumer) -> Option<Self> {
        let deployment = WorkloadId::new(&workload.id.namespace, Kind::DEPLOYMENT, workload.template_from.as_deref()?);
        Some(Self { deployment, rank: (workload.evicts, !rules.opts_in()) })
    }
}

#[derive(Clone, Default)]
pub(crate) struct WorkloadRefs {
    by_rollout: HashMap<WorkloadId, Reference>,
    by_deployment: HashMap<WorkloadId, BTreeSet<WorkloadId>>,
}

impl WorkloadRefs {
    /// A Rollout's Deployment, or a Deployment's Rollouts.
    pub(crate) fn all(&self, id: &WorkloadId) -> impl Iterator<Item = &WorkloadId> {
        self.by_deployment.get(id).into_iter().flatten().chain(self.by_rollout.get(id).map(|it| &it.deployment))
    }

    /// The workload to link with. An edit of one template reaches all of its Rollouts, so one stands for them all.
    pub(crate) fn partner(&self, id: &WorkloadId) -> Option<&WorkloadId> {
        self.all(id).min_by_key(|other| self.by_rollout.get(other).map(|it| it.rank))
    }

    /// Records which Deployment a Rollout refers to. Returns the one that it did before.
    pub(crate) fn set(&mut self, rollout: &WorkloadId, reference: Option<Reference>) -> Option<WorkloadId> {
        let former = self.by_rollout.remove(rollout).map(|it| it.deployment);
        if let Some((deployment, mut rollouts)) = former.as_ref().and_then(|it| self.by_deployment.remove_entry(it)) {
            rollouts.remove(rollout);
            self.by_deployment.extend((!rollouts.is_empty()).then_some((deployment, rollouts)));
        }
        if let Some(reference) = reference {
            self.by_deployment.entry(reference.deployment.clone()).or_default().insert(rollout.clone());
            self.by_rollout.insert(rollout.clone(), reference);
        }
        former
    }
}

pub(crate) fn unlinked(consumer: &Consumer) -> &Consumer {
    consumer.unlinked.as_deref().unwrap_or(consumer)
}

/// Merges the annotations and pods of `partner` into `own`. Neither may be linked already.
pub(crate) fn link(own: Consumer, partner: Option<&Consumer>) -> Consumer {
    let Some(partner) = partner else { return own };
    let is_rollout = own.workload.id.kind == Kind::ROLLOUT;
    let (rollout, deployment) = if is_rollout { (&own, partner) } else { (partner, &own) };
    let (labels, pause, rules) =
        (rollout.labels.clone(), rollout.pause.or(deployment.pause), rollout.rules.or(&deployment.rules));
    let linked = match (is_rollout, rollout.workload.evicts) {
        (true, true) => Consumer { rules, pause, references: deployment.references.clone(), ..own.clone() },
        (false, false) => {
            Consumer { rules, pause, labels, workload: own.workload.with_pods_of(&rollout.workload), ..own.clone() }
        }
        // A restart of the Rollout's pods would leave the Deployment's own as they are.
        (false, true) if own.workload.desired > 0 => return own,
        _ => Consumer { rules: Rules::default(), is_delegated: true, ..own.clone() },
    };
    Consumer { freeze: own.freeze.clone().or(partner.freeze.clone()), unlinked: Some(own.into()), ..linked }
}
