//! Many restarts at once.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, Config, api::Patch, config::Kubeconfig};
use pawl_api::annotations::STAMP;
use pawl_sandbox::objects;
use serde_json::json;

use super::{Measure, Results, Subject, Testbed, testbed::WRITES_AT_ONCE};
use crate::{
    fleet::namespace,
    measure::{cpu_seconds, peak_memory},
};

const SIZE: usize = 500;
/// As many as Pawl patches at once.
const REACTIONS_AT_ONCE: usize = 32;
const SHARED: &str = "shared";

/// Leaves the controller manager frozen. On two cores, its rollouts would keep the API server too busy to measure.
pub async fn run(testbed: &Testbed, subjects: &[Subject<'_>], runs: usize, results: &mut Results) -> Result<()> {
    let fleet = &testbed.fleet;
    objects::apply(&fleet.client, "", &objects::namespace(SHARED)).await?;
    fleet.sandbox.freeze_controllers()?;
    objects::apply(&fleet.client, SHARED, &testbed.secret(SHARED)).await?;
    fleet.fill_in(SIZE, |_| SHARED.into(), |index| objects::consumer(&format!("fan-{index}"), &[SHARED])).await?;
    // Use the operators' account, which is authorized and audited.
    let mut config =
        Config::from_custom_kubeconfig(Kubeconfig::read_from(&fleet.identity.kubeconfig)?, &Default::default()).await?;
    config.proxy_url = None;
    let client = Client::try_from(config)?;
    for run in 0..runs {
        for subject in subjects {
            eprintln!("Storms: {subject:?}");
            let rotation = storm(testbed, *subject, testbed.rotate_all(SIZE..2 * SIZE)).await?;
            let fan_out = storm(testbed, *subject, testbed.write(SHARED, SHARED)).await?;
            results.add(Measure::Rotation, *subject, rotation.seconds);
            results.add(Measure::RotationCpu, *subject, rotation.cpu_seconds);
            results.add(Measure::FanOut, *subject, fan_out.seconds);
            results.add(Measure::StormMemory, *subject, rotation.peak_memory.max(fan_out.peak_memory));
        }
        let bare = testbed.time(SIZE, rotate_by_hand(testbed, &client, run)).await?;
        results.add(Measure::BareRotation, Subject::Eager, bare.as_secs_f64());
        testbed.is_ahead_of_pawl.set(true);
    }
    Ok(())
}

struct Storm {
    seconds: f64,
    /// The operator's, until the last restart.
    cpu_seconds: f64,
    peak_memory: f64,
}

/// Each storm gets a new process, because Reloader writes Events for minutes.
async fn storm(testbed: &Testbed, subject: Subject<'_>, change: impl Future<Output = Result<()>>) -> Result<Storm> {
    let running = subject.start(testbed).await?;
    testbed.fleet.wait_until_idle().await?;
    let before = testbed.restarts();
    let cpu_before = cpu_seconds(running.process.id())?;
    let seconds = testbed.time(SIZE, change).await?.as_secs_f64();
    let cpu_seconds = cpu_seconds(running.process.id())? - cpu_before;
    if !matches!(subject, Subject::Reloader(_)) {
        testbed.fleet.wait_until_idle().await?;
        ensure!(testbed.restarts() == before + SIZE, "Pawl has restarted something twice");
    }
    Ok(Storm { seconds, cpu_seconds, peak_memory: peak_memory(running.process.id())? })
}

/// The baseline without an operator: the same writers, and a pool of tasks that reacts to each write.
async fn rotate_by_hand(testbed: &Testbed, client: &Client, run: usize) -> Result<()> {
    let (sink, written) = futures::channel::mpsc::unbounded();
    let write = async move {
        let write = async |index| anyhow::Ok(sink.unbounded_send(testbed.rotate(index).await.map(|()| index)?)?);
        stream::iter(SIZE..2 * SIZE).map(write).buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await
    };
    let react = written.map(|index| react(client, index, run)).buffer_unordered(REACTIONS_AT_ONCE).try_collect::<()>();
    tokio::try_join!(write, react).map(drop)
}

/// The two requests that Pawl makes before a restart shows. Its Event comes later.
async fn react(client: &Client, index: usize, run: usize) -> Result<()> {
    let (namespace, name) = (namespace(index), format!("app-{index}"));
    Api::<Secret>::namespaced(client.clone(), &namespace).get(&format!("secret-{index}")).await?;
    let stamp = Patch::Merge(json!({"spec": {"template": {"metadata": {"annotations": {STAMP: run.to_string()}}}}}));
    Api::<Deployment>::namespaced(client.clone(), &namespace).patch(&name, &Default::default(), &stamp).await?;
    Ok(())
}
