//! A line to the API server that can be cut, as a network between two clusters can.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
    task::JoinSet,
};

use crate::{Identity, Sandbox, credentials};

/// It passes TLS through untouched, and stops when it is dropped.
pub struct Relay {
    /// A kubeconfig's text that leads through it.
    pub kubeconfig: String,
    is_cut: watch::Sender<bool>,
    bytes: Arc<AtomicUsize>,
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
        let bytes = Arc::<AtomicUsize>::default();
        let counter = bytes.clone();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    Ok(()) = cuts.changed() => connections.abort_all(),
                    Ok((near, _)) = listener.accept() => if !*cuts.borrow() {
                        connections.spawn(connect(near, upstream.clone(), counter.clone()));
                    },
                }
            }
        });
        Ok(Relay { kubeconfig, is_cut, bytes, _task: task })
    }
}

async fn connect(mut near: TcpStream, upstream: String, bytes: Arc<AtomicUsize>) -> Result<()> {
    let mut far = TcpStream::connect(upstream).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    tokio::try_join!(copy(from_near, to_far, &bytes), copy(from_far, to_near, &bytes)).map(drop)
}

async fn copy(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, bytes: &AtomicUsize) -> Result<()> {
    let mut buffer = Vec::with_capacity(16 << 10);
    while from.read_buf(&mut buffer).await? > 0 {
        bytes.fetch_add(buffer.len(), Ordering::Relaxed);
        to.write_all(&buffer).await?;
        buffer.clear();
    }
    Ok(to.shutdown().await?)
}

impl Relay {
    /// The bytes that have passed in both directions, with those of TLS.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    /// Breaks every connection from now on, or lets them through again.
    pub fn set_cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}
