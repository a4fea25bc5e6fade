//! Checks whether ConfigMaps can be pinned.

use anyhow::Result;
use pawl_api::finding::Health;
use pawl_api::pinning::{API_VERSIONS, KINDS, POLICY_NAME};
use pawl_core::Resource;
use pawl_runtime::client::discovery;

use super::check::Check;
use crate::cli::{lookup, settings::Entries};
use crate::commands::inspect::Session;

const NAME: &str = "Pinning";

pub async fn check(session: &Session, entries: &Entries) -> Result<Check> {
    let is_on = entries.values().filter_map(|it| it.reload.as_ref()).any(|it| it.pinning);
    for (kind, plural) in KINDS {
        let Some(api_version) = discovery::first_served(&session.kube, &API_VERSIONS, kind).await? else {
            let health = if is_on { Health::Problem } else { Health::Ok };
            let check = Check::new(NAME, health, "Unavailable", format!("The cluster serves no {kind}"));
            return Ok(check.then("Pinning needs Kubernetes 1.36, or 1.34 with that feature switched on"));
        };
        if !is_on {
            return Ok(Check::new(NAME, Health::Ok, "Off", "The cluster supports it")
                .then("To use it, set the chart's value pinning"));
        }
        let found = lookup::metadata(&session.kube, &Resource::new(api_version, kind, plural), "", POLICY_NAME).await;
        match session.unless_refused(plural, found)? {
            None => return Ok(Check::unknown(NAME, format!("It is on, and its {kind} cannot be read"))),
            Some(None) => {
                let check = Check::new(NAME, Health::Problem, "Missing", format!("There is no {kind} {POLICY_NAME}"));
                return Ok(check.then("Set the chart's value pinning, or apply the output of `pawl crds --pinning`"));
            }
            Some(Some(_)) => {}
        }
    }
    Ok(Check::new(NAME, Health::Ok, "Available", "It is on, and its admission policy is installed"))
}
