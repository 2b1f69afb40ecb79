//! Which of the addresses that a guest reports become its Node's.
//!
//! [`candidates`] lists the usable ones, with the [`statics`] first. [`sides`] picks an internal and an
//! external one per IP family, and [`kubelet`] lets the kubelet's own node IPs take their place.
//! [`reasons`] puts it into words, and [`gaps`] says when a Node had better keep what it has.

mod address;
mod candidates;
mod error;
mod gaps;
mod kubelet;
mod reasons;
mod selection;
mod sides;
mod statics;
#[cfg(test)]
mod tests;

pub use address::{Address, AddressKind};
pub(crate) use gaps::reason_to_keep;
pub(crate) use reasons::{Fate, explain};
pub(crate) use selection::{Selection, select};
