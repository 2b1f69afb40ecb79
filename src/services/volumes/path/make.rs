//! Makes a new disk on the datastore that was chosen: empty, under a policy, or as a copy.

use super::{carrier, clone};
use crate::actors::vcenter::cache::{FolderUuid, Freshness, MakeFolder};
use crate::error::Error;
use crate::node::notice::Notice;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::STRUCTURE_LIFE;
use crate::vclib::{DiskSpec, FaultKind, Profile};
use crate::volume::located::VolumeFile;
use crate::volume::naming::FOLDER;
use crate::volume::parameters::Parameters;
use crate::volume::placement::{PlacementRequest, StorageTopology};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// Returns the new file, and how it differs from what was asked for, if it does.
pub async fn make(
    storage: &Storage,
    store: &Store,
    source: Option<&(VolumeFile, u64)>,
    file_name: &str,
    topology: &StorageTopology,
    placement: &PlacementRequest<'_>,
) -> Result<(VolumeFile, Option<Notice>), Error> {
    let Parameters { policy, vsan, format, .. } = placement.parameters;
    let profile = match policy {
        Some(name) => {
            let no_policy = || Refusal::NoSuchPolicy { vcenter: store.vcenter.clone(), name: name.clone() };
            Some(Profile::Id(storage.policy_id(&store.vcenter, name).await?.ok_or_else(no_policy)?))
        }
        None => vsan.clone().map(Profile::Inline),
    };
    let spec = DiskSpec { bytes: placement.bytes, format: *format, profile: profile.as_ref() };
    let attempt = async |folder_freshness: Freshness| {
        let folder = MakeFolder(FolderUuid { datastore: store.datastore.clone(), name: FOLDER.into() });
        let folder = storage.vcenters.get(&store.vcenter)?.inventory.recall(folder, folder_freshness).await?;
        let path = format!("{folder}/{file_name}");
        let mut notice = None;
        match (source, &profile) {
            (Some(source), _) => notice = clone::copy(storage, source, store, &path, spec).await?,
            (None, Some(profile)) => {
                carrier::make_disk(storage, store, &path, spec, profile, topology).await?
            }
            (None, None) => make_plain_disk(storage, store, &path, spec).await?,
        }
        tracing::info!("created {}", store.datastore.path_of(&path));
        Ok((VolumeFile { store: store.clone(), path, uuid: None }, notice))
    };
    match attempt(Freshness::within(STRUCTURE_LIFE)).await {
        // The folder may have been deleted since it was made.
        Err(Error::NotFound(_)) => attempt(Freshness::now()).await,
        made => made,
    }
}

async fn make_plain_disk(
    storage: &Storage,
    store: &Store,
    path: &str,
    spec: DiskSpec<'_>,
) -> Result<(), Error> {
    let (api, datastore) = (storage.vcenters.api(&store.vcenter)?, &*store.datastore);
    match api.run_task(|client| async move { client.start_disk_creation(datastore, path, spec).await }).await
    {
        Ok(_) => Ok(()),
        Err(error) if error.is(FaultKind::FileAlreadyExists) => {
            Err(Error::Unknown(format!("{} is being made by someone else", datastore.path_of(path))))
        }
        Err(error) => Err(api.explain(error)),
    }
}
