//! Decides which file a path handle means.

use std::collections::HashSet;

use crate::vclib::DiskUuid;
use crate::volume::identity::Identity;
use crate::volume::located::VolumeFile;
use crate::volume::naming::maker_of;
use crate::volume::path::{DatastoreName, DiskPath};
use crate::volume::presence::Presence;
use crate::volume::record::{Move, VolumeRecord};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// The datastores that a name can mean, with one view of each storage.
pub fn datastores_named<'a>(name: &DatastoreName, stores: &'a [Store]) -> Vec<&'a Store> {
    let mut named = Vec::from_iter(stores.iter().filter(|store| store.is_called(name)));
    // The cluster in a handle only breaks ties, since a datastore can leave its cluster.
    if named.is_empty() {
        named.extend(stores.iter().filter(|store| store.datastore.name == name.name));
    }
    named.sort_by_key(|store| !store.datastore.is_accessible);
    let mut urls = HashSet::new();
    named.retain(|store| urls.insert(&store.datastore.url));
    named
}

/// The paths under which VMs show a file, since each datacenter may have its own name for the storage.
pub fn aliases(store: &Store, file: &str, stores: &[Store]) -> Vec<DiskPath> {
    let views = stores.iter().filter(|view| view.datastore.url == store.datastore.url);
    let name = |view: &Store| DatastoreName { parents: Vec::new(), name: view.datastore.name.clone() };
    views.map(|view| DiskPath { datastore: name(view), file: file.to_owned() }).collect()
}

/// Folds the answers of the datastores that `path` can mean into one.
pub fn only_file(path: &DiskPath, mut answers: Vec<Presence<VolumeFile>>) -> Presence<VolumeFile> {
    if answers.is_empty() {
        return Presence::Unknown(Refusal::DatastoreOutOfReach(path.datastore.clone()));
    }
    // No unrelated file has a provisioned disk's name, so a datastore that cannot be asked need not hold it up.
    if maker_of(path.file_name()).is_some()
        && answers.iter().any(|answer| matches!(answer, Presence::Present(_)))
    {
        answers.retain(|answer| !matches!(answer, Presence::Unknown(_)));
    }
    let files: Result<Vec<_>, _> =
        answers.into_iter().filter_map(|answer| answer.known().transpose()).collect();
    match files.as_deref() {
        Err(why) => Presence::Unknown(why.clone()),
        Ok([]) => Presence::Absent,
        Ok([only]) => Presence::Present(only.clone()),
        Ok([first, second, ..]) => Presence::Unknown(Refusal::OnTwoDatastores {
            path: path.to_string(),
            first: first.store.clone(),
            second: second.store.clone(),
        }),
    }
}

/// Whether the file at a handle's path is another disk, which took the name after the volume had moved away.
pub fn is_displaced(found: &VolumeFile, noted: Option<&Move>) -> bool {
    found.uuid.as_ref().zip(noted).is_some_and(|(uuid, noted)| *uuid != noted.uuid)
}

/// Where the volume's PV says that its disk has gone.
pub fn noted_move<'a>(volume: &Identity, records: &'a [VolumeRecord]) -> Option<&'a Move> {
    records.iter().filter(|record| record.is_about(volume)).find_map(|record| record.moved_to.as_ref())
}

/// The UUID that Kubernetes has on record for the volume's disk.
pub fn recorded_uuid(volume: &Identity, records: &[VolumeRecord]) -> Option<DiskUuid> {
    records.iter().filter(|record| record.is_about(volume)).find_map(VolumeRecord::disk_uuid).cloned()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::volume::fixtures::{PATH, file, store};

    #[test]
    fn a_file_is_absent_only_if_every_datastore_of_that_name_says_so() {
        let path = DiskPath::parse(PATH).unwrap();
        let inaccessible = || Presence::Unknown(Refusal::DatastoreInaccessible(file().store));
        let on_both =
            Refusal::OnTwoDatastores { path: PATH.into(), first: file().store, second: file().store };
        for (answers, expected) in [
            (vec![Presence::Absent, Presence::Absent], Presence::Absent),
            (vec![Presence::Absent, Presence::Present(file())], Presence::Present(file())),
            (vec![], Presence::Unknown(Refusal::DatastoreOutOfReach(path.datastore.clone()))),
            (vec![Presence::Absent, inaccessible()], inaccessible()),
            (vec![Presence::Present(file()), inaccessible()], inaccessible()),
            (vec![Presence::Present(file()), Presence::Present(file())], Presence::Unknown(on_both)),
        ] {
            assert_eq!(only_file(&path, answers), expected);
        }
        let provisioned = DiskPath::parse("[ds] kubevols/c1-dynamic-pvc-1.vmdk").unwrap();
        assert_eq!(
            only_file(&provisioned, vec![inaccessible(), Presence::Present(file())]),
            Presence::Present(file())
        );
    }

    #[test]
    fn the_cluster_in_a_name_breaks_a_tie_and_rules_nothing_out() {
        let mut elsewhere = store("ds", 1, &[]);
        let datastore = Arc::make_mut(&mut elsewhere.datastore);
        (datastore.parents, datastore.url) = (vec!["Other".into()], "ds:///other/".into());
        let stores = [store("ds", 1, &[]), store("ds", 2, &[]), elsewhere];
        let count = |name| datastores_named(&DatastoreName::parse(name).unwrap(), &stores).len();
        assert_eq!(["ds", "Other/ds", "Gone/ds", "none"].map(count), [2, 1, 2, 0]);
    }
}
