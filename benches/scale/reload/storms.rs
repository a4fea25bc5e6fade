//! Many restarts at once.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Event, Secret},
};
use kube::{Api, api::Patch};
use pawl_api::annotations::STAMP;
use pawl_sandbox::objects;
use serde_json::json;

use super::{Measure, Results, Subject, Testbed, testbed::WRITES_AT_ONCE};
use crate::fleet::namespace;

const SIZE: usize = 500;
const SHARED: &str = "shared";

/// It leaves the controller manager frozen. On two cores its rollouts would take the API server from every subject.
pub async fn run(testbed: &Testbed, subjects: &[Subject<'_>], runs: usize, results: &mut Results) -> Result<()> {
    let fleet = &testbed.fleet;
    objects::apply(&fleet.client, "", &objects::namespace(SHARED)).await?;
    fleet.sandbox.freeze_controllers()?;
    objects::apply(&fleet.client, SHARED, &testbed.secret(SHARED)).await?;
    fleet.fill_in(SIZE, |_| SHARED.into(), |index| objects::consumer(&format!("fan-{index}"), &[SHARED])).await?;
    for run in 0..runs {
        for subject in subjects {
            eprintln!("Storms: {subject:?}");
            let _running = subject.start(testbed).await?;
            testbed.falls_silent().await?;
            let before = testbed.restarts();
            let rotation = testbed.time(SIZE, testbed.rotate_all(SIZE..2 * SIZE)).await?;
            testbed.falls_silent().await?;
            let fan_out = testbed.time(SIZE, testbed.write(SHARED, SHARED)).await?;
            testbed.falls_silent().await?;
            ensure!(testbed.restarts() == before + 2 * SIZE, "{subject:?} has restarted something twice");
            results.add(Measure::Rotation, *subject, rotation.as_secs_f64());
            results.add(Measure::FanOut, *subject, fan_out.as_secs_f64());
        }
        let by_hand = stream::iter(SIZE..2 * SIZE).map(|index| by_hand(testbed, index, run));
        let bare = testbed.time(SIZE, by_hand.buffer_unordered(WRITES_AT_ONCE).try_collect()).await?;
        results.add(Measure::BareRotation, Subject::Eager, bare.as_secs_f64());
        testbed.is_ahead_of_pawl.set(true);
    }
    Ok(())
}

/// The write of a Secret, and the three requests that Pawl makes for it.
async fn by_hand(testbed: &Testbed, index: usize, run: usize) -> Result<()> {
    let (client, namespace, name) = (&testbed.fleet.client, namespace(index), format!("app-{index}"));
    testbed.rotate(index).await?;
    Api::<Secret>::namespaced(client.clone(), &namespace).get(&format!("secret-{index}")).await?;
    let stamp = Patch::Merge(json!({"spec": {"template": {"metadata": {"annotations": {STAMP: run.to_string()}}}}}));
    Api::<Deployment>::namespaced(client.clone(), &namespace).patch(&name, &Default::default(), &stamp).await?;
    let subject = json!({"kind": "Deployment", "namespace": namespace, "name": name});
    let event = json!({"metadata": {"name": format!("{name}.{run}")}, "involvedObject": subject, "reason": "Reloaded"});
    Api::<Event>::namespaced(client.clone(), &namespace)
        .create(&Default::default(), &serde_json::from_value(event)?)
        .await?;
    Ok(())
}
