//! A simulated node. It schedules, starts and removes pods through the API as a scheduler and a kubelet would, and
//! runs no containers.

mod pod;
mod sources;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::{Arc, Mutex, PoisonError, atomic::AtomicU32},
    thread::JoinHandle,
    time::Duration,
};

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    runtime::watcher::{self, Event},
};
use serde_json::json;
pub use sources::Values;
use tokio::sync::{Semaphore, oneshot, watch};

use crate::{client_for, objects};

const NAME: &str = "sandbox";

/// A pod that starts with this value in any Secret or ConfigMap that it uses never becomes ready.
pub const CRASH: &str = "crash";

/// How the node behaves.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether a starting pod reads its Secrets and ConfigMaps, and waits for missing ones.
    pub read_sources: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { read_sources: true }
    }
}

/// The node. It runs on a thread of its own, so that it outlives any one test's runtime.
pub struct Node {
    started_with: Arc<Mutex<HashMap<String, Values>>>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// What the pods' tasks share.
struct Kubelet {
    client: Client,
    options: Options,
    started_with: Arc<Mutex<HashMap<String, Values>>>,
    addresses: AtomicU32,
    turns: Semaphore,
}

impl Node {
    pub(crate) async fn start(kubeconfig: &Path, options: Options) -> Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let (report, registered) = oneshot::channel();
        let started_with = Arc::<Mutex<_>>::default();
        let (kubeconfig, shared) = (kubeconfig.to_owned(), started_with.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let life = async move {
            match register(&kubeconfig).await {
                Err(error) => drop(report.send(Err(error))),
                Ok(client) => {
                    let _ = report.send(Ok(()));
                    let (addresses, turns) = (AtomicU32::new(0), Semaphore::new(16));
                    run(Arc::new(Kubelet { client, options, started_with: shared, addresses, turns })).await;
                }
            }
        };
        let thread = std::thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    () = life => {}
                    _ = stopped => {}
                }
            });
        });
        let node = Self { started_with, running: Some((stop, thread)) };
        registered.await?.context("registering the simulated node")?;
        Ok(node)
    }

    /// The value that `pod` read at its start, for a `source` such as `secret/db` or `configmap/app`.
    pub fn value_in(&self, pod: &Pod, source: &str, key: &str) -> Option<String> {
        let started_with = self.started_with.lock().unwrap_or_else(PoisonError::into_inner);
        let value = started_with.get(pod.metadata.uid.as_ref()?)?.get(source)?.get(key)?;
        Some(String::from_utf8_lossy(value).into_owned())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn register(kubeconfig: &Path) -> Result<Client> {
    let client = client_for(kubeconfig).await?;
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NAME}});
    objects::apply(&client, "", &node).await?;
    let status = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    let nodes = objects::api(&client, "", "v1", "Node")?;
    nodes.patch_status(NAME, &kube::api::PatchParams::default(), &kube::api::Patch::Merge(status)).await?;
    Ok(client)
}

/// Gives each pod a task, and feeds it that pod's changes.
async fn run(kubelet: Arc<Kubelet>) {
    let mut tasks: HashMap<String, watch::Sender<Pod>> = HashMap::new();
    let mut listed = HashSet::new();
    let mut events = std::pin::pin!(watcher::watcher(Api::<Pod>::all(kubelet.client.clone()), Default::default()));
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(pod) | Event::InitApply(pod)) => {
                let uid = pod.uid().unwrap_or_default();
                listed.insert(uid.clone());
                if let Some(task) = tasks.get(&uid) {
                    task.send_replace(pod);
                } else {
                    let (task, changes) = watch::channel(pod);
                    tasks.insert(uid, task);
                    tokio::spawn(pod::tend(kubelet.clone(), changes));
                }
            }
            Ok(Event::Delete(pod)) => drop(tasks.remove(&pod.uid().unwrap_or_default())),
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitDone) => tasks.retain(|uid, _| listed.contains(uid)),
            Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
}
