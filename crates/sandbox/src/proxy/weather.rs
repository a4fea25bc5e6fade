//! Seeded trouble for reads.

use std::time::Duration;

use anyhow::{Result, ensure};
use hyper::Uri;
use tokio::sync::watch;

use super::State;

/// Numbers that follow from a seed (SplitMix64), on any machine.
#[derive(Clone, Debug)]
pub struct Dice(pub u64);

impl Dice {
    /// A number below `sides`, or 0.
    pub fn roll(&mut self, sides: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)).checked_rem(sides).unwrap_or(0)
    }
}

/// What happens to one read.
#[derive(Default)]
pub(super) struct Spell {
    /// A watch gets 410 at once.
    pub(super) is_expired: bool,
    /// The read gets this status.
    pub(super) refusal: Option<u16>,
    /// How long what the server has sent grows stale before it is passed on.
    delay: Duration,
    /// The pieces of a watch that pass before its connection breaks.
    chunks: Option<u64>,
    /// A watch lags in bursts, and a list only once.
    again: Option<Dice>,
    /// A watch's path, and what says whether that is stalled.
    pub(super) stall: Option<(String, watch::Receiver<State>)>,
}

impl Spell {
    pub(super) fn cast(dice: &mut Dice, uri: &Uri) -> Self {
        let is_watch = is_watch(uri);
        Self {
            is_expired: is_watch && dice.roll(5) == 0,
            refusal: (!is_watch && dice.roll(12) == 0).then_some(500),
            delay: lag(dice),
            chunks: (is_watch && dice.roll(3) == 0).then(|| dice.roll(6)),
            again: is_watch.then(|| Dice(dice.roll(u64::MAX))),
            stall: None,
        }
    }

    /// An error breaks the connection.
    pub(super) async fn pass_chunk(&mut self) -> Result<()> {
        ensure!(self.chunks != Some(0), "the watch is dropped");
        self.chunks = self.chunks.map(|left| left - 1);
        let delay = std::mem::replace(&mut self.delay, self.again.as_mut().map(lag).unwrap_or_default());
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        if let Some((path, state)) = &mut self.stall {
            state.wait_for(|state| !state.stalled.is_some_and(|text| path.contains(text))).await?;
        }
        Ok(())
    }
}

pub(super) fn is_watch(uri: &Uri) -> bool {
    uri.query().is_some_and(|query| query.contains("watch=1"))
}

fn lag(dice: &mut Dice) -> Duration {
    Duration::from_millis(if dice.roll(4) == 0 { dice.roll(800) } else { 0 })
}
