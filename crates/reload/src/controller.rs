//! The I/O around the engine: it feeds it the watches, and carries out its commands.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use pawl_rollout::{Kind, Pod, PodIndex, ReplicaSet};
use pawl_runtime::{
    Context, Error, Kube,
    events::Subject,
    key::Keyring,
    meta::{Meta, Tag},
    resource::Query,
    task::{Latch, Task, sleep_until},
    watch,
};
use tokio::{sync::mpsc, task::JoinSet};

use crate::{
    Metrics, Settings,
    consumer::Consumer,
    engine::{Command, Engine, News, Scope},
    following::Outcome,
    hot::Refresher,
    metrics,
    policy::{self, PolicyBook, PolicyObject},
    receipt::proof,
    source::{self, Content, Listing, SourceId},
    source_index::{Address, SourceIndex},
    startup::Startup,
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

/// The I/O under way.
struct Work {
    calls: JoinSet<News>,
    /// Hot reloads, by their workload's uid. They report through the same channel as the watches.
    jobs: HashMap<Tag, Task>,
    evictions: HashMap<Tag, Task>,
    refresher: Refresher,
    sink: mpsc::Sender<News>,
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
            policies: PolicyBook::default(),
        });
        let mut startup = Some(Startup::default());
        let refresher = Refresher::new(self.context.kube.clone());
        let mut work = Work { calls: JoinSet::new(), jobs: HashMap::new(), evictions: HashMap::new(), refresher, sink };
        loop {
            let news = tokio::select! {
                // Replies come first: each frees a place for another call.
                biased;
                () = self.context.stop.wait() => break,
                Some(reply) = work.calls.join_next() => reply.ok(),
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
            engine.poll(now).into_iter().for_each(|command| self.carry_out(command, &mut work));
            self.metrics.show(engine.census());
            if !self.ready.is_set() && engine.is_idle() {
                tracing::info!(workloads = engine.census().tracked, "the reload controller is ready");
                self.ready.set();
            }
        }
        drop(watches);
        work.jobs.clear();
        work.evictions.clear();
        let _ = tokio::time::timeout(GRACE, async {
            while let Some(reply) = work.calls.join_next().await {
                reply.into_iter().for_each(|news| engine.take(news, self.context.kube.now()));
            }
        })
        .await;
        engine.finish().into_iter().for_each(|command| self.carry_out(command, &mut work));
    }

    fn watch(&self, sink: &mpsc::Sender<News>) -> Vec<Task> {
        let kube = &self.context.kube;
        let named: HashSet<Scope> = self.settings.namespaces.iter().map(|name| name.as_str().into()).collect();
        let mut watches = Vec::new();
        for scope in if named.is_empty() { HashSet::from(["".into()]) } else { named } {
            for kind in source::KINDS {
                let (query, scope) = (Query::new(source::resource(kind), &scope).metadata(), scope.clone());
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
            let (query, policy_scope) = (Query::new(policy::RESOURCE, &scope).optional(), scope.clone());
            watches.push(watch::spawn(kube, query, PolicyObject::parse, sink, move |it| {
                News::Policy(policy_scope.clone(), it)
            }));
            let (query, shrink) = (ReplicaSet::query(&scope), |meta: Meta, _: &str| Ok(ReplicaSet::of(&meta)));
            watches.push(watch::spawn(kube, query, shrink, sink, move |it| News::ReplicaSet(scope.clone(), it)));
        }
        watches
    }

    fn carry_out(&self, command: Command, work: &mut Work) {
        let (kube, calls) = (self.context.kube.clone(), &mut work.calls);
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
            Command::WriteStatus(write) => {
                calls.spawn(async move {
                    let path = format!("{}/status", policy::RESOURCE.object(&write.namespace, &write.name));
                    let outcome = kube.patch(&path, &write.patch).await.map(drop);
                    News::StatusWritten(write, outcome)
                });
            }
            Command::SetJob(uid, None) => drop(work.jobs.remove(&uid)),
            Command::SetJob(uid, Some(job)) => {
                let (refresher, sink) = (work.refresher.clone(), work.sink.clone());
                let run = async move { drop(sink.send(News::JobEnded(uid, job.id, refresher.run(&job).await)).await) };
                work.jobs.insert(uid, Task::spawn(run));
            }
            Command::SetEviction(uid, None) => drop(work.evictions.remove(&uid)),
            Command::SetEviction(uid, Some(eviction)) => {
                let cutoff = eviction.cutoff;
                let run = eviction.run(kube, work.sink.clone(), move |state| News::Evicting(uid, cutoff, state));
                work.evictions.insert(uid, Task::spawn(run));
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
                self.metrics.count_outcome(&outcome);
                if outcome == Outcome::Done {
                    tracing::info!(%kind, namespace, name, "the restart is done");
                }
            }
            Report::HotReloaded { is_confirmed, notice } => {
                self.metrics.count_hot_reload(if is_confirmed { proof::CONFIRMED } else { proof::NUDGED });
                recorder.publish(subject, notice);
            }
            Report::HotReloadFailed => self.metrics.count_hot_reload(metrics::FAILED),
            Report::Would { action, cause } => tracing::info!(%kind, namespace, name, cause, "dry run: would {action}"),
            Report::AlreadyRolled => {
                tracing::info!(%kind, namespace, name, "no restart: a rollout since the change gives every pod the new data");
            }
            Report::Recorded => tracing::debug!(%kind, namespace, name, "updated the receipt"),
        }
    }
}

async fn read(kube: &Kube, (namespace, id): &Address) -> Result<Option<Content>, Error> {
    match kube.get(&id.path(namespace)).await {
        Ok(reply) => Content::parse(id.kind, &reply).map(Some),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error),
    }
}
