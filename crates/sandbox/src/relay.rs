//! A line to the API server that can be cut, as a network between two clusters can.

use anyhow::Result;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use crate::{Identity, Sandbox, credentials};

/// It passes TLS through untouched, and stops when it is dropped.
pub struct Relay {
    /// A kubeconfig's text that leads through it.
    pub kubeconfig: String,
    is_cut: watch::Sender<bool>,
    _task: JoinSet<()>,
}

impl Sandbox {
    /// Starts a relay on the calling runtime, for `identity`.
    pub async fn relay(&self, identity: &Identity) -> Result<Relay> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let kubeconfig =
            credentials::kubeconfig(self.dir(), &format!("https://{}", listener.local_addr()?), &identity.token)?;
        let ((is_cut, mut cuts), mut task) = (watch::channel(false), JoinSet::new());
        let upstream = self.control_plane.url().replace("https://", "");
        task.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    Ok(()) = cuts.changed() => connections.abort_all(),
                    Ok((mut near, _)) = listener.accept() => if !*cuts.borrow() {
                        let far = TcpStream::connect(upstream.clone());
                        connections.spawn(async move { copy_bidirectional(&mut near, &mut far.await?).await });
                    },
                }
            }
        });
        Ok(Relay { kubeconfig, is_cut, _task: task })
    }
}

impl Relay {
    /// Breaks every connection from now on, or lets them through again.
    pub fn set_cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}
