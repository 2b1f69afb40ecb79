//! The Volumes operations. A volume is a VMDK, and its handle is that file's path.
//!
//! An operation that changes anything runs to its end even if its caller gives up, and holds the
//! volume's lock until then.

mod attach;
mod audit;
mod carrier;
mod clone;
mod create;
mod delete;
mod detach;
mod estate;
mod grow;
mod holders;
mod labels;
mod list;
mod policies;
mod protect;
mod records;
mod resolve;

use tokio::sync::oneshot;

pub use attach::Attachment;
pub(crate) use attach::Takeover;
pub(crate) use audit::Whereabouts;
pub use create::{Volume, VolumeRequest};
pub use list::VolumeListing;
pub(crate) use records::{DISK_UUID_KEY, MIGRATION_DRIVER};

use super::{Error, Provider};
use crate::actors::Stopped;
use crate::actors::volume_map::{Lock, VolumeLock};
use crate::volume::path::DiskPath;

impl Provider {
    /// Runs `work` apart from its caller, and counts it under the in-tree provider's name for it.
    async fn operation<T, F>(&self, name: &'static str, work: impl FnOnce(Self) -> F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let (work, metrics) = (work(self.clone()), self.metrics.clone());
        let (report, outcome) = oneshot::channel();
        self.runtime.run(async move {
            tokio::spawn(async move { _ = report.send(metrics.operations.time(name, work).await) });
        });
        outcome.await.map_err(|_| Stopped)?
    }

    /// Finding the volume's own lock can take vCenter's help. Without this one, an attachment that waits
    /// for that could land after a later detachment has answered.
    async fn lock_handle(&self, path: &DiskPath) -> Result<VolumeLock, Error> {
        self.lock(format!("volume {path}")).await
    }

    async fn lock(&self, name: String) -> Result<VolumeLock, Error> {
        let busy = Error::Busy(format!("another operation on {name} is still running"));
        self.actors.volume_map.ask(Lock(name)).await?.ok_or(busy)
    }
}
