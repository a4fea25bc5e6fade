//! A proxy between the operator and the API server that disturbs one chosen write.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, bail};
use futures::stream;
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Method, Request, Response,
    body::{Bytes, Frame, Incoming},
    header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, sync::watch, task::JoinSet};

use crate::{Identity, Process, Sandbox, credentials};

/// What happens at the chosen write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The operator dies, and the write is never made.
    KillBefore,
    /// The write is made, and the operator dies without its reply.
    KillAfter,
    /// The write is made, and the connection breaks before its reply. The operator lives on.
    DropReply,
}

#[derive(Default)]
struct State {
    /// Only the writes with this in their path or body count.
    text: &'static str,
    writes: usize,
    /// The number of the write, counted from 1.
    plan: Option<(usize, Fault)>,
    /// The fault has struck. After a kill, nothing passes until the operator is dead.
    struck: Option<Fault>,
}

/// A fault proxy. It speaks plain HTTP on loopback, and stops when it is dropped.
pub struct Proxy {
    kubeconfig: PathBuf,
    state: watch::Sender<State>,
    _server: JoinSet<()>,
}

#[derive(Clone)]
struct Upstream {
    client: reqwest::Client,
    url: Arc<str>,
    state: watch::Sender<State>,
}

impl Sandbox {
    /// Starts a proxy on the calling runtime, through which requests are made as `identity`.
    pub async fn proxy(&self, identity: &Identity) -> Result<Proxy> {
        let authority = reqwest::Certificate::from_pem(&std::fs::read(self.file(credentials::CA_CERT))?)?;
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([authority]).build()?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let kubeconfig = self.file(&format!("proxy-{}.kubeconfig", listener.local_addr()?.port()));
        credentials::write_kubeconfig(
            &kubeconfig,
            self.dir(),
            &format!("http://{}", listener.local_addr()?),
            &identity.token,
        )?;

        let (state, mut server) = (watch::Sender::default(), JoinSet::new());
        let upstream = Upstream { client, url: self.control_plane.url().into(), state: state.clone() };
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (upstream, _) = (upstream.clone(), stream.set_nodelay(true));
                let service = service_fn(move |request| upstream.clone().relay(request));
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Proxy { kubeconfig, state, _server: server })
    }
}

impl Proxy {
    /// A kubeconfig that leads through this proxy.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Starts counting writes anew, and plans `fault` for the one with this number, counted from 1.
    pub fn plan(&self, write: usize, fault: Fault) {
        self.plan_for("", write, fault);
    }

    /// The same, counting only the writes that have `text` in their path or body.
    pub fn plan_for(&self, text: &'static str, write: usize, fault: Fault) {
        self.state.send_replace(State { text, plan: Some((write, fault)), ..State::default() });
    }

    /// The writes that have been asked for since the start, or since the last plan.
    pub fn writes(&self) -> usize {
        self.state.borrow().writes
    }

    /// Waits until the planned fault strikes, and kills `operator` if it calls for that.
    pub async fn strike(&self, operator: &mut Process) -> Result<()> {
        let fault = self.state.subscribe().wait_for(|state| state.struck.is_some()).await?.struck;
        if fault != Some(Fault::DropReply) {
            operator.kill();
        }
        self.state.send_modify(|state| (state.plan, state.struck) = (None, None));
        Ok(())
    }
}

impl Upstream {
    /// An error closes the connection.
    async fn relay(self, request: Request<Incoming>) -> Result<Response<UnsyncBoxBody<Bytes, reqwest::Error>>> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let (mut fault, mut is_dying) = (None, false);
        self.state.send_modify(|state| {
            is_dying = state.plan.is_some_and(|(write, fault)| fault != Fault::DropReply && state.writes >= write);
            let counts = head.method != Method::GET
                && [head.uri.path(), &String::from_utf8_lossy(&body)].iter().any(|it| it.contains(state.text));
            state.writes += usize::from(counts && !is_dying);
            fault = state.plan.filter(|(write, _)| counts && state.writes == *write).map(|(_, it)| it);
        });
        if is_dying {
            return std::future::pending().await;
        }
        head.headers.remove(HOST);
        let request =
            self.client.request(head.method, format!("{}{}", self.url, head.uri)).headers(head.headers).body(body);
        let Some(fault) = fault else { return respond(request.send().await?) };
        // A task of its own, because this future is dropped if the operator hangs up first.
        let strike = async move {
            if fault != Fault::KillBefore {
                let _ = request.send().await;
            }
            self.state.send_modify(|state| state.struck = Some(fault));
        };
        tokio::spawn(strike).await?;
        if fault != Fault::DropReply {
            std::future::pending::<()>().await;
        }
        bail!("the reply is dropped")
    }
}

fn respond(upstream: reqwest::Response) -> Result<Response<UnsyncBoxBody<Bytes, reqwest::Error>>> {
    let mut response = Response::builder().status(upstream.status());
    for (name, value) in
        upstream.headers().iter().filter(|(name, _)| ![CONTENT_LENGTH, TRANSFER_ENCODING].contains(name))
    {
        response = response.header(name, value);
    }
    let chunks = stream::try_unfold(upstream, async |mut upstream| {
        Ok(upstream.chunk().await?.map(|chunk| (Frame::data(chunk), upstream)))
    });
    Ok(response.body(StreamBody::new(chunks).boxed_unsync())?)
}
