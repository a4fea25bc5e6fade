//! A bad value and its correction under two instances, while several of their watches and requests lag at once.
//!
//! The model check tries every single disturbance. Some faults need three together, so these runs are generated.

mod unstored_halt;

use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::api_server::Resource;
use super::cluster::{BAD, FIRST, Setup};
use super::instance::WATCHES;
use super::invariants::violation;
use super::runner::{Op, Simulation};

const TICK_MS: u64 = 250;
const TICKS: u64 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Channel {
    Watch(Resource),
    Requests,
    Replies,
}

#[derive(Clone, Debug)]
struct Run {
    /// The bad value is written in the first tick. This is the tick and the value of its correction.
    correction: (u64, &'static str),
    /// The Deployment controller takes a step once in this many ticks.
    roll_ticks: u64,
    /// An instance, one of its channels, and the ticks in which that delivers nothing.
    lags: Vec<(usize, Channel, Range<u64>)>,
    /// An instance, and the tick in which its watches expire.
    expiries: Vec<(usize, u64)>,
}

fn run() -> impl Strategy<Value = Run> {
    let watch = (1..WATCHES.len()).prop_map(|watch| Channel::Watch(WATCHES[watch]));
    let channel = prop_oneof![3 => watch, 2 => Just(Channel::Watch(Resource::Deployments)), 1 => Just(Channel::Requests), 1 => Just(Channel::Replies)];
    let lag = (0..2_usize, channel, 0..32_u64, 1..28_u64);
    let lag = lag.prop_map(|(instance, channel, from, ticks)| (instance, channel, from..from + ticks));
    let correction = (4..28_u64, prop_oneof![3 => Just("good"), 1 => Just(FIRST)]);
    (correction, 1..6_u64, vec(lag, 0..10), vec((0..2_usize, 0..36_u64), 0..5))
        .prop_map(|(correction, roll_ticks, lags, expiries)| Run { correction, roll_ticks, lags, expiries })
}

impl Run {
    fn is_late(&self, simulation: &Simulation, op: Op, tick: u64) -> bool {
        let of = match op {
            Op::Deliver { instance, watch } => (Some(instance), Channel::Watch(WATCHES[watch])),
            Op::Serve { id, .. } => (simulation.call(id).instance, Channel::Requests),
            Op::Reply { id } => (simulation.call(id).instance, Channel::Replies),
            _ => return op == Op::Roll,
        };
        self.lags.iter().any(|(instance, channel, ticks)| of == (Some(*instance), *channel) && ticks.contains(&tick))
    }

    fn check(&self) {
        static AT_REST: LazyLock<Simulation> =
            LazyLock::new(|| Simulation::with(Setup::Pinned, 2, Duration::from_secs(1)));
        let mut simulation = AT_REST.clone();
        simulation.apply(Op::Set(BAD));
        for tick in 0..TICKS {
            let edit = (tick == self.correction.0).then_some(Op::Set(self.correction.1));
            let expiries = self.expiries.iter().filter(|it| it.1 == tick).map(|it| Op::Relist { instance: it.0 });
            let roll = (tick % self.roll_ticks == 0).then_some(Op::Roll);
            expiries.chain(edit).chain(roll).for_each(|op| simulation.apply(op));
            simulation.catch_up_without(|simulation, op| self.is_late(simulation, op, tick));
            simulation.apply(Op::Wait(TICK_MS));
        }
        simulation.drain();
        assert_eq!(violation(&simulation.cluster, &simulation.settings), None);
        assert!(simulation.cluster.pods_have_current_data(), "the correction has not arrived");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_correction_arrives_whatever_lags(run in run()) {
        run.check();
    }
}

#[test]
fn a_receipt_on_a_replica_set_that_is_ahead_of_the_watch_is_no_rollback() {
    let lags = vec![(1, Channel::Watch(Resource::Deployments), 28..56)];
    Run { correction: (28, "good"), roll_ticks: 4, lags, expiries: vec![(1, 32)] }.check();
}

#[test]
fn an_instance_with_old_data_does_not_stage_a_superseded_version_again() {
    let lags = vec![(0, Channel::Watch(Resource::ConfigMaps), 9..30), (0, Channel::Requests, 0..3)];
    Run { correction: (25, "good"), roll_ticks: 1, lags, expiries: Vec::new() }.check();
}
