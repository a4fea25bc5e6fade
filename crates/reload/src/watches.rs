//! What the reload controller watches and reads.

use std::sync::Arc;

use pawl_rollout::{Kind, Pod, ReplicaSet};
use pawl_runtime::{
    Error, Kube,
    meta::{Meta, Tag},
    resource::{Query, Resource},
    task::Task,
    watch,
};
use tokio::sync::mpsc;

use crate::{
    Settings,
    consumer::Consumer,
    engine::{News, Scope},
    policy::{self, PolicyObject},
    rotation,
    source::{Content, Listing, SourceId, SourceKind},
    source_index::Address,
};

pub(crate) fn sources(kind: SourceKind, scope: &str) -> Query {
    Query { optional: kind == SourceKind::SecretProviderClass, ..Query::new(kind.resource(), scope).metadata() }
}

pub(crate) fn workloads(kind: Kind, scope: &str) -> Query {
    Query { optional: kind == Kind::Rollout, ..Query::new(kind.resource(), scope) }
}

/// `None` unless there is a `--namespace-selector`.
pub(crate) fn namespaces(settings: &Settings) -> Option<Query> {
    let query = Query::new(Resource::NAMESPACES, "").with_labels(settings.namespace_selector.to_string()).metadata();
    settings.selects_namespaces().then_some(query)
}

pub(crate) fn address(kind: SourceKind, meta: &Meta) -> Address {
    (meta.namespace.as_str().into(), SourceId::new(kind, &meta.name))
}

/// Returns the watches, and how many of their first lists to wait for.
pub(crate) fn start(kube: &Kube, settings: &Arc<Settings>, sink: &mpsc::Sender<News>) -> (Vec<Task>, usize) {
    let (mut watches, mut rotations) = (Vec::new(), Vec::new());
    for scope in settings.scopes().into_iter().map(Scope::from) {
        for kind in settings.source_kinds() {
            let (query, scope, settings) = (sources(kind, &scope), scope.clone(), settings.clone());
            let shrink = move |meta: Meta, _: &str| Ok((address(kind, &meta), Listing::of(&meta, &settings)));
            watches.push(watch::spawn(kube, query, shrink, sink, move |it| News::Source(scope.clone(), kind, it)));
        }
        for kind in Kind::ALL.into_iter().filter(|kind| settings.restarts(*kind)) {
            let (query, scope, settings) = (workloads(kind, &scope), scope.clone(), settings.clone());
            let shrink = move |meta: Meta, json: &str| Consumer::parse(kind, &meta, json, &settings).map(Box::new);
            watches.push(watch::spawn(kube, query, shrink, sink, move |it| News::Workload(scope.clone(), kind, it)));
        }
        rotations.extend(
            settings.csi.then(|| watch::spawn(kube, rotation::query(&scope), rotation::class, sink, News::Rotation)),
        );
        let (query, pod_scope, shrink) = (Pod::query(&scope), scope.clone(), |meta: Meta, _: &str| Ok(Pod::of(&meta)));
        watches.push(watch::spawn(kube, query, shrink, sink, move |it| News::Pod(pod_scope.clone(), it)));
        let (query, policy_scope) = (Query::new(policy::RESOURCE, &scope).optional(), scope.clone());
        watches.push(watch::spawn(kube, query, PolicyObject::parse, sink, move |it| {
            News::Policy(policy_scope.clone(), it)
        }));
        let (query, shrink) = (ReplicaSet::query(&scope), |meta: Meta, _: &str| Ok(ReplicaSet::of(&meta)));
        watches.push(watch::spawn(kube, query, shrink, sink, move |it| News::ReplicaSet(scope.clone(), it)));
    }
    let shrink = |meta: Meta, _: &str| Ok((meta.name.as_str().into(), Tag::of(&meta.uid)));
    watches.extend(namespaces(settings).map(|query| watch::spawn(kube, query, shrink, sink, News::Namespace)));
    let lists = watches.len();
    watches.extend(rotations);
    (watches, lists)
}

/// `None` if the source does not exist.
pub(crate) async fn read(
    kube: &Kube,
    (namespace, id): &Address,
    settings: &Settings,
) -> Result<Option<Content>, Error> {
    match kube.get(&id.path(namespace)).await {
        Ok(reply) if id.kind == SourceKind::SecretProviderClass => {
            rotation::read(kube, &reply, settings).await.map(Some)
        }
        Ok(reply) => Content::parse(id.kind, &reply, settings).map(Some),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error),
    }
}
