//! Keeps a record that all replicas share, as JSON in an annotation of a Lease.
//!
//! Nobody holds such a Lease. It is the kind of object that existing roles let a controller create and update.

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::request::{ApiError, with_deadline};

pub const NAMESPACE: &str = "kube-system";

#[derive(Clone, Copy)]
pub struct RecordName {
    pub lease: &'static str,
    annotation: &'static str,
}

pub const CREATIONS: RecordName =
    RecordName { lease: "vsphere-provider-creations", annotation: "vsphere-provider/creations" };
pub const LOCKS: RecordName =
    RecordName { lease: "vsphere-provider-locks", annotation: "vsphere-provider/locks" };
pub const LOGINS: RecordName =
    RecordName { lease: "vsphere-provider-logins", annotation: "vsphere-provider/logins" };

/// One version of a record.
#[derive(Clone)]
pub struct RecordLease<R> {
    api: Api<Lease>,
    name: RecordName,
    lease: Option<Lease>,
    pub record: R,
}

impl<R: Default + Serialize + DeserializeOwned> RecordLease<R> {
    pub async fn read(kube: &kube::Client, name: RecordName) -> Result<Self, ApiError> {
        let api = Api::<Lease>::namespaced(kube.clone(), NAMESPACE);
        let lease = with_deadline(api.get_opt(name.lease)).await?;
        let text = lease.as_ref().and_then(|lease| lease.annotations().get(name.annotation));
        let record = text.map(|text| serde_json::from_str(text)).transpose().unwrap_or_else(|error| {
            tracing::warn!(
                "the Lease {NAMESPACE}/{} holds no record that can be read, so it starts anew: {error}",
                name.lease
            );
            None
        });
        Ok(Self { api, name, lease, record: record.unwrap_or_default() })
    }

    /// Gives `None` if another process has written or deleted the Lease since this version.
    pub async fn replace(self, record: R) -> Result<Option<Self>, ApiError> {
        let Self { api, name, lease, .. } = self;
        let (exists, mut lease, params) = (lease.is_some(), lease.unwrap_or_default(), PostParams::default());
        lease.metadata.name = Some(name.lease.into());
        lease.annotations_mut().insert(name.annotation.into(), serde_json::json!(record).to_string());
        let written = match exists {
            true => with_deadline(api.replace(name.lease, &params, &lease)).await,
            false => with_deadline(api.create(&params, &lease)).await,
        };
        match written {
            Ok(lease) => Ok(Some(Self { api, name, lease: Some(lease), record })),
            Err(error) if matches!((error.code(), exists), (Some(409), _) | (Some(404), true)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
