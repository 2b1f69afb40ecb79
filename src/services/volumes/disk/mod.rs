//! Volumes whose handle is the id of a First Class Disk, as VMware's CSI driver makes them.
//!
//! CNS owns each disk's life, so that VMware's driver can take it back. Only the VM's devices say whether it is
//! attached. No path or datastore is remembered, since snapshots and moves change them.

pub mod attach;
pub mod change;
mod copy;
pub mod create;
pub mod detach;
mod guard;
mod open;
pub mod register;
pub mod snapshots;

use super::request::Action;
use super::storage::Storage;
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::volume::handle::DiskName;

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    action: &Action,
) -> Result<Vec<String>, Error> {
    match action {
        Action::Attach(node, options) => attach::dry_run(storage, operation, name, node, options).await,
        Action::Detach(node, caller) => detach::dry_run(storage, operation, name, node, *caller).await,
        Action::Delete(caller) => change::dry_run_deletion(storage, operation, name, *caller).await,
        Action::Protect => {
            let is_protected = storage.existing_disk(name).await?.entry.outlives_its_vm;
            Ok(Vec::from_iter((!is_protected).then(|| format!("make {name} outlive any VM"))))
        }
    }
}
