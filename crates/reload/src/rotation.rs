//! The Secrets Store CSI driver. A SecretProviderClass's data is the versions of the objects that it last rotated to.
//!
//! The driver records those for each pod. Only a status that was updated counts: a new pod can get versions of its own,
//! as with dynamic secrets, and each restart would then cause the next.

use std::collections::BTreeMap;

use pawl_runtime::{
    Error, Kube,
    client::Reply,
    meta::Meta,
    resource::{Query, Resource},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Settings,
    source::{Content, SourceId, SourceKind},
    source_index::Address,
};

pub(crate) const CSI_API: &str = "secrets-store.csi.x-k8s.io/v1";

#[derive(Deserialize)]
struct PodStatus {
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    secret_provider_class_name: String,
    objects: Vec<Object>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    id: String,
    version: String,
}

pub(crate) fn query(namespace: &str) -> Query {
    Query::new(Resource::new(CSI_API, "SecretProviderClassPodStatus", "secretproviderclasspodstatuses"), namespace)
        .optional()
}

fn rotated(meta: &Meta, json: &str) -> serde_json::Result<Option<Status>> {
    let PodStatus { status } = serde_json::from_str(json)?;
    Ok((meta.generation > 1 && meta.deletion_timestamp.is_none() && !status.objects.is_empty()).then_some(status))
}

/// The class that a pod's status shows to have rotated.
pub(crate) fn class(meta: Meta, json: &str) -> serde_json::Result<Option<Address>> {
    let id = |status: Status| SourceId::new(SourceKind::SecretProviderClass, &status.secret_provider_class_name);
    Ok(rotated(&meta, json)?.map(|status| (meta.namespace.as_str().into(), id(status))))
}

/// The content of the class in `reply`: its own metadata, and the objects of the newest status that has rotated.
pub(crate) async fn read(kube: &Kube, reply: &Reply, settings: &Settings) -> Result<Content, Error> {
    let (class, mut newest) = (Meta::of(&reply.json)?, (0, 0, Vec::new()));
    let visit = |meta: Meta, json: &str| {
        let (status, version) = (rotated(&meta, json)?, meta.version().unwrap_or(0));
        if let Some(status) = status.filter(|it| it.secret_provider_class_name == class.name && version > newest.0) {
            newest = (version, meta.written().map_or(0, |time| time.as_second()), status.objects);
        }
        Ok(())
    };
    kube.for_each(&query(&class.namespace), visit).await?;
    let (version, written, objects) = newest;
    let data: BTreeMap<_, _> = objects.into_iter().map(|object| (object.id, object.version)).collect();
    let json =
        json!({"metadata": serde_json::from_str::<Value>(&reply.json)?.get("metadata"), "data": data}).to_string();
    let mut content = Content::parse(SourceKind::SecretProviderClass, &Reply { json, date: reply.date }, settings)?;
    // The rotation may have come after the class was read.
    content.since = pawl_runtime::clock::Moment { second: content.since.second.max(written), version: Some(version) };
    (content.rotation, content.written) = (Some(version), written);
    Ok(content)
}
