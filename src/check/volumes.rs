//! Which of the cluster's vSphere PersistentVolumes can be served, and why the others cannot.

use super::datastores::VisibleStorage;
use super::report::{Outcome, Report, Subject, Topic};
use super::storage_use::{StorageUse, VsphereVolume};
use crate::csi::check_persistent_volume;
use crate::error::Error;
use crate::node::view::NodeView;
use crate::services::Services;
use crate::services::volumes::{Protection, Whereabouts};
use crate::volume::handle::VolumeHandle;
use crate::volume::located::VolumeFile;
use crate::volume::path::DiskPath;
use crate::volume::refusal::Refusal;

/// What stands between a volume and its pod.
enum Obstacle {
    Certain(&'static str, String),
    Unknown(String),
}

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
    for volume in volumes {
        match path_of(&volume.handle) {
            Ok(path) => with_paths.push((volume, path)),
            Err(obstacle) => record(report, volume, driver, Err(obstacle)),
        }
    }
    let paths = Vec::from_iter(with_paths.iter().map(|(_, path)| path));
    let places = services.volumes.storage().whereabouts(&paths, &visible.topology.stores, views).await;
    for ((volume, path), place) in with_paths.iter().zip(places.iter().cloned()) {
        let usable = check_persistent_volume(&volume.access_modes, &volume.fs_type)
            .map_err(|error| Obstacle::Certain("cannot be served as they are declared", error.to_string()));
        record(report, volume, driver, usable.and_then(|()| judge(path, place, visible)));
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

fn path_of(handle: &str) -> Result<DiskPath, Obstacle> {
    match VolumeHandle::parse(handle) {
        Ok(VolumeHandle::Path(path)) => Ok(path),
        Ok(VolumeHandle::Disk(_) | VolumeHandle::Share(_)) => Err(Obstacle::Certain(
            "cannot be served, because VMware's CSI driver made them",
            "keep that driver for them and run this one under another name, or copy their data to new claims"
                .into(),
        )),
        Err(error) => Err(Obstacle::Certain("cannot be served, because of their handles", error.to_string())),
    }
}

/// `Ok` holds a remark, if there is one.
fn judge(path: &DiskPath, place: Whereabouts, visible: &VisibleStorage) -> Result<Option<String>, Obstacle> {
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

fn record(
    report: &mut Report,
    volume: &VsphereVolume,
    driver: &str,
    verdict: Result<Option<String>, Obstacle>,
) {
    let is_ours = volume.driver == driver;
    let (outcome, message, detail) = match verdict {
        Ok(remark) if is_ours => (Outcome::Passed, "can be served".into(), remark),
        Ok(remark) => {
            let message = format!("can be served, but only with --csi-driver-name {}", volume.driver);
            (Outcome::Warning, message, remark)
        }
        Err(Obstacle::Unknown(why)) => (Outcome::Unchecked, "whether they can be served".into(), Some(why)),
        Err(Obstacle::Certain(message, why)) => {
            let outcome = if is_ours && !volume.is_released { Outcome::Failed } else { Outcome::Warning };
            (outcome, message.to_owned(), Some(why))
        }
    };
    report.add_about(Topic::Volumes, outcome, &message, Subject { name: volume.name.clone(), detail });
}
