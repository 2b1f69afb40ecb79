//! Keeps track of disks that Storage vMotion has renamed: on their PVs, and else through the catalogue.

use super::browse::{probe, true_folder};
use super::open::Resolver;
use crate::actors::vcenter::cache::{Catalogue, Freshness};
use crate::actors::volume_map::{BeginTrace, GetSnapshot, Note};
use crate::error::Error;
use crate::k8s;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::MOUNT_LIFE;
use crate::vclib::first_class_name;
use crate::volume::located::{LocatedVolume, VolumeFile};
use crate::volume::naming::FOLDER;
use crate::volume::path::DiskPath;
use crate::volume::plan::locate::aliases;
use crate::volume::plan::moves::{among_namesakes, attached_file, needs_note, seen_move};
use crate::volume::presence::Presence;
use crate::volume::record::{Move, VolumeRecord};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// Notes on each PV where its disk is, if that is news. `seen` are the moves that the watch has shown.
pub async fn note_all(
    storage: &Storage,
    records: &[VolumeRecord],
    seen: &[(DiskPath, Move)],
) -> Result<(), Error> {
    let (nodes, watched) = (storage.nodes.snapshot().await?, storage.volume_map.ask(GetSnapshot).await?.vms);
    let mut outcome = Ok(());
    for record in records {
        let Some((pv, path)) = record.pv.as_ref().zip(record.handle.as_path()) else { continue };
        let shown = attached_file(record, &nodes, &watched);
        let noted = record.moved_to.as_ref().map(|moved| &moved.path);
        // This spares vCenter all requests while nothing has moved.
        if shown.as_ref().is_none_or(|now| now.path.is_spelt_like(noted.unwrap_or(path)))
            && !seen.iter().any(|(from, _)| record.may_own(from))
        {
            continue;
        }
        let note = async {
            let stores = storage.datastores(Freshness::within(MOUNT_LIFE)).await?.stores;
            let mut resolver = Resolver::new(storage, &stores);
            let candidates = resolver.candidate_paths(path, Freshness::now()).await?;
            let mut now = shown.as_ref().or(seen_move(record, &candidates.identity, seen));
            // With no UUID on record, a file at the handle's path may be newer than the move away from it.
            if record.disk_uuid().is_none()
                && now.is_some()
                && resolver.find_file(&candidates).await.known()?.is_some()
            {
                now = None;
            }
            let volume = candidates.identity;
            if let Some(now) = now.filter(|now| needs_note(record, &volume, now, records)) {
                // A detached disk can move too, and then the note is newer than what the watch last saw.
                if shown.is_none() && noted.is_some() {
                    let place = resolver.candidate_paths(&now.path, Freshness::now()).await?;
                    if resolver.find_file(&place).await.known()?.is_none() {
                        return Ok(());
                    }
                }
                k8s::volumes::note_move(storage.kube()?, pv, now).await?;
                tracing::info!("noted on PersistentVolume {pv} that its disk is at {}", now.path);
            }
            Ok(())
        };
        outcome = note.await.and(outcome);
    }
    outcome
}

/// Looks for a PV's missing disk in the catalogues, and returns whether `volume` now has its file.
///
/// That finds a protected disk which moved while no replica was watching, even if its VM is gone by now.
pub async fn trace(
    resolver: &mut Resolver<'_>,
    volume: &mut LocatedVolume,
    needs_proof: bool,
) -> Result<bool, Error> {
    let storage = resolver.storage;
    // An attach sees only one host's datastores, so to it a datastore out of reach need not be a retired one.
    let is_retired = needs_proof && matches!(volume.file, Presence::Unknown(Refusal::DatastoreOutOfReach(_)));
    if volume.file != Presence::Absent && !is_retired {
        return Ok(false);
    }
    let (records, path) = (resolver.records().await?, volume.identity.path.clone());
    let has_pv = records.iter().any(|record| record.pv.is_some() && record.is_about(&volume.identity));
    if !has_pv || storage.history(&volume.identity).await?.was_deleted {
        return Ok(false);
    }
    let freshness = match needs_proof {
        true => Freshness::now(),
        false => Freshness::within(storage.volume_map.ask(BeginTrace(path.clone())).await?.elapsed()),
    };
    let (mut namesakes, mut doubt) = (Vec::new(), None);
    for store in possible_destinations(resolver, &path).await? {
        match namesakes_on(storage, store, &path, freshness).await {
            Ok(files) => namesakes.extend(files),
            // Only the catalogue itself can refuse. Without a role there, we could neither attach nor delete a disk.
            Err(Error::Refused(_)) => {}
            Err(why) => {
                doubt = Some(Refusal::CannotBeTraced { path: path.to_string(), why: why.to_string() })
            }
        }
    }
    let Some(file) = among_namesakes(&volume.identity, namesakes, &records)? else {
        return doubt.filter(|_| volume.file == Presence::Absent).map_or(Ok(false), |why| Err(why.into()));
    };
    if let Some(uuid) = file.uuid.clone() {
        storage.note(Note::Moved(path, Move { uuid, path: DiskPath::parse(&file.full_path())? })).await?;
    }
    volume.identity.moved_paths = aliases(&file.store, &file.path, resolver.stores);
    volume.file = Presence::Present(file);
    Ok(true)
}

/// A disk moves only while it is attached, so it stays in its vCenter and among the datastores of Nodes' hosts.
async fn possible_destinations<'a>(
    resolver: &Resolver<'a>,
    path: &DiskPath,
) -> Result<Vec<&'a Store>, Error> {
    let (all, nodes) = (resolver.stores, resolver.storage.nodes.snapshot().await?.locations());
    let origins = Vec::from_iter(all.iter().filter(|store| store.datastore.name == path.datastore.name));
    let hosts = Vec::from_iter(nodes.iter().filter_map(|node| node.last_host.as_ref()));
    let is_on_a_nodes_host = |store: &Store| {
        hosts
            .iter()
            .any(|host| host.vcenter == store.vcenter && store.datastore.hosts.contains_key(&host.reference))
    };
    let mut stores: Vec<&Store> = Vec::new();
    for store in
        all.iter().filter(|store| origins.is_empty() || origins.iter().any(|it| it.vcenter == store.vcenter))
    {
        // The Node that had it may be gone, so only one that cannot be searched needs a reason to count.
        if (store.datastore.is_accessible || is_on_a_nodes_host(store))
            && !stores.iter().any(|it| it.is_same_storage(store))
        {
            stores.push(store);
        }
    }
    Ok(stores)
}

async fn namesakes_on(
    storage: &Storage,
    store: &Store,
    path: &DiskPath,
    freshness: Freshness,
) -> Result<Vec<VolumeFile>, Error> {
    if !store.datastore.is_accessible {
        return Err(Refusal::DatastoreInaccessible(store.clone()).into());
    }
    let catalogue = storage
        .vcenters
        .get(&store.vcenter)?
        .listings
        .recall(Catalogue(store.datastore.clone()), freshness)
        .await?;
    let mut files = Vec::new();
    for entry in catalogue.iter().filter(|entry| entry.name == first_class_name(&path.file)) {
        let file = DiskPath::parse(&entry.file).map_err(Error::unknown)?.file;
        // A file of that name in our own folder is a second disk that a retry has made, and holds no data.
        if file
            != format!(
                "{}/{}",
                true_folder(storage, store, FOLDER, freshness).await.map_err(Error::unknown)?,
                path.file_name()
            )
        {
            files.extend(probe(storage, store, &file).await.known().map_err(Error::unknown)?);
        }
    }
    Ok(files)
}
