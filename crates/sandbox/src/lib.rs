//! A real Kubernetes control plane on loopback, with a simulated node, for the demo, the tests and the benchmark.
//!
//! etcd, kube-apiserver and kube-controller-manager are the upstream binaries. The node is simulated: it schedules
//! and readies pods, and runs no containers.

pub mod aap;
mod audit;
mod binaries;
mod certificates;
mod control_plane;
mod credentials;
mod identity;
mod keeper;
pub mod node;
pub mod objects;
mod operator;
pub mod playbooks;
mod proxy;
mod receiver;
mod relay;
mod server;
mod wait;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result};
pub use audit::Request;
pub use certificates::{Authority, Issued};
use control_plane::ControlPlane;
pub use control_plane::free_port;
pub use identity::{Grant, Identity};
use keeper::Keeper;
pub use keeper::{Process, Spawner};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use node::Node;
pub use operator::Operator;
pub use proxy::{Dice, Fault, Proxy};
pub use receiver::{Answer, Delivery, Receiver};
pub use relay::Relay;
pub use server::Server;
pub use wait::{eventually, within};

/// A running cluster. Its processes and its folder go when it is dropped, or when this process ends in any way.
pub struct Sandbox {
    // Fields drop in this order: the keeper removes the folder last.
    node: Node,
    control_plane: ControlPlane,
    keeper: Keeper,
}

impl Sandbox {
    /// Starts a cluster, first installing the binaries if this machine lacks them.
    pub async fn start() -> Result<Self> {
        Self::start_with(node::Options::default()).await
    }

    /// Starts a cluster whose node behaves as `node` says.
    pub async fn start_with(node: node::Options) -> Result<Self> {
        install_tls_provider();
        let binaries = binaries::obtain(&binaries::Sources::from_env()?).await?;
        let keeper = Keeper::start()?;
        let control_plane = ControlPlane::start(binaries, &keeper.spawner).await?;
        let node = Node::start(control_plane.kubeconfig(), keeper.spawner.dir().join("pods"), node).await?;
        Ok(Self { node, control_plane, keeper })
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        self.control_plane.kubeconfig()
    }

    /// The API server's URL, and its certificate authority in PEM.
    pub fn api_server(&self) -> Result<(String, String)> {
        Ok((self.control_plane.url(), std::fs::read_to_string(self.file(credentials::CA_CERT))?))
    }

    /// A new administrator's client, tied to the calling runtime.
    pub async fn client(&self) -> Result<Client> {
        client_for(self.kubeconfig()).await
    }

    /// The simulated node.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// The folder that is removed with the sandbox.
    pub fn dir(&self) -> &Path {
        self.spawner().dir()
    }

    /// `kubectl` as the administrator. It reads and writes nothing of the user's.
    pub fn kubectl(&self) -> Command {
        let mut command = Command::new(self.control_plane.kubectl());
        command.env("KUBECONFIG", self.kubeconfig()).env("HOME", self.dir());
        command
    }

    /// Runs processes that end with the sandbox.
    pub fn spawner(&self) -> &Spawner {
        &self.keeper.spawner
    }

    /// Kills kube-apiserver and starts it again on the same port and data.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.control_plane.restart_api_server(self.spawner()).await
    }

    /// Stops kube-controller-manager for good, so that no rollout competes with what is measured.
    pub fn freeze_controllers(&self) -> Result<()> {
        lock(&self.control_plane.controller_manager).freeze()
    }

    /// The size of the audit log, which is far cheaper to follow than its content.
    pub fn audit_size(&self) -> Result<u64> {
        Ok(std::fs::metadata(self.control_plane.audit_log())?.len())
    }

    /// Every request that `identity` has made, from the API server's audit log.
    pub fn requests(&self, identity: &Identity) -> Result<Vec<Request>> {
        audit::requests(&self.control_plane.audit_log(), identity.audit_start, &identity.user)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }
}

async fn client_for(kubeconfig: &Path) -> Result<Client> {
    client_from(Kubeconfig::read_from(kubeconfig).context("reading the sandbox's kubeconfig")?).await
}

async fn client_from(file: Kubeconfig) -> Result<Client> {
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    // A proxy from the environment cannot reach this machine's loopback.
    config.proxy_url = None;
    Ok(Client::try_from(config)?)
}

/// An HTTP client for servers on loopback, which ignores the environment's proxy.
pub fn loopback_client() -> Result<reqwest::Client> {
    install_tls_provider();
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(std::time::Duration::from_secs(30)).build()?)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is kube's default and builds anywhere")]
fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn install_tls_provider() {
    // An error only means that it is installed already.
    let _ = tls_provider().install_default();
}
