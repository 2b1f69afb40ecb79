//! What disks, shares and snapshots in CNS have in common.

pub mod attempt;
pub mod creation;
pub mod list;
pub mod records;
pub mod search;
