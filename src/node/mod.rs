//! The decisions about Nodes, as plain functions from facts to values. No I/O.

pub(crate) mod addresses;
pub(crate) mod instance_type;
mod static_addresses;
