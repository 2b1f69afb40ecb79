//! The loops that write to the cluster.

mod api;
mod election;
mod events;
mod lease;
mod memory;
mod node;
mod queue;
mod reconcile;
pub mod service_account;
mod writer;

pub use api::{ApiError, RateLimit, with_deadline};
pub use election::Election;
pub use events::Recorder;
pub use lease::LeaseOptions;
pub use node::{NodeController, NodeOptions};
