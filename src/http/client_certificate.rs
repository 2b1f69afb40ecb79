//! Tells who a client certificate stands for, by Kubernetes' rule: the common name is the user, and each
//! organisation is a group.

use std::path::PathBuf;
use std::sync::Arc;

use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use yasna::{ASN1Result, BERReader};

use crate::vclib::crypto_provider;

const PUBLISHED_IN: &str = "extension-apiserver-authentication";
const COMMON_NAME: [u64; 4] = [2, 5, 4, 3];
const ORGANISATION: [u64; 4] = [2, 5, 4, 10];
/// After the version, serial number, algorithm, issuer and validity. The verifier takes only version 3,
/// which has them all.
const SUBJECT_POSITION: usize = 5;

/// What a client showed in the handshake, leaf first. It holds the leaf's key; nothing else is known.
#[derive(Clone, Default)]
pub struct UnverifiedChain(pub Arc<[CertificateDer<'static>]>);

/// Where the authorities of client certificates are read, each time that they are needed.
pub enum ClientAuthority {
    None,
    File(PathBuf),
    Cluster(kube::Client),
}

impl ClientAuthority {
    pub(super) async fn identify(&self, chain: &UnverifiedChain) -> Result<Option<UserInfo>, String> {
        let Some((leaf, intermediates)) = chain.0.split_first() else { return Ok(None) };
        let Some(verifier) = self.verifier().await? else { return Ok(None) };
        Ok(verifier.verify_client_cert(leaf, intermediates, UnixTime::now()).ok().and_then(|_| user_in(leaf)))
    }

    pub async fn verifier(&self) -> Result<Option<Arc<dyn ClientCertVerifier>>, String> {
        let Some(pem) = self.read().await? else { return Ok(None) };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.into(), crypto_provider().into()).build();
        verifier.map(Some).map_err(|_| "the client CA holds no certificate in PEM".into())
    }

    async fn read(&self) -> Result<Option<Vec<u8>>, String> {
        match self {
            Self::None => Ok(None),
            Self::File(path) => {
                let pem = tokio::fs::read(path).await;
                pem.map(Some).map_err(|error| format!("cannot read {}: {error}", path.display()))
            }
            Self::Cluster(kube) => {
                let map =
                    Api::<ConfigMap>::namespaced(kube.clone(), "kube-system").get_opt(PUBLISHED_IN).await;
                let map =
                    map.map_err(|error| format!("cannot read the ConfigMap {PUBLISHED_IN}: {error}"))?;
                Ok(map.and_then(|map| map.data?.remove("client-ca-file")).map(String::into_bytes))
            }
        }
    }
}

fn user_in(certificate: &[u8]) -> Option<UserInfo> {
    let members =
        |sequence: &[u8]| yasna::parse_der(sequence, |it| it.collect_sequence_of(|it| it.read_der())).ok();
    let signed_part = members(members(certificate)?.first()?)?;
    let subject = yasna::parse_ber(signed_part.get(SUBJECT_POSITION)?, |name| {
        name.collect_sequence_of(|part| part.collect_set_of(attribute))
    });
    let subject = subject.ok()?.concat();
    let values_of = |wanted: [u64; 4]| {
        subject.iter().filter(move |(kind, _)| *kind == wanted).filter_map(|(_, text)| text.clone())
    };
    Some(UserInfo {
        username: Some(values_of(COMMON_NAME).next_back().filter(|name| !name.is_empty())?),
        groups: Some(values_of(ORGANISATION).chain(["system:authenticated".into()]).collect()),
        ..UserInfo::default()
    })
}

fn attribute(reader: BERReader) -> ASN1Result<(Vec<u64>, Option<String>)> {
    reader.read_sequence(|fields| {
        let kind = fields.next().read_oid()?.components().clone();
        Ok((kind, fields.next().read_tagged_der()?.as_str().map(String::from)))
    })
}
