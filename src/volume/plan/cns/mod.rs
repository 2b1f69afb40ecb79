//! The plans for First Class Disks that are served by their ids, for their snapshots, and for file shares.

pub mod attach;
pub mod change;
pub mod create;
pub mod locate;
pub mod share;
pub mod snapshot;
