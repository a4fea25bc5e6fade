//! The chapter on gates.

use anyhow::Result;
use pawl_sandbox::{
    eventually,
    objects::{self, application, custom, minimal_crd, pod_using, with_pod_label, workload},
};
use serde_json::json;

use super::stage::{NAMESPACE, Stage, check, heading, step};

const ARGO: &str = "argoproj.io/v1alpha1";

async fn gate_says(stage: &Stage, text: &str) -> Result<String> {
    stage.says("RestartGate", "platform-auth", "Ready", text).await
}

async fn rollouts(stage: &Stage) -> Result<[usize; 3]> {
    Ok([stage.rollouts("console").await?, stage.rollouts("dashboard").await?, stage.rollouts("docs").await?])
}

pub async fn chapter(stage: &mut Stage) -> Result<()> {
    heading("One restart, when a dependency is ready")?;

    step(
        "console and dashboard started before the login service, and need one restart once that is healthy; docs does not.\n\
         A RestartGate says so. Argo CD, which will report on the login service, is not even installed yet.",
    )?;
    for (name, auth) in [("console", "platform"), ("dashboard", "platform"), ("docs", "none")] {
        stage
            .apply(&with_pod_label(workload("Deployment", name, &json!({}), &pod_using(&[])), "otomi.io/auth", auth))
            .await?;
        stage.pod_after(name, None).await?;
    }
    let when = r#"self.status.health.status == "Healthy""#;
    let login =
        json!({"apiVersion": ARGO, "kind": "Application", "namespace": NAMESPACE, "name": "login", "when": when});
    let spec =
        json!({"waitFor": [login], "podSelector": {"matchLabels": {"otomi.io/auth": "platform"}}, "maxConcurrent": 1});
    objects::apply(&stage.client, "", &custom("RestartGate", "platform-auth", &spec)).await?;
    let message = gate_says(stage, "no kind").await?;
    check(rollouts(stage).await? == [0, 0, 0], format_args!("the gate waits: {message}"))?;

    step("The Application appears, and is Progressing.")?;
    objects::install(&stage.client, &[minimal_crd(ARGO, "Application")]).await?;
    stage.apply(&application("login", "Progressing")).await?;
    let message = gate_says(stage, "false").await?;
    check(rollouts(stage).await? == [0, 0, 0], format_args!("it still waits: {message}"))?;

    step("It turns Healthy. As soon as the first restart has begun, we kill Pawl with SIGKILL and start it again.")?;
    stage.apply(&application("login", "Healthy")).await?;
    eventually("console restarts", async || Ok((stage.rollouts("console").await? > 0).then_some(()))).await?;
    stage.kill_operator();
    stage.start_operator().await?;
    let message = gate_says(stage, "2 of 2").await?;
    check(rollouts(stage).await? == [1, 1, 0], format_args!("{message}: each rolled once, and docs did not"))
}
