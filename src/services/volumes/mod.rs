//! The operations on volumes.
//!
//! [`VolumeService`] is the way in. It hands each request to the folder for its kind of handle, `path`, `disk`
//! or `share`. The last two share `cns`, and the other files here gather the facts that all kinds need.

mod cns;
mod container_view;
mod create;
mod detach;
mod disk;
mod examine;
mod holders;
mod inventory;
mod late_requests;
mod list;
mod migration;
mod operations;
mod orphans;
mod out_of_service;
mod path;
pub mod placement;
mod policies;
mod policy_change;
mod prune;
mod relocate;
mod request;
mod resolve;
mod service;
mod share;
mod snapshot;
mod storage;
mod story;
mod survey;
mod topology;
mod upkeep;

pub use inventory::{VolumeFilter, VolumeReport};
pub use operations::OPERATION_LOG;
pub use orphans::OrphanSearch;
pub use path::{Protection, Whereabouts};
pub use request::{Action, AttachOptions, ContentSource, Form, NewVolume, Relocation, Takeover};
pub use service::VolumeService;
pub use snapshot::SnapshotFilter;
pub use storage::Storage;
