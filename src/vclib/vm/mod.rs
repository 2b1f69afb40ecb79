//! Reads, watches and changes VMs.

mod carrier;
mod description;
mod disk_listing;
mod facts;
mod guest;
mod hardware;
mod reconfigure;
mod relocate;
pub mod scratch;
mod settings;
mod watch;

pub use carrier::Carrier;
pub use disk_listing::DiskListing;
pub use facts::{ConnectionState, Detail, PowerState, Role, VmFacts};
pub use guest::{Guest, GuestNic};
pub use hardware::{Disk, Hardware, ScsiController, ScsiControllerType, Slot};
pub use reconfigure::{DeviceChange, DiskMode};
pub use settings::{Tools, VmSettings};
pub use watch::{Change, Watch};
