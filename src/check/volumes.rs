//! Which of the PersistentVolumes that are named by a path can be served, and why the others cannot.

use super::datastores::VisibleStorage;
use super::report::{Outcome, Report, Subject, Topic};
use super::storage_use::{StorageUse, VsphereVolume};
use super::verdict::{Obstacle, Verdict, handle_of, is_usable, record};
use crate::error::Error;
use crate::node::view::NodeView;
use crate::services::Services;
use crate::services::volumes::{Protection, Whereabouts};
use crate::volume::handle::VolumeHandle;
use crate::volume::located::VolumeFile;
use crate::volume::path::DiskPath;
use crate::volume::refusal::Refusal;

pub async fn check(
    report: &mut Report,
    services: &Services,
    storage: &StorageUse,
    visible: &VisibleStorage,
    views: &[NodeView],
) {
    if let Some(why) = &storage.classes_unread {
        report.skip(Topic::Volumes, format!("whether a StorageClass uses the driver: {why}"));
    }
    let volumes = match &storage.volumes {
        Ok(volumes) => volumes,
        Err(why) => return report.skip(Topic::Volumes, why),
    };
    let driver = &storage.driver;
    if storage.severity == Some(Outcome::Warning) && storage.classes_unread.is_none() {
        let message = format!(
            "no PersistentVolume or StorageClass uses {driver}, so what only volumes need fails nothing"
        );
        report.pass(Topic::Volumes, message);
    } else if volumes.is_empty() {
        report.pass(Topic::Volumes, "the cluster has no vSphere PersistentVolume");
    }

    let mut with_paths = Vec::new();
    for volume in volumes.iter().filter(|volume| volume.cns_id().is_none()) {
        match path_of(volume) {
            Ok(path) => with_paths.push((volume, path)),
            Err(obstacle) => record(report, volume, driver, Err(obstacle)),
        }
    }
    let paths = Vec::from_iter(with_paths.iter().map(|(_, path)| path));
    let places = services.volumes.storage().whereabouts(&paths, &visible.topology.stores, views).await;
    for ((volume, path), place) in with_paths.iter().zip(places.iter().cloned()) {
        record(report, volume, driver, is_usable(volume).and_then(|()| judge(path, place, visible)));
    }
    let files = with_paths.iter().zip(&places).filter_map(|((volume, _), place)| match place {
        Whereabouts::On(file) | Whereabouts::Moved(file) => Some((*volume, file)),
        Whereabouts::Missing | Whereabouts::Unknown(_) => None,
    });
    let (volumes, files): (Vec<_>, Vec<_>) = files.unzip();
    for (volume, protection) in
        volumes.into_iter().zip(services.volumes.storage().protection_of(&files, views).await)
    {
        record_protection(report, volume, protection);
    }
}

fn record_protection(report: &mut Report, volume: &VsphereVolume, protection: Protection) {
    let (outcome, message, detail) = match protection {
        Protection::Protected => return,
        Protection::AtRisk(node) => (
            Outcome::Warning,
            "are not protected, so deleting their Nodes' VMs would delete them; run `volume protect` on each",
            Some(format!("attached to Node {node}")),
        ),
        Protection::NotYet => (Outcome::Passed, "are not protected until their next attach", None),
        Protection::Unknown(why) => (Outcome::Unchecked, "whether they are protected", Some(why.to_string())),
    };
    report.add_about(Topic::Volumes, outcome, message, Subject { name: volume.name.clone(), detail });
}

fn path_of(volume: &VsphereVolume) -> Result<DiskPath, Obstacle> {
    match handle_of(volume)? {
        VolumeHandle::Path(path) => Ok(path),
        other @ (VolumeHandle::Disk(_) | VolumeHandle::Share(_)) => Err(Obstacle::Certain(
            "cannot be served, because of their handles",
            format!("{other} is no id that CNS gives"),
        )),
    }
}

fn judge(path: &DiskPath, place: Whereabouts, visible: &VisibleStorage) -> Verdict {
    let VisibleStorage { topology, is_complete } = visible;
    let on_datastore = |why| Err(Obstacle::Certain("cannot be served, because of their datastores", why));
    match place {
        Whereabouts::Unknown(Refusal::Unread(Error::Refused(why))) => {
            Err(Obstacle::Unknown(format!("{why}; looking for a file takes Datastore.Browse")))
        }
        Whereabouts::Unknown(Refusal::Unread(error)) => Err(Obstacle::Unknown(error.to_string())),
        Whereabouts::Moved(file) => Ok(Some(format!("its disk has moved to {}", file.full_path()))),
        Whereabouts::On(file) if topology.is_mounted_by_any_node(&file.store) => Ok(None),
        Whereabouts::Unknown(Refusal::OnTwoDatastores { first, second, .. }) => on_datastore(format!(
            "the file exists on both {first} and {second}; rename one of the datastores"
        )),
        _ if !is_complete => Err(Obstacle::Unknown("not every vCenter has listed its datastores".into())),
        Whereabouts::On(VolumeFile { store, .. }) => {
            visible.require_hosts().map_err(Obstacle::Unknown)?;
            on_datastore(format!("no Node's host can write to {store}; mount it there"))
        }
        Whereabouts::Unknown(Refusal::DatastoreInaccessible(store)) => {
            on_datastore(format!("{store} is inaccessible; restore it"))
        }
        Whereabouts::Unknown(why) => on_datastore(why.to_string()),
        Whereabouts::Missing => Err(Obstacle::Certain(
            "cannot be served, because their files are missing; restore each, or make a PersistentVolume with its new path",
            path.to_string(),
        )),
    }
}
