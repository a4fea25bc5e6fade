//! Lists and then watches one kind, for ever.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use crate::{
    Error, Kube,
    backoff::Backoff,
    error::Status,
    meta::{Meta, Tag},
    resource::Query,
    task::Task,
};

const ABSENT_KIND_PAUSE: Duration = Duration::from_secs(5);

/// What a watch reports. Objects arrive already shrunk to `T`.
#[derive(Clone, Debug)]
pub enum Change<T> {
    /// The object exists.
    Seen(T, Via),
    /// The object is gone, or no longer selected.
    Deleted(T),
    /// A list is complete. It holds these uids; any other object is gone.
    Listed(HashSet<Tag>),
    /// The watch does not work for now. It is retried.
    Failed(Error),
    /// It works again.
    Resumed,
}

/// How an object came to be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    /// In a list: any number of writes may have gone unseen.
    List {
        /// The list has every write from before this.
        started: Instant,
    },
    /// This version is its first.
    Creation,
    /// This version follows the last one seen.
    Update,
}

/// Starts a watch. `shrink` turns an object's metadata and JSON into `T`, and `wrap` turns a change into a message.
pub fn spawn<T: Send + 'static, M: Send + 'static>(
    kube: &Kube,
    query: Query,
    shrink: impl Fn(Meta, &str) -> serde_json::Result<T> + Send + Sync + 'static,
    sink: &mpsc::Sender<M>,
    wrap: impl Fn(Change<T>) -> M + Send + Sync + 'static,
) -> Task {
    let watcher =
        Watcher { kube: kube.clone(), query, shrink: Box::new(shrink), sink: sink.clone(), wrap: Box::new(wrap) };
    Task::spawn(watcher.run())
}

type Shrink<T> = dyn Fn(Meta, &str) -> serde_json::Result<T> + Send + Sync;

struct Watcher<T, M> {
    kube: Kube,
    query: Query,
    shrink: Box<Shrink<T>>,
    sink: mpsc::Sender<M>,
    wrap: Box<dyn Fn(Change<T>) -> M + Send + Sync>,
}

#[derive(Default)]
struct Progress {
    /// Where to resume. Without it, the next round starts with a list.
    version: Option<String>,
    /// The failure that was last logged, while it lasts.
    outage: Option<(Option<u16>, crate::metrics::Raised)>,
    /// Whether an optional kind was not installed at the last try.
    is_absent: bool,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl<T, M> Watcher<T, M> {
    async fn run(self) {
        let _counted = self.kube.metrics.watch();
        let (mut progress, mut backoff) = (Progress::default(), Backoff::default());
        loop {
            let started = Instant::now();
            let outcome = self.round(&mut progress).await;
            // Only a round that lasted shows health: a list that works before a forbidden watch does not.
            let lasted = progress.outage.is_none() && started.elapsed() > Duration::from_secs(5);
            if lasted {
                backoff = Backoff::default();
            }
            match outcome {
                Ok(()) if lasted => continue,
                Ok(()) => {}
                Err(error) if error.code() == Some(410) => progress.version = None,
                Err(error) if error.is_not_found() && self.query.optional => {
                    self.await_kind(&mut progress).await;
                    continue;
                }
                Err(error) => self.fail(&mut progress, error).await,
            }
            backoff.wait().await;
        }
    }

    async fn round(&self, progress: &mut Progress) -> Result<(), Error> {
        if self.query.optional && (progress.is_absent || progress.outage.is_some()) {
            // Try with a watch, so that an idle Pawl makes no other request.
            self.kube.watch(&self.query, "0", Duration::from_secs(1)).await?;
            progress.is_absent = false;
        }
        let version = match progress.version.clone() {
            Some(version) => version,
            None => progress.version.insert(self.list().await?).clone(),
        };
        // Spread out, so that the watches do not all end together.
        let duration = Duration::from_secs(240 + u64::from(getrandom::u32().unwrap_or_default() % 50));
        let mut events = self.kube.watch(&self.query, &version, duration).await?;
        if progress.outage.take().is_some() {
            let (cluster, resource) = (self.kube.member.as_deref(), &self.query.resource.plural);
            tracing::info!(cluster, %resource, namespace = self.scope(), "watching again");
            self.send(Change::Resumed).await;
        }
        while let Some(json) = events.next().await? {
            let Event { r#type, object } = serde_json::from_str(&json)?;
            if r#type == "ERROR" {
                progress.version = None;
                return Err(serde_json::from_str::<Status>(object.get())?.into());
            }
            let meta = self.meta(object.get());
            let version = meta.as_ref().map(|meta| meta.resource_version.clone());
            match r#type {
                "ADDED" => self.report(meta, object.get(), |it| Change::Seen(it, Via::Creation)).await,
                "MODIFIED" => self.report(meta, object.get(), |it| Change::Seen(it, Via::Update)).await,
                "DELETED" => self.report(meta, object.get(), Change::Deleted).await,
                _ => {}
            }
            progress.version = version.or(progress.version.take());
        }
        Ok(())
    }

    async fn list(&self) -> Result<String, Error> {
        let (mut list, mut present, started) = (self.kube.list(&self.query), HashSet::new(), Instant::now());
        while let Some(json) = list.next().await? {
            let meta = self.meta(&json);
            present.extend(meta.as_ref().map(|meta| Tag::of(&meta.uid)));
            self.report(meta, &json, |it| Change::Seen(it, Via::List { started })).await;
        }
        self.send(Change::Listed(present)).await;
        Ok(list.into_version())
    }

    fn meta(&self, json: &str) -> Option<Meta> {
        let skip =
            |error| tracing::warn!(kind = %self.query.resource.kind, error = %Error::from(error), "skipping an object");
        Meta::of(json).map_err(skip).ok()
    }

    async fn report(&self, meta: Option<Meta>, json: &str, change: impl FnOnce(T) -> Change<T>) {
        let Some(meta) = meta else { return };
        let (namespace, name) = (meta.namespace.clone(), meta.name.clone());
        match (self.shrink)(meta, json).map_err(Error::from) {
            Ok(object) => self.send(change(object)).await,
            Err(error) => {
                tracing::warn!(kind = %self.query.resource.kind, namespace, name, %error, "skipping an object")
            }
        }
    }

    async fn await_kind(&self, progress: &mut Progress) {
        if !progress.is_absent {
            tracing::debug!(resource = %self.query.resource.plural, "not installed; looking out for it");
            self.send(Change::Listed(HashSet::new())).await;
        }
        if progress.outage.is_some() {
            self.send(Change::Resumed).await;
        }
        *progress = Progress { is_absent: true, ..Progress::default() };
        tokio::time::sleep(ABSENT_KIND_PAUSE).await;
    }

    async fn fail(&self, progress: &mut Progress, error: Error) {
        if !error.is_passing() {
            progress.version = None;
        }
        if progress.outage.as_ref().is_none_or(|(code, _)| *code != error.code()) {
            let resource = &self.query.resource.plural;
            let advice = if error.code() == Some(403) { "grant list and watch on it" } else { "retrying" };
            let cluster = self.kube.member.as_deref();
            tracing::warn!(cluster, %resource, namespace = self.scope(), %error, "cannot watch; {advice}");
            progress.outage = Some((error.code(), self.kube.metrics.failing_watch(resource)));
        }
        self.send(Change::Failed(error)).await;
    }

    async fn send(&self, change: Change<T>) {
        // The receiver only goes when this task is about to be ended.
        let _ = self.sink.send((self.wrap)(change)).await;
    }

    fn scope(&self) -> &str {
        if self.query.namespace.is_empty() { "(all)" } else { &self.query.namespace }
    }
}
