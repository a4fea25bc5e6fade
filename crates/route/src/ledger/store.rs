//! Reads and writes one ledger's ConfigMaps.

use std::sync::Arc;

use pawl_core::{Error, Event, Meta, Query, Resource, random_hex, version_number};
use pawl_runtime::{Context, Preconditions};
use serde_json::json;
use tokio::sync::Semaphore;

use super::config_maps::{HEAD, LedgerParts, Owner, ParsedLedger, StoreError, heads};
use super::format::Head;
use super::layout::WritePlan;
use super::reader::read_parts;
use super::state::Ledger;
use crate::metrics::Metrics;

/// Access to the ledgers in the operator's namespace. Clones share its limit on requests.
#[derive(Clone)]
pub(crate) struct LedgerApi {
    pub(crate) context: Context,
    pub(crate) metrics: Metrics,
    namespace: Arc<str>,
    /// Keeps a large fleet from opening a connection for each ledger.
    permits: Arc<Semaphore>,
}

/// One stored ledger, as it was last read or written.
pub(crate) struct LedgerStore {
    ledgers: LedgerApi,
    owner: Owner,
    pub(crate) generation: i64,
    pub(crate) runtime_id: Option<String>,
    /// The head's resource version, if there is one.
    version: Option<String>,
    /// Segments that the head does not list. They are deleted only after this instance has written the head, because
    /// until then another instance may be about to list them.
    orphans: Vec<String>,
}

impl LedgerApi {
    pub(crate) fn new(context: Context, metrics: Metrics, namespace: &str) -> Self {
        Self { context, metrics, namespace: namespace.into(), permits: Semaphore::new(8).into() }
    }

    /// The heads of all ledgers, by metadata.
    pub(crate) fn heads(&self) -> Query {
        heads(&self.namespace)
    }

    async fn read(&self, owner: &Owner) -> Result<LedgerParts, Error> {
        let (kube, _permit) = (&self.context.kube, self.permits.acquire().await);
        let mut head_version = None;
        let note = |meta: Meta, _: &str| {
            head_version = Some(meta.resource_version);
            Ok(())
        };
        kube.for_each(&owner.parts(&self.namespace).metadata().named(&owner.name(None)), note).await?;
        let parts = read_parts(kube, &self.namespace, owner, head_version.as_deref().unwrap_or("0")).await?;
        // The cache may still show a ledger that was deleted.
        if head_version.is_none() && parts.has_head() { Err(Error::Conflict) } else { Ok(parts) }
    }

    /// Reads a ledger. If there is none, it starts one in memory.
    pub(crate) async fn load(&self, owner: &Owner) -> Result<(Ledger, LedgerStore), StoreError> {
        let mut parts = self.read(owner).await?;
        let opened = parts.open()?;
        let (ledgers, orphans) = (self.clone(), parts.segments.into_keys().collect());
        let mut store =
            LedgerStore { ledgers, owner: owner.clone(), generation: 0, runtime_id: None, version: None, orphans };
        // Starting from the current time keeps ids unique and rising, even after a ledger was deleted or restored.
        let (mut empty, now) = (Ledger::default(), self.context.kube.now().time.as_microsecond().unsigned_abs());
        let Some(ParsedLedger { mut ledger, head, version, lost_segments }) = opened else {
            empty.count_from(now);
            return Ok((empty, store));
        };
        ledger.count_from(now);
        if lost_segments > 0 {
            let message = format!(
                "{lost_segments} ConfigMaps of the ledger for {} were deleted. Their objects are announced again, \
                 and deletions that were not yet sent may be lost",
                owner.cluster
            );
            self.context.recorder.publish(owner.route.clone(), Event::warning("LedgerDamaged", &version, message));
            ledger.is_unsaved = true;
        }
        store.generation = head.generation;
        store.runtime_id = Some(head.runtime_id);
        store.version = Some(version);
        Ok((ledger, store))
    }
}

impl LedgerStore {
    /// Whether the head at `version` is newer than the one that this store last read or wrote.
    pub(crate) fn is_behind(&self, version: u64) -> bool {
        self.version.as_deref().map_or(Some(0), version_number).is_some_and(|own| own < version)
    }

    pub(crate) fn exists(&self) -> bool {
        self.version.is_some()
    }

    fn path(&self, segment: Option<&str>) -> String {
        Resource::CONFIG_MAPS.object(&self.ledgers.namespace, &self.owner.name(segment))
    }

    /// Stores `ledger`, unless someone else has written meanwhile. After an error it has to be read again.
    pub(crate) async fn save(&mut self, ledger: &mut Ledger) -> Result<(), StoreError> {
        let mut unique = random_hex().ok_or_else(|| StoreError::Unreadable("the system has no randomness".into()))?;
        unique.truncate(10);
        let (plan, LedgerApi { context, metrics, permits, .. }) = (ledger.plan_write(&unique), self.ledgers.clone());
        if context.dry_run {
            return Ok(());
        }
        let (_permit, written) = (permits.acquire().await, self.write(&plan).await);
        match &written {
            Ok(version) => {
                self.version = Some(version.clone());
                metrics.ledger_writes.inc();
                self.orphans.extend(plan.obsolete);
            }
            // The write certainly failed, so no head lists the new segments.
            Err(error) if error.is_permanent() || *error == Error::Conflict => {
                self.orphans = plan.new_segments.into_iter().map(|(name, _)| name).collect();
            }
            Err(_) => self.orphans.clear(),
        }
        // An orphan that cannot be deleted now is tried again after the next write.
        while let Some(segment) = self.orphans.last()
            && context.kube.delete(&self.path(Some(segment)), Preconditions::Nothing).await.is_ok()
        {
            self.orphans.pop();
        }
        Ok(written.map(drop)?)
    }

    /// Returns the head's new version.
    async fn write(&self, plan: &WritePlan) -> Result<String, Error> {
        let kube = &self.ledgers.context.kube;
        let collection = Resource::CONFIG_MAPS.collection(&self.ledgers.namespace);
        for (segment, rows) in &plan.new_segments {
            kube.create(&collection, &self.owner.manifest(Some(segment), None, &json!({"rows": rows}))).await?;
        }
        let (generation, runtime_id) = (self.generation, self.runtime_id.clone().unwrap_or_default());
        let (segments, requests) = (plan.segments.clone(), plan.requests.clone());
        let head = Head { sequence: plan.sequence, generation, runtime_id, segments, requests };
        let data = json!({HEAD: json!(head).to_string(), "rows": plan.rows});
        let manifest = self.owner.manifest(None, self.version.as_deref(), &data);
        let deleted_is_conflict = |error: Error| if error.is_not_found() { Error::Conflict } else { error };
        let reply = match self.version {
            Some(_) => kube.replace(&self.path(None), &manifest).await.map_err(deleted_is_conflict),
            None => kube.create(&collection, &manifest).await,
        };
        Ok(Meta::of(&reply?.json)?.resource_version)
    }

    /// Deletes a ledger that is empty.
    pub(crate) async fn remove(&mut self, ledger: &mut Ledger) -> Result<(), StoreError> {
        if self.exists() && !self.ledgers.context.dry_run {
            self.save(ledger).await?;
            let version = Preconditions::Version(self.version.as_deref().unwrap_or_default());
            self.ledgers.context.kube.delete(&self.path(None), version).await?;
        }
        Ok(())
    }
}
