//! One process of the operator: a real engine, and how far it has read each watch.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use pawl_core::{EventOrigin, Key, Keyring, Meta, ShortHash, WatchEvent};
use pawl_rollout::{Kind, Pod, PodHealth, ReplicaSet};
use pawl_runtime::operator::heartbeat::PERIOD;

use super::api_server::{ApiServer, NAMESPACE, Object, Resource, digest};
use super::requests::{Reply, consumer};
use crate::cache::{Availability, Cache, PolicyObject};
use crate::engine::{Command, Engine, Input};
use crate::model::{Settings, SourceKind, SourceMeta, StagedChange};
use crate::tasks::watches::source_ref;

/// The watches, in their order. The last is that of whole pods, which runs only during a staged change.
pub(super) const WATCHES: [Resource; 8] = {
    use Resource::*;
    [Secrets, Deployments, ReplicaSets, Pods, ConfigMaps, Policies, StagedChanges, Pods]
};
pub(super) const WHOLE_PODS: usize = 7;

#[derive(Clone)]
pub(super) struct Instance {
    pub(super) engine: Engine,
    /// A hash of all that the engine has been given, and when. The engine's state follows from it.
    pub(super) history: u64,
    /// How far it has read each watch.
    cursors: [usize; WATCHES.len()],
    /// The lists that are made and have not arrived, each with the time at which it began.
    lists: [Option<(Vec<Arc<Object>>, Instant)>; WATCHES.len()],
    /// When the watch of whole pods began, if it runs.
    whole_pods: Option<Timestamp>,
    /// The time that it first stored in the heartbeat, and when it last renewed that.
    heartbeat: Option<(i64, Instant)>,
}

pub(super) fn key() -> Key {
    Key::new(&[7; 32]).unwrap()
}

fn parsed<T>(event: WatchEvent<&Object>, parse: impl FnOnce(Meta, &Object) -> T) -> WatchEvent<T> {
    match event {
        WatchEvent::Seen(object, origin) => WatchEvent::Seen(parse(object.meta.clone(), object), origin),
        WatchEvent::Deleted(object) => WatchEvent::Deleted(parse(object.meta.clone(), object)),
        WatchEvent::Listed(present) => WatchEvent::Listed(present),
        WatchEvent::Failed(error) => WatchEvent::Failed(error),
        WatchEvent::Resumed => WatchEvent::Resumed,
    }
}

impl Instance {
    /// A standby whose caches are full.
    pub(super) fn start(api: &ApiServer, settings: &Settings) -> Self {
        let engine = Engine::standby(Cache::new(settings.clone(), false, Keyring::new(key())), Default::default());
        let (history, cursors, lists, whole_pods, heartbeat) = Default::default();
        let mut this = Self { engine, history, cursors, lists, whole_pods, heartbeat };
        if settings.pinning {
            this.engine.apply(Input::Pinning(Availability::Available), api.now);
        }
        this.relist(api);
        (0..WATCHES.len()).for_each(|watch| this.deliver(api, watch));
        this.engine.start(api.now);
        this
    }

    fn note(&mut self, api: &ApiServer, what: impl std::hash::Hash) {
        self.history = digest((self.history, api.now.time, what));
    }

    /// Its watches expire. The lists are made now, and each arrives at the next delivery of its watch.
    pub(super) fn relist(&mut self, api: &ApiServer) {
        self.note(api, api.history);
        (0..WHOLE_PODS).for_each(|watch| self.list(api, watch));
    }

    fn list(&mut self, api: &ApiServer, watch: usize) {
        self.note(api, (watch, api.log(WATCHES[watch]).len()));
        self.lists[watch] = Some((api.list(WATCHES[watch]), api.now.instant));
        self.cursors[watch] = api.log(WATCHES[watch]).len();
    }

    pub(super) fn has_event(&self, api: &ApiServer, watch: usize) -> bool {
        let is_behind = self.lists[watch].is_some() || self.cursors[watch] < api.log(WATCHES[watch]).len();
        is_behind && (watch != WHOLE_PODS || self.whole_pods.is_some())
    }

    /// Delivers a watch's list, or else its next event.
    pub(super) fn deliver(&mut self, api: &ApiServer, watch: usize) {
        if !self.has_event(api, watch) {
            return;
        }
        self.note(api, watch);
        if let Some((objects, started)) = self.lists[watch].take() {
            objects.iter().for_each(|it| self.apply(api, watch, WatchEvent::Seen(it, EventOrigin::List { started })));
            let present = objects.iter().map(|it| ShortHash::of(&it.meta.uid)).collect();
            return self.apply(api, watch, WatchEvent::Listed(present));
        }
        let (origin, object) = &api.log(WATCHES[watch])[self.cursors[watch]];
        self.cursors[watch] += 1;
        self.apply(api, watch, origin.map_or(WatchEvent::Deleted(object), |origin| WatchEvent::Seen(object, origin)));
    }

    pub(super) fn apply(&mut self, api: &ApiServer, watch: usize, event: WatchEvent<&Object>) {
        let source = |kind, event| {
            let parse = |meta, _: &Object| (source_ref(kind, &meta), SourceMeta::of(&meta, &Default::default()));
            Input::Source("".into(), kind, parsed(event, parse))
        };
        let input = match WATCHES[watch] {
            Resource::Pods if let Some(started) = self.whole_pods.filter(|_| watch == WHOLE_PODS) => {
                let event = parsed(event, |meta, it| PodHealth::parse(meta, &it.json).unwrap());
                Input::PodHealth(NAMESPACE.into(), started, event)
            }
            Resource::Secrets => source(SourceKind::Secret, event),
            Resource::ConfigMaps => source(SourceKind::ConfigMap, event),
            Resource::Deployments => Input::Workload("".into(), Kind::DEPLOYMENT, parsed(event, |_, it| consumer(it))),
            Resource::ReplicaSets => Input::ReplicaSet("".into(), parsed(event, |meta, _| ReplicaSet::of(&meta))),
            Resource::Pods => Input::Pod("".into(), parsed(event, |meta, _| Pod::of(&meta))),
            Resource::Policies => {
                Input::Policy("".into(), parsed(event, |meta, it| PolicyObject::parse(meta, &it.json).unwrap()))
            }
            Resource::StagedChanges => {
                Input::StagedChange("".into(), parsed(event, |meta, it| StagedChange::parse(meta, &it.json).unwrap()))
            }
        };
        self.engine.apply(input, api.now);
    }

    pub(super) fn receive(&mut self, api: &ApiServer, request: u64, reply: &Reply) {
        self.note(api, (request, reply.digest));
        self.engine.apply((reply.input)(), api.now);
    }

    pub(super) fn lead(&mut self, api: &mut ApiServer) {
        let stored = api.heartbeat;
        let first = *api.heartbeat.get_or_insert(api.now.time.as_second() - 1);
        self.heartbeat = Some((first, api.now.instant));
        self.note(api, ("lead", stored));
        self.engine.apply(Input::Leading(stored), api.now);
    }

    /// Renews the heartbeat if that is due.
    pub(super) fn tick(&mut self, api: &mut ApiServer) {
        self.note(api, "tick");
        let Some((first, renewed)) = self.heartbeat.as_mut().filter(|it| it.1 + PERIOD <= api.now.instant) else {
            return;
        };
        let time = self.engine.caught_up_to().unwrap_or(*first).min(api.now.time.as_second() - 1);
        (api.heartbeat, *renewed) = (Some(time), api.now.instant);
        self.engine.apply(Input::Renewed(time), api.now);
    }

    pub(super) fn poll(&mut self, api: &ApiServer) -> Vec<Command> {
        let commands = self.engine.poll(api.now);
        for command in &commands {
            if let Command::WatchPods(_, started) = command {
                self.whole_pods = *started;
                self.list(api, WHOLE_PODS);
            }
        }
        commands
    }
}
