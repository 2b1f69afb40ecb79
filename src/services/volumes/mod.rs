//! The operations on volumes.
//!
//! [`VolumeService`] is the way in. It hands each request to the folder for its kind of handle, and the other
//! files here gather the facts that all kinds need.

mod holders;
mod late_requests;
mod operations;
mod path;
mod placement;
mod policies;
mod request;
mod service;
mod storage;
mod topology;
mod upkeep;

pub use path::{Protection, Whereabouts};
pub use request::{Action, AttachOptions, NewVolume, Takeover};
pub use service::VolumeService;
pub use storage::Storage;
