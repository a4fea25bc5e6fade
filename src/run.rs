//! `pawl run`: the operator's flags, and its wiring.

use std::{net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::{Context as _, Result, ensure};
use clap::builder::BoolishValueParser;
use pawl_api::duration;
use pawl_runtime::{
    Context,
    events::Recorder,
    key_store::KeyStore,
    metrics::Metrics,
    task::{Latch, Task},
};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::{
    cluster::{self, ClusterArgs},
    http,
    logging::LogArgs,
    signals,
};

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, env = "PAWL_LISTEN", default_value = "0.0.0.0:9090", value_name = "ADDR")]
    listen: SocketAddr,
    /// Where Pawl keeps its key [default: the pod's own namespace, else pawl-system]
    #[arg(long, env = "PAWL_OPERATOR_NAMESPACE", value_name = "NAME", value_parser = cluster::namespace)]
    operator_namespace: Option<String>,
    /// Serve only these namespaces, with Roles and the reload controller alone [default: all]
    #[arg(long, env = "PAWL_NAMESPACES", value_name = "NAME,...", value_delimiter = ',', value_parser = cluster::namespace)]
    namespaces: Vec<String>,
    /// Log what would be done, and write nothing
    #[arg(long, env = "PAWL_DRY_RUN", switch = ())]
    dry_run: Option<bool>,
    /// Run the reload controller [default: all run, unless an --enable flag is true]
    #[arg(long, env = "PAWL_ENABLE_RELOAD_CONTROLLER", switch = ())]
    enable_reload_controller: Option<bool>,
    /// Run the gate controller
    #[arg(long, env = "PAWL_ENABLE_GATE_CONTROLLER", switch = ())]
    enable_gate_controller: Option<bool>,
    #[command(flatten)]
    reload: ReloadArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    log: LogArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reload")]
struct ReloadArgs {
    /// How long data must stay unchanged before a restart; further changes delay it tenfold at most
    #[arg(long, env = "PAWL_SETTLE", default_value = "1s", value_name = "DURATION", value_parser = duration::parse)]
    settle: Duration,
    /// Warn and slow down after this many restarts of a workload in ten minutes; 0 is off
    #[arg(long, env = "PAWL_FLAP_LIMIT", default_value_t = 5, value_name = "N")]
    flap_limit: u8,
    /// Queue restarts while this many rollouts run; 0 is unlimited
    #[arg(long, env = "PAWL_MAX_CONCURRENT_ROLLOUTS", default_value_t = 0, value_name = "N")]
    max_concurrent_rollouts: usize,
    /// Warn about a rollout that takes longer, and give its place to the next
    #[arg(long, env = "PAWL_ROLLOUT_TIMEOUT", default_value = "10m", value_name = "DURATION", value_parser = positive)]
    rollout_timeout: Duration,
}

/// A flag that is given bare, or as `=true` or `=false`.
trait Switch {
    fn switch(self, _: ()) -> Self;
}

impl Switch for clap::Arg {
    fn switch(self, (): ()) -> Self {
        let takes_value = self.action(clap::ArgAction::Set).value_name("BOOL").value_parser(BoolishValueParser::new());
        let optional = takes_value.num_args(0..=1).require_equals(true).default_missing_value("true");
        optional.hide_possible_values(true)
    }
}

fn positive(text: &str) -> Result<Duration, String> {
    Some(duration::parse(text)?).filter(|it| !it.is_zero()).ok_or("it must be longer than 0".into())
}

pub async fn run(args: Args) -> Result<ExitCode> {
    args.log.install();
    let is_scoped = !args.namespaces.is_empty();
    let by_default = ![args.enable_reload_controller, args.enable_gate_controller].contains(&Some(true));
    let runs_reload = args.enable_reload_controller.unwrap_or(by_default);
    let runs_gate = args.enable_gate_controller.unwrap_or(by_default && !is_scoped);
    ensure!(!(is_scoped && runs_gate), "gates are cluster-wide; drop --namespaces or --enable-gate-controller");
    ensure!(runs_reload || runs_gate, "every controller is switched off; enable one");

    let interrupted = signals::interrupted()?;
    let mut registry = Registry::default();
    let connection = args.cluster.connect(Metrics::register(&mut registry)).await?;
    let (kube, dry_run) = (connection.kube, args.dry_run.unwrap_or(false));
    let context = Context { recorder: Recorder::new(kube.clone(), dry_run), kube, dry_run, stop: Latch::default() };
    let reload = runs_reload.then(|| (pawl_reload::Metrics::register(&mut registry), Latch::default()));
    let gate = runs_gate.then(|| (pawl_gate::Metrics::register(&mut registry), Latch::default()));
    let ready = reload.iter().map(|(_, ready)| ready).chain(gate.iter().map(|(_, ready)| ready)).cloned().collect();

    let listener = TcpListener::bind(args.listen).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {}; choose another with --listen", args.listen))?;
    tracing::info!(address = %listener.local_addr()?, version = env!("CARGO_PKG_VERSION"), dry_run, "listening");
    let router = http::router(registry, ready);
    let _server = Task::spawn(async move { drop(axum::serve(listener, router).await) });
    let stop = context.stop.clone();
    let _signals = Task::spawn(async move {
        interrupted.await;
        tracing::info!("stopping");
        stop.set();
    });

    let own_namespace = connection.in_cluster.then_some(connection.namespace);
    let namespace = args.operator_namespace.or(own_namespace).unwrap_or_else(|| cluster::HOME.into());
    let reload = async {
        let Some((metrics, ready)) = reload else { return };
        let store = KeyStore { context: context.clone(), namespace, may_create_namespace: !is_scoped };
        let (keyring, _key_keeper) = tokio::select! {
            opened = store.open() => opened,
            () = context.stop.wait() => return,
        };
        let ReloadArgs { settle, flap_limit, max_concurrent_rollouts, rollout_timeout } = args.reload;
        let (namespaces, flap_limit) = (args.namespaces, flap_limit.into());
        let settings =
            pawl_reload::Settings { namespaces, settle, flap_limit, max_concurrent_rollouts, rollout_timeout };
        pawl_reload::Controller { context: context.clone(), settings, keyring, metrics, ready }.run().await;
    };
    let gate = async {
        let Some((metrics, ready)) = gate else { return };
        pawl_gate::Controller { context: context.clone(), metrics, ready }.run().await;
    };
    tokio::join!(reload, gate);
    context.recorder.flush(Duration::from_secs(5)).await;
    Ok(ExitCode::SUCCESS)
}
