//! A certificate authority for one sandbox or one test.

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// The default, P-384, makes each handshake many times slower.
pub(crate) static KEY_TYPE: &rcgen::SignatureAlgorithm = &rcgen::PKCS_ECDSA_P256_SHA256;

/// A certificate authority whose key is kept only in memory.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM.
#[derive(Clone)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Issued {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    /// Generates a self-signed authority.
    pub fn generate() -> Result<Self> {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(DnType::CommonName, "pawl-sandbox");
        Ok(Self(CertifiedIssuer::self_signed(parameters, KeyPair::generate_for(KEY_TYPE)?)?))
    }

    /// The authority's certificate, in PEM.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Issues a certificate for a loopback server or a client. rustls does not let a server use the CA's own
    /// certificate.
    pub fn issue(&self) -> Result<Issued> {
        let key = KeyPair::generate_for(KEY_TYPE)?;
        let certificate = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?.signed_by(&key, &self.0)?;
        Ok(Issued { certificate: certificate.pem(), key: key.serialize_pem() })
    }
}
