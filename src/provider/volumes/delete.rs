//! Deletes a volume's file, once it is sure which file that is and that no Node has it.

use super::protect::erase;
use super::resolve::Spelt;
use crate::actors::Rigour;
use crate::actors::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::provider::{Error, Provider};
use crate::volume::naming::file_prefix;
use crate::volume::path::DiskPath;
use crate::volume::placement::Estate;

impl Provider {
    /// Deletes the disk at `path` for good. A disk that is gone already is no error.
    ///
    /// # Errors
    ///
    /// [`Error::Blocked`] if a Node has it, [`Error::Ambiguous`] if several datastores have that name,
    /// [`Error::NotFound`] if `path` is no path at all, and [`Error::Unknown`] if any vCenter or any
    /// Node's VM cannot be read.
    pub async fn delete_volume(&self, path: &str) -> Result<(), Error> {
        let path = DiskPath::parse(path)?;
        self.operation("DeleteVolumeOperation", |this| async move { this.delete(&path).await }).await
    }

    async fn delete(&self, path: &DiskPath) -> Result<(), Error> {
        let estate = self.estate(Freshness::now()).await?;
        let mut spelt = self.spell(path, &estate.stores, Freshness::now()).await?;
        let _lock = self.lock(spelt.identity.key()).await?;
        self.narrow(&mut spelt, &estate).await?;
        let volume = self.resolve(spelt, &estate.stores).await?;
        if let Some(holder) = self.holders(&volume.identity, Rigour::Proof).await?.first() {
            return Err(Error::Blocked(format!("{}; detach it first", holder.blockage(&volume.identity))));
        }
        let Some(file) = &volume.file else { return Ok(()) };

        let site = self.site(&file.store.vcenter)?;
        let deletion = async { erase(&site, file).await.map_err(|error| site.explain(error)) };
        let deleted = self.metrics.api_requests.time("DeleteVolume", deletion).await;
        self.actors.volume_map.ask(Note::FilesChanged).await?;
        deleted?;
        tracing::info!("deleted {}", file.full_path());
        Ok(self.actors.volume_map.ask(Note::Deleted(volume.identity)).await?)
    }

    /// That a file is on only one of two datastores of one name does not show that it is ours: ours may
    /// be gone already. Our cluster's id in its name shows it, and so does a Node that mounts only one.
    async fn narrow(&self, spelt: &mut Spelt, estate: &Estate) -> Result<(), Error> {
        let path = &spelt.identity.path;
        if spelt.places.len() < 2
            || self.cluster_id().await.is_ok_and(|id| path.file_name().starts_with(&file_prefix(&id)))
        {
            return Ok(());
        }
        let names = Vec::from_iter(spelt.places.iter().map(|(store, _)| store.to_string()));
        spelt.places.retain(|(store, _)| estate.is_mounted_by_any_node(store));
        match spelt.places.len() {
            1 => Ok(()),
            _ => Err(Error::Ambiguous(format!(
                "{path} could be on {}; rename a datastore, or delete the file by hand",
                names.join(" or ")
            ))),
        }
    }
}
