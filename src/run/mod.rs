//! `pawl run`: the operator's wiring.

mod flags;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context as _, Result};
pub use flags::Args;
use pawl_runtime::{
    Context,
    events::Recorder,
    key::Keyring,
    key_store::KeyStore,
    members::Members,
    metrics::Metrics,
    outbound::Outbound,
    task::{Latch, Task},
};
use prometheus_client::registry::Registry;
use tokio::{
    net::TcpListener,
    sync::{OnceCell, watch},
};

use crate::{cluster, http, signals};

/// The metrics of the controllers that run, and the latches that show when they are ready.
#[derive(Default)]
struct Probes {
    registry: Registry,
    ready: Vec<Latch>,
}

impl Probes {
    fn add<M>(&mut self, runs: bool, register: fn(&mut Registry) -> M) -> Option<(M, Latch)> {
        runs.then(|| (register(&mut self.registry), self.ready.push_mut(Latch::default()).clone()))
    }
}

/// The key, which is only read once a controller asks for it.
struct LazyKey {
    store: KeyStore,
    opened: OnceCell<(watch::Receiver<Keyring>, Task)>,
}

impl LazyKey {
    /// `None` if the operator stops first.
    async fn get(&self) -> Option<watch::Receiver<Keyring>> {
        tokio::select! {
            (keyring, _) = self.opened.get_or_init(|| self.store.clone().open()) => Some(keyring.clone()),
            () = self.store.context.stop.wait() => None,
        }
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    args.log.install();
    let (enabled, interrupted, mut probes) = (args.enabled()?, signals::interrupted()?, Probes::default());
    let connection = args.cluster.connect(Metrics::register(&mut probes.registry)).await?;
    let own_namespace = connection.in_cluster.then_some(connection.namespace);
    let namespace = args.operator_namespace.clone().or(own_namespace).unwrap_or_else(|| cluster::HOME.into());
    let member_settings = args.fleet.member_settings(&namespace)?;
    let (kube, dry_run) = (connection.kube, args.dry_run.unwrap_or(false));
    let context = Context { recorder: Recorder::new(kube.clone(), dry_run), kube, dry_run, stop: Latch::default() };
    let reload = probes.add(enabled.reload, pawl_reload::Metrics::register);
    let gate = probes.add(enabled.gate, pawl_gate::Metrics::register);
    let route = probes.add(enabled.route, pawl_route::Metrics::register);
    let tenants = probes.add(enabled.tenant || enabled.storage, pawl_tenant::Metrics::register);

    let listener = TcpListener::bind(args.listen).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {}; choose another with --listen", args.listen))?;
    tracing::info!(address = %listener.local_addr()?, version = env!("CARGO_PKG_VERSION"), dry_run, "listening");
    let router = http::router(probes.registry, probes.ready);
    let _server = Task::spawn(async move { drop(axum::serve(listener, router).await) });
    let stop = context.stop.clone();
    let _signals = Task::spawn(async move {
        interrupted.await;
        tracing::info!("stopping");
        stop.set();
    });

    let may_create_namespace = args.namespaces.is_empty();
    let store = KeyStore { context: context.clone(), namespace: namespace.clone(), may_create_namespace };
    let key = LazyKey { store, opened: OnceCell::new() };
    let members = (enabled.route || enabled.storage).then(|| Members::start(&context, member_settings));
    let outbound = Outbound::new(args.fleet.resolve.clone());
    let reload = async {
        let ((metrics, ready), context, settings) = (reload?, context.clone(), args.reload_settings());
        pawl_reload::Controller { context, settings, keyring: key.get().await?, metrics, ready }.run().await;
        Some(())
    };
    let gate = async {
        let (metrics, ready) = gate?;
        pawl_gate::Controller { context: context.clone(), metrics, ready }.run().await;
        Some(())
    };
    let route = async {
        let ((metrics, ready), context, namespace) = (route?, context.clone(), namespace.clone());
        let (members, outbound, keyring) = (members.clone()?, outbound.clone(), key.get().await?);
        pawl_route::Controller { context, namespace, members, outbound, keyring, metrics, ready }.run().await;
        Some(())
    };
    let tenants = async {
        let ((metrics, ready), context, runs_tenant) = (tenants?, context.clone(), enabled.tenant);
        let namespaces =
            pawl_tenant::Namespaces { operator: namespace.clone(), storage: args.fleet.storage_namespace.clone() };
        let storage = members.clone().filter(|_| enabled.storage).map(|members| (members, outbound.clone()));
        pawl_tenant::Controllers { context, namespaces, runs_tenant, storage, metrics, ready }.run().await;
        Some(())
    };
    tokio::join!(reload, gate, route, tenants);
    context.recorder.flush(Duration::from_secs(5)).await;
    Ok(ExitCode::SUCCESS)
}
