//! A halt that an instance has decided, and whose write has yet to arrive.

use std::time::Duration;

use pawl_core::{Error, WatchEvent};
use serde_json::{Value, json};

use super::api_server::Resource;
use super::cluster::Setup;
use super::instance::{WATCHES, WHOLE_PODS};
use super::requests::Request;
use super::runner::{Op, Simulation};
use crate::engine::Command;

/// The stored status of the edit's StagedChange. The one before it has pinned the workloads.
fn status(simulation: &Simulation) -> Value {
    let changes = simulation.cluster.api.list(Resource::StagedChanges);
    changes.iter().find(|it| it.value["spec"]["serial"] == 2).map_or(Value::Null, |it| it.value["status"].clone())
}

fn last_stage_has_begun(simulation: &Simulation) -> bool {
    status(simulation)["stages"][1]["startedAt"].is_string()
}

fn shows_change(op: Op) -> bool {
    matches!(op, Op::Deliver { watch, .. } if WATCHES[watch] == Resource::StagedChanges)
}

fn writes_change(simulation: &Simulation, op: Op) -> bool {
    let Op::Serve { id, .. } = op else { return false };
    matches!(*simulation.call(id).request, Request::Command(Command::WriteChange(..)))
}

#[test]
fn a_halt_that_is_not_stored_holds_while_the_watch_of_pods_is_down() {
    let mut simulation = Simulation::with(Setup::Pinned, 1, Duration::from_secs(1));
    simulation.apply(Op::Set("good"));
    for _ in 0..20 {
        if !last_stage_has_begun(&simulation) {
            simulation.apply(Op::Wait(500));
            simulation.catch_up_without(|simulation, op| last_stage_has_begun(simulation) && shows_change(op));
        }
    }
    assert!(last_stage_has_begun(&simulation));

    // The canary crashes before the watch shows that the last stage has begun.
    let (canary, cluster) = (simulation.cluster.restarts[0].0.clone(), &mut simulation.cluster);
    let pods = cluster.children(Resource::Pods, &cluster.api.get(Resource::Deployments, &canary).unwrap());
    let mut pod = pods[0].value.clone();
    pod["status"]["containerStatuses"][0]["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    pod["status"]["conditions"][0]["status"] = "False".into();
    cluster.api.put(Resource::Pods, pod);
    simulation.catch_up_without(|simulation, op| shows_change(op) || writes_change(simulation, op));
    simulation.apply(Op::Wait(500));

    let failure = WatchEvent::Failed(Error::Unreachable("cut".into()));
    simulation.run(0, |it, cluster| it.apply(&cluster.api, WHOLE_PODS, failure));
    simulation.apply(Op::Wait(500));
    simulation.catch_up();
    assert_eq!(simulation.cluster.restarts.len(), 1, "{:?}", simulation.cluster.restarts);

    simulation.run(0, |it, cluster| it.apply(&cluster.api, WHOLE_PODS, WatchEvent::Resumed));
    simulation.drain();
    assert_eq!(status(&simulation)["halt"]["reason"], "CrashLoop");
    assert!(simulation.cluster.restarts.iter().all(|(name, _)| *name == canary), "{:?}", simulation.cluster.restarts);
}
