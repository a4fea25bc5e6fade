//! Ten minutes of changes, with Secrets and Deployments coming and going.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pawl_sandbox::objects;

use super::{DEPLOYMENTS, SECRET_BYTES, Testbed};
use crate::{fleet::namespace, measure::Table};

const LENGTH: Duration = Duration::from_secs(600);
/// The short-lived pairs that exist at once.
const PASSING: usize = 10;

pub async fn run(table: &mut Table) -> Result<()> {
    let testbed = Testbed::start(DEPLOYMENTS / 10, SECRET_BYTES).await?;
    let (client, operator) = (&testbed.fleet.client, testbed.fleet.operator(&["--settle=0", "--flap-limit=0"]).await?);
    let (started, mut pace, mut samples) =
        (Instant::now(), tokio::time::interval(Duration::from_millis(500)), Vec::new());
    while started.elapsed() < LENGTH {
        pace.tick().await;
        let (round, name) = (samples.len(), |round: usize| format!("passing-{round}"));
        testbed.time(1, testbed.rotate(round % testbed.deployments)).await?;
        objects::apply(client, &namespace(round), &testbed.secret(&name(round))).await?;
        objects::apply(client, &namespace(round), &objects::consumer(&name(round), &[&name(round)])).await?;
        for (api_version, kind) in
            [("apps/v1", "Deployment"), ("v1", "Secret")].into_iter().filter(|_| round >= PASSING)
        {
            let old = round - PASSING;
            objects::api(client, &namespace(old), api_version, kind)?.delete(&name(old), &Default::default()).await?;
        }
        let files = std::fs::read_dir(format!("/proc/{}/fd", operator.process.id()))?.count() as f64;
        let memory = operator.metric("pawl_resident_memory_bytes").await? / f64::from(1 << 20);
        samples.push([memory, operator.metric("pawl_tasks").await?, files]);
    }
    ensure!(testbed.restarts() == samples.len(), "{} restarts for {} changes", testbed.restarts(), samples.len());
    let fifth = samples.len() / 5;
    let mean = |part: usize, column: usize| {
        samples.iter().skip(part * fifth).take(fifth).filter_map(|it| it.get(column)).sum::<f64>() / fifth as f64
    };
    for (column, what) in ["memory in MiB", "tasks", "open files"].into_iter().enumerate() {
        let (early, late) = (mean(1, column), mean(4, column));
        let what = format!("A soak of {} rounds: {what}, in its second and its last fifth", samples.len());
        table.budget(&what, format!("{early:.1}, {late:.1}"), "10% more", late <= early * 1.1);
    }
    Ok(())
}
