//! Keeps a reconfigure that was given up on from taking effect after a later answer.
//!
//! A request can reach vCenter long after its connection broke. Each of ours names the VM's `changeVersion`, so
//! any other reconfigure makes it fail, even one that changes nothing.

use super::storage::Storage;
use crate::actors::operations::{IsSentByAnother, LockGuard};
use crate::actors::volume_map::{GetUnanswered, Note};
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::volume::plan::guard::Caller;

impl Storage {
    /// Afterwards, no change to the VM's disks that was asked for earlier is still to come.
    pub(super) async fn settle_earlier_changes(&self, vm: &ObjectId) -> Result<(), Error> {
        self.outdate_unanswered_request(vm).await?;
        // Other tasks add no disk, and can last hours.
        let adds_disks = |kind: &str| kind.is_empty() || kind.ends_with(".reconfigure");
        let api = self.vcenters.api(&vm.vcenter)?;
        api.await_untracked_tasks(Some(&vm.reference), adds_disks).await.map_err(|error| api.explain(error))
    }

    /// For a detach that has found the disk missing, which must then stay off the VM. Without the shared record, only
    /// its VolumeAttachment shows that another process's attach has failed, so Kubernetes' detach asks that too.
    pub(super) async fn outdate_earlier_attach(
        &self,
        key: String,
        vm: &ObjectId,
        caller: Caller,
        has_failed_attach: impl Future<Output = Result<bool, Error>>,
    ) -> Result<(), Error> {
        self.settle_earlier_changes(vm).await?;
        if self.may_be_on_its_way(key, vm).await?
            || (caller == Caller::Kubernetes && has_failed_attach.await?)
        {
            self.advance_change_version(vm).await?;
        }
        Ok(())
    }

    /// Whether another process has sent the volume to the VM, and may have died or been paused with its request unsent.
    pub(super) async fn may_be_on_its_way(&self, key: String, vm: &ObjectId) -> Result<bool, Error> {
        let may_change = LockGuard::current().is_some_and(|locks| locks.kind.changes_something());
        Ok(may_change && self.operations.ask(IsSentByAnother(key, vm.clone())).await?)
    }

    pub(super) async fn has_unanswered_request(&self, vm: &ObjectId) -> Result<bool, Error> {
        Ok(self.volume_map.ask(GetUnanswered(vm.clone())).await?.is_some())
    }

    pub(super) async fn outdate_unanswered_request(&self, vm: &ObjectId) -> Result<(), Error> {
        let Some(version) = self.volume_map.ask(GetUnanswered(vm.clone())).await? else { return Ok(()) };
        let is_current =
            async || Ok::<_, Error>(self.read_hardware(vm).await?.change_version.as_ref() == Some(&version));
        if is_current().await? {
            self.advance_change_version(vm).await?;
            if is_current().await? {
                return Err(Error::Unknown(format!(
                    "an earlier request to change VM {vm} may yet arrive; ask again"
                )));
            }
        }
        self.note(Note::Outdated(vm.clone(), version)).await
    }

    pub(super) async fn advance_change_version(&self, vm: &ObjectId) -> Result<(), Error> {
        let api = self.vcenters.api(&vm.vcenter)?;
        let task =
            api.run_task(|client| async move { client.start_reconfigure(&vm.reference, None, &[]).await });
        task.await.map(drop).map_err(|error| Error::unknown(api.explain(error)))
    }
}
