//! The secure port's certificate and handshake.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::version::{TLS12, TLS13};
use rustls::{DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;

use crate::config::read_limited;
use crate::vclib::crypto_provider;

#[derive(Clone, Debug)]
pub struct TlsOptions {
    /// `None` for a self-signed certificate.
    pub files: Option<KeyFiles>,
    pub allows_tls12: bool,
}

#[derive(Clone, Debug)]
pub struct KeyFiles {
    pub chain: PathBuf,
    pub key: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, std::io::Error),
    /// The parser's own message can quote a line of the key.
    #[error("{} holds no {} in PEM", .0.display(), .1)]
    NotPem(PathBuf, &'static str),
    #[error("the certificate and key cannot be used: {0}")]
    Unusable(rustls::Error),
    #[error("cannot make a self-signed certificate: {0}")]
    NotGenerated(rcgen::Error),
}

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

impl TlsOptions {
    /// Blocks on the files.
    pub(super) fn acceptor(&self) -> Result<TlsAcceptor, TlsError> {
        let (chain, key) = self.files.as_ref().map_or_else(self_signed, KeyFiles::read)?;
        let provider = Arc::new(crypto_provider());
        let clients = Arc::new(ProofOfKey(provider.signature_verification_algorithms));
        let versions: &[_] = if self.allows_tls12 { &[&TLS13, &TLS12] } else { &[&TLS13] };
        let config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(versions)
            .and_then(|builder| builder.with_client_cert_verifier(clients).with_single_cert(chain, key));
        Ok(Arc::new(config.map_err(TlsError::Unusable)?).into())
    }
}

impl KeyFiles {
    fn read(&self) -> Result<Identity, TlsError> {
        let read = |path: &Path| read_limited(path).map_err(|error| TlsError::Unreadable(path.into(), error));
        let chain = CertificateDer::pem_slice_iter(&read(&self.chain)?).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let key = PrivateKeyDer::from_pem_slice(&read(&self.key)?);
        Ok((
            chain.ok_or_else(|| TlsError::NotPem(self.chain.clone(), "certificate"))?,
            key.map_err(|_| TlsError::NotPem(self.key.clone(), "unencrypted private key"))?,
        ))
    }
}

fn self_signed() -> Result<Identity, TlsError> {
    let names = ["localhost", "127.0.0.1"].map(String::from);
    let made = rcgen::generate_simple_self_signed(names).map_err(TlsError::NotGenerated)?;
    Ok((vec![made.cert.der().clone()], PrivatePkcs8KeyDer::from(made.signing_key.serialize_der()).into()))
}

/// Checks only that a client holds the key of the certificate that it shows. Who signed that is checked at
/// each request, so that health never depends on it and a changed authority applies to open connections.
#[derive(Debug)]
struct ProofOfKey(WebPkiSupportedAlgorithms);

impl ClientCertVerifier for ProofOfKey {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, leaf, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, leaf, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
