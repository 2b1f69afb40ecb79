//! Datastores, the disks on them, First Class Disks, Cloud Native Storage and storage policies.

pub mod cns;
mod datastore;
mod disk;
mod disk_uuid;
mod files;
mod first_class;
mod first_class_tasks;
mod global_catalogue;
mod namespaces;
mod policies;
mod profile;
mod snapshot;
mod volume_id;

pub use datastore::Datastore;
pub use disk::{DiskFile, DiskFormat, DiskSpec};
pub use disk_uuid::DiskUuid;
pub use first_class::{FirstClassDisk, first_class_name};
pub use policies::Policies;
pub use profile::Profile;
pub use snapshot::DiskSnapshot;
pub use volume_id::VolumeId;
