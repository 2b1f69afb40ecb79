//! The loops that write to the cluster.

mod api;
mod events;
mod memory;
mod node;
mod queue;
mod reconcile;
mod writer;

pub use api::RateLimit;
pub use node::{NodeController, NodeOptions};
