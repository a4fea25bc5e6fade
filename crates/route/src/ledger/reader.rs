//! Reads stored ledgers, for the controller and for `pawl route`.

use pawl_api::route::WaitingChange;
use pawl_core::{Error, Meta};
use pawl_runtime::ApiClient;

use super::config_maps::{LedgerParts, Owner, StoreError, heads};
use crate::model::spec::Route;

/// Reads a ledger's ConfigMaps in one list, which is at least as new as `head_version`.
pub(super) async fn read_parts(
    kube: &ApiClient,
    namespace: &str,
    owner: &Owner,
    head_version: &str,
) -> Result<LedgerParts, Error> {
    let mut parts = LedgerParts::default();
    kube.list_cached(&owner.parts(namespace), head_version).for_each(|meta, json| parts.add(owner, meta, json)).await?;
    Ok(parts)
}

/// Every pending event of a route, or of its one `cluster`. `namespace` is the operator's.
pub async fn stored_events(
    kube: &ApiClient,
    namespace: &str,
    route: &Route,
    cluster: Option<&str>,
) -> Result<Vec<WaitingChange>, Error> {
    let (mut owners, mut events) = (Vec::new(), Vec::new());
    let add = |meta: Meta, _: &str| {
        let own = Owner::of_head(&meta)
            .filter(|(uid, name)| *uid == route.meta.uid && cluster.is_none_or(|it| it == &**name));
        owners.extend(own.map(|(_, cluster)| (Owner { route: route.subject(), cluster }, meta.resource_version)));
        Ok(())
    };
    kube.for_each(&heads(namespace), add).await?;
    for (owner, head_version) in owners {
        let mut parts = read_parts(kube, namespace, &owner, &head_version).await?;
        let opened = parts.open().map_err(|error| match error {
            StoreError::Call(error) => error,
            StoreError::Unreadable(problem) => Error::Unreadable(problem),
        })?;
        if let Some(ledger) = opened.map(|it| it.ledger) {
            events.extend(ledger.waiting().filter_map(|key| ledger.waiting_change(&owner.cluster, key)));
        }
    }
    Ok(events)
}
