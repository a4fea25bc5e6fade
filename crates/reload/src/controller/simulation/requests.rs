//! Serves an engine's commands from the model. This stands in for the controller's I/O.

use std::sync::Arc;

use pawl_api::annotations::COPY_OF;
use pawl_api::annotations::labels::{MANAGED_BY, VERSION};
use pawl_core::{Error, MANAGER, ShortHash};
use pawl_rollout::Kind;
use serde_json::{Value, json};

use super::api_server::{NAMESPACE, Object, Resource, digest};
use super::cluster::{Cluster, recorded_sources, versions};
use crate::cache::{CopyId, CopyState};
use crate::engine::{ChangeWrite, Command, Input};
use crate::model::{Consumer, Content, SourceKind, StartedPod};
use crate::reconcile::PodQuery;
use crate::state::PodHistory;

/// One request. Making a copy and collecting copies each take two, so that other writes can come between them.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "it is always behind an Arc")]
pub(super) enum Request {
    Command(Command),
    CreateCopy(CopyId, Value),
    DeleteCopies(Vec<(String, String)>),
}

#[derive(Clone)]
pub(super) struct Reply {
    /// Two replies to one request are the same if this is.
    pub(super) digest: u64,
    pub(super) input: Arc<dyn Fn() -> Input + Send + Sync>,
}

pub(super) enum Served {
    Reply(Reply),
    Next(Arc<Request>),
}

pub(super) fn consumer(deployment: &Object) -> Box<Consumer> {
    Consumer::parse(Kind::DEPLOYMENT, &deployment.meta, &deployment.json, &Default::default()).unwrap().into()
}

impl Request {
    /// Whether the engine learns of a lost reply. The other requests are retried without it.
    pub(super) fn can_lose_reply(&self) -> bool {
        use Command::*;
        matches!(self, Self::Command(Read(_) | Patch(..) | WriteChange(..) | WriteStatus(_)))
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Command(Command::Read((_, id))) => format!("read of {id}"),
            Self::Command(Command::Patch(id, ..)) => format!("patch of {}", id.name),
            Self::Command(Command::WriteChange(..)) => "write of a StagedChange".into(),
            Self::Command(Command::WriteStatus(_)) => "write of the policy's status".into(),
            Self::Command(Command::EnsureCopy(id)) => format!("check of {}", id.name()),
            Self::Command(Command::Collect(..)) => "search for unused copies".into(),
            Self::Command(_) => "list of pods".into(),
            Self::CreateCopy(id, _) => format!("creation of {}", id.name()),
            Self::DeleteCopies(copies) => format!("deletion of {copies:?}"),
        }
    }
}

fn reply(digest: u64, input: impl Fn() -> Input + Send + Sync + 'static) -> Served {
    Served::Reply(Reply { digest, input: Arc::new(input) })
}

pub(super) fn serve(cluster: &mut Cluster, request: &Request, loses_reply: bool) -> Served {
    let (now, seen) = (cluster.api.now, digest((cluster.api.history, cluster.api.now.time, loses_reply)));
    let lost = if loses_reply { Err(Error::Unreachable("lost".into())) } else { Ok(()) };
    match request {
        Request::Command(Command::Read(source_ref)) => {
            let (source_ref, object) = (source_ref.clone(), cluster.api.get(cluster.sources(), &source_ref.1.name));
            reply(digest((object.as_ref().map(|it| &it.json), now.time, loses_reply)), move || {
                let parse =
                    |it: &Arc<Object>| Content::parse(source_ref.1.kind, &it.response(now), &Default::default());
                Input::Read(source_ref.clone(), lost.clone().and(object.as_ref().map(parse).transpose()))
            })
        }
        Request::Command(Command::Patch(id, uid, patch)) => {
            let (before, uid) = (cluster.api.get(Resource::Deployments, &id.name).unwrap(), *uid);
            let outcome = cluster.api.patch(Resource::Deployments, &id.name, patch);
            if let Some(after) = outcome.as_ref().ok().filter(|it| it.value["spec"] != before.value["spec"]) {
                cluster.restarts.push((id.name.to_string(), recorded_sources(after)));
            }
            let seen = digest((outcome.as_ref().ok().map(|it| &it.json), loses_reply));
            reply(seen, move || Input::Written(uid, lost.clone().and(outcome.clone()).map(|it| consumer(&it))))
        }
        Request::Command(Command::WriteStatus(write)) => {
            let outcome = lost.and(cluster.api.patch(Resource::Policies, &write.name, &write.patch).map(drop));
            let write = write.clone();
            reply(digest((outcome.is_ok(), loses_reply)), move || Input::StatusWritten(write.clone(), outcome.clone()))
        }
        Request::Command(Command::WriteChange(id, write)) => {
            let (id, outcome) = (id.clone(), lost.and(write_change(cluster, write)));
            reply(digest((outcome.is_ok(), loses_reply)), move || Input::ChangeWritten(id.clone(), outcome.clone()))
        }
        Request::Command(Command::ReadHistory(uid, query)) => {
            let (uid, pods, sets) = (*uid, started_pods(cluster, query), cluster.api.list(Resource::ReplicaSets));
            let sets = sets.iter().filter(|it| query.was_rolled_back && is_selected(query, it));
            let receipts: Vec<Box<str>> = sets.filter_map(|it| query.receipt_on(&it.meta)).collect();
            reply(seen, move || {
                Input::HistoryRead(uid, PodHistory { pods: Some(pods.clone()), receipts: receipts.clone() })
            })
        }
        Request::Command(Command::ReadPods(uid, id, query)) => {
            let (uid, id, pods) = (*uid, *id, started_pods(cluster, query));
            reply(seen, move || Input::PodsRead(uid, id, Some(pods.clone())))
        }
        Request::Command(Command::EnsureCopy(id)) => check_copy(cluster, id),
        Request::CreateCopy(id, manifest) => match cluster.api.create(Resource::ConfigMaps, manifest.clone()) {
            Ok(copy) => copy_is(id, CopyState::Ready { uid: ShortHash::of(&copy.meta.uid), is_new: true }),
            Err(_) => check_copy(cluster, id),
        },
        Request::Command(Command::Collect(_, candidates)) => {
            let sets = cluster.api.list(Resource::ReplicaSets);
            let named: Vec<String> =
                sets.iter().flat_map(|it| Vec::from_iter(versions(&it.value["spec"]["template"]).copies())).collect();
            let unused = candidates
                .iter()
                .filter(|it| !named.contains(it))
                .filter_map(|it| cluster.api.get(Resource::ConfigMaps, it));
            Served::Next(
                Request::DeleteCopies(unused.map(|it| (it.meta.name.clone(), it.meta.uid.clone())).collect()).into(),
            )
        }
        Request::DeleteCopies(copies) => {
            for (name, uid) in copies {
                if cluster.api.get(Resource::ConfigMaps, name).is_some_and(|it| it.meta.uid == *uid) {
                    cluster.api.delete(Resource::ConfigMaps, name);
                }
            }
            reply(0, || Input::Collected(NAMESPACE.into()))
        }
        Request::Command(other) => panic!("{other:?} is no request"),
    }
}

fn write_change(cluster: &mut Cluster, write: &ChangeWrite) -> Result<(), Error> {
    let name = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    match write {
        ChangeWrite::Create(manifest) => drop(cluster.api.create(Resource::StagedChanges, manifest.clone())?),
        ChangeWrite::Status(path, patch) => drop(cluster.api.patch(Resource::StagedChanges, &name(path), patch)?),
        ChangeWrite::Delete(path, _) => cluster.api.delete(Resource::StagedChanges, &name(path)),
    }
    Ok(())
}

fn is_selected(query: &PodQuery, object: &Object) -> bool {
    query.selector.contains(object.meta.labels.get("app").unwrap().as_str())
}

fn started_pods(cluster: &Cluster, query: &PodQuery) -> Vec<StartedPod> {
    let is_owned = |pod: &Object| {
        query.owners.as_ref().is_none_or(|it| it.contains(&ShortHash::of(&pod.meta.controller().unwrap().uid)))
    };
    let pods = cluster.api.list(Resource::Pods).into_iter().filter(|pod| is_selected(query, pod) && is_owned(pod));
    pods.map(|pod| StartedPod::of(&pod.meta, &serde_json::from_str(&pod.json).unwrap())).collect()
}

fn copy_is(id: &CopyId, state: CopyState) -> Served {
    let id = id.clone();
    reply(digest(format!("{state:?}")), move || Input::CopyChecked(id.clone(), state.clone()))
}

fn check_copy(cluster: &Cluster, id: &CopyId) -> Served {
    if let Some(copy) = cluster.api.get(Resource::ConfigMaps, &id.name()) {
        return copy_is(id, CopyState::Ready { uid: ShortHash::of(&copy.meta.uid), is_new: false });
    }
    let source = cluster.api.get(Resource::ConfigMaps, &id.config_map).unwrap();
    let content =
        Content::parse(SourceKind::ConfigMap, &source.response(cluster.api.now), &Default::default()).unwrap();
    if content.pin_version() != id.version {
        return copy_is(id, CopyState::Gone);
    }
    let labels = json!({MANAGED_BY: MANAGER, VERSION: id.version});
    let metadata = json!({"name": id.name(), "labels": labels, "annotations": {COPY_OF: *id.config_map}});
    Served::Next(
        Request::CreateCopy(id.clone(), json!({"metadata": metadata, "immutable": true, "data": source.value["data"]}))
            .into(),
    )
}
