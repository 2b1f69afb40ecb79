//! Reads the folders of datastores: which disks they hold, and how large those are.

use super::resolve::File;
use crate::actors::Site;
use crate::actors::cache::Freshness;
use crate::provider::{Error, Provider};
use crate::vclib::{Datastore, DiskFile, FaultKind, unless};
use crate::volume::naming::{FOLDER, file_prefix};
use crate::volume::path::DiskPath;
use crate::volume::placement::Store;

impl Provider {
    /// This cluster's disks on these datastores, with their sizes.
    pub(super) async fn own_files(
        &self,
        stores: &[&Store],
        freshness: Freshness,
    ) -> Result<Vec<(DiskPath, u64)>, Error> {
        // Without an id this cluster has made no disks, or none that can be told from others'.
        let Ok(id) = self.cluster_id().await else { return Ok(Vec::new()) };
        let pattern = format!("{}*.vmdk", file_prefix(&id));
        let mut all = Vec::new();
        for store in stores.iter().filter(|store| store.datastore.is_accessible) {
            let site = self.site(&store.vcenter)?;
            let (this, browser, store, pattern) =
                (self.clone(), site.clone(), Store::clone(store), pattern.clone());
            let files = site.listings.recall(store.datastore.url.clone(), freshness, async move {
                let folder = this.true_folder(&store, FOLDER, freshness).await?;
                let mut files = Vec::new();
                for (name, bytes) in sizes_in(&browser, &store.datastore, &folder, &pattern).await? {
                    files.push((
                        DiskPath::parse(&store.datastore.path_of(&format!("{folder}/{name}")))?,
                        bytes,
                    ));
                }
                Ok(files)
            });
            all.extend(files.await?);
        }
        Ok(all)
    }

    pub(super) async fn size_of(&self, file: &File) -> Result<u64, Error> {
        let (folder, name) = file.path.rsplit_once('/').unwrap_or(("", &file.path));
        // A name with a bracket or a backslash would be read as a pattern.
        let pattern = name.replace(['[', ']', '\\'], "?");
        let found =
            sizes_in(&self.site(&file.store.vcenter)?, &file.store.datastore, folder, &pattern).await?;
        let size = found.into_iter().find(|(found, _)| found == name).map(|(_, bytes)| bytes);
        size.ok_or_else(|| Error::Unknown(format!("{} has just vanished", file.full_path())))
    }
}

/// The disks in a folder that fit `pattern`. A folder that does not exist has none.
pub(super) async fn disks_in(
    site: &Site,
    datastore: &Datastore,
    folder: &str,
    pattern: &str,
) -> Result<Vec<DiskFile>, Error> {
    let search =
        site.run_task(|client| async move { client.start_disk_search(datastore, folder, pattern).await });
    let found = unless(FaultKind::FileNotFound, search.await).map_err(|error| site.explain(error))?;
    Ok(found.unwrap_or_default().disk_files())
}

/// The same disks, each with its size.
async fn sizes_in(
    site: &Site,
    datastore: &Datastore,
    folder: &str,
    pattern: &str,
) -> Result<Vec<(String, u64)>, Error> {
    let mut disks = Vec::new();
    for DiskFile { name, bytes } in disks_in(site, datastore, folder, pattern).await? {
        let path = &format!("{folder}/{name}");
        let bytes = match bytes {
            Some(bytes) => bytes,
            None => site.call(|client| async move { client.descriptor_bytes(datastore, path).await }).await?,
        };
        disks.push((name, bytes));
    }
    Ok(disks)
}
