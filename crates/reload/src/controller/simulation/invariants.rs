//! What must hold of the model's cluster at every moment.

use pawl_api::annotations::labels::VERSION;
use pawl_core::{EventOrigin, WatchEvent};
use pawl_rollout::{Pod, PodIndex, ReplicaSet};

use super::api_server::{Object, Resource};
use super::cluster::{BAD, BAKE_SECONDS, Cluster, Setup, versions};
use super::instance::key;
use super::requests::consumer;
use crate::inspect::wait::freshness::{Evidence, Freshness};
use crate::inspect::wait::{last_write::LastWrite, live_pod::LivePod};
use crate::model::{Content, Settings, SourceId, SourceKind};

/// The first invariant that is broken, in words.
pub(super) fn violation(cluster: &Cluster, settings: &Settings) -> Option<String> {
    let missing_copy = || missing_copy(cluster).filter(|_| !cluster.has_late_deletion);
    needless_halt(cluster)
        .or_else(|| repeated_restart(cluster))
        .or_else(|| repeated_change(cluster))
        .or_else(|| skipped_stage(cluster))
        .or_else(missing_copy)
        .or_else(|| early_yes(cluster, settings))
}

fn edits(cluster: &Cluster) -> impl Iterator<Item = &Object> {
    let log = cluster.api.log(cluster.sources());
    log.iter().filter(|(origin, _)| *origin == Some(EventOrigin::Update)).map(|(_, it)| &**it)
}

/// Each edit allows one restart of a workload, and a bad one allows a rollback too.
fn repeated_restart(cluster: &Cluster) -> Option<String> {
    let allowed: usize = edits(cluster).map(|it| 1 + usize::from(it.value["data"]["0"] == BAD)).sum();
    let count = |name: &String| cluster.restarts.iter().filter(|it| it.0 == *name).count();
    let (name, _) = cluster.restarts.iter().find(|(name, _)| count(name) > allowed)?;
    Some(format!("a restart is repeated: {name} has had {}, and the edits allow {allowed}", count(name)))
}

/// The first StagedChange pins the workloads. Each edit allows one more.
fn repeated_change(cluster: &Cluster) -> Option<String> {
    let (count, allowed) = (cluster.api.list(Resource::StagedChanges).len(), 1 + edits(cluster).count());
    (count > allowed).then(|| format!("a change is staged again: there are {count}, and the edits allow {allowed}"))
}

/// Only the bad value halts.
fn needless_halt(cluster: &Cluster) -> Option<String> {
    let bad = cluster.api.log(Resource::ConfigMaps).iter().filter(|(_, it)| it.value["data"]["0"] == BAD);
    let bad: Vec<&String> = bad.filter_map(|(_, it)| it.meta.labels.get(VERSION)).collect();
    cluster.api.list(Resource::StagedChanges).iter().find_map(|change| {
        let (version, why) =
            (change.value["spec"]["version"].as_str()?, change.value["status"]["halt"].get("message")?);
        bad.iter().all(|it| !version.starts_with(*it)).then(|| format!("a good value has halted: {why}"))
    })
}

/// A value reaches the second workload only after it has run in the first for a whole bake.
fn skipped_stage(cluster: &Cluster) -> Option<String> {
    let pods =
        cluster.api.log(Resource::Pods).iter().filter(|(origin, _)| origin.is_some() && cluster.setup == Setup::Pinned);
    let pods: Vec<&Object> = pods.map(|(_, pod)| &**pod).filter(|pod| !versions(&pod.value).0.is_empty()).collect();
    let created = |pod: &Object| pod.meta.creation_timestamp.unwrap().as_second();
    pods.iter().find_map(|pod| {
        let canary = pods.iter().find(|it| it.value["read"] == pod.value["read"])?;
        let has_baked = pod.value["read"][0] != BAD && created(pod) >= created(canary) + BAKE_SECONDS;
        let is_early = pod.meta.labels.get("app") != canary.meta.labels.get("app") && !has_baked;
        is_early
            .then(|| format!("a stage is skipped: {} has {}, which has not passed", pod.meta.name, pod.value["read"]))
    })
}

pub(super) fn missing_copy(cluster: &Cluster) -> Option<String> {
    let mut owners = [Resource::Deployments, Resource::ReplicaSets].into_iter().flat_map(|it| cluster.api.list(it));
    owners.find_map(|it| Some(format!("a copy is missing: {} names {}", it.meta.name, cluster.missing_copy(&it)?)))
}

fn early_yes(cluster: &Cluster, settings: &Settings) -> Option<String> {
    let current = cluster.current_data();
    let has_old_pod = |deployment: &Object| {
        cluster.children(Resource::Pods, deployment).iter().any(|it| it.value["read"][0] != current[0])
    };
    let deployments = cluster.api.list(Resource::Deployments);
    let deployment = deployments.iter().find(|it| has_old_pod(it) && wait_says_yes(cluster, settings, it))?;
    Some(format!("`pawl wait` says yes while a pod of {} has old data", deployment.meta.name))
}

/// The verdict of `pawl wait` on the first source, from one consistent read of the cluster.
pub(super) fn wait_says_yes(cluster: &Cluster, settings: &Settings, deployment: &Object) -> bool {
    let (api, kind) =
        (&cluster.api, if cluster.setup == Setup::Secrets { SourceKind::Secret } else { SourceKind::ConfigMap });
    let (id, source, consumer) =
        (SourceId::new(kind, "s0"), api.get(cluster.sources(), "s0").unwrap(), consumer(deployment));
    let (mut index, origin) = (PodIndex::default(), EventOrigin::List { started: api.now.instant });
    let (sets, pods) =
        (cluster.children(Resource::ReplicaSets, deployment), cluster.children(Resource::Pods, deployment));
    let present = || sets.iter().chain(&pods).map(|it| pawl_core::ShortHash::of(&it.meta.uid)).collect();
    for event in
        sets.iter().map(|it| WatchEvent::Seen(ReplicaSet::of(&it.meta), origin)).chain([WatchEvent::Listed(present())])
    {
        index.apply_replica_set("", event);
    }
    for event in
        pods.iter().map(|it| WatchEvent::Seen(Pod::of(&it.meta), origin)).chain([WatchEvent::Listed(present())])
    {
        index.apply_pod("", event);
    }
    let pods: Vec<LivePod> = pods.iter().map(|it| LivePod::parse(&it.meta, &it.json, &id).unwrap()).collect();
    let content = Content::parse(kind, &source.response(api.now), settings).unwrap();
    let evidence = Evidence {
        id: &id,
        content: &content,
        last_write: LastWrite::of(&content, &source.meta, pods.iter().map(|it| it.written).chain([consumer.written])),
        was_immutable: false,
        key: Some(&key()),
        settings,
        caught_up_to: api.heartbeat,
        index: &index,
        outlook: &|_| None,
        halt: &|_| None,
        now: api.now,
    };
    evidence.tracked(&consumer, &pods).state == Freshness::Current
}
