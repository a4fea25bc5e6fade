//! The wording of the reload controller's Events.

use pawl_api::annotations::{RECEIPT, RESTART_STRATEGY};
use pawl_core::{Error, Event, KEY_SECRET, one_line};
use pawl_rollout::{BlockReason, Workload, WorkloadId};

use super::pinning::{COPY_DELETED, COPY_REFUSED, HALTED_VERSION_DELIVERED, PINNING_SWITCHED, ROLLED_BACK};
use super::report::Outcome;
use crate::model::{Restart, SourceId, SourceKind};

/// The most sources that one message names.
pub(crate) const MAX_NAMED: usize = 10;

pub(crate) const ANNOUNCE_REVERTED: &str = "AnnounceReverted";
pub(crate) const APPROVAL_NEEDED: &str = "ApprovalNeeded";
pub(crate) const CHANGE_HALTED: &str = "ChangeHalted";
pub(crate) const CHANGE_HELD: &str = "ChangeHeld";
pub(crate) const FLAPPING: &str = "Flapping";
pub(crate) const FOREIGN_SOURCE: &str = "SourceInOtherNamespace";
pub(crate) const IMMUTABLE_REPLACED: &str = "ImmutableSourceReplaced";
pub(crate) const INVALID_ANNOTATION: &str = "InvalidAnnotation";
pub(crate) const INVALID_POLICY: &str = "InvalidPolicy";
pub(crate) const NO_POD_TEMPLATE: &str = "NoPodTemplate";
pub(crate) const RECEIPT_NOT_KEPT: &str = "ReceiptNotKept";
pub(crate) const RECEIPT_TOO_NEW: &str = "ReceiptTooNew";
pub(crate) const RELOAD_REJECTED: &str = "ReloadRejected";
pub(crate) const ROLLOUT_BLOCKED: &str = "RolloutBlocked";
pub(crate) const ROLLOUT_PAUSED: &str = "RolloutPaused";
pub(crate) const SOURCE_MISSING: &str = "SourceMissing";
/// This is Reloader's reason for a failed write.
pub(crate) const WRITE_FAILED: &str = "ReloadFail";

/// The Events that also go to the alert sink, because they need a person.
pub(crate) const ALERTED: &[&str] = &[
    ANNOUNCE_REVERTED,
    APPROVAL_NEEDED,
    CHANGE_HALTED,
    "ChangeSlowed",
    COPY_DELETED,
    COPY_REFUSED,
    FLAPPING,
    HALTED_VERSION_DELIVERED,
    IMMUTABLE_REPLACED,
    INVALID_POLICY,
    NO_POD_TEMPLATE,
    RECEIPT_NOT_KEPT,
    RECEIPT_TOO_NEW,
    RELOAD_REJECTED,
    ROLLOUT_BLOCKED,
    "RolloutFailed",
    "RolloutReverted",
    "RolloutTimedOut",
    SOURCE_MISSING,
    "SourceUnreadable",
];

pub(crate) fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The reason, the component and the first sentence are Reloader's, because people's alerts match on them.
pub(crate) fn reloaded(workload: &WorkloadId, restart: &Restart) -> Event {
    let (namespace, kind, name) = (&workload.namespace, workload.kind, &workload.name);
    if let Some(reason) = [PINNING_SWITCHED, ROLLED_BACK].into_iter().find(|it| restart.reason.as_deref() == Some(it)) {
        return Event::normal(reason, &restart.stamp, restart.note.clone().unwrap_or_default());
    }
    let Some((first, others)) = restart.cause.split_first() else {
        return Event::normal("HotReloadSwitched", &restart.stamp, restart.note.clone().unwrap_or_default());
    };
    let (source_kind, source) = first.split_once('/').unwrap_or_default();
    let mut message = format!(
        "Changes detected in '{source}' of type '{}' in namespace '{namespace}', \
         Updated '{name}' of type '{}' in namespace '{namespace}'",
        source_kind.to_uppercase(),
        kind.name(),
    );
    if !others.is_empty() {
        message += &format!(". Also changed: {}", list(others));
    }
    if let Some(note) = &restart.note {
        message += &format!(". {note}");
    }
    let component = match source_kind {
        "secret" => "reloader-secrets",
        "configmap" => "reloader-configmaps",
        _ => "reloader-secretproviderclasspodstatuses",
    };
    Event { component, ..Event::normal("Reloaded", &restart.stamp, message) }
}

pub(crate) fn hot_reloaded(sources: &[SourceId], is_confirmed: bool, occasion: String) -> Event {
    let how = if is_confirmed { "Every pod has confirmed" } else { "The pods are expected to re-read" };
    let message = format!("{how} the new data of {}, without a restart", list(sources.iter().take(MAX_NAMED)));
    Event::normal("HotReloaded", occasion, message)
}

pub(crate) fn reload_rejected(pod: &str, occasion: String) -> Event {
    let message = format!(
        "The pod {pod} has rejected the new files, and its log says why. New pods would fail on them too, so the \
         workload is not restarted. Correct or revert the data. To restart it anyway, run pawl promote --full"
    );
    Event::warning(RELOAD_REJECTED, occasion, message)
}

pub(crate) fn no_pod_template(problem: &str) -> Event {
    Event::warning(NO_POD_TEMPLATE, problem, format!("Pawl cannot restart it, because {problem}"))
}

pub(crate) fn foreign_sources(entries: &[&str]) -> Event {
    let entries = one_line(&list(entries.iter().take(MAX_NAMED)), 600);
    let message =
        format!("Pawl follows no source in another namespace, so it skips {entries}. Copy that into this namespace");
    Event::warning(FOREIGN_SOURCE, entries, message)
}

pub(crate) fn announce_reverted(policy: &str) -> Event {
    let message = "Something keeps undoing Pawl's change to the hot reload variable, so Pawl has stopped making it. \
                   Set the variable in the workload's own manifest";
    Event::warning(ANNOUNCE_REVERTED, policy, message)
}

/// The advice after a reverted restart. It never says to remove the old pods, which may be the only healthy ones.
pub(crate) fn reverted_advice() -> String {
    format!(
        "Correct the data if the new pods failed on it, and Pawl restarts again. If the data is right, run kubectl \
         rollout restart. If the workload's owner takes every restart back, annotate it with {RESTART_STRATEGY}=evict"
    )
}

/// How every message about a restart's progress begins.
pub(crate) fn restart_title(restart: &Restart) -> String {
    let cause = if restart.cause.is_empty() { String::new() } else { format!(" for {}", list(&restart.cause)) };
    format!("The restart of {}{cause}", restart.stamp)
}

/// The Event for an outcome that needs one. For a failure, the controller adds the failing pod.
pub(crate) fn outcome(outcome: &Outcome, workload: &Workload, restart: &Restart) -> Option<Event> {
    let (counts, title, occasion) =
        (workload.counts(), restart_title(restart), format!("{}/{outcome:?}", restart.stamp));
    let (reason, message) = match outcome {
        Outcome::Done => return None,
        Outcome::Failed => ("RolloutFailed", format!("{}: {counts}", workload.failure())),
        Outcome::TimedOut => ("RolloutTimedOut", format!("outlasted --rollout-timeout: {counts}")),
        Outcome::Blocked(reason @ BlockReason::TimedPause) => {
            return Some(Event::normal(ROLLOUT_PAUSED, occasion, format!("{title} waits: {reason}")));
        }
        Outcome::Blocked(reason) => (ROLLOUT_BLOCKED, format!("is blocked: {reason}")),
        Outcome::EvictionBlocked(why) => (ROLLOUT_BLOCKED, format!("is blocked, and is retried. {why}")),
        Outcome::Reverted => {
            let advice = reverted_advice();
            ("RolloutReverted", format!("was taken back from the pod template, and old pods have stayed. {advice}"))
        }
    };
    Some(Event::warning(reason, occasion, format!("{title} {message}")))
}

pub(crate) fn flapping(recent: &[i64], sources: &str) -> Event {
    let message = format!(
        "Restarted {} times in ten minutes, and {sources} changed again. Restarts now slow down, and still end on the \
         last value. Look for two writers that disagree",
        recent.len()
    );
    Event::warning(FLAPPING, recent.first().map(i64::to_string).unwrap_or_default(), message)
}

/// The Event on a workload whose change waits until someone acts.
pub(crate) fn change_held(sources: &str, why: &str, occasion: String) -> Event {
    Event::normal(CHANGE_HELD, occasion, format!("{sources} changed, and the restart waits because {why}"))
}

/// The Event on a source whose unstaged change has halted.
pub(crate) fn change_halted(source: &SourceId, failed: &[String], written: i64) -> Event {
    let effect = match source.kind {
        SourceKind::ConfigMap => format!("The other restarts wait. Correct the data, or run: pawl promote {source}"),
        _ => "The other restarts go on one at a time, since the old credential may expire".into(),
    };
    let (count, names) = (failed.len(), list(failed.iter().take(MAX_NAMED)));
    let message =
        format!("{count} workloads have failed on the change of {source}, and none has succeeded: {names}. {effect}");
    Event::warning(
        if source.kind == SourceKind::ConfigMap { CHANGE_HALTED } else { "ChangeSlowed" },
        written.to_string(),
        message,
    )
}

pub(crate) fn source_missing(source: &SourceId, serial: u64) -> Event {
    let message = format!("A restart is due, but new pods could not start: {source} was deleted. Create it again");
    Event::warning(SOURCE_MISSING, format!("{source}/{serial}"), message)
}

pub(crate) fn source_unreadable(source: &SourceId, error: &Error) -> Event {
    let message = format!("Cannot read {source}, so its changes wait: {error}");
    Event::warning("SourceUnreadable", source.to_string(), message)
}

pub(crate) fn stale_at_adoption(sources: &str) -> Event {
    let message = format!(
        "Pods are older than the last write to {sources}, and may hold old data. Pawl does not restart a workload when it \
         starts to track it; run kubectl rollout restart if they need it"
    );
    Event::warning("StaleAtAdoption", sources, message)
}

pub(crate) fn invalid_policy(name: &str, reference: &str, error: &str) -> Event {
    let message = format!("Restarts wait until the ReloadPolicy {name} is corrected: {}", one_line(error, 512));
    Event::warning(INVALID_POLICY, reference, message)
}

pub(crate) fn immutable_replaced(source: &SourceId, digest: &str) -> Event {
    let message = format!(
        "{source} was immutable, and has been replaced under the same name. A kubelet can go on giving the old data \
         to new pods. Use a new name for the new data"
    );
    Event::warning(IMMUTABLE_REPLACED, digest, message)
}

pub(crate) fn template_mutated(version: &str) -> Event {
    let message = "A mutating admission webhook changed the pod template when Pawl wrote its receipt, so the pods \
                   are replaced. Pawl did not ask for that. To avoid it, make the webhook skip requests that \
                   leave the template as it is";
    Event::warning("TemplateMutated", version, message)
}

pub(crate) fn key_lost(old: &str) -> Event {
    let message = format!(
        "The receipt was made with a key that is no longer in the Secret {KEY_SECRET}. Pawl starts again from the \
         current data, and restarts only for a write that came while it was down"
    );
    Event::warning("KeyLost", old, message)
}

pub(crate) fn receipt_unreadable(version: &str) -> Event {
    let message = format!("The annotation {RECEIPT} is not a valid receipt. Pawl replaces it");
    Event::warning("ReceiptUnreadable", version, message)
}

pub(crate) fn receipt_too_new(format: u64) -> Event {
    let message = format!(
        "The receipt has format {format}, from a newer Pawl, so this one leaves the workload alone. Upgrade Pawl, or \
         remove the annotation {RECEIPT}"
    );
    Event::warning(RECEIPT_TOO_NEW, format.to_string(), message)
}

pub(crate) fn receipt_not_kept() -> Event {
    let message = format!(
        "Something keeps undoing Pawl's changes to the annotation {RECEIPT}. Restarts go on, but a change while Pawl \
         is down may be missed. Make this workload's owner leave that annotation alone, and give every Pawl \
         the same --operator-namespace"
    );
    Event::warning(RECEIPT_NOT_KEPT, "", message)
}

pub(crate) fn invalid_pattern(entries: &[&str]) -> Event {
    let entries = list(entries.iter().take(5).map(|entry| format!("{:?}", one_line(entry, 100))));
    let message = format!(
        "Skipping {entries} in a reload annotation. Each entry must be a name or a small regular expression, and at \
         most 100 may be expressions"
    );
    Event::warning(INVALID_ANNOTATION, entries, message)
}

pub(crate) fn invalid_pause() -> Event {
    Event::warning(INVALID_ANNOTATION, "pause", "Its pause-period is skipped; write a duration such as 90s or 1h30m")
}

pub(crate) fn write_failed(error: &Error, serial: u64) -> Event {
    Event::warning(WRITE_FAILED, serial.to_string(), format!("Cannot patch the workload, retrying: {error}"))
}
