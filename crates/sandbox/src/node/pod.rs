//! The life of one pod on the simulated node.

use std::{
    net::Ipv4Addr,
    sync::{Arc, PoisonError, atomic::Ordering},
    time::Duration,
};

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{CRASH, Kubelet, NAME, sources};

const RETRY: Duration = Duration::from_millis(200);

/// Moves the pod along until it is gone.
pub(super) async fn tend(kubelet: Arc<Kubelet>, mut changes: watch::Receiver<Pod>) {
    let mut started = false;
    loop {
        let outcome = {
            let _turn = kubelet.turns.acquire().await;
            let pod = changes.borrow_and_update().clone();
            step(&kubelet, &pod, &mut started).await
        };
        tokio::select! {
            changed = changes.changed() => if changed.is_err() { return },
            () = tokio::time::sleep(RETRY), if outcome.is_err() => {}
        }
    }
}

async fn step(kubelet: &Kubelet, pod: &Pod, started: &mut bool) -> Result<()> {
    let pods: Api<Pod> = Api::namespaced(kubelet.client.clone(), &pod.namespace().unwrap_or_default());
    let name = pod.name_any();
    if pod.metadata.deletion_timestamp.is_some() {
        if pod.metadata.deletion_grace_period_seconds != Some(0) {
            let this_pod = Preconditions { uid: pod.uid(), resource_version: None };
            pods.delete(&name, &DeleteParams::default().grace_period(0).preconditions(this_pod)).await?;
        }
    } else if pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_none()) {
        let binding = json!({"metadata": {"name": name, "uid": pod.uid()}, "target": {"kind": "Node", "name": NAME}});
        pods.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding).await?;
    } else if !*started {
        let values =
            if kubelet.options.read_sources { sources::read(&kubelet.client, pod).await? } else { Default::default() };
        let ready = !values.values().flat_map(|data| data.values()).any(|value| value == CRASH.as_bytes());
        let uid = pod.uid().unwrap_or_default();
        kubelet.started_with.lock().unwrap_or_else(PoisonError::into_inner).insert(uid, values);
        // From 127.1.0.1 on, clear of the addresses that the machine's own services use.
        let address = Ipv4Addr::from(0x7f01_0001 + kubelet.addresses.fetch_add(1, Ordering::Relaxed));
        pods.patch_status(&name, &PatchParams::default(), &Patch::Merge(running(pod, address, ready))).await?;
        *started = true;
    }
    Ok(())
}

fn running(pod: &Pod, address: Ipv4Addr, ready: bool) -> Value {
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let condition = |kind: &str, holds: bool| json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now});
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers).map(|container| {
        json!({
            "name": container.name, "image": container.image, "imageID": "", "restartCount": 0,
            "ready": ready, "started": true, "state": {"running": {"startedAt": now}},
        })
    });
    json!({
        // StatefulSet pods reuse names.
        "metadata": {"uid": pod.uid()},
        "status": {
            "phase": "Running",
            "startTime": now,
            "podIP": address,
            "podIPs": [{"ip": address}],
            "conditions": [
                condition("PodScheduled", true),
                condition("Initialized", true),
                condition("ContainersReady", ready),
                condition("Ready", ready),
            ],
            "containerStatuses": containers.collect::<Vec<_>>(),
        },
    })
}
