//! The reload controller's memory, latency and requests.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, api::Patch};
use pawl_sandbox::{Operator, Request, eventually, objects};
use serde_json::{Value, json};

use crate::{
    commands,
    fleet::{Fleet, namespace},
    measure::{Table, peak_memory, percentile},
};

const SECRETS: usize = 10_000;
const DEPLOYMENTS: usize = 2_000;
const ROTATIONS: usize = 100;
const IDLE: Duration = Duration::from_secs(60);

fn secret(index: usize, size: usize, fill: &str) -> Value {
    objects::secret(&format!("secret-{index}"), &[("key", &fill.repeat(size))])
}

pub async fn run(table: &mut Table) -> Result<()> {
    let small = with_secrets_of(10_000, Some(table)).await?;
    table.budget("Peak memory, Secrets of 10 KB", format!("{small:.1} MiB"), "30 MiB", small <= 30.0);
    let large = with_secrets_of(100_000, None).await?;
    table.budget("Peak memory, Secrets of 100 KB", format!("{large:.1} MiB"), "5 MiB more", large <= small + 5.0);
    Ok(())
}

/// Returns the operator's peak memory over its whole life. The other figures go into `table`, if there is one.
async fn with_secrets_of(size: usize, table: Option<&mut Table>) -> Result<f64> {
    eprintln!("Creating {SECRETS} Secrets of {size} bytes and {DEPLOYMENTS} Deployments");
    let fleet = Fleet::start().await?;
    fleet.fill(SECRETS, |index| secret(index, size, "a")).await?;
    fleet.fill(DEPLOYMENTS, |index| objects::consumer(&format!("app-{index}"), &[&format!("secret-{index}")])).await?;
    fleet.at_rest().await?;

    let started = Instant::now();
    let operator = fleet.operator(&["--settle", "0"]).await?;
    let start_up = started.elapsed();
    fleet.at_rest().await?;
    let rotations = rotate(&fleet, &operator, size).await?;

    if let Some(table) = table {
        table.figure("First start, until all are adopted", format!("{:.1} s", start_up.as_secs_f64()));
        report(&rotations, table);
        let before = fleet.requests()?.len();
        tokio::time::sleep(IDLE).await;
        let idle = fleet.requests()?.len() - before;
        table.budget("Requests other than watches in an idle minute", idle.to_string(), "0", idle == 0);
        commands::run(&fleet, DEPLOYMENTS, table).await?;
    }
    peak_memory(operator.process.id())
}

struct Rotations {
    bare: Vec<Duration>,
    restarts: Vec<Duration>,
    requests: Vec<Request>,
}

async fn rotate(fleet: &Fleet, operator: &Operator, size: usize) -> Result<Rotations> {
    let before = fleet.requests()?.len();
    let (mut bare, mut restarts) = (Vec::new(), Vec::new());
    for index in 0..ROTATIONS {
        // In turn, so that both meet the same load. Nobody uses the first Secret.
        bare.push(time_write(fleet, DEPLOYMENTS + index, size, async { Ok(()) }).await?);
        let stamp = fleet.stamp_of(index, &format!("app-{index}")).await?;
        restarts.push(time_write(fleet, index, size, stamp).await.with_context(|| operator.process.tail())?);
        let done = async || Ok((operator.metric("pawl_reload_rollouts_total").await? > index as f64).then_some(()));
        eventually("the rollout is done", done).await?;
    }
    Ok(Rotations { bare, restarts, requests: fleet.requests()?.split_off(before) })
}

fn report(Rotations { bare, restarts, requests }: &Rotations, table: &mut Table) {
    let (bare, median) = (percentile(bare, 50), percentile(restarts, 50));
    table.figure("A bare write of a Secret, median", format!("{bare:.1} ms"));
    let latency = format!("{median:.1} ms, {:.1} bare writes", median / bare);
    table.budget("From that write's start to the restart, median", latency, "3 bare writes", median <= 3.0 * bare);
    table.figure("The same, 95th percentile", format!("{:.1} ms", percentile(restarts, 95)));

    let per_restart = |verb: &str| requests.iter().filter(|it| it.verb == verb).count() as f64 / ROTATIONS as f64;
    let cost = format!("{} read, {} patch, {} Event", per_restart("get"), per_restart("patch"), per_restart("create"));
    table.budget("Requests per restart", cost, "one of each", requests.len() == 3 * ROTATIONS);
}

/// The time from the start of a Secret's write until both its reply and `effect` have come.
async fn time_write(
    fleet: &Fleet,
    index: usize,
    size: usize,
    effect: impl Future<Output = Result<()>>,
) -> Result<Duration> {
    let secrets = Api::<Secret>::namespaced(fleet.client.clone(), &namespace(index));
    let patch = Patch::Merge(json!({"data": secret(index, size, "b").get("data")}));
    let (name, parameters) = (format!("secret-{index}"), Default::default());
    // The last rollout's writes trail off after it is done.
    tokio::time::sleep(Duration::from_millis(100)).await;
    let started = Instant::now();
    tokio::try_join!(async { Ok(secrets.patch(&name, &parameters, &patch).await?) }, effect)?;
    Ok(started.elapsed())
}
