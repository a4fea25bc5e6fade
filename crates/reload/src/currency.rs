//! Whether a workload's pods run on a source's present data. `pawl wait` asks this.

use pawl_rollout::{PodIndex, Progress, progress};
use pawl_runtime::key::Key;
use serde::Serialize;

use crate::{
    consumer::Consumer,
    receipt::{Stored, proof},
    source::{Content, SourceId},
};

/// How one workload stands towards a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Currency {
    /// Every pod has the present data.
    Current,
    /// Some may not, and Pawl is expected to change that.
    Waiting,
    /// Pawl has done all that it will, and cannot show that every pod has the data.
    Unverifiable,
    /// It uses the source, and Pawl does not follow that source for it.
    Untracked,
}

/// `None` if the workload has nothing to do with the source. The text gives the reason.
pub(crate) fn currency(
    consumer: &Consumer,
    pods: &PodIndex,
    (id, content): (&SourceId, &Content),
    key: &Key,
) -> Option<(Currency, &'static str)> {
    use Currency::*;
    let workload = &consumer.workload;
    let receipt = match Stored::read(consumer.receipt.as_deref(), &workload.uid) {
        Stored::Valid(receipt) => Some(receipt),
        _ => None,
    };
    let entry = receipt.as_ref().and_then(|receipt| receipt.sources.get(&id.to_string()));
    let Some((receipt, entry)) = receipt.as_ref().zip(entry) else {
        let is_followed = consumer.interest(id).is_some_and(|interest| consumer.admits(interest, id, content));
        let untracked =
            consumer.references.get(id).map(|_| (Untracked, "it uses the source, and Pawl does not track that"));
        return if is_followed {
            Some((Waiting, "it has no receipt for the source yet; is Pawl running?"))
        } else {
            untracked
        };
    };
    if receipt.key_of(entry) != key.id() {
        return Some((Waiting, "its receipt was made with another key; is --operator-namespace right?"));
    }
    if entry.due || entry.digest != Some(content.digest(key, &workload.id.namespace, id, &entry.keys)) {
        return Some((Waiting, "it has not been restarted or reloaded yet"));
    }
    if !workload.observed || pods.of(workload).any(|pod| pod.terminating) {
        return Some((Waiting, "some of its pods are still being replaced"));
    }
    // A pod of the write's own second has the data only if that write created the source.
    let has_data = |created: i64| created > content.written || (created == content.written && !content.rewritten);
    let all_started_later =
        pods.of(workload).map(|pod| pod.created.second).all(|it| has_data(it) && Some(it) > entry.since);
    Some(match entry.proof.as_deref() {
        Some(proof::RESTART) => match receipt.restart.as_ref().map(|restart| progress(workload, pods, &restart.mark()))
        {
            Some(Progress::Done) => (Current, "restarted"),
            Some(Progress::Failed) => (Waiting, "its rollout has passed its progress deadline"),
            Some(Progress::Blocked(_)) => (Waiting, "its rollout is blocked; see its Events"),
            Some(Progress::Reverted) => (Waiting, "its restart was taken back; see its Events"),
            Some(Progress::Rolling) | None => (Waiting, "its rollout is under way"),
        },
        Some(proof::ROLLOUT) => (Current, "rolled out after the change"),
        Some(proof::CONFIRMED) => (Current, "hot reload confirmed by every pod"),
        _ if all_started_later => (Current, "every pod started after the last write"),
        Some(proof::NUDGED) => (Unverifiable, "hot reloaded without `confirm`; add that to its policy, or restart it"),
        _ => (Unverifiable, "some pods are older than the data that Pawl first saw; restart it"),
    })
}
