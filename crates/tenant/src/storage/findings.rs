//! What a status records of each stage's evidence. A watch may be behind, so this changes only after a fresh list.

use std::collections::BTreeMap;

use pawl_api::tenant::{Attempt, ResolvedClass, TenantStatus};

use super::evidence::Target;

#[derive(Debug, PartialEq)]
pub(super) struct Findings {
    ready: bool,
    seen: Vec<String>,
    not_left: Vec<String>,
    classes: Vec<ResolvedClass>,
    /// A list from before a job's end says nothing of what that has left.
    attempt: Option<Attempt>,
}

/// Stages whose findings are about to change, each with those that are stored.
pub(super) type Doubts = BTreeMap<Target, Findings>;

impl Findings {
    fn of(target: &Target, status: &TenantStatus) -> Option<Self> {
        let stage = target.stage(status)?;
        let classes = status.storage_classes.iter().filter(|it| !target.is_backend() && it.cluster == stage.name);
        Some(Self {
            ready: stage.ready,
            seen: stage.evidence_seen.clone(),
            not_left: stage.evidence_not_left.clone(),
            classes: classes.cloned().collect(),
            attempt: stage.attempt.clone(),
        })
    }
}

pub(super) fn doubts(stored: &TenantStatus, next: &TenantStatus) -> Doubts {
    let all = Target::all(stored).filter_map(|(target, _)| Findings::of(&target, stored).map(|it| (target, it)));
    all.filter(|(target, findings)| Findings::of(target, next).as_ref() != Some(findings)).collect()
}
