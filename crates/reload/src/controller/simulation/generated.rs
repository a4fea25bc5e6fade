//! Drives two engines through long generated runs of edits, delays and crashes, and through a few chosen ones.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use pawl_core::{EventOrigin, WatchEvent};
use pawl_rollout::Pod;
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use super::api_server::Resource;
use super::cluster::{BAD, FIRST, Setup, recorded_sources};
use super::instance::WATCHES;
use super::runner::{Op, Simulation};
use super::{invariants::missing_copy, requests::Request};
use crate::engine::{Command, Input};

#[derive(Clone, Copy, Debug)]
enum Choice {
    Op(Op),
    /// One of the steps that are enabled by then, and whether it loses its reply if it is a request.
    Enabled(Index, bool),
}

fn choice() -> impl Strategy<Value = Choice> {
    let op = prop_oneof![
        3 => (0..2_usize, 0..2_usize).prop_map(|(secret, key)| Op::Edit { secret, key }),
        1 => (0..2_usize).prop_map(|secret| Op::Label { secret }),
        1 => Just(Op::ChangeImage),
        1 => (0..2_usize).prop_map(|instance| Op::Relist { instance }),
        3 => (0..3000_u64).prop_map(Op::Wait),
        1 => (0..2_usize).prop_map(|instance| Op::Start { instance }),
    ];
    let enabled = (any::<Index>(), prop::bool::weighted(0.1)).prop_map(|(index, loses)| Choice::Enabled(index, loses));
    prop_oneof![1 => op.prop_map(Choice::Op), 3 => enabled]
}

fn take(simulation: &mut Simulation, choice: Choice) {
    match (choice, simulation.enabled()) {
        (Choice::Op(op), _) => simulation.apply(op),
        (_, enabled) if enabled.is_empty() => {}
        (Choice::Enabled(index, loses_reply), enabled) => simulation.apply(match *index.get(&enabled) {
            Op::Serve { id, .. } => Op::Serve { id, loses_reply },
            op => op,
        }),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn it_converges_repeats_nothing_and_then_stays_silent(ops in prop::collection::vec(choice(), 0..150), settle in 0..2_u64) {
        let mut simulation = Simulation::new(Duration::from_secs(settle));
        let adopted = recorded_sources(&simulation.cluster.web());
        for op in &ops {
            take(&mut simulation, *op);
        }
        simulation.drain();
        prop_assert!(simulation.cluster.pods_have_current_data());

        // No value comes twice, so a restart for data that an earlier one recorded is a repeat.
        let mut seen = HashSet::from([adopted]);
        prop_assert!(simulation.cluster.restarts.iter().all(|(_, sources)| seen.insert(sources.clone())));
        let edits_in_use = ops.iter().filter(|op| matches!(op, Choice::Op(Op::Edit { key: 0, .. }))).count();
        prop_assert!(simulation.cluster.restarts.len() <= edits_in_use);

        let (calls, version) = (simulation.calls_served, simulation.cluster.api.version);
        simulation.drain();
        prop_assert_eq!(simulation.calls_served, calls);
        prop_assert!(simulation.instances.iter().flatten().all(|it| it.engine.is_idle() && it.engine.next_requeue().is_none()));
        simulation.apply(Op::Start { instance: 0 });
        simulation.drain();
        prop_assert_eq!(simulation.cluster.api.version, version);
    }

    #[test]
    fn a_stripped_receipt_loses_nothing_while_no_instance_crashes(ops in prop::collection::vec(choice(), 0..150)) {
        let mut simulation = Simulation::new(Duration::from_secs(1));
        for op in &ops {
            take(&mut simulation, if matches!(op, Choice::Op(Op::Start { .. })) { Choice::Op(Op::StripReceipt) } else { *op });
        }
        simulation.drain();
        prop_assert!(simulation.cluster.pods_have_current_data());
    }
}

#[test]
fn an_hour_of_edits_causes_few_restarts_and_ends_on_the_last() {
    for (period_seconds, most_restarts) in [(5, 45), (30, 60)] {
        let mut simulation = Simulation::new(Duration::from_secs(1));
        for _ in 0..3600 / period_seconds {
            for op in [Op::Edit { secret: 0, key: 0 }, Op::Wait(1000), Op::Wait(period_seconds * 1000 - 1000)] {
                simulation.apply(op);
                simulation.catch_up();
            }
        }
        simulation.drain();
        assert!(simulation.cluster.pods_have_current_data());
        let restarts = simulation.cluster.restarts.len();
        assert!((12..=most_restarts).contains(&restarts), "{restarts} restarts for an edit every {period_seconds} s");
    }
}

#[test]
fn an_eviction_goes_on_after_the_pods_are_listed_again() {
    let mut simulation = Simulation::new(Duration::ZERO);
    simulation.cluster.annotate(pawl_api::annotations::RESTART_STRATEGY, "evict");
    simulation.catch_up();
    simulation.apply(Op::Edit { secret: 0, key: 0 });
    simulation.catch_up();
    let (api, mut runs) = (&simulation.cluster.api, Vec::new());
    let instance = Arc::make_mut(simulation.instances[0].as_mut().unwrap());
    instance.relist(api);
    // The engine is polled in the middle of the list too.
    let (pod, started) = (Pod::of(&api.list(Resource::Pods)[0].meta), api.now.instant);
    instance.engine.apply(Input::Pod("".into(), WatchEvent::Seen(pod, EventOrigin::List { started })), api.now);
    for watch in 0..WATCHES.len() {
        instance.deliver(api, watch);
        let tasks = instance.poll(api).into_iter().filter(|it| matches!(it, Command::SetTask(..)));
        runs.extend(tasks.map(|it| matches!(it, Command::SetTask(_, Some(_)))));
    }
    assert_eq!(runs.last(), Some(&true), "{runs:?}");
}

#[test]
fn old_pods_are_reported_although_their_controller_sees_the_opt_in_after_pawl() {
    let mut simulation = Simulation::new(Duration::ZERO);
    simulation.cluster.annotate(pawl_api::annotations::reloader::AUTO, "false");
    simulation.drain();
    simulation.cluster.recreate_secret(0);
    simulation.drain();
    simulation.cluster.annotate(pawl_api::annotations::reloader::AUTO, "true");
    // One instance adopts the workload before its controller has done anything.
    simulation.catch_up_without(|_, op| matches!(op, Op::Roll | Op::Deliver { instance: 1, .. }));
    simulation.drain();
    assert_eq!((simulation.reasons, simulation.cluster.restarts.len()), (vec!["StaleAtAdoption"], 0));
}

#[test]
fn an_instance_whose_watch_shows_the_stage_late_does_not_undo_its_rollback() {
    let mut simulation = Simulation::with(Setup::Pinned, 2, Duration::from_secs(1));
    let watch = WATCHES.iter().position(|it| *it == Resource::StagedChanges).unwrap();
    let late = Op::Deliver { instance: 1, watch };
    simulation.apply(Op::Set(BAD));
    for _ in 0..100 {
        simulation.catch_up_without(|_, op| op == late);
        simulation.apply(Op::Wait(100));
    }
    assert_eq!(simulation.cluster.restarts.len(), 2);
    while simulation.enabled().contains(&late) {
        simulation.apply(late);
        simulation.catch_up_without(|_, op| op == late);
    }
    simulation.drain();
    assert_eq!(simulation.cluster.restarts.len(), 2);
}

#[test]
fn an_instance_that_never_read_a_value_restarts_when_that_value_is_reverted() {
    let mut simulation = Simulation::new(Duration::from_secs(1));
    simulation.apply(Op::Set("second"));
    simulation.apply(Op::Deliver { instance: 0, watch: 0 });
    let read = simulation.calls[0].id;
    for wait in [0, 1000, 6000] {
        simulation.apply(Op::Wait(wait));
        simulation.catch_up_without(|_, op| matches!(op, Op::Serve { id, .. } if id == read));
    }
    simulation.apply(Op::Set(FIRST));
    simulation.drain();
    assert!(simulation.cluster.pods_have_current_data());
    assert_eq!(simulation.cluster.restarts.len(), 2);
}

#[test]
fn a_copy_outlasts_a_crashed_instances_restart_that_arrives_after_a_revert() {
    let mut simulation = Simulation::with(Setup::Pinned, 1, Duration::from_secs(1));
    simulation.apply(Op::Set("second"));
    while !simulation.calls.iter().any(|it| matches!(*it.request, Request::Command(Command::Patch(..)))) {
        simulation.apply(simulation.enabled().first().copied().unwrap_or(Op::Wait(100)));
    }
    simulation.apply(Op::Kill { instance: 0, has_sent: true });
    let late = Op::Serve { id: simulation.calls[0].id, loses_reply: false };
    simulation.apply(Op::Set(FIRST));
    for _ in 0..60 {
        simulation.catch_up_without(|_, op| op == late);
        simulation.apply(Op::Wait(1000));
    }
    simulation.apply(late);
    assert_eq!((simulation.cluster.restarts.len(), missing_copy(&simulation.cluster)), (1, None));
    simulation.drain();
    assert!(simulation.cluster.pods_have_current_data());
    assert_eq!(simulation.cluster.api.list(Resource::ConfigMaps).len(), 2);
}
