//! Decides whether to trust a server's certificate.
//!
//! The chain is tried first and the thumbprint second, as the Go providers do, so that a config with
//! a good CA and a stale thumbprint keeps working.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::error::{Error, Result};
use super::observer::Observer;
use super::thumbprint::Thumbprint;

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds without cmake and is kube's choice"
)]
pub fn crypto_provider() -> CryptoProvider {
    ring::default_provider()
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trust {
    /// Accept any certificate.
    pub insecure: bool,
    /// PEM certificates that replace the system's roots.
    pub roots: Option<Vec<u8>>,
    pub thumbprint: Option<Thumbprint>,
}

impl Trust {
    pub(super) fn client_config(&self, expiry_watch: Option<ExpiryWatch>) -> Result<ClientConfig> {
        let provider = Arc::new(crypto_provider());
        let verifier = Verifier {
            insecure: self.insecure,
            // This fails only without roots, as in a bare image, where a thumbprint must still work.
            chain: WebPkiServerVerifier::builder_with_provider(self.root_store()?.into(), provider.clone())
                .build()
                .ok(),
            thumbprint: self.thumbprint.clone(),
            algorithms: provider.signature_verification_algorithms,
            expiry_watch,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Tls(error.to_string()))?;
        Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
    }

    fn root_store(&self) -> Result<RootCertStore> {
        let mut store = RootCertStore::empty();
        match &self.roots {
            _ if self.insecure => {}
            None => _ = store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
            Some(pem) => {
                store.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
                if store.is_empty() {
                    return Err(Error::Tls(
                        "the CA file holds no PEM certificate; it must have a BEGIN CERTIFICATE block".into(),
                    ));
                }
            }
        }
        Ok(store)
    }
}

/// Tells an observer when one server's certificate expires. An HTTPS proxy's passes through the same verifier.
#[derive(Debug)]
pub(super) struct ExpiryWatch {
    server: ServerName<'static>,
    observer: Arc<dyn Observer>,
}

impl ExpiryWatch {
    /// `None` for a host that TLS cannot name, and so cannot reach.
    pub(super) fn of(host: &str, observer: Arc<dyn Observer>) -> Option<Self> {
        Some(Self { server: ServerName::try_from(host.to_owned()).ok()?, observer })
    }

    fn see(&self, name: &ServerName<'_>, leaf: &CertificateDer<'_>) {
        if *name == self.server
            && let Ok(certificate) = Certificate::from_der(leaf)
        {
            let since_epoch = certificate.tbs_certificate().validity().not_after.to_unix_duration();
            self.observer.certificate_shown(UNIX_EPOCH + since_epoch);
        }
    }
}

#[derive(Debug)]
struct Verifier {
    insecure: bool,
    chain: Option<Arc<WebPkiServerVerifier>>,
    thumbprint: Option<Thumbprint>,
    algorithms: WebPkiSupportedAlgorithms,
    expiry_watch: Option<ExpiryWatch>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(watch) = &self.expiry_watch {
            watch.see(name, leaf);
        }
        let chain = match &self.chain {
            _ if self.insecure => Ok(ServerCertVerified::assertion()),
            Some(chain) => chain.verify_server_cert(leaf, intermediates, name, ocsp, now),
            None => Err(CertificateError::UnknownIssuer.into()),
        };
        let Err(cause) = chain else { return chain };
        let remedy = match &self.thumbprint {
            Some(expected) if expected.alike_of(leaf) == *expected => {
                return Ok(ServerCertVerified::assertion());
            }
            Some(expected) => format!(
                "its thumbprint is {}, but the config has {expected}; if the certificate was renewed, update it",
                expected.alike_of(leaf)
            ),
            None => format!(
                "set the CA file to vCenter's root certificate, or check and set its thumbprint, {}",
                Thumbprint::sha256_of(leaf)
            ),
        };
        Err(rustls::Error::General(format!("its certificate is not trusted ({cause}): {remedy}")))
    }

    // A pinned certificate proves nothing unless the server holds its key.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
