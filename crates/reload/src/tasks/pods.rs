//! Reads what the watches do not keep of a workload's past: when its containers started, and its earlier receipts.

use pawl_core::{Backoff, Error, Meta, Query, Resource, ShortHash};
use pawl_rollout::ReplicaSet;
use pawl_runtime::{ApiClient, task::back_off};

use crate::model::StartedPod;
use crate::reconcile::PodQuery;
use crate::state::PodHistory;

impl PodQuery {
    /// Giving up would lose a change, so it retries unless Pawl may not list pods.
    pub(crate) async fn read_or_retry(&self, kube: &ApiClient) -> PodHistory {
        let mut backoff = Backoff::default();
        loop {
            match self.read(kube).await {
                Ok(history) => return history,
                Err(error) if !error.is_permanent() && !matches!(error, Error::Unreadable(_)) => {
                    back_off(&mut backoff).await
                }
                Err(error) => {
                    tracing::warn!(namespace = self.namespace, %error, "cannot list pods, so a change may be missed");
                    return PodHistory::default();
                }
            }
        }
    }

    async fn read(&self, kube: &ApiClient) -> Result<PodHistory, Error> {
        let mut receipts = Vec::new();
        if self.was_rolled_back {
            let visit = |meta: Meta, _: &str| {
                receipts.extend(self.receipt_on(&meta));
                Ok(())
            };
            kube.for_each(&ReplicaSet::query(&self.namespace).with_labels(&*self.selector), visit).await?;
        }
        Ok(PodHistory { pods: Some(self.pods(kube).await?), receipts })
    }

    /// The workload's pods, without those that are terminating.
    pub(crate) async fn pods(&self, kube: &ApiClient) -> Result<Vec<StartedPod>, Error> {
        let query = Query::new(Resource::PODS, &self.namespace).with_labels(&*self.selector);
        let mut pods = Vec::new();
        let visit = |meta: Meta, json: &str| {
            let owner = meta.controller().map(|owner| ShortHash::of(&owner.uid));
            let is_ours = self.owners.as_ref().is_none_or(|owners| owner.is_some_and(|it| owners.contains(&it)));
            if is_ours && meta.deletion_timestamp.is_none() {
                pods.push(StartedPod::of(&meta, &serde_json::from_str(json)?));
            }
            Ok(())
        };
        kube.for_each(&query.with_fields("status.phase!=Failed,status.phase!=Succeeded"), visit).await?;
        Ok(pods)
    }
}
