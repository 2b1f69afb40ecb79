//! The CSI controller service, and the same operations in the library.

mod attach;
mod attach_faults;
mod boot_disks;
mod cloning;
mod create_retries;
mod deletion;
mod device_changes;
mod expansion;
mod hung_calls;
mod lifecycle;
mod listing;
mod migration;
mod moved_disks;
mod multi_attach;
mod parameters;
mod placement;
mod privileges;
mod protection;
mod replicas;
mod several_vcenters;
mod specification;
mod storage_policies;
mod temporary_vm;
