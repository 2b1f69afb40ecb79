//! The decisions about volumes, as plain functions from facts to values. No I/O.

pub mod changes;
#[cfg(test)]
pub mod fixtures;
pub mod identity;
pub mod naming;
pub mod parameters;
pub mod path;
pub mod placement;
mod slots;
