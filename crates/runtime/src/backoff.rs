//! The one retry schedule.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(30);

/// Delays that double from a quarter of a second to thirty seconds. It is a plain value, so pure code can hold one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backoff {
    failures: u8,
}

impl Backoff {
    /// Counts a failure, and returns how long to wait.
    pub fn fail(&mut self) -> Duration {
        let delay = FIRST.saturating_mul(1 << self.failures.min(16)).min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        delay
    }

    /// Counts a failure and sleeps, up to a quarter longer so that callers that failed together spread out.
    pub async fn wait(&mut self) {
        let spread = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX) / 4.0;
        tokio::time::sleep(self.fail().mul_f64(1.0 + spread)).await;
    }

    /// The failures since it was made.
    pub fn failures(&self) -> u8 {
        self.failures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_the_cap_and_stays_there() {
        let mut backoff = Backoff::default();
        let delays: Vec<u128> = (0..300).map(|_| backoff.fail().as_millis()).collect();
        assert_eq!(delays[..8], [250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000]);
        assert_eq!(delays[299], 30_000);
    }
}
