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
pub async fn write_migration(kube: &kube::Client, migration: &Migration) -> Result<(), ApiError> {
    records(kube).create(migration.id.as_str(), content(migration)).await
}

/// Fails if this account could not write a record for the path.
pub async fn dry_run_migration(kube: &kube::Client, path: String) -> Result<(), ApiError> {
    let migration = Migration { id: VolumeId::new(&uuid::Uuid::nil().to_string()), path };
    records(kube).dry_run_create(migration.id.as_str(), content(&migration)).await
}

fn content(Migration { id, path }: &Migration) -> Value {
    json!({"spec": {"volumeid": id.as_str(), "volumepath": path, "protectvolumefromvmdelete": true}})
}

pub async fn remove_migration(kube: &kube::Client, id: &VolumeId) -> Result<(), ApiError> {
    records(kube).remove(id.as_str()).await
}
