//! A fresh certificate authority and one server certificate from it.

use std::net::IpAddr;
use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use ring::digest::{Algorithm, digest};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

pub(crate) struct ServerIdentity {
    pub ca_pem: String,
    pub certificate: Certificate,
    pub key: KeyPair,
}

impl ServerIdentity {
    pub fn generate(host: IpAddr) -> Self {
        Self::try_generate(host).expect("certificates can be generated")
    }

    fn try_generate(host: IpAddr) -> Result<Self, rcgen::Error> {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, format!("Test CA for {host}"));
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

        let key = KeyPair::generate()?;
        let mut leaf = CertificateParams::new([host.to_string()])?;
        leaf.distinguished_name.push(DnType::CommonName, host.to_string());
        Ok(Self { ca_pem: ca.pem(), certificate: leaf.signed_by(&key, &ca)?, key })
    }

    /// Upper-case hex with colons, as vCenter shows it.
    pub fn thumbprint(&self, algorithm: &'static Algorithm) -> String {
        let digest = digest(algorithm, self.certificate.der());
        digest.as_ref().iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        let key = PrivatePkcs8KeyDer::from(self.key.serialize_der());
        let config = rustls::ServerConfig::builder_with_provider(crate::net::crypto_provider().into())
            .with_safe_default_protocol_versions()
            .expect("ring speaks TLS 1.2 and 1.3")
            .with_no_client_auth()
            .with_single_cert(vec![self.certificate.der().clone()], key.into())
            .expect("the key fits the certificate");
        Arc::new(config).into()
    }
}
