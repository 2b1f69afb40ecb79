//! Finds objects in the inventory, and reads their names, parents and tags.

mod links;
mod located;
mod names;
mod search;
mod spelling;
mod tags;
mod tree;

pub use located::{Datacenter, Located};
pub use names::unescape;
pub use search::VmSummary;
pub use tags::Tag;
pub use tree::{ENTITY_PATHS, Entity, Tree};
