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
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::{COMMON_NAME, ORGANIZATION_NAME};
use x509_cert::der::{Any, Decode, Tag, Tagged};

use crate::vclib::crypto_provider;

const PUBLISHED_IN: &str = "extension-apiserver-authentication";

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
    let certificate = Certificate::from_der(certificate).ok()?;
    let subject = certificate.tbs_certificate().subject();
    let values_of = |kind| {
        let attributes = subject.iter().filter(move |attribute| attribute.oid == kind);
        attributes.filter_map(|attribute| text_in(&attribute.value))
    };
    Some(UserInfo {
        // Of several common names, Kubernetes takes the last.
        username: Some(values_of(COMMON_NAME).last().filter(|name| !name.is_empty())?),
        groups: Some(values_of(ORGANIZATION_NAME).chain(["system:authenticated".into()]).collect()),
        ..UserInfo::default()
    })
}

/// `DirectoryString` would refuse an IA5 string, which some authorities write and Kubernetes accepts.
fn text_in(value: &Any) -> Option<String> {
    match value.tag() {
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String => {
            String::from_utf8(value.value().into()).ok()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DistinguishedName, DnType, DnValue, KeyPair};

    use super::*;

    fn certificate_of(subject: &[(DnType, DnValue)]) -> Vec<u8> {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        for (kind, value) in subject {
            params.distinguished_name.push(kind.clone(), value.clone());
        }
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().der().to_vec()
    }

    #[test]
    fn the_common_name_is_the_user_and_each_organisation_is_a_group() {
        // rcgen keeps one value for each `DnType`, so the second organisation goes by its number.
        let second_organisation = DnType::CustomDnType(vec![2, 5, 4, 10]);
        let user = user_in(&certificate_of(&[
            (DnType::OrganizationName, DnValue::PrintableString("readers".try_into().unwrap())),
            (second_organisation, DnValue::Ia5String("on_call".try_into().unwrap())),
            (DnType::OrganizationalUnitName, "platform".into()),
            (DnType::CommonName, "zoë".into()),
        ]));
        let user = user.unwrap();
        assert_eq!(user.username.as_deref(), Some("zoë"));
        assert_eq!(user.groups.unwrap(), ["readers", "on_call", "system:authenticated"]);
    }

    #[test]
    fn a_certificate_without_a_common_name_or_without_its_end_stands_for_nobody() {
        assert_eq!(user_in(&certificate_of(&[(DnType::OrganizationName, "readers".into())])), None);
        assert_eq!(user_in(&certificate_of(&[(DnType::CommonName, "".into())])), None);
        let whole = certificate_of(&[(DnType::CommonName, "reader".into())]);
        assert_eq!(user_in(&whole[..whole.len() - 1]), None);
    }
}
