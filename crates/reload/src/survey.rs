//! Reads what the operator sees of one namespace, once, for the command line.

use std::time::Instant;

use pawl_rollout::{Kind, Pod, PodIndex, ReplicaSet};
use pawl_runtime::{
    Error, Kube,
    key::Key,
    resource::Query,
    watch::{Change, Via},
};
use serde::Serialize;

use crate::{
    consumer::Consumer,
    currency::{Currency, currency},
    policy::{self, PolicyBook, PolicyObject},
    source::{Content, SourceId},
};

/// How one workload stands towards a source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Standing {
    /// The workload's kind.
    pub kind: &'static str,
    /// The workload's name.
    pub name: String,
    /// Whether its pods have the present data.
    pub state: Currency,
    /// Why, in plain words.
    pub reason: &'static str,
}

/// How each workload that has to do with `source` stands towards its present data.
pub async fn survey(kube: &Kube, key: &Key, namespace: &str, source: &SourceId) -> Result<Vec<Standing>, Error> {
    let read = async || Content::parse(source.kind, &kube.get(&source.path(namespace)).await?);
    let (content, listed) = (read().await?, Via::List { started: Instant::now() });
    let mut policies = PolicyBook::default();
    let add_policy = |meta, json: &str| {
        policies.apply(&"".into(), Change::Seen(PolicyObject::parse(meta, json)?, listed));
        Ok(())
    };
    match kube.for_each(&Query::new(policy::RESOURCE, namespace), add_policy).await {
        Err(error) if !error.is_not_found() => return Err(error),
        _ => {}
    }
    let mut consumers = Vec::new();
    for kind in Kind::ALL {
        let add = |meta, json: &str| Consumer::parse(kind, &meta, json).map(|consumer| consumers.push(consumer));
        kube.for_each(&Query::new(kind.resource(), namespace), add).await?;
    }
    // After the workloads, so that no pod that their status counts can be missing.
    let mut pods = PodIndex::default();
    let add_pod = |meta, _: &str| {
        pods.apply_pod(namespace, Change::Seen(Pod::of(&meta), listed));
        Ok(())
    };
    kube.for_each(&Pod::query(namespace), add_pod).await?;
    let add_set = |meta, _: &str| {
        pods.apply_replica_set(namespace, Change::Seen(ReplicaSet::of(&meta), listed));
        Ok(())
    };
    kube.for_each(&ReplicaSet::query(namespace), add_set).await?;
    if !read().await?.has_same_data(&content) {
        return Err(Error::Conflict);
    }

    let standing = |mut consumer: Consumer| {
        consumer.policy = policies.governing(namespace, &consumer.labels);
        let (state, reason) = currency(&consumer, &pods, (source, &content), key)?;
        Some(Standing {
            kind: consumer.workload.id.kind.name(),
            name: consumer.workload.id.name.to_string(),
            state,
            reason,
        })
    };
    Ok(consumers.into_iter().filter_map(standing).collect())
}
