//! Snapshots of First Class Disks. A path volume becomes one for its first snapshot.

mod change;
mod list;

pub use change::{create, delete};
pub use list::{SnapshotFilter, list};
