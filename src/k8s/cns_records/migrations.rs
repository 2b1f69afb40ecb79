//! CnsVSphereVolumeMigrations, each of which ties a path to a First Class Disk. After a move, only the id finds it.

use serde_json::{Value, json};

use super::resource::Records;
use crate::k8s::request::ApiError;
use crate::vclib::VolumeId;

#[derive(Clone, Debug)]
pub struct Migration {
    pub id: VolumeId,
    /// Exactly as the PersistentVolume spells it, since VMware's driver compares strings.
    pub path: String,
}

fn records(kube: &kube::Client) -> Records<'_> {
    Records::new(kube, "CnsVSphereVolumeMigration", "cnsvspherevolumemigrations", None)
}

pub async fn migrations(kube: &kube::Client) -> Result<Vec<Migration>, ApiError> {
    let read = |record: &Value| {
        let spec = &record["spec"];
        Some(Migration {
            id: VolumeId::new(spec["volumeid"].as_str()?),
            path: spec["volumepath"].as_str()?.into(),
        })
    };
    records(kube).list(read).await
}

/// The disk must have `keepAfterDeleteVm` by now.
pub async fn write_migration(
    kube: &kube::Client,
    Migration { id, path }: &Migration,
) -> Result<(), ApiError> {
    let spec = json!({"volumeid": id.as_str(), "volumepath": path, "protectvolumefromvmdelete": true});
    records(kube).create(id.as_str(), json!({"spec": spec})).await
}

pub async fn remove_migration(kube: &kube::Client, id: &VolumeId) -> Result<(), ApiError> {
    records(kube).remove(id.as_str()).await
}
