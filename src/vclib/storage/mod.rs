//! Datastores, the disks on them, First Class Disks and storage policies.

mod datastore;
mod disk;
mod disk_uuid;
mod files;
mod first_class;
mod policies;
mod profile;

pub use datastore::Datastore;
pub use disk::{DiskFile, DiskFormat, DiskSpec};
pub use disk_uuid::DiskUuid;
pub use first_class::{FirstClassDisk, first_class_name};
pub use policies::Policies;
pub use profile::Profile;
