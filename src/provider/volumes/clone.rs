//! Makes a new disk as a copy of a detached one.
//!
//! The copy gets its final name last, so a file of that name is whole, has its own UUID and its full size.

use super::resolve::File;
use crate::actors::Rigour;
use crate::actors::cache::Freshness;
use crate::actors::volume_map::VolumeLock;
use crate::provider::{Error, Provider};
use crate::vclib::{DiskSpec, DiskUuid, FaultKind, Profile};
use crate::volume::naming::partial_name;
use crate::volume::parameters::SizeRange;
use crate::volume::path::DiskPath;
use crate::volume::placement::{Demand, Estate, Store};

/// A disk that no Node has, and that this process will give to none while this lives.
pub(super) struct Original {
    file: File,
    bytes: u64,
    _lock: VolumeLock,
}

impl Original {
    /// A copy is never smaller than its original.
    pub fn size_of_copy(&self, range: SizeRange) -> Result<u64, Error> {
        SizeRange { least: range.least.max(self.bytes), ..range }.pick()
    }
}

impl Provider {
    pub(super) async fn original(&self, handle: &str, estate: &Estate) -> Result<Original, Error> {
        let path = DiskPath::parse(handle)?;
        let spelt = self.spell(&path, &estate.stores, Freshness::now()).await?;
        let lock = self.lock(spelt.identity.key()).await?;
        let volume = self.resolve(spelt, &estate.stores).await?;
        if let Some(holder) = self.holders(&volume.identity, Rigour::Proof).await?.first() {
            let blockage = holder.blockage(&volume.identity);
            return Err(Error::Blocked(format!(
                "{blockage}; only a detached volume can be cloned, so stop its pod"
            )));
        }
        let file = volume.file.ok_or_else(|| Error::NotFound(format!("there is no disk {path} to clone")))?;
        Ok(Original { bytes: self.size_of(&file).await?, file, _lock: lock })
    }

    pub(super) async fn make_copy(
        &self,
        original: &Original,
        (store, path): (&Store, &str),
        profile: Option<&Profile>,
        estate: &Estate,
        demand: &Demand<'_>,
    ) -> Result<(), Error> {
        let source =
            estate.views_of(&original.file.store).into_iter().find(|view| view.vcenter == store.vcenter);
        let source = source.ok_or_else(|| {
            Error::Blocked(format!(
                "{} cannot be copied to {store}, which is in another vCenter",
                original.file.full_path()
            ))
        })?;
        self.discard_partial_copies(path, estate, demand).await?;

        let site = self.site(&store.vcenter)?;
        let (from, datastore, partial) =
            ((&*source.datastore, &*original.file.path), &*store.datastore, &partial_name(path));
        let copy = |spec| {
            site.run_task(move |client| async move {
                client.start_disk_copy(from, (datastore, partial), spec).await
            })
        };
        let spec = DiskSpec { bytes: original.bytes, format: demand.parameters.format, profile };
        let copied = match copy(Some(spec)).await {
            // Some vCenters copy only in the default format.
            Err(error) if error.is(FaultKind::NotImplemented) => copy(None).await,
            copied => copied,
        };
        copied.map_err(|error| site.explain(error))?;

        let finishing = async {
            // A guest finds a disk by its UUID, and a copy starts with its original's.
            let uuid = &DiskUuid::random();
            site.session
                .call(|client| async move { client.set_disk_uuid(datastore, partial, uuid).await })
                .await?;
            if demand.bytes > original.bytes {
                site.run_task(|client| async move {
                    client.start_disk_growth(datastore, partial, demand.bytes).await
                })
                .await?;
            }
            site.run_task(|client| async move { client.start_disk_renaming(datastore, partial, path).await })
                .await
        };
        // A file has been made, so the caller must come back whatever went wrong.
        finishing.await.map(drop).map_err(|error| Error::unknown(site.explain(error)))
    }

    /// Those of earlier tries, which may have chosen another datastore. No one was ever given their paths.
    async fn discard_partial_copies(
        &self,
        path: &str,
        estate: &Estate,
        demand: &Demand<'_>,
    ) -> Result<(), Error> {
        let name = partial_name(path.rsplit('/').next().unwrap_or(path));
        for store in estate.candidates(demand).into_iter().filter(|store| store.datastore.is_accessible) {
            if let Some(File { path, .. }) = &self.probe_own(store, &name).await? {
                let site = self.site(&store.vcenter)?;
                let deletion = site.run_task(|client| async move {
                    client.start_disk_deletion(&store.datastore, path).await
                });
                deletion.await.map_err(|error| Error::unknown(site.explain(error)))?;
            }
        }
        Ok(())
    }
}
