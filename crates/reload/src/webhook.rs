//! Reloader's `--webhook-url`: in place of any restart, a POST for each change to the data of any source.
//!
//! The body names nothing and there is no receipt, so a change while Pawl is down is missed, as with Reloader.

use std::{collections::HashMap, sync::Arc};

use pawl_api::annotations::labels::MANAGED_BY;
use pawl_runtime::{
    Context,
    backoff::Backoff,
    client::{MANAGER, Reply},
    meta::{Meta, Tag},
    mirror::Mirror,
    outbound::{self, Outbound, Tls, Url},
    resource::Query,
    task::{Latch, Task},
    watch::{self, Change},
};
use reqwest::{Client, header::CONTENT_TYPE};
use tokio::sync::{Semaphore, mpsc};

use crate::{Settings, SourceKind, source::Content, source_index::Address, watches};

const BODY: &str = r#"{"webhook":"update successful"}"#;
/// Calls that may wait for an endpoint that is down. They are all alike, so more would say nothing.
const BACKLOG: usize = 100;

/// It runs in place of the reload controller.
pub struct Webhook {
    client: Client,
    url: Url,
}

/// One watch's sources, each with its uid and its data.
#[derive(Default)]
struct Seen {
    sources: HashMap<Address, (Tag, Tag)>,
    is_listed: bool,
}

impl Seen {
    /// The namespace of each change that counts.
    fn take(&mut self, change: Change<Option<(Address, Tag, Tag)>>, settings: &Settings) -> Vec<Arc<str>> {
        let changed: Vec<Address> = match change {
            Change::Seen(Some((address, uid, data)), _) => {
                let earlier = self.sources.insert(address.clone(), (uid, data));
                let counts =
                    earlier.map_or(self.is_listed && settings.reload_on_create, |(_, earlier)| earlier != data);
                counts.then_some(address).into_iter().collect()
            }
            Change::Deleted(Some((address, ..))) => self
                .sources
                .remove(&address)
                .filter(|_| settings.reload_on_delete)
                .map(|_| address)
                .into_iter()
                .collect(),
            Change::Listed(present) => {
                self.is_listed = true;
                let gone = self.sources.extract_if(|_, (uid, _)| !present.contains(uid));
                gone.filter(|_| settings.reload_on_delete).map(|(address, _)| address).collect()
            }
            _ => Vec::new(),
        };
        changed.into_iter().map(|(namespace, _)| namespace).collect()
    }
}

impl Webhook {
    /// One that calls `url`.
    pub fn new(outbound: &Outbound, url: Url) -> Result<Self, String> {
        Ok(Self { client: outbound.client(&url, Tls::default())?, url })
    }

    /// Runs until the context says to stop.
    pub async fn run(self, context: Context, settings: Settings, ready: Latch) {
        if settings.csi {
            tracing::warn!("--webhook-url is not called for the CSI driver's rotations, and they restart nothing");
        }
        let Some((share, _follower)) = watches::share(&context, &settings).await else { return };
        let ((sink, mut changes), mut all) = (mpsc::channel(16), Vec::new());
        let kinds = settings.source_kinds().filter(|kind| *kind != SourceKind::SecretProviderClass);
        for (kind, scope) in kinds.flat_map(|kind| settings.scopes().into_iter().map(move |scope| (kind, scope))) {
            let shrink = move |meta: Meta, json: &str| {
                let content = Content::parse(kind, &Reply { json: json.into(), date: None }, &Settings::default()).ok();
                let is_own = meta.labels.get(MANAGED_BY).is_some_and(|it| it == MANAGER);
                Ok(content
                    .filter(|_| !is_own)
                    .map(|it| (watches::address(kind, &meta), Tag::of(&meta.uid), it.fingerprint())))
            };
            let (query, index) =
                (Query::new(kind.resource(), scope).with_labels(settings.source_selector.to_string()), all.len());
            all.push((
                Seen::default(),
                watch::spawn(&context.kube, query, shrink, &sink, move |change| (index, change)),
            ));
        }
        let selected = watches::namespaces(&settings).map(|query| Mirror::start(&context.kube, query, |_, _| Ok(())));
        let is_served = |namespace: &&Arc<str>| {
            let is_selected = selected.iter().all(|it| it.get(namespace).is_some());
            context.leading.is_set() && share.borrow().has(namespace) && settings.serves(namespace) && is_selected
        };
        let due = Arc::new(Semaphore::new(0));
        let _caller = Task::spawn(self.call(due.clone(), context.dry_run || settings.adopt_only));
        loop {
            let (index, change) = tokio::select! {
                Some(news) = changes.recv() => news,
                () = context.stop.wait() => return,
            };
            let namespaces = all.get_mut(index).map(|(seen, _)| seen.take(change, &settings)).unwrap_or_default();
            due.add_permits(
                namespaces.iter().filter(is_served).count().min(BACKLOG.saturating_sub(due.available_permits())),
            );
            if all.iter().all(|(seen, _)| seen.is_listed) {
                ready.set();
            }
        }
    }

    /// As in Reloader, any answer will do.
    async fn call(self, due: Arc<Semaphore>, is_dry: bool) {
        while let Ok(permit) = due.acquire().await {
            permit.forget();
            let mut backoff = Backoff::default();
            let request =
                || self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json").body(BODY).send();
            while !is_dry && let Err(error) = request().await {
                if backoff.failures() == 0 {
                    tracing::warn!(error = outbound::explain(error), "cannot call the webhook; retrying");
                }
                backoff.wait().await;
            }
            tracing::info!("a source has changed; {} the webhook", if is_dry { "would call" } else { "called" });
        }
    }
}
