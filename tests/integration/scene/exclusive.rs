//! A scene with a control plane's cluster-scoped resources to itself: every operator serves all of those.

use std::{ops::Deref, sync::Arc};

use kube::{ResourceExt, api::Patch};
use pawl_sandbox::{Sandbox, objects};
use serde_json::json;
use tokio::sync::{Mutex, MutexGuard, OnceCell};

use super::{CLUSTER_SCOPED, Scene, control_plane, until};

pub struct Exclusive {
    scene: Scene,
    _turn: MutexGuard<'static, ()>,
}

impl Deref for Exclusive {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Exclusive {
    /// There is a control plane for each test, or run of the sweep, that is under way.
    pub async fn new() -> Self {
        type Plane = (Mutex<()>, OnceCell<Arc<Sandbox>>);
        static PLANES: [Plane; 6] = [const { (Mutex::const_new(()), OnceCell::const_new()) }; 6];
        let turns = PLANES.iter().map(|(lock, sandbox)| Box::pin(async move { (lock.lock().await, sandbox) }));
        let (turn, sandbox) = futures::future::select_all(turns).await.0;
        let scene = Scene::on(sandbox.get_or_init(control_plane).await.clone()).await;
        for kind in CLUSTER_SCOPED {
            let api = objects::api(&scene.client, "", "pawl.dev/v1alpha1", kind).unwrap();
            until("what the last test left is gone", async || {
                let left = api.list_metadata(&Default::default()).await.unwrap();
                for name in left.iter().map(ResourceExt::name_any) {
                    let _ = api
                        .patch(&name, &Default::default(), &Patch::Merge(json!({"metadata": {"finalizers": null}})))
                        .await;
                    let _ = api.delete(&name, &Default::default()).await;
                }
                left.items.is_empty()
            })
            .await;
        }
        // Their Events outlive them here, and would pass for those of the next resource of the same name.
        let events = objects::api(&scene.client, "default", "v1", "Event").unwrap();
        events.delete_collection(&Default::default(), &Default::default()).await.unwrap();
        Self { scene, _turn: turn }
    }
}
