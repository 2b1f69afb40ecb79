//! The Nodes' door: the loop that writes to Node objects.

mod history;
mod node;
mod queue;
mod reconcile;
mod topology_labels;
mod writer;

pub use node::{NodeController, NodeOptions};
pub use topology_labels::TopologyLabeller;
