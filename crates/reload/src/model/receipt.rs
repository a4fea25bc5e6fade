//! The receipt is an annotation of the workload that records what Pawl has acted on. It is a stored format.

use std::{collections::BTreeMap, sync::Arc};

use pawl_core::WriteTime;
use pawl_rollout::RestartMarker;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{key_names::KeyNames, source_id::Keys};

const FORMAT: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    #[serde(rename = "v")]
    format: u64,
    /// The start of the workload's uid. A copy of the manifest under another uid is a new workload.
    /// A Job that Pawl creates again starts with an empty one, because its uid is not known yet.
    uid: String,
    /// Rises with each write, which tells another instance's newer receipt from an older one that came back.
    pub(crate) serial: u64,
    /// The id of the key that made the digests.
    pub(crate) key: String,
    /// The policy that governs the workload, as `NAME/GENERATION`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) policy: Option<String>,
    /// Whether that policy has windows. If it is deleted, they hold restarts back for a while longer.
    #[serde(default, rename = "windows", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_windows: bool,
    /// Whether that policy stages changes. A change that waits for its stage may then not be marked as due.
    #[serde(default, rename = "staging", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_staging: bool,
    /// With `--reload-on-create`: a hash of its `reload` annotations, and the Unix time since which they apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) naming: Option<(String, i64)>,
    /// The Unix time at which its `pause-period` began.
    #[serde(default, rename = "pausedAt", skip_serializing_if = "Option::is_none")]
    pub(crate) paused_at: Option<i64>,
    /// While a source is pinned: a hash of the template's containers and volumes, which shows that they were edited.
    #[serde(default, rename = "podSpec", skip_serializing_if = "Option::is_none")]
    pub(crate) pod_spec: Option<String>,
    /// By `KIND/NAME`.
    pub(crate) sources: Entries,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) restart: Option<Restart>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

pub(crate) type Entries = BTreeMap<String, Entry>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(default, skip_serializing_if = "Keys::is_all")]
    pub(crate) keys: Keys,
    /// `None` for a source that has never been seen to exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) digest: Option<String>,
    /// The id of the digest's key, if it differs from the receipt's because the source was missing at a key change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
    /// The Unix time of the source's last write, when the digest was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) written: Option<i64>,
    /// A short hash of the name of each key in use. The server records no time for a key's removal, so these show it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) names: Option<KeyNames>,
    /// Whether the source is, or has been, immutable since the digest was recorded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) immutable: bool,
    /// Whether an earlier object of this name was immutable. A kubelet may give new pods that object's data.
    #[serde(default, rename = "wasImmutable", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_immutable: bool,
    /// How the pods got this data: one of [`proof`], or `None` if it was adopted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) proof: Option<String>,
    /// With the proof `nudged`: pods created after this Unix time have the data for certain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) since: Option<i64>,
    /// Whether a change is waiting. Pods may have read the changed data, even if the source is reverted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) due: bool,
    /// With `due`: the data was still that of the digest before this moment, if that is known.
    #[serde(default, rename = "dueSince", skip_serializing_if = "Option::is_none")]
    pub(crate) due_since: Option<WriteTime>,
    /// The data that the last restart has replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) previous: Option<Previous>,
    /// The staged change that this data came with, as `SERIAL/VERSION`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) staged: Option<String>,
    /// The version of a pinned ConfigMap that the pod template names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pin: Option<Pin>,
    /// The digest of waiting data that has halted without staging.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) halted: Option<String>,
    /// The digest of waiting data that a pod has rejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rejected: Option<String>,
    /// For a hot source with `confirm.tls`. It is left out once pods may have other data than these digests say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tls: Option<TlsDigests>,
    /// Set if the change is late, and so goes to a few workloads at a time. It is the Unix time of the write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) paced: Option<i64>,
    /// Whether its next change may be hot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) hot: bool,
    /// For a hot source with `confirm`, its keys, so that a later confirm request can name a removed one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) files: Vec<String>,
    /// For a SecretProviderClass, the resource version of the status that the digest is of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rotation: Option<u64>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

/// The digests that tell a change which a handshake can prove from one which it cannot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TlsDigests {
    /// Of `tls.crt`.
    pub(crate) certificate: String,
    /// Of the keys in use other than `tls.crt` and `tls.key`.
    pub(crate) others: String,
}

/// A source's earlier data. If the source goes back to it, pods that still run on it can stay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Previous {
    pub(crate) digest: String,
    /// A container that started before this Unix second may have still older data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<i64>,
    /// The source had that data up to this moment, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) until: Option<WriteTime>,
    /// The pinned version to roll back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub(crate) version: String,
    /// Whether `kubectl rollout undo` has brought it back. It then has other data than the entry's digest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) undone: bool,
    /// Whether Pawl has written it a second time, because someone had removed it from the template.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) repeated: bool,
    /// Set by a rollback: the halted change, and when its last stage had started, as `SERIAL/VERSION@TIME`.
    #[serde(default, rename = "rolledBack", skip_serializing_if = "Option::is_none")]
    pub(crate) rolled_back: Option<String>,
}

/// The values of [`Entry::proof`].
pub(crate) mod proof {
    pub(crate) const RESTART: &str = "restart";
    /// Someone else's rollout.
    pub(crate) const ROLLOUT: &str = "rollout";
    /// The data changed and went back, and no pod started in between.
    pub(crate) const KEPT: &str = "kept";
    pub(crate) const CONFIRMED: &str = "confirmed";
    /// A hot reload without `confirm`.
    pub(crate) const NUDGED: &str = "nudged";
    /// The pods did not confirm the change that is due.
    pub(crate) const UNCONFIRMED: &str = "unconfirmed";
}

impl Entry {
    pub(crate) fn version(&self) -> Option<&str> {
        self.pin.as_ref().map(|pin| pin.version.as_str())
    }

    pub(crate) fn has_proof(&self, proof: &str) -> bool {
        self.proof.as_deref() == Some(proof)
    }
}

/// The last restart, so that the next process can monitor it and count it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Restart {
    pub(crate) stamp: String,
    /// Whether it replaces the pods by eviction. The stamp's second is then the cut-off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) evict: bool,
    /// The template's stamp before the restart, or before the first of several that overlap. Empty if it had none.
    #[serde(default, rename = "previousStamp", skip_serializing_if = "Option::is_none")]
    pub(crate) previous_stamp: Option<String>,
    /// The earlier stamp that it has put back, because the data has gone back.
    #[serde(default, rename = "returnsTo", skip_serializing_if = "Option::is_none")]
    pub(crate) returns_to: Option<String>,
    /// Whether the workload was unhealthy before. How the restart ends then says nothing about the data.
    #[serde(default, rename = "wasUnhealthy", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_unhealthy: bool,
    /// Whether the Job that it calls for has yet to be made.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) due: bool,
    /// Whether a CronJob's Job exists, and only its finalizer has yet to be removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) made: bool,
    /// The running Job that the next one waits for, under `concurrencyPolicy: Forbid`.
    #[serde(default, rename = "waitsFor", skip_serializing_if = "Option::is_none")]
    pub(crate) waits_for: Option<String>,
    /// Why the API server refuses the Job that is due.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) refused: Option<String>,
    /// The sources that changed, as `KIND/NAME`.
    pub(crate) cause: Vec<String>,
    /// The reason of its Event, if it only switches pinning or rolls back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    /// More text for its Event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) note: Option<String>,
    /// The Unix times of this restart and of those in the ten minutes before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) recent: Vec<i64>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

impl Restart {
    pub(crate) fn mark(&self) -> RestartMarker {
        let returns_to = self.returns_to.as_deref().map(Box::from);
        RestartMarker { stamp: self.stamp.as_str().into(), by_eviction: self.evict, returns_to }
    }
}

/// What a workload's receipt annotation holds.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "it is never kept")]
pub(crate) enum ParsedReceipt {
    /// Nothing, or another workload's receipt.
    None,
    Invalid,
    Newer(u64),
    Valid(Receipt),
}

fn short(uid: &str) -> String {
    uid.chars().take(8).collect()
}

impl ParsedReceipt {
    pub(crate) fn read(annotation: Option<&str>, uid: &str) -> Self {
        #[derive(Deserialize)]
        struct Versioned {
            v: u64,
        }
        let Some(text) = annotation else { return Self::None };
        match serde_json::from_str(text) {
            Ok(Versioned { v: FORMAT }) => match Receipt::parse(text) {
                Some(receipt) if receipt.uid == short(uid) || receipt.uid.is_empty() => Self::Valid(receipt),
                Some(_) => Self::None,
                None => Self::Invalid,
            },
            Ok(Versioned { v }) if v > FORMAT => Self::Newer(v),
            _ => Self::Invalid,
        }
    }

    pub(crate) fn valid(self) -> Option<Receipt> {
        if let Self::Valid(receipt) = self { Some(receipt) } else { None }
    }
}

impl Receipt {
    pub(crate) fn empty(uid: &str, key: &str) -> Self {
        Self { format: FORMAT, uid: short(uid), key: key.to_owned(), ..Self::default() }
    }

    /// The receipt once the Job that its restart calls for has been made. A new Job takes it along.
    pub(crate) fn after_rerun(mut self, is_for_successor: bool) -> Self {
        self.restart.iter_mut().for_each(|restart| (restart.due, restart.made) = (false, false));
        let uid = if is_for_successor { String::new() } else { self.uid };
        Self { uid, serial: self.serial.saturating_add(1), ..self }
    }

    /// The next receipt, once a CronJob's Job exists.
    pub(crate) fn after_creation(&self) -> Self {
        let restart = self.restart.clone().map(|restart| Restart { made: true, ..restart });
        Self { serial: self.serial.saturating_add(1), restart, ..self.clone() }
    }

    /// The next receipt, which says why its Job cannot be created yet. `None` if this one already says so.
    pub(crate) fn with_blocker(&self, waits_for: Option<String>, refused: Option<String>) -> Option<Self> {
        let restart = self.restart.clone().map(|restart| Restart { waits_for, refused, ..restart });
        (restart != self.restart).then(|| Self { serial: self.serial.saturating_add(1), restart, ..self.clone() })
    }

    /// Whether a Job is due and blocked. It will start on the data of that later time, so it covers further changes.
    pub(crate) fn is_rerun_blocked(&self) -> bool {
        self.restart.as_ref().is_some_and(|it| it.due && (it.waits_for.is_some() || it.refused.is_some()))
    }

    /// Whether the pods have failed to confirm the hot reload of a change that is still due.
    pub(crate) fn is_unconfirmed(&self) -> bool {
        self.sources.values().any(|entry| entry.due && entry.has_proof(proof::UNCONFIRMED))
    }

    pub(crate) fn lacks_uid(&self) -> bool {
        self.uid.is_empty()
    }

    /// The next receipt, for the workload with this uid alone.
    pub(crate) fn with_uid(self, uid: &str) -> Self {
        Self { uid: short(uid), serial: self.serial.saturating_add(1), ..self }
    }

    /// The stamp of a restart whose Job has yet to be made.
    pub(crate) fn rerun_due(&self) -> Option<&str> {
        self.restart.as_ref().filter(|restart| restart.due).map(|restart| restart.stamp.as_str())
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub(crate) fn text(&self) -> Arc<str> {
        serde_json::to_string(self).unwrap_or_default().into()
    }

    pub(crate) fn policy_name(&self) -> Option<&str> {
        Some(self.policy.as_deref()?.split_once('/')?.0)
    }

    pub(crate) fn stamp(&self) -> Option<&str> {
        self.restart.as_ref().map(|restart| restart.stamp.as_str())
    }

    /// Whether it records a restart after `other`. Serials alone cannot tell: they start again after an opt-out.
    pub(crate) fn succeeds(&self, other: &Self) -> bool {
        let restarted = self.restart.as_ref().map(|restart| restart.mark().cutoff());
        self.serial > other.serial
            && self.key == other.key
            && self.stamp() > other.stamp()
            && other.sources.values().all(|entry| entry.written <= restarted)
    }

    /// The id of the key that made `entry`'s digest.
    pub(crate) fn key_of<'a>(&'a self, entry: &'a Entry) -> &'a str {
        entry.key.as_deref().unwrap_or(&self.key)
    }

    /// Copies `entry` into a receipt whose key is `next_key`, and keeps its digest usable.
    pub(crate) fn carry(&self, entry: &Entry, next_key: &str) -> Entry {
        let key = Some(self.key_of(entry)).filter(|key| entry.digest.is_some() && *key != next_key);
        Entry { key: key.map(str::to_owned), ..entry.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOLDEN: &str = include_str!("../../fixtures/receipt-v1.json");
    const GOLDEN_JOB: &str = include_str!("../../fixtures/receipt-v1-job.json");
    const UID: &str = "0b5c7a1e-0000-4000-8000-000000000000";

    #[test]
    fn format_1_opens_whole() {
        let ParsedReceipt::Valid(receipt) = ParsedReceipt::read(Some(GOLDEN), UID) else { panic!("not valid") };
        assert_eq!(receipt.sources["secret/db"].keys, Keys::only(["a".into()]));
        assert_eq!(receipt.sources["configmap/extra"].digest, None);
        assert_eq!(receipt.key_of(&receipt.sources["secret/gone"]), "00c0ffee");
        assert_eq!(receipt.stamp(), Some("2026-01-01T00:00:00.000Z"));
        assert_eq!(&*receipt.text(), GOLDEN.trim_end());
        let ParsedReceipt::Valid(receipt) = ParsedReceipt::read(Some(GOLDEN_JOB), UID) else { panic!("not valid") };
        assert!(receipt.unknown.is_empty() && receipt.sources.values().all(|entry| entry.unknown.is_empty()));
        assert_eq!((receipt.rerun_due(), &*receipt.text()), (Some("2026-01-01T00:00:00.000Z"), GOLDEN_JOB.trim_end()));
    }

    #[test]
    fn a_blocked_rerun_opens_whole() {
        let golden = include_str!("../../fixtures/receipt-v1-blocked.json").trim_end();
        let ParsedReceipt::Valid(receipt) = ParsedReceipt::read(Some(golden), UID) else { panic!("not valid") };
        assert!(receipt.is_rerun_blocked() && receipt.restart.as_ref().unwrap().unknown.is_empty());
        assert_eq!(&*receipt.text(), golden);
        assert!(!receipt.with_blocker(None, None).unwrap().is_rerun_blocked());
    }

    #[test]
    fn format_1_with_the_times_of_writes_opens_whole() {
        let golden = include_str!("../../fixtures/receipt-v1-times.json");
        let ParsedReceipt::Valid(receipt) = ParsedReceipt::read(Some(golden), UID) else { panic!("not valid") };
        assert!(receipt.unknown.is_empty() && receipt.sources["secret/db"].unknown.is_empty());
        assert_eq!(&*receipt.text(), golden.trim_end());
    }

    #[test]
    fn format_1_with_earlier_data_opens_whole() {
        let golden = include_str!("../../fixtures/receipt-v1-previous.json").trim_end();
        let ParsedReceipt::Valid(receipt) = ParsedReceipt::read(Some(golden), UID) else { panic!("not valid") };
        assert!(receipt.unknown.is_empty() && receipt.sources.values().all(|entry| entry.unknown.is_empty()));
        assert!(receipt.restart.as_ref().unwrap().unknown.is_empty());
        assert_eq!(&*receipt.text(), golden);
    }

    #[test]
    fn format_1_with_pins_opens_whole() {
        let golden = include_str!("../../fixtures/receipt-v1-pinned.json").trim_end();
        let ParsedReceipt::Valid(receipt) = ParsedReceipt::read(Some(golden), UID) else { panic!("not valid") };
        assert!(receipt.unknown.is_empty() && receipt.sources.values().all(|entry| entry.unknown.is_empty()));
        assert_eq!((receipt.sources["configmap/a"].version(), &*receipt.text()), (Some("0123456789ab"), golden));
    }

    #[test]
    fn unknown_fields_are_kept_at_every_level() {
        let mut value: Value = serde_json::from_str(GOLDEN).unwrap();
        value["later"] = "a".into();
        value["sources"]["secret/db"]["later"] = "b".into();
        value["restart"]["later"] = "c".into();
        let text = Receipt::parse(&value.to_string()).unwrap().text();
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }

    #[test]
    fn tells_garbage_from_a_newer_format_and_from_a_copy() {
        for garbage in ["", "{", "[]", "null", r#"{"v":0}"#, r#"{"v":1}"#, r#"{"v":"1"}"#, &"[".repeat(100_000)] {
            assert_eq!(ParsedReceipt::read(Some(garbage), UID), ParsedReceipt::Invalid);
        }
        assert_eq!(ParsedReceipt::read(Some(r#"{"v":2,"sources":7}"#), UID), ParsedReceipt::Newer(2));
        assert_eq!(ParsedReceipt::read(Some(GOLDEN), "ffffffff"), ParsedReceipt::None);
    }

    #[test]
    fn format_1_opens_whole_with_a_rejection_and_a_certificate() {
        let golden = include_str!("../../fixtures/receipt-v1-hot.json").trim_end();
        let receipt = Receipt::parse(golden).unwrap();
        let entry = &receipt.sources["secret/a"];
        assert!(entry.rejected.is_some() && entry.tls.is_some() && entry.unknown.is_empty());
        assert_eq!(&*receipt.text(), golden);
    }
}
