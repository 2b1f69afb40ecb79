//! Finds the files and the carrier VMs that nothing in Kubernetes names.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::browse::true_folder;
use super::list::unrecorded_listings;
use super::open::Resolver;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::vclib::DiskFile;
use crate::volume::handle::VolumeHandle;
use crate::volume::naming::{FOLDER, maker_of, own_volume_name, whole_name, without_deltas};
use crate::volume::orphan::{Orphan, OrphanKind, Orphans, Target};
use crate::volume::path::DiskPath;
use crate::volume::placement::StorageTopology;
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

const IN_TREE_DOUBT: &str = "every in-tree cluster of that name made such files, so it may be another's; if it is not, run `volume delete --force`";

/// The disks in the folder for volumes, on each of the datastores.
pub async fn files(
    storage: &Storage,
    stores: &[&Store],
    gaps: &mut Vec<String>,
) -> Vec<(DiskPath, DiskFile)> {
    let mut all = Vec::new();
    for store in stores {
        match files_on(storage, store).await {
            Ok(files) => all.extend(files),
            Err(error) => gaps.push(format!("{store}: {error}")),
        }
    }
    all
}

async fn files_on(storage: &Storage, store: &Store) -> Result<Vec<(DiskPath, DiskFile)>, Error> {
    if !store.datastore.is_accessible {
        return Err(Refusal::DatastoreInaccessible(store.clone()).into());
    }
    let folder = true_folder(storage, store, FOLDER, Freshness::now()).await?;
    let files =
        storage.vcenters.api(&store.vcenter)?.search_disks(&store.datastore, &folder, "*.vmdk").await?;
    let whole = without_deltas(&files, |file| &file.name).cloned();
    let with_path = |file: DiskFile| {
        Some((DiskPath::parse(&store.datastore.path_of(&format!("{folder}/{}", file.name))).ok()?, file))
    };
    Ok(whole.filter_map(with_path).collect())
}

/// Whose files count, and what accounts for one.
pub struct Owners<'a> {
    pub cluster_id: Option<&'a str>,
    pub in_tree_names: &'a [String],
    pub records: &'a [VolumeRecord],
    /// The names of the cluster's CNS volumes, some of which began as files.
    pub in_cns: HashSet<&'a str>,
}

/// Those of the files that nothing names and no VM has.
pub async fn among(
    storage: &Storage,
    topology: &StorageTopology,
    files: &[(DiskPath, DiskFile)],
    owners: &Owners<'_>,
    orphans: &mut Orphans,
) {
    let mut by_name: HashMap<&str, Vec<&VolumeRecord>> = HashMap::new();
    for record in owners.records {
        for path in record.handle.as_path().into_iter().chain(record.last_path()) {
            by_name.entry(path.file_name()).or_default().push(record);
        }
    }
    let pvs: HashSet<&str> = owners.records.iter().filter_map(|record| record.pv.as_deref()).collect();
    let mut namesakes: HashMap<&str, Vec<&DiskPath>> = HashMap::new();
    files.iter().for_each(|(path, _)| namesakes.entry(path.file_name()).or_default().push(path));
    let mut suspects = HashMap::new();
    for (path, DiskFile { name, bytes, changed_at }) in files {
        let (asked_as, whole) =
            (owners.cluster_id.and_then(|id| own_volume_name(id, name)), whole_name(name));
        let (kind, mut doubt) = match (asked_as, maker_of(name)) {
            (Some(_), _) if whole.is_some() => (OrphanKind::PartialClone, None),
            (Some(volume), None) if owners.in_cns.contains(volume) || pvs.contains(volume) => continue,
            (Some(_), _) => (OrphanKind::Disk, None),
            (None, Some(maker)) if owners.in_tree_names.iter().any(|it| it == maker) => {
                (OrphanKind::InTreeDisk, Some(IN_TREE_DOUBT.to_owned()))
            }
            (None, _) => continue,
        };
        if let Some(records) = by_name.get(&**name) {
            let Some(original) = original_of(path, records, &namesakes[path.file_name()], topology) else {
                continue;
            };
            doubt = Some(format!("it has the name of {original}, which is in use; compare the two by hand"));
        }
        let orphan = Orphan {
            kind,
            name: path.to_string(),
            datastore: Some(path.datastore.name.clone()),
            bytes: *bytes,
            since: *changed_at,
            doubt,
            target: Target::Volume(VolumeHandle::Path(path.clone())),
            request: asked_as.map(|volume| (volume.to_owned(), whole.unwrap_or(name.clone()))),
        };
        suspects.insert(path.to_string(), ((path.clone(), bytes.unwrap_or_default()), orphan));
    }
    let own_files = Vec::from_iter(suspects.values().map(|(file, _)| file));
    for row in unrecorded_listings(&Resolver::new(storage, &topology.stores), topology, &own_files).await {
        orphans.gaps.extend(row.condition.map(|why| format!("{}: {why}", row.path)));
        orphans.found.extend(suspects.remove(&row.path).filter(|_| row.is_orphan).map(|(_, orphan)| orphan));
    }
}

/// The file of the same name that the records mean, if `path` is surely a second one.
fn original_of<'a>(
    path: &DiskPath,
    records: &[&VolumeRecord],
    namesakes: &[&'a DiskPath],
    topology: &StorageTopology,
) -> Option<&'a DiskPath> {
    // Each datacenter may have its own name for one storage.
    let urls = |path: &DiskPath| {
        let named = topology.stores.iter().filter(|store| store.datastore.name == path.datastore.name);
        BTreeSet::from_iter(named.map(|store| &store.datastore.url))
    };
    let is_meant = |file: &DiskPath| {
        records.iter().filter_map(|it| it.last_path()).any(|it| !urls(it).is_disjoint(&urls(file)))
    };
    namesakes.iter().copied().find(|file| is_meant(file)).filter(|_| !is_meant(path))
}
