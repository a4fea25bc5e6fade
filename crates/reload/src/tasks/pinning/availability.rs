//! Watches whether the admission policy for pinning is installed.

use std::time::Duration;

use pawl_api::pinning::{API_VERSIONS, KINDS, NO_API, POLICY_KIND, POLICY_NAME};
use pawl_core::{Backoff, Query, Resource, WatchEvent};
use pawl_runtime::{ApiClient, client::discovery, task::back_off, watch};
use tokio::sync::mpsc;

use crate::{cache::Availability, engine::Input};

/// A built-in API appears only with an upgrade of the cluster, and nothing can be watched for that.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(600);
/// An API server loads a new policy about a second after it is created. Pods from before then are not pinned.
const ACTIVATION_SECONDS: i64 = 3;

/// Reports the availability of pinning for as long as it runs.
pub(crate) async fn watch_availability(kube: ApiClient, sink: mpsc::Sender<Input>) {
    let mut backoff = Backoff::default();
    loop {
        match discovery::first_served(&kube, &API_VERSIONS, POLICY_KIND).await {
            Ok(Some(api_version)) => watch_objects(&kube, api_version, &sink).await,
            Ok(None) => {
                let _ = sink.send(Input::Pinning(Availability::Unavailable(NO_API.into()))).await;
                tokio::time::sleep(DISCOVERY_INTERVAL).await;
            }
            Err(_) => {}
        }
        back_off(&mut backoff).await;
    }
}

/// Watches the policy and its binding, until their API version is no longer served.
async fn watch_objects(kube: &ApiClient, api_version: &'static str, sink: &mpsc::Sender<Input>) {
    let (sender, mut events) = mpsc::channel(8);
    let _watches = KINDS.map(|(kind, plural)| {
        let query = Query::new(Resource::new(api_version, kind, plural), "").named(POLICY_NAME).metadata();
        watch::spawn(kube, query, |meta, _| Ok(meta.creation_timestamp), &sender, move |event| (kind, event))
    });
    let mut states = KINDS.map(|(kind, _)| (kind, Availability::Unknown));
    while let Some((kind, event)) = events.recv().await {
        let missing = || {
            let advice = "Set the chart's value pinning, or apply the output of `pawl crds --pinning`";
            Availability::Unavailable(format!("the {kind} {POLICY_NAME} is missing. {advice}"))
        };
        let state = match event {
            WatchEvent::Seen(created, _) => {
                kube.second_is_over(created.map_or(0, |it| it.as_second()).saturating_add(ACTIVATION_SECONDS)).await;
                Availability::Available
            }
            WatchEvent::Listed(present) if present.is_empty() => missing(),
            WatchEvent::Deleted(_) => missing(),
            WatchEvent::Failed(error) if error.is_not_found() => return,
            WatchEvent::Failed(error) if error.is_permanent() => Availability::Unavailable(format!(
                "Pawl cannot watch the {kind}: {error}. Grant the rights for pinning"
            )),
            _ => continue,
        };
        states.iter_mut().filter(|(it, _)| *it == kind).for_each(|(_, known)| known.clone_from(&state));
        let worst = states.iter().map(|(_, it)| it).find(|it| **it != Availability::Available);
        let _ = sink.send(Input::Pinning(worst.cloned().unwrap_or(Availability::Available))).await;
    }
}
