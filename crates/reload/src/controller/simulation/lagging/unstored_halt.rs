//! A halt that an instance has decided, and whose write has yet to arrive.

use std::time::Duration;

use pawl_core::{Error, WatchEvent};
use serde_json::{Value, json};

use crate::controller::simulation::api_server::Resource;
use crate::controller::simulation::cluster::{Cluster, Setup};
use crate::controller::simulation::instance::{WATCHES, WHOLE_PODS};
use crate::controller::simulation::runner::{Op, Simulation};

/// The stored status of the second StagedChange. The first only pins the workloads, before the edit.
fn status(simulation: &Simulation) -> Value {
    let changes = simulation.cluster.api.list(Resource::StagedChanges);
    changes.get(1).map_or(Value::Null, |it| it.value["status"].clone())
}

fn last_stage_has_begun(simulation: &Simulation) -> bool {
    status(simulation)["stages"][1]["startedAt"].is_string()
}

fn shows_staged_change(op: Op) -> bool {
    matches!(op, Op::Deliver { watch, .. } if WATCHES[watch] == Resource::StagedChanges)
}

fn crash(cluster: &mut Cluster, deployment: &str) {
    let pods = cluster.children(Resource::Pods, &cluster.api.get(Resource::Deployments, deployment).unwrap());
    let mut pod = pods[0].value.clone();
    pod["status"]["containerStatuses"][0]["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    cluster.api.put(Resource::Pods, pod);
}

#[test]
fn a_halt_that_is_not_stored_holds_while_the_watch_of_pods_is_down() {
    let mut simulation = Simulation::with(Setup::Pinned, 1, Duration::from_secs(1));
    simulation.apply(Op::Set("good"));
    let has_begun = (0..20).any(|_| {
        simulation.apply(Op::Wait(500));
        simulation.catch_up_without(|simulation, op| last_stage_has_begun(simulation) && shows_staged_change(op));
        last_stage_has_begun(&simulation)
    });
    assert!(has_begun);

    // The instance decides to halt. It cannot store that, because the watch has yet to show its last write.
    let canary = simulation.cluster.restarts[0].0.clone();
    crash(&mut simulation.cluster, &canary);
    simulation.catch_up_without(|_, op| shows_staged_change(op));
    simulation.apply(Op::Wait(500));

    // It loses sight of the pods, and then sees that the last stage has begun. That stage must not restart.
    let failure = WatchEvent::Failed(Error::Unreachable("cut".into()));
    simulation.run(0, |it, cluster| it.apply(&cluster.api, WHOLE_PODS, failure));
    simulation.apply(Op::Wait(500));
    simulation.catch_up();
    assert_eq!(simulation.cluster.restarts.len(), 1);

    simulation.run(0, |it, cluster| it.apply(&cluster.api, WHOLE_PODS, WatchEvent::Resumed));
    simulation.drain();
    assert_eq!(status(&simulation)["halt"]["reason"], "CrashLoop");
    assert!(simulation.cluster.restarts.iter().all(|(name, _)| *name == canary));
}
