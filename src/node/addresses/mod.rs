//! Which of the addresses that a guest reports become its Node's.
//!
//! [`candidates`] lists the usable ones, with the [`statics`] first. [`sides`] picks an internal and an
//! external one per IP family, and [`kubelet`] lets the kubelet's own node IPs take their place.
//! [`reasons`] puts it into words.

mod address;
mod candidates;
mod error;
mod kubelet;
mod reasons;
mod selection;
mod sides;
mod statics;
#[cfg(test)]
mod tests;

pub use address::{Address, AddressKind};
pub(crate) use reasons::{Fate, explain};
pub(crate) use selection::{Selection, select};
