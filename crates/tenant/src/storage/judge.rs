//! The next step for one backend or cluster, and the reason for it. This is the whole retry contract.

use pawl_api::tenant::{Action, Attempt, AttemptState, Stage};

pub(super) const PROVISIONING: &str = "Provisioning";
pub(super) const PROVISION_FAILED: &str = "ProvisionFailed";
pub(super) const DEPROVISIONING: &str = "Deprovisioning";
pub(super) const DEPROVISION_FAILED: &str = "DeprovisionFailed";

/// Each holds the attempt that it follows from, and is void if the status no longer has that.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    Launch(Order),
    /// Find out whether a launch took place.
    Recover(Attempt),
    Follow {
        attempt: Attempt,
        cancel: bool,
    },
    /// Drop the stage from the status, if a fresh look bears this out.
    Drop(Option<Attempt>, Because),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Because {
    EvidenceIsGone,
    MemberIsGone,
    NothingToRemove,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Order {
    pub(super) action: Action,
    pub(super) previous: Option<Attempt>,
    pub(super) missing: Vec<String>,
    pub(super) inputs: String,
    /// How many launches in a row, with this one, have come by themselves after a failure.
    pub(super) retries: i32,
    /// Whether it has to wait for that reason.
    pub(super) backs_off: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Verdict {
    pub(super) step: Option<Step>,
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl Verdict {
    pub(super) fn rest(reason: &'static str, message: impl Into<String>) -> Self {
        Self { step: None, reason, message: message.into() }
    }

    pub(super) fn with(self, step: Step) -> Self {
        Self { step: Some(step), ..self }
    }
}

/// What a job would be launched with now.
pub(super) struct Terms<'a> {
    pub(super) action: Action,
    pub(super) inputs: String,
    /// The annotation `pawl.dev/retry`.
    pub(super) retry: Option<&'a str>,
    /// The class's `retries`.
    pub(super) retries: i32,
}

impl Terms<'_> {
    fn launch(&self, stage: &Stage, missing: &[String], retries: i32, backs_off: bool) -> Step {
        let (previous, missing, inputs) = (stage.attempt.clone(), missing.to_vec(), self.inputs.clone());
        Step::Launch(Order { action: self.action, previous, missing, inputs, retries, backs_off })
    }

    fn asks_again(&self, attempt: &Attempt) -> bool {
        self.retry.is_some_and(|it| Some(it) != attempt.observed_retry.as_deref())
    }
}

pub(super) fn outcome(attempt: &Attempt) -> String {
    let job = attempt.job_id.as_ref().map_or("The job".into(), |id| format!("Job {id}"));
    match attempt.state {
        AttemptState::Launching | AttemptState::NotStarted => "Its job is being launched".into(),
        AttemptState::Running => format!("{job} is running"),
        AttemptState::Succeeded => format!("{job} succeeded"),
        AttemptState::Failed => format!("{job} failed"),
        AttemptState::Canceled => format!("{job} was canceled"),
        AttemptState::Lost => format!("{job} can no longer be found"),
    }
}

/// A job that may be running is always seen to its end first.
pub(super) fn active(stage: &Stage, is_removing: bool) -> Option<Verdict> {
    let attempt = stage.attempt.clone().filter(|it| it.state.is_active())?;
    let cancel = is_removing && !attempt.action.is_removal();
    let message = if cancel { "Its running job is being canceled".into() } else { outcome(&attempt) };
    let step = if attempt.state == AttemptState::Launching {
        Step::Recover(attempt)
    } else {
        Step::Follow { attempt, cancel }
    };
    Some(Verdict::rest(if is_removing { DEPROVISIONING } else { PROVISIONING }, message).with(step))
}

/// For a stage that lacks the evidence `missing`. `None` if its job has succeeded, and is not to run again.
pub(super) fn provision(stage: &Stage, missing: &[String], is_filled: bool, terms: &Terms) -> Option<Verdict> {
    let launch = |retries, backs_off| {
        Verdict::rest(PROVISIONING, "Its job is being launched").with(terms.launch(stage, missing, retries, backs_off))
    };
    let Some(attempt) = stage.attempt.as_ref().filter(|it| !it.action.is_removal()) else {
        return Some(launch(0, false));
    };
    let failed = || {
        Verdict::rest(PROVISION_FAILED, format!("{}. Mend the cause, then run `pawl tenant retry`", outcome(attempt)))
    };
    let has_disappeared = missing.iter().any(|item| stage.evidence_seen.contains(item));
    let is_all_excused = missing.iter().all(|item| stage.evidence_not_left.contains(item));
    match attempt.state {
        // A Default class fills the gap, so a retry was meant for another stage.
        _ if is_all_excused && is_filled => None,
        AttemptState::NotStarted => Some(launch(attempt.retries, false)),
        _ if terms.asks_again(attempt) || has_disappeared => Some(launch(0, false)),
        AttemptState::Succeeded => (!is_all_excused).then(|| launch(0, false)),
        // It may still run, as on a provisioner that the class no longer names.
        AttemptState::Lost => Some(failed()),
        _ if attempt.inputs != terms.inputs => Some(launch(0, false)),
        _ if attempt.retries < terms.retries => {
            let message = format!("{}; retry {} of {} follows", outcome(attempt), attempt.retries + 1, terms.retries);
            Some(Verdict { message, ..launch(attempt.retries + 1, true) })
        }
        _ => Some(failed()),
    }
}

/// For a stage that is to be undone, and that still has the evidence `present`.
pub(super) fn remove(stage: &Stage, present: &[String], terms: &Terms) -> Verdict {
    let removing = Verdict::rest(DEPROVISIONING, "Its job is being launched");
    let drop =
        || Verdict::rest(DEPROVISIONING, "It is gone").with(Step::Drop(stage.attempt.clone(), Because::EvidenceIsGone));
    let Some(attempt) = stage.attempt.as_ref().filter(|it| it.action.is_removal()) else {
        // A job that left no evidence may still have left something on the backend.
        return if stage.launched || !present.is_empty() {
            removing.with(terms.launch(stage, &[], 0, false))
        } else {
            drop()
        };
    };
    match attempt.state {
        AttemptState::Succeeded | AttemptState::Lost if present.is_empty() => drop(),
        AttemptState::NotStarted => removing.with(terms.launch(stage, &[], attempt.retries, false)),
        _ if terms.asks_again(attempt) || attempt.inputs != terms.inputs => {
            removing.with(terms.launch(stage, &[], 0, false))
        }
        state => {
            let left = if state == AttemptState::Succeeded { ", but its evidence is still there" } else { "" };
            let message = format!("{}{left}; Pawl runs it again", outcome(attempt));
            Verdict::rest(DEPROVISION_FAILED, message).with(terms.launch(
                stage,
                &[],
                attempt.retries.saturating_add(1),
                true,
            ))
        }
    }
}
