//! When a request may go to an endpoint that has been failing.
//!
//! A failure does not show whether the endpoint or the event is at fault. So events go in lanes by how often they have
//! failed, and each lane slows by itself: those that fail for ever never slow the others, and an endpoint that is down
//! gets one request a second in each lane.

use std::time::{Duration, Instant};

const FAILURES_BEFORE_SLOWING: u8 = 8;
const SLOW_PACE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    First,
    Retry,
    Hopeless,
}

impl Lane {
    pub(crate) fn after(failures: u8) -> Self {
        match failures {
            0 => Self::First,
            1..=5 => Self::Retry,
            _ => Self::Hopeless,
        }
    }

    /// Its own of one thing for each lane.
    pub(crate) fn pick<T>(self, [first, retry, hopeless]: [T; 3]) -> T {
        match self {
            Self::First => first,
            Self::Retry => retry,
            Self::Hopeless => hopeless,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Streak {
    failures: u8,
    next_at: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Pace {
    streaks: [Streak; 3],
    /// What `Retry-After` asked for. It holds every request.
    held_until: Option<Instant>,
}

impl Pace {
    fn streak(&mut self, lane: Lane) -> &mut Streak {
        lane.pick(self.streaks.each_mut())
    }

    /// Lets a request go, or says when to ask again.
    pub(crate) fn admit(&mut self, lane: Lane, now: Instant) -> Result<(), Instant> {
        let (held_until, streak) = (self.held_until, self.streak(lane));
        if let Some(at) = held_until.max(streak.next_at).filter(|at| *at > now) {
            return Err(at);
        }
        streak.next_at = (streak.failures >= FAILURES_BEFORE_SLOWING).then(|| now + SLOW_PACE);
        Ok(())
    }

    pub(crate) fn succeed(&mut self, lane: Lane) {
        // A success in a lane that was slowed ends an outage.
        if std::mem::take(self.streak(lane)).failures >= FAILURES_BEFORE_SLOWING {
            self.streaks = Default::default();
        }
        *self.streak(Lane::First) = Streak::default();
    }

    /// `is_rejection`: the endpoint works, and has refused this one event.
    pub(crate) fn fail(&mut self, lane: Lane, is_rejection: bool, hold_until: Option<Instant>) {
        self.held_until = self.held_until.max(hold_until);
        let streak = self.streak(lane);
        streak.failures = streak.failures.saturating_add((lane != Lane::First || !is_rejection).into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(pace: &mut Pace, lane: Lane, now: Instant) -> usize {
        (0..100).filter(|_| pace.admit(lane, now).is_ok()).count()
    }

    #[test]
    fn an_outage_slows_both_lanes_until_one_success() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        (0..20).for_each(|_| [Lane::First, Lane::Retry].into_iter().for_each(|lane| pace.fail(lane, false, None)));
        assert_eq!([admitted(&mut pace, Lane::First, now), admitted(&mut pace, Lane::Retry, now)], [1, 1]);
        assert_eq!(admitted(&mut pace, Lane::First, now + SLOW_PACE), 1);
        pace.succeed(Lane::First);
        assert_eq!([admitted(&mut pace, Lane::First, now), admitted(&mut pace, Lane::Retry, now)], [100, 100]);
    }

    #[test]
    fn rejected_events_slow_only_their_own_retries() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        (0..20).for_each(|_| [Lane::First, Lane::Retry].into_iter().for_each(|lane| pace.fail(lane, true, None)));
        pace.succeed(Lane::First);
        assert_eq!([admitted(&mut pace, Lane::First, now), admitted(&mut pace, Lane::Retry, now)], [100, 1]);
    }

    #[test]
    fn retry_after_holds_everything() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        pace.fail(Lane::Retry, false, Some(now + SLOW_PACE));
        pace.succeed(Lane::First);
        assert_eq!(pace.admit(Lane::First, now), Err(now + SLOW_PACE));
    }
}
