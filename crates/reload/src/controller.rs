//! The I/O around the engine: it feeds it the watches, and carries out its commands.

use std::{collections::HashSet, time::Duration};

use pawl_rollout::{Kind, Pod, PodIndex, ReplicaSet};
use pawl_runtime::{
    Context, Error, Kube,
    events::Subject,
    key::Keyring,
    meta::Meta,
    resource::Query,
    task::{Latch, Task, sleep_until},
    watch::{self, Change},
};
use tokio::{sync::mpsc, task::JoinSet};

use crate::{
    Metrics, Settings,
    consumer::Consumer,
    engine::{Command, Engine, News, Scope},
    following::Outcome,
    source::{Content, Listing, SourceId, SourceKind},
    source_index::{Address, SourceIndex},
    tracker::{Report, World},
};

/// How long a shutdown waits for the writes under way, so that their Events are written too.
const GRACE: Duration = Duration::from_secs(5);

/// The reload controller.
pub struct Controller {
    /// The operator's context.
    pub context: Context,
    /// Its settings.
    pub settings: Settings,
    /// The key, and each later one.
    pub keyring: tokio::sync::watch::Receiver<Keyring>,
    /// Its metrics.
    pub metrics: Metrics,
    /// Set once the caches are full and every workload found in them has its receipt.
    pub ready: Latch,
}

/// How the first lists are coming along.
#[derive(Default)]
struct Startup {
    answered: HashSet<(Scope, &'static str)>,
    hiccups: usize,
    sees_sources: bool,
    sees_workloads: bool,
}

impl Startup {
    fn note(&mut self, news: &News) {
        let (scope, name, listed) = match news {
            News::Source(scope, kind, change) => (scope, kind.word(), self.has_listed(change)),
            News::Workload(scope, kind, change) => (scope, kind.name(), self.has_listed(change)),
            News::Pod(scope, change) => (scope, "Pod", self.has_listed(change)),
            News::ReplicaSet(scope, change) => (scope, "ReplicaSet", self.has_listed(change)),
            _ => return,
        };
        let Some(listed) = listed else { return };
        self.answered.insert((scope.clone(), name));
        self.sees_sources |= listed && matches!(news, News::Source(..));
        self.sees_workloads |= listed && matches!(news, News::Workload(..));
    }

    /// `None` while the list is still worth waiting for.
    fn has_listed<T>(&mut self, change: &Change<T>) -> Option<bool> {
        match change {
            Change::Listed(_) => Some(true),
            Change::Failed(error) => {
                self.hiccups += usize::from(error.is_passing());
                (!error.is_passing() || self.hiccups > 6).then_some(false)
            }
            _ => None,
        }
    }

    /// A forbidden kind or namespace holds up nothing else, but with nothing to see there is nothing to be ready for.
    fn is_over(&self, watches: usize) -> bool {
        self.answered.len() == watches && self.sees_sources && self.sees_workloads
    }
}

impl Controller {
    /// Runs until the context says to stop.
    pub async fn run(mut self) {
        let (sink, mut inbox) = mpsc::channel(64);
        let watches = self.watch(&sink);
        let mut engine = Engine::new(World {
            settings: self.settings.clone(),
            dry_run: self.context.dry_run,
            keyring: self.keyring.borrow_and_update().clone(),
            sources: SourceIndex::default(),
            pods: PodIndex::default(),
        });
        let (mut startup, mut calls) = (Some(Startup::default()), JoinSet::new());
        loop {
            let news = tokio::select! {
                // Replies come first: each frees a place for another call.
                biased;
                () = self.context.stop.wait() => break,
                Some(reply) = calls.join_next() => reply.ok(),
                Ok(()) = self.keyring.changed() => Some(News::Key(self.keyring.borrow_and_update().clone())),
                news = inbox.recv() => news,
                () = sleep_until(engine.next_wake()) => None,
            };
            let now = self.context.kube.now();
            if let Some(news) = news {
                startup.iter_mut().for_each(|startup| startup.note(&news));
                engine.take(news, now);
            }
            if startup.take_if(|startup| startup.is_over(watches.len())).is_some() {
                engine.start(now);
            }
            engine.poll(now).into_iter().for_each(|command| self.carry_out(command, &mut calls));
            self.metrics.show(engine.census());
            if !self.ready.is_set() && engine.is_idle() {
                tracing::info!(workloads = engine.census().tracked, "the reload controller is ready");
                self.ready.set();
            }
        }
        drop(watches);
        let _ = tokio::time::timeout(GRACE, async {
            while let Some(reply) = calls.join_next().await {
                reply.into_iter().for_each(|news| engine.take(news, self.context.kube.now()));
            }
        })
        .await;
        engine.finish().into_iter().for_each(|command| self.carry_out(command, &mut calls));
    }

    fn watch(&self, sink: &mpsc::Sender<News>) -> Vec<Task> {
        let kube = &self.context.kube;
        let named: HashSet<Scope> = self.settings.namespaces.iter().map(|name| name.as_str().into()).collect();
        let mut watches = Vec::new();
        for scope in if named.is_empty() { HashSet::from(["".into()]) } else { named } {
            for kind in SourceKind::ALL {
                let (query, scope) = (Query::new(kind.resource(), &scope).metadata(), scope.clone());
                let shrink = move |meta: Meta, _: &str| {
                    Ok(((meta.namespace.as_str().into(), SourceId::new(kind, &meta.name)), Listing::of(&meta)))
                };
                watches.push(watch::spawn(kube, query, shrink, sink, move |it| News::Source(scope.clone(), kind, it)));
            }
            for kind in Kind::ALL {
                let (query, scope) = (Query::new(kind.resource(), &scope), scope.clone());
                let shrink = move |meta: Meta, json: &str| Consumer::parse(kind, &meta, json).map(Box::new);
                watches
                    .push(watch::spawn(kube, query, shrink, sink, move |it| News::Workload(scope.clone(), kind, it)));
            }
            let (query, pod_scope, shrink) =
                (Pod::query(&scope), scope.clone(), |meta: Meta, _: &str| Ok(Pod::of(&meta)));
            watches.push(watch::spawn(kube, query, shrink, sink, move |it| News::Pod(pod_scope.clone(), it)));
            let (query, shrink) = (ReplicaSet::query(&scope), |meta: Meta, _: &str| Ok(ReplicaSet::of(&meta)));
            watches.push(watch::spawn(kube, query, shrink, sink, move |it| News::ReplicaSet(scope.clone(), it)));
        }
        watches
    }

    fn carry_out(&self, command: Command, calls: &mut JoinSet<News>) {
        let kube = self.context.kube.clone();
        match command {
            Command::Read(address) => {
                calls.spawn(async move {
                    let content = read(&kube, &address).await;
                    News::Read(address, content)
                });
            }
            Command::Patch(id, uid, patch) => {
                calls.spawn(async move {
                    let reply = kube.patch(&id.path(), &patch).await;
                    let parse = |json: &str| Consumer::parse(id.kind, &Meta::of(json)?, json);
                    News::Written(uid, reply.and_then(|reply| Ok(parse(&reply.json)?.into())))
                });
            }
            Command::Report(kind, subject, report) => self.report(kind, subject, report),
        }
    }

    fn report(&self, workload_kind: Kind, subject: Subject, report: Report) {
        let (recorder, kind) = (&self.context.recorder, workload_kind.name());
        let Subject { namespace, name, .. } = &subject;
        match report {
            Report::Notice(notice) => recorder.publish(subject, notice),
            Report::FoundRestarted(notice) => recorder.publish_if_missing(subject, notice),
            Report::Restarted(notice) => {
                self.metrics.count_restart(workload_kind);
                recorder.publish(subject, notice);
            }
            Report::Outcome(outcome) => {
                self.metrics.count_outcome(outcome);
                if outcome == Outcome::Done {
                    tracing::info!(%kind, namespace, name, "the restart is done");
                }
            }
            Report::WouldRestart { cause } => tracing::info!(%kind, namespace, name, cause, "dry run: would restart"),
            Report::AlreadyRolled => {
                tracing::info!(%kind, namespace, name, "no restart: a rollout since the change gives every pod the new data");
            }
            Report::Recorded => tracing::debug!(%kind, namespace, name, "updated the receipt"),
        }
    }
}

async fn read(kube: &Kube, (namespace, id): &Address) -> Result<Option<Content>, Error> {
    match kube.get(&id.kind.resource().object(namespace, &id.name)).await {
        Ok(reply) => Content::parse(id.kind, &reply).map(Some),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error),
    }
}
