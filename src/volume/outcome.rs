//! What operations return. These types are part of the library's public interface.

use serde::Serialize;

use crate::node::zones::Zone;

/// A disk that exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Volume {
    /// Its handle, as in `[datastore] kubevols/name.vmdk`.
    pub path: String,
    /// Its true size.
    pub bytes: u64,
    /// The zones in which every Node reaches it.
    pub zones: Vec<Zone>,
    /// What is at risk, if it could not be protected from the deletion of a VM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// A disk on a VM.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Attachment {
    /// 32 hex digits. The guest has the disk at `/dev/disk/by-id/wwn-0x<this>`.
    pub disk_uuid: String,
    /// False if the VM lacks `disk.EnableUUID`, in which case its guest cannot find the disk.
    pub is_uuid_visible: bool,
}

/// One row of [`Provider::volumes`](crate::Provider::volumes).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct VolumeListing {
    /// As its PersistentVolume spells it, if it has one.
    pub path: String,
    /// `None` if its file is missing or cannot be read. The log says which.
    pub bytes: Option<u64>,
    /// The name of its PersistentVolume.
    pub persistent_volume: Option<String>,
    /// The Nodes that it is attached to.
    pub holders: Vec<String>,
    /// This cluster made it, and nothing in Kubernetes names it.
    pub is_orphan: bool,
}
