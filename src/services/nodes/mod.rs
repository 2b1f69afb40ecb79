//! Answers about Nodes and their VMs.

mod inspection;
mod instances;
mod machine;
mod service;
mod topology;
mod zones;

pub use machine::Machine;
pub use service::{NodeRef, NodeService, OnVm};
pub use zones::Host;
