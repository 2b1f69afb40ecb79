//! Volumes whose handle is `file:` and the id of a vSAN file share. Nodes mount them over NFS, so no VM changes.

pub mod create;
mod existing;

pub use existing::{access_point, delete, dry_run, existing, find, grow};
