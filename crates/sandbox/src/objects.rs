//! Small manifests, and the calls that the demo, the tests and the benchmark make with them.

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
    core::{GroupVersion, TypeMeta},
};
use serde_json::{Map, Value, json};

/// A Namespace.
pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// A Secret with these keys and values.
pub fn secret(name: &str, data: &[(&str, &str)]) -> Value {
    let data: Map<_, _> = data.iter().map(|(key, value)| ((*key).to_owned(), STANDARD.encode(value).into())).collect();
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
}

/// A ConfigMap with these keys and values.
pub fn config_map(name: &str, data: &[(&str, &str)]) -> Value {
    let data: Map<_, _> = data.iter().map(|(key, value)| ((*key).to_owned(), (*value).into())).collect();
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// A Deployment, StatefulSet or DaemonSet of one pod, labelled `app=NAME`.
pub fn workload(kind: &str, name: &str, annotations: &Value, pod_spec: &Value) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "labels": {"app": name}, "annotations": annotations},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec},
        },
    })
}

/// A pod spec whose one container takes its environment from these Secrets.
pub fn pod_using(secrets: &[&str]) -> Value {
    let sources: Vec<Value> = secrets.iter().map(|name| json!({"secretRef": {"name": name}})).collect();
    json!({"containers": [{"name": "app", "image": "app:1", "envFrom": sources}]})
}

/// A Deployment that uses these Secrets and has opted in to restarts.
pub fn consumer(name: &str, secrets: &[&str]) -> Value {
    workload("Deployment", name, &json!({"reloader.stakater.com/auto": "true"}), &pod_using(secrets))
}

/// The API for one kind. An empty `namespace` means cluster scope.
pub fn api(client: &Client, namespace: &str, api_version: &str, kind: &str) -> Result<Api<DynamicObject>> {
    let resource = ApiResource::from_gvk(&api_version.parse::<GroupVersion>()?.with_kind(kind));
    Ok(match namespace {
        "" => Api::all_with(client.clone(), &resource),
        _ => Api::namespaced_with(client.clone(), namespace, &resource),
    })
}

/// Creates or updates an object by server-side apply, and returns it.
pub async fn apply(client: &Client, namespace: &str, manifest: &Value) -> Result<Value> {
    let TypeMeta { api_version, kind } = serde::Deserialize::deserialize(manifest)?;
    let name = manifest.pointer("/metadata/name").and_then(Value::as_str).context("the manifest has no name")?;
    let applied = api(client, namespace, &api_version, &kind)?
        .patch(name, &PatchParams::apply("sandbox").force(), &Patch::Apply(manifest))
        .await
        .with_context(|| format!("applying {kind} {name}"))?;
    Ok(serde_json::to_value(applied)?)
}

/// The pods labelled `app=NAME`, terminating ones included.
pub async fn pods(client: &Client, namespace: &str, name: &str) -> Result<Vec<Pod>> {
    let selector = ListParams::default().labels(&format!("app={name}"));
    Ok(Api::<Pod>::namespaced(client.clone(), namespace).list(&selector).await?.items)
}

/// Whether a pod is ready and not terminating.
pub fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none() && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}

/// How many times the workload labelled `app=NAME` has been rolled out since its first revision.
pub async fn rollouts(client: &Client, namespace: &str, kind: &str, name: &str) -> Result<usize> {
    let history = if kind == "Deployment" { "ReplicaSet" } else { "ControllerRevision" };
    let revisions = api(client, namespace, "apps/v1", history)?;
    let revisions = revisions.list_metadata(&ListParams::default().labels(&format!("app={name}"))).await?;
    Ok(revisions.items.len().saturating_sub(1))
}

/// The Events about the object `name`, as (reason, message), oldest first.
pub async fn events(client: &Client, namespace: &str, name: &str, component: &str) -> Result<Vec<(String, String)>> {
    let selector = ListParams::default().fields(&format!("involvedObject.name={name},source={component}"));
    let events = Api::<k8s_openapi::api::core::v1::Event>::namespaced(client.clone(), namespace);
    let mut events = events.list(&selector).await?.items;
    events.sort_by_key(|event| event.metadata.resource_version.as_deref().and_then(|it| it.parse::<u64>().ok()));
    Ok(events.into_iter().map(|it| (it.reason.unwrap_or_default(), it.message.unwrap_or_default())).collect())
}
