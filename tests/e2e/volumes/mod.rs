//! The CSI controller service, and the same operations in the library.

mod abandoned;
mod attach;
mod attach_faults;
mod cloning;
mod create_retries;
mod deletion;
mod expansion;
mod guards;
mod hung_calls;
mod late_requests;
mod lifecycle;
mod listing;
mod migration;
mod moved_disks;
mod multi_attach;
mod outages;
mod parameters;
mod placement;
mod protection;
mod replicas;
mod several_vcenters;
mod specification;
mod storage_policies;
mod temporary_vm;
mod tracing_moves;
