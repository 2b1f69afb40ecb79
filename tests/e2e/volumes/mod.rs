//! The CSI controller service, and the same operations in the library.

mod attach;
mod attach_faults;
mod create_retries;
mod deletion;
mod lifecycle;
mod listing;
mod migration;
mod moved_disks;
mod multi_attach;
mod parameters;
mod placement;
mod protection;
mod temporary_vm;
