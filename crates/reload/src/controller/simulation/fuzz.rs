//! Whatever a workload's annotations say, the engine neither panics nor loops.

use std::sync::LazyLock;
use std::time::Duration;

use pawl_api::annotations::{ANNOUNCED, RECEIPT, RESTART_STRATEGY, STAMP, VERSIONS, reloader::*, wave};

use super::cluster::Setup;
use super::runner::{Op, Simulation};
use crate::model::Receipt;

static START: LazyLock<Simulation> = LazyLock::new(|| Simulation::with(Setup::Secrets, 2, Duration::from_secs(1)));

/// One instance sees the annotation arrive, and the other finds it at its start.
fn live_with(key: &str, value: &str) {
    let mut simulation = START.clone();
    match key {
        ANNOUNCED | STAMP | VERSIONS => simulation.cluster.annotate_template(key, value),
        _ => simulation.cluster.annotate(key, value),
    }
    if key == wave::EXTRA_SECRETS {
        simulation.cluster.annotate(wave::UPDATE_ON_CONFIG_CHANGE, "true");
    }
    simulation.apply(Op::Start { instance: 0 });
    for _ in 0..2 {
        simulation.apply(Op::Edit { secret: 0, key: 0 });
        simulation.drain();
    }
    assert!(simulation.cluster.restarts.len() <= 3, "{:?}", simulation.cluster.restarts);
}

/// The first byte chooses the key, and the rest is the value.
#[test]
fn annotations() {
    let keys = [
        AUTO,
        SECRET_RELOAD,
        SECRET_EXCLUDE,
        PAUSE_PERIOD,
        PAUSED_AT,
        RESTART_STRATEGY,
        VERSIONS,
        ANNOUNCED,
        STAMP,
        wave::EXTRA_SECRETS,
        SECRET_AUTO,
        SEARCH,
    ];
    bolero::check!(name = "annotations").with_iterations(0).for_each(|bytes: &[u8]| {
        if let Some((key, Ok(value))) = bytes.split_first().map(|(key, value)| (*key, str::from_utf8(value))) {
            live_with(keys[usize::from(key) % keys.len()], value);
        }
    });
}

#[test]
fn receipts() {
    bolero::check!(name = "receipts").with_iterations(0).for_each(|bytes: &[u8]| {
        let Ok(text) = str::from_utf8(bytes) else { return };
        let Some(receipt) = Receipt::parse(text) else { return };
        assert_eq!(Receipt::parse(&receipt.text()), Some(receipt));
        live_with(
            RECEIPT,
            &text.replace("$UID", &START.cluster.web().meta.uid).replace("$KEY", super::instance::key().id()),
        );
    });
}

#[test]
fn a_receipt_that_is_not_one() {
    live_with(RECEIPT, "{\"v\":1,");
}
