//! Volumes whose handle is the path of a VMDK, as the in-tree provider made them.
//!
//! Each operation gathers its facts, has `volume::plan` decide, and carries the plan out. A dry run stops
//! after the second of those steps.

pub mod abandoned;
pub mod attach;
pub mod attached;
mod browse;
pub mod carrier;
mod clone;
pub mod create;
pub mod delete;
pub mod detach;
pub mod examine;
pub mod existing;
pub mod grow;
mod holders;
pub mod list;
mod make;
pub mod moves;
mod open;
pub mod orphans;
pub mod protect;
mod report;

pub use report::{Protection, Whereabouts};

use super::request::Action;
use super::storage::Storage;
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::volume::path::DiskPath;

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    action: &Action,
) -> Result<Vec<String>, Error> {
    match action {
        Action::Attach(node, options) => attach::dry_run(storage, operation, path, node, options).await,
        Action::Detach(node, caller) => detach::dry_run(storage, operation, path, node, *caller).await,
        Action::Delete(caller) => delete::dry_run(storage, operation, path, *caller).await,
        Action::Protect => protect::dry_run(storage, operation, path).await,
    }
}
