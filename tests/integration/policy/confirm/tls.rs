//! `confirm.tls`, with a server in the test's own process.

use std::{fs, path::Path, sync::Arc};

use pawl_sandbox::{Authority, Issued};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion, server::WebPkiClientVerifier, version};

use super::*;

/// A server that demands a client certificate.
fn acceptor(folder: &Path, version: &'static SupportedProtocolVersion) -> tokio_rustls::TlsAcceptor {
    let (folder, provider) =
        (fs::canonicalize(folder.join("..data")).unwrap(), Arc::new(pawl_runtime::client::config::tls_provider()));
    let read = |name| CertificateDer::from_pem_file(folder.join(name)).unwrap();
    let mut authorities = RootCertStore::empty();
    authorities.add(read("ca.crt")).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(authorities.into(), provider.clone()).build().unwrap();
    let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("tls.key")).unwrap();
    Arc::new(builder.with_client_cert_verifier(clients).with_single_cert(vec![read("tls.crt")], key).unwrap()).into()
}

/// The Secret `llm`, as cert-manager writes one.
pub fn certificate(authority: &Authority, Issued { certificate, key }: &Issued) -> Value {
    objects::secret("llm", &[("ca.crt", &authority.pem()), ("tls.crt", certificate), ("tls.key", key)])
}

async fn deploy(follows: bool, version: &'static SupportedProtocolVersion) -> (TestEnv, Operator, Authority) {
    let (env, image, authority) = (TestEnv::new().await, unique("tls"), Authority::generate().unwrap());
    env.sandbox.node().install_image(&image, move |start| {
        let (socket, folder) = (std::net::TcpListener::bind((start.address, 8080))?, start.root.join("etc/llm"));
        socket.set_nonblocking(true)?;
        let (socket, first) = (tokio::net::TcpListener::from_std(socket)?, acceptor(&folder, version));
        Ok(pawl_runtime::task::spawn(async move {
            while let Ok((stream, _)) = socket.accept().await {
                tokio::spawn(if follows { acceptor(&folder, version) } else { first.clone() }.accept(stream));
            }
        }))
    });
    env.apply(certificate(&authority, &authority.issue().unwrap())).await;
    env.deploy(objects::service("web", &image, "llm")).await;
    let timeout = if follows { "60s" } else { "1s" };
    env.set_policy(hot(json!({"confirm": {"port": "http", "timeout": timeout, "tls": {}}}))).await;
    let operator = env.operator(&["--flap-limit=0"]).await;
    env.ready_reason(POLICY, "Applied").await;
    (env, operator, authority)
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_server_that_follows_a_renewal_is_not_restarted_unless_another_key_changes() {
    let run = async |version| {
        let (env, operator, authority) = deploy(true, version).await;
        env.apply(certificate(&authority, &authority.issue().unwrap())).await;
        assert!(env.run_ok(&["wait", "secret/llm", "-owide"]).await.contains("confirmed by every pod"));
        assert_eq!(env.rollouts("web").await, 0);

        // Only the receipt can tell the next operator which keys have changed.
        drop(operator);
        let other = Authority::generate().unwrap();
        env.apply(certificate(&other, &other.issue().unwrap())).await;
        let operator = env.operator(&[]).await;
        assert!(env.event("web", "Reloaded").await.contains("a key other than tls.crt and tls.key has changed"));
        env.run_ok(&["wait", "secret/llm"]).await;
        env.apply(certificate(&other, &other.issue().unwrap())).await;
        assert!(env.run_ok(&["wait", "secret/llm", "-owide"]).await.contains("confirmed by every pod"));
        env.quiesce(&operator).await;
        assert_eq!(env.rollouts("web").await, 1);
    };
    tokio::join!(run(&version::TLS12), run(&version::TLS13));
}

#[tokio::test]
async fn a_server_that_keeps_its_old_certificate_is_restarted() {
    let (env, operator, authority) = deploy(false, &version::TLS13).await;
    env.apply(certificate(&authority, &authority.issue().unwrap())).await;
    assert!(env.event("web", "ConfirmTimedOut").await.contains("it serves another certificate"));
    assert!(env.run_ok(&["wait", "secret/llm", "-owide"]).await.contains("restarted"));
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("web").await, 1);
}
