//! The simulated vSphere: vCenters that share their datastores, and answer SOAP with SOAP.
//!
//! It keeps the rules in `docs/contributing/simulator.md`. A method or a property that it does not know fails the run.

mod cns;
mod collector;
mod endpoint;
mod files;
mod inventory;
mod policies;
mod properties;
mod tasks;
mod value;
mod vms;

pub use endpoint::serve;
pub use inventory::{DATASTORES, Disk, VSphere, Vm};
pub use policies::POLICY;
pub use value::Ref;
