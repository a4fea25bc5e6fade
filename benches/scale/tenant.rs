//! Many Tenants at once, against a slow fake of Ansible Automation Platform.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use pawl_sandbox::aap::{Aap, TOKEN};
use pawl_sandbox::objects::{self, custom, osac_class, secret};
use pawl_sandbox::playbooks::Playbooks;
use pawl_sandbox::within;
use serde_json::json;

use crate::fleet::Fleet;
use crate::measure::{Table, cpu_seconds, peak_memory};

const TENANTS: usize = 500;
const DELAY: Duration = Duration::from_millis(200);
const IDLE: Duration = Duration::from_secs(60);

pub async fn run(table: &mut Table) -> Result<()> {
    let fleet = Fleet::start().await?;
    let (client, playbooks) = (&fleet.client, Playbooks::new(fleet.client.clone()));
    let aap = Aap::start(playbooks.clone()).await?;
    aap.state().delay = DELAY;
    objects::install(client, &pawl_api::crds()?).await?;
    objects::apply(client, "", &objects::namespace("pawl-storage")).await?;
    objects::apply(client, "pawl-storage", &secret("aap", &[("token", TOKEN)])).await?;
    objects::apply(client, "", &osac_class(&aap.server.url(""))).await?;
    let operator = fleet.operator(&["--enable-tenant-controller", "--enable-storage-controller"]).await?;
    one_life(&fleet, table).await?;
    let (jobs_before, runs_before) = (aap.state().jobs.len(), playbooks.runs().len());
    let cpu_before = cpu_seconds(operator.process.id())?;
    let (before, started) = (peak_memory(operator.process.id())?, Instant::now());
    fleet.fill_cluster(TENANTS, |index| custom("Tenant", &format!("tenant-{index:03}"), &json!({}))).await?;
    within(Duration::from_secs(900), "all are Ready, and their jobs have ended", async || {
        let ended = ["createBackend", "createClusterStorage"]
            .map(|it| format!("pawl_storage_jobs_total{{action=\"{it}\",state=\"succeeded\"}}"));
        let counts = [
            // The first Tenant's jobs do not count.
            operator.metric(&ended[0]).await? - 1.0,
            operator.metric(&ended[1]).await? - 1.0,
            operator.metric("pawl_tenants{state=\"ready\"}").await?,
        ];
        Ok(counts.iter().all(|count| *count >= TENANTS as f64).then_some(()))
    })
    .await?;
    let seconds = started.elapsed().as_secs_f64();
    let what = format!("Tenants: {TENANTS} created together, until all are Ready");
    table.budget(&what, format!("{seconds:.0} s"), "45 s", seconds <= 45.0);
    let cpu = cpu_seconds(operator.process.id())? - cpu_before;
    table.figure("Tenants: Pawl's CPU time until then", format!("{cpu:.0} s"));

    let stage = |run: &pawl_sandbox::playbooks::Run| {
        Some((run.text("/osac_job_vars/resource/metadata/name").ok()?.to_owned(), run.action.clone()))
    };
    let (jobs, stages) = (
        aap.state().jobs.len() - jobs_before,
        playbooks.runs().iter().skip(runs_before).filter_map(stage).collect::<HashSet<_>>().len(),
    );
    table.budget(
        "Tenants: jobs",
        format!("{jobs} for {stages} stages"),
        "one each",
        [jobs, stages] == [2 * TENANTS; 2],
    );
    let at_once = aap.state().max_in_flight;
    table.budget("Tenants: most requests to AAP at once", at_once.to_string(), "16", at_once <= 16);
    let extra = peak_memory(operator.process.id())? - before;
    table.budget("Tenants: extra memory at the peak", format!("{extra:.1} MiB"), "20 MiB", extra < 20.0);

    // The last Events are written in the background.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let requests = || anyhow::Ok(aap.state().requests.len() + fleet.requests()?.len());
    let before = requests()?;
    tokio::time::sleep(IDLE).await;
    let idle = requests()? - before;
    table.budget(
        &format!("Tenants: requests to AAP or the API server in {} settled seconds", IDLE.as_secs()),
        idle.to_string(),
        "0",
        idle == 0,
    );
    Ok(())
}

/// Counts the writes from a Tenant's creation until it is gone. Those that meet a conflict count too.
async fn one_life(fleet: &Fleet, table: &mut Table) -> Result<()> {
    let tenants = objects::api(&fleet.client, "", "pawl.dev/v1alpha1", "Tenant")?;
    fleet.wait_until_idle().await?;
    let mark = fleet.mark()?;
    objects::apply(&fleet.client, "", &custom("Tenant", "first", &json!({}))).await?;
    let is_ready = async || Ok(objects::condition(&json!(tenants.get("first").await?), "Ready").filter(|it| it.0));
    within(Duration::from_secs(60), "the Tenant is Ready", is_ready).await?;
    fleet.wait_until_idle().await?;
    tenants.delete("first", &Default::default()).await?;
    within(Duration::from_secs(60), "it is gone", async || Ok(tenants.get_opt("first").await?.is_none().then_some(())))
        .await?;
    fleet.wait_until_idle().await?;
    let mut writes = BTreeMap::<_, usize>::new();
    for write in fleet.requests_since(&mark)?.into_iter().filter(|it| it.is_write()) {
        *writes.entry((write.resource, write.code)).or_default() += 1;
    }
    eprintln!("Writes by resource and status: {writes:?}");
    let total: usize = writes.values().sum();
    table.budget("Tenants: writes in one Tenant's life", total.to_string(), "35", total <= 35);
    Ok(())
}
