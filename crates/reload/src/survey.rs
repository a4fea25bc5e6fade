//! `pawl wait`: how the workloads of one namespace stand towards a source.

use pawl_runtime::{Error, Kube, key::Key};
use serde::Serialize;

use crate::{
    Settings,
    consumer::Consumer,
    currency::{Currency, currency},
    inspect::Inspector,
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
pub async fn survey(
    kube: &Kube,
    key: &Key,
    settings: &Settings,
    namespace: &str,
    source: &SourceId,
) -> Result<Vec<Standing>, Error> {
    let read = async || Content::parse(source.kind, &kube.get(&source.path(namespace)).await?, settings);
    // What runs to an end has no pods to wait for.
    let lasting = Settings {
        ignores_jobs: true,
        ignores_cron_jobs: true,
        namespace_selector: Default::default(),
        ..settings.clone()
    };
    let (content, mut seen) =
        (read().await?, Inspector::load(kube, lasting, Some(key.clone()), namespace, &drop).await?);
    if let Some((_, error)) = seen.unseen.pop() {
        return Err(error);
    }
    if !read().await?.has_same_data(&content) {
        return Err(Error::Conflict);
    }
    let standing = |consumer: &Consumer| {
        let (id, (state, reason)) =
            (&consumer.workload.id, currency(consumer, &seen.world.pods, (source, &content), key)?);
        Some(Standing { kind: id.kind.name(), name: id.name.to_string(), state, reason })
    };
    Ok(seen.consumers.values().filter(|it| !it.is_idle).filter_map(standing).collect())
}
