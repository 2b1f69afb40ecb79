//! What the tests of several folders share. The benchmark includes this module too.

mod claims;
mod csi_messages;
mod documented_role;
mod driver;
mod operator;
mod setup;
mod vmware_objects;
mod volume_bed;
mod waits;

pub use csi_messages::*;
pub use documented_role::*;
pub use driver::*;
pub use operator::*;
pub use setup::*;
pub use vmware_objects::*;
pub use volume_bed::*;
pub use waits::*;
