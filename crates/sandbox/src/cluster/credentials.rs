//! The certificates, keys and kubeconfigs of one sandbox.

use std::{fs, path::Path};

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::KeyPair;
use serde_json::json;

use crate::util::certificates::{Authority, KEY_TYPE};

pub(crate) const CA_CERT: &str = "ca.crt";
pub(crate) const SERVER_CERT: &str = "server.crt";
pub(crate) const SERVER_KEY: &str = "server.key";
pub(crate) const ACCOUNT_KEY: &str = "account.key";
pub(crate) const ACCOUNT_PUBLIC_KEY: &str = "account.pub";
pub(crate) const TOKENS: &str = "tokens.csv";
pub(crate) const ADMIN: &str = "admin";

/// Writes the files named above into `dir`, and returns the administrator's token.
pub(crate) fn generate(dir: &Path) -> Result<String> {
    let authority = Authority::generate()?;
    let server = authority.issue()?;
    let account_key = KeyPair::generate_for(KEY_TYPE)?;
    let mut token = [0; 16];
    getrandom::fill(&mut token)?;
    let token = hex::encode(token);

    fs::write(dir.join(CA_CERT), authority.pem())?;
    fs::write(dir.join(SERVER_CERT), server.certificate)?;
    fs::write(dir.join(SERVER_KEY), server.key)?;
    fs::write(dir.join(ACCOUNT_KEY), account_key.serialize_pem())?;
    fs::write(dir.join(ACCOUNT_PUBLIC_KEY), account_key.public_key_pem())?;
    fs::write(dir.join(TOKENS), format!("{token},{ADMIN},{ADMIN},system:masters\n"))?;
    Ok(token)
}

/// The text of a kubeconfig that trusts the CA in `dir`.
pub(crate) fn kubeconfig(dir: &Path, server: &str, token: &str) -> Result<String> {
    let authority = STANDARD.encode(fs::read(dir.join(CA_CERT))?);
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": {"server": server, "certificate-authority-data": authority}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        "users": [{"name": "sandbox", "user": {"token": token}}],
    });
    Ok(serde_json::to_string_pretty(&config)?)
}
