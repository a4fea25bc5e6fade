//! `pawl wait`: returns once every consumer of a source runs on its present data.

use std::{
    io::Write,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use pawl_api::{duration, finding::Health, names::is_valid_name};
use pawl_reload::{Currency, SourceId, SourceKind, Standing, survey};
use pawl_runtime::{Kube, key::Key, key_store, metrics::Metrics, resource::Resource};
use serde_json::json;

use crate::{cluster::AskArgs, output, published};

/// The exit code when waiting longer cannot help.
const UNVERIFIABLE: u8 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 all tracked consumers are current; 1 timeout or error; 3 some cannot be verified."
)]
pub struct Args {
    /// secret/NAME or configmap/NAME
    #[arg(value_parser = source)]
    source: SourceId,
    /// How long to wait; 0 looks once
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = duration::parse)]
    timeout: Duration,
    #[command(flatten)]
    ask: AskArgs,
}

fn source(text: &str) -> Result<SourceId, String> {
    let (kind, name) = text.split_once('/').unwrap_or_default();
    let kind = match kind.to_lowercase().as_str() {
        "secret" | "secrets" => SourceKind::Secret,
        "configmap" | "configmaps" | "cm" => SourceKind::ConfigMap,
        _ => return Err("write secret/NAME or configmap/NAME".into()),
    };
    is_valid_name(name).then(|| SourceId::new(kind, name)).ok_or("no object can have that name".into())
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let connection = args.ask.cluster.connect(Metrics::default()).await?;
    let (kube, source, namespace) =
        (&connection.kube, &args.source, args.ask.namespace.unwrap_or(connection.namespace));
    let (deadline, mut pause) = (Instant::now() + args.timeout, Duration::from_millis(200));
    let (key, mut reported) = (read_key(kube, &args.ask.operator_namespace).await?, Vec::new());
    // The receipts say what is tracked, so without the settings it only misses Rollouts and what is not adopted yet.
    let entries = published::read(kube, &args.ask.operator_namespace).await.ok().flatten();
    let shard = published::shard_of(kube, entries.as_ref(), &namespace).await;
    let settings = published::reload_settings(entries.as_ref(), shard.as_ref());
    let standings = loop {
        let is_last = Instant::now() >= deadline;
        match survey(kube, &key, &settings, &namespace, source).await {
            Ok(standings) if is_last || !has(&standings, Currency::Waiting) => break standings,
            Ok(standings) => {
                for it in standings.iter().filter(|it| it.state == Currency::Waiting && !reported.contains(*it)) {
                    writeln!(std::io::stderr(), "waiting for {}/{}: {}", it.kind, it.name, it.reason)?;
                }
                reported = standings;
            }
            Err(error) if error.is_passing() && !is_last => {}
            Err(error) if error.is_not_found() => {
                bail!("there is no {source} in the namespace {namespace}; name another with -n")
            }
            Err(error) => return Err(error).context(format!("cannot look at the consumers of {source}")),
        }
        tokio::time::sleep(pause.min(deadline.saturating_duration_since(Instant::now()))).await;
        pause = (pause * 2).min(Duration::from_secs(2));
    };

    let (code, verdict) = if has(&standings, Currency::Waiting) {
        (1, format!("Timed out: not every consumer runs on the current data of {source}."))
    } else if has(&standings, Currency::Unverifiable) {
        (UNVERIFIABLE, format!("Cannot verify that every consumer runs on the current data of {source}."))
    } else if has(&standings, Currency::Current) {
        (0, format!("Every tracked consumer runs on the current data of {source}."))
    } else {
        (0, format!("Pawl tracks no consumer of {source} in the namespace {namespace}."))
    };
    match args.ask.output {
        Some(format) => {
            format.print(&json!({"source": source.to_string(), "namespace": namespace, "current": code == 0, "consumers": standings}))?;
        }
        None => {
            let row = |it: &Standing| {
                let health = if it.state == Currency::Current { Health::Ok } else { Health::Busy };
                ([format!("{}/{}", it.kind, it.name), format!("{:?}", it.state), it.reason.into()], health)
            };
            output::print_table(["WORKLOAD", "STATE", "REASON"], standings.iter().map(row))?;
            writeln!(std::io::stdout(), "{verdict}")?;
        }
    }
    Ok(code.into())
}

fn has(standings: &[Standing], state: Currency) -> bool {
    standings.iter().any(|standing| standing.state == state)
}

async fn read_key(kube: &Kube, namespace: &str) -> Result<Key> {
    let name = key_store::SECRET_NAME;
    let problem =
        |cause: String| anyhow!("cannot read the Secret {namespace}/{name}, which receipts are checked with: {cause}");
    match kube.get(&Resource::SECRETS.object(namespace, name)).await {
        Ok(reply) => key_store::decode(&reply.json).map(|(key, _)| key).map_err(problem),
        Err(error) if error.is_not_found() => {
            Err(problem("it does not exist. Start Pawl, or name its namespace with --operator-namespace".into()))
        }
        Err(error) => Err(problem(error.to_string())),
    }
}
