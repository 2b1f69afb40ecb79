//! The workloads. They act only through Kubernetes' objects and the operator's commands, and hold every answer
//! against what vCenter really has.

pub mod attachments;
pub mod claims;
mod life;
mod moves;
mod steps;

pub use life::Workload;
pub use steps::Step;
