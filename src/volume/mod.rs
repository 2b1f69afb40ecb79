//! The decisions about volumes, as plain functions from facts to values. No I/O.
//!
//! [`plan`] has the decisions. The other modules hold the facts that they are made from, and their results.

pub mod creations;
pub mod examined;
#[cfg(test)]
pub mod fixtures;
pub mod handle;
pub mod holder;
pub mod identity;
pub mod index;
pub mod located;
pub mod locks;
pub mod naming;
pub mod node_affinity;
pub mod operation;
pub mod orphan;
pub mod outcome;
pub mod parameters;
pub mod path;
pub mod placement;
pub mod plan;
pub mod presence;
pub mod record;
pub mod refusal;
pub mod slots;
pub mod store;
pub mod story;
pub mod usage;
