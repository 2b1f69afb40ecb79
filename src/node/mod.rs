//! The decisions about Nodes, as plain functions from facts to values. No I/O.

pub mod addresses;
pub mod brake;
pub mod diagnosis;
#[cfg(test)]
pub mod fixtures;
pub mod health;
pub mod identity;
mod instance_type;
pub mod labels;
pub mod lifecycle;
pub mod matching;
pub mod notice;
pub mod object;
pub mod obstacle;
pub mod place;
pub mod plan;
pub mod snapshot;
pub mod state;
pub mod status;
pub mod suspects;
pub mod topology;
pub mod view;
pub mod zones;
