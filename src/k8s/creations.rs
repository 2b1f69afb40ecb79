//! Keeps the record of recent creations in an annotation of a Lease.
//!
//! Nobody holds that Lease. It is the kind of object that existing roles let a controller create and update.

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::PostParams;
use kube::{Api, ResourceExt};

use super::request::{ApiError, with_deadline};
use crate::volume::creations::Creations;

pub const NAMESPACE: &str = "kube-system";
pub const NAME: &str = "vsphere-provider-creations";
const ANNOTATION: &str = "vsphere-provider/creations";

/// The record as it was read.
pub struct StoredCreations {
    api: Api<Lease>,
    lease: Option<Lease>,
    pub creations: Creations,
}

impl StoredCreations {
    pub async fn read(kube: &kube::Client) -> Result<Self, ApiError> {
        let api = Api::<Lease>::namespaced(kube.clone(), NAMESPACE);
        let lease = with_deadline(api.get_opt(NAME)).await?;
        let text = lease.as_ref().and_then(|lease| lease.annotations().get(ANNOTATION));
        let creations = text.map(|text| serde_json::from_str(text)).transpose().unwrap_or_else(|error| {
            tracing::warn!(
                "the Lease {NAMESPACE}/{NAME} holds no record that can be read, so it starts anew: {error}"
            );
            None
        });
        Ok(Self { api, lease, creations: creations.unwrap_or_default() })
    }

    /// Fails with 409 if another process has written since the read.
    pub async fn replace(self, creations: &Creations) -> Result<(), ApiError> {
        let (exists, mut lease, params) =
            (self.lease.is_some(), self.lease.unwrap_or_default(), PostParams::default());
        lease.metadata.name = Some(NAME.into());
        lease.annotations_mut().insert(ANNOTATION.into(), serde_json::json!(creations).to_string());
        match exists {
            true => with_deadline(self.api.replace(NAME, &params, &lease)).await.map(drop),
            false => with_deadline(self.api.create(&params, &lease)).await.map(drop),
        }
    }
}
