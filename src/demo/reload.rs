//! The chapter on restarts.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use pawl_sandbox::objects::{consumer, secret};
use serde_json::{Value, json};

use super::stage::{Stage, check, heading, step};

fn database(password: &str) -> Value {
    secret("database", &[("password", password)])
}

pub async fn chapter(stage: &mut Stage) -> Result<()> {
    heading("One restart for each change")?;

    step(
        "A shop has two Deployments: checkout uses the Secret database, and mailer uses the Secret smtp.\n\
          Both carry the annotation reloader.stakater.com/auto. We start Pawl.",
    )?;
    for manifest in [database("first"), secret("smtp", &[("token", "first")])] {
        stage.apply(&manifest).await?;
    }
    for manifest in [consumer("checkout", &["database"]), consumer("mailer", &["smtp"])] {
        stage.apply(&manifest).await?;
    }
    let (checkout, mailer) = (stage.pod_after("checkout", None).await?, stage.pod_after("mailer", None).await?);
    stage.start_operator().await?;
    check_rollouts(stage, 0, 0, "Pawl noted what both use, and restarted neither").await?;

    step("We rotate the database password.")?;
    stage.apply(&database("second")).await?;
    let checkout = check_new_pod(stage, &checkout, "second").await?;
    check_rollouts(stage, 1, 0, "checkout rolled once, and mailer not at all").await?;
    let event = stage.event("checkout", "Reloaded").await?;
    check(event.contains("'database'"), format_args!("an Event names the cause: {event}"))?;

    step("We add a label to the Secret database. To show that Pawl is awake, we then rotate smtp.")?;
    let mut labelled = database("second");
    if let Some(metadata) = labelled.get_mut("metadata") {
        *metadata = json!({"name": "database", "labels": {"team": "payments"}});
    }
    stage.apply(&labelled).await?;
    stage.apply(&secret("smtp", &[("token", "second")])).await?;
    stage.pod_after("mailer", Some(&mailer)).await?;
    check_rollouts(stage, 1, 1, "mailer rolled for its new data; the label rolled nothing").await?;

    step("We kill Pawl with SIGKILL, and rotate the database password while it is down.")?;
    stage.kill_operator();
    stage.apply(&database("third")).await?;
    let held = stage.value_in(&stage.pod_after("checkout", None).await?, "database", "password");
    check(held == "second", "checkout still runs on the old password")?;

    step("Pawl returns. It missed the change, but compares each workload's receipt with the data.")?;
    stage.start_operator().await?;
    check_new_pod(stage, &checkout, "third").await?;
    check_rollouts(stage, 2, 1, "checkout rolled once more, and mailer did not").await
}

async fn check_new_pod(stage: &Stage, old: &Pod, password: &str) -> Result<Pod> {
    let pod = stage.pod_after("checkout", Some(old)).await?;
    let holds = stage.value_in(&pod, "database", "password") == password;
    check(holds, format_args!("{} replaced {}, and has the new password", pod.name_any(), old.name_any()))?;
    Ok(pod)
}

async fn check_rollouts(stage: &Stage, checkout: usize, mailer: usize, claim: &str) -> Result<()> {
    check((stage.rollouts("checkout").await?, stage.rollouts("mailer").await?) == (checkout, mailer), claim)
}
