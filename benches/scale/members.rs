//! A fleet of member clusters, split between shards. Every member is the sandbox itself, under another account.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pawl_sandbox::objects::{self, WATCHED_BY, member, route, secret, with_label};
use pawl_sandbox::{Grant, Operator, Receiver, within};
use serde_json::json;

use crate::fleet::{Fleet, namespace};
use crate::measure::{Table, peak_memory};

const MEMBERS: usize = 5000;
const SHARDS: [&str; 4] = ["", "b", "c", "d"];
const HOME: &str = "pawl-system";
const IDLE: Duration = Duration::from_secs(30);

async fn start_shards(fleet: &Fleet) -> Result<Vec<Operator>> {
    let start = async |shard| {
        fleet.slow_operator(&fleet.identity.kubeconfig, &["--enable-route-controller", "--shard", shard]).await
    };
    futures::future::try_join_all(SHARDS.map(start)).await
}

fn memory(shards: &[Operator]) -> Result<f64> {
    shards.iter().map(|it| peak_memory(it.process.id())).sum()
}

pub async fn run(table: &mut Table) -> Result<()> {
    let (fleet, receiver) = (Fleet::start().await?, Receiver::start().await?);
    let (client, account) = (&fleet.client, fleet.sandbox.identity("member").await?);
    let rules = json!([{"apiGroups": [""], "resources": ["limitranges"], "verbs": ["get", "list", "watch"]}]);
    fleet.sandbox.grant(&account, Grant { namespace: None, rules }).await?;
    objects::install(client, &pawl_api::crds()?).await?;
    // Not a ConfigMap, because each member's list would then have to go through all the hub's ledgers.
    let watched = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "fleet"}});
    objects::apply(client, &namespace(0), &with_label(watched, WATCHED_BY, "fleet")).await?;
    let spec = json!({"clusters": {"selector": {}}, "resources": [{"apiVersion": "v1", "kind": "LimitRange"}]});
    objects::apply(client, "", &route("fleet", &receiver.server.url("/"), &spec)).await?;
    let empty = memory(&start_shards(&fleet).await?)?;

    let kubeconfig = std::fs::read_to_string(&account.kubeconfig)?;
    fleet
        .fill_in(MEMBERS, |_| HOME.into(), |index| secret(&format!("edge-{index}"), &[("value", &kubeconfig)]))
        .await?;
    let shard = |index: usize| SHARDS.get(index % SHARDS.len()).copied().unwrap_or_default();
    let in_shard = |index| with_label(member(&format!("edge-{index}"), HOME), "pawl.dev/shard", shard(index));
    fleet.fill_cluster(MEMBERS, in_shard).await?;

    let (mark, started, shards) = (fleet.mark()?, Instant::now(), start_shards(&fleet).await?);
    within(Duration::from_secs(900), "each member's event has come", async || {
        Ok((receiver.count() >= MEMBERS).then_some(()))
    })
    .await?;
    let seconds = started.elapsed().as_secs_f64();
    table.figure(&format!("{MEMBERS} members: from a cold start to the last event"), format!("{seconds:.0} s"));
    fleet.wait_until_idle().await?;
    let (requests, mut counts) = (fleet.sandbox.requests(&mark)?, BTreeMap::<_, usize>::new());
    requests.iter().for_each(|it| *counts.entry((&it.verb, &it.resource, it.code)).or_default() += 1);
    eprintln!("Requests by verb, resource and status: {counts:?}");
    table.figure(
        "Requests to the hub in that start, for each member",
        format!("{:.1}", requests.len() as f64 / MEMBERS as f64),
    );
    let throttled = requests.iter().filter(|it| it.code == 429).count();
    table.budget("Those that the hub refused as too many", throttled.to_string(), "0", throttled == 0);
    ensure!(receiver.count() == MEMBERS, "an event was sent twice");

    let mark = fleet.mark()?;
    tokio::time::sleep(IDLE).await;
    let idle = fleet.requests_since(&mark)?.len();
    table.budget("Requests to the hub in 30 idle seconds, watches and Leases aside", idle.to_string(), "0", idle == 0);
    let total = memory(&shards)?;
    table.figure("Mean peak memory of a shard", format!("{:.0} MiB", total / SHARDS.len() as f64));
    let each = (total - empty) / MEMBERS as f64;
    table.budget("Memory for each member", format!("{each:.2} MiB"), "0.2 MiB", each <= 0.2);

    drop(shards);
    let (started, _shards) = (Instant::now(), start_shards(&fleet).await?);
    fleet.wait_until_idle().await?;
    let seconds = started.elapsed().as_secs_f64();
    table.figure("From a second start, with every ledger stored, until the hub is idle", format!("{seconds:.0} s"));
    ensure!(receiver.count() == MEMBERS, "an event was sent again");
    Ok(())
}
