//! Grows a disk, attached or not.

use super::resolve::Resolved;
use crate::actors::Rigour;
use crate::actors::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::provider::{Error, Provider};
use crate::volume::changes::{Goal, Order};
use crate::volume::parameters::SizeRange;
use crate::volume::path::DiskPath;

impl Provider {
    /// Makes the disk at least this large, and returns its size. It never shrinks one, and leaves the
    /// filesystem on it as it is.
    pub async fn grow_volume(&self, path: &str, bytes: u64) -> Result<u64, Error> {
        let (path, bytes) = (DiskPath::parse(path)?, SizeRange { least: bytes.max(1), most: 0 }.pick()?);
        self.operation("ExpandVolumeOperation", |this| async move { this.grow(&path, bytes).await }).await
    }

    async fn grow(&self, path: &DiskPath, bytes: u64) -> Result<u64, Error> {
        let stores = self.all_stores(Freshness::now()).await?;
        let spelt = self.spell(path, &stores, Freshness::now()).await?;
        let _lock = self.lock(spelt.identity.key()).await?;
        let Resolved { identity: volume, file } = self.resolve(spelt, &stores).await?;

        // A powered-off holder has no lock, and to extend the file under its snapshot would corrupt that.
        let size = if let Some(holder) = self.holders(&volume, Rigour::Proof).await?.first() {
            let hardware =
                self.submit(&holder.vm, Order { volume: volume.clone(), goal: Goal::Size(bytes) }).await?;
            volume.find(&hardware.disks).map_or(bytes, |disk| disk.bytes)
        } else {
            let file = &file.ok_or_else(|| Error::NotFound(format!("there is no disk {path}")))?;
            let (site, present) = (self.site(&file.store.vcenter)?, self.size_of(file).await?);
            if present < bytes {
                let task = site.run_task(|client| async move {
                    client.start_disk_growth(&file.store.datastore, &file.path, bytes).await
                });
                task.await.map_err(|error| site.explain(error))?;
            }
            present.max(bytes)
        };
        self.actors.volume_map.ask(Note::FilesChanged).await?;
        Ok(size)
    }
}
