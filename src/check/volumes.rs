//! Which of the cluster's vSphere PersistentVolumes can be served, and why the others cannot.

use super::datastores::Stock;
use super::storage_use::{StorageUse, VsphereVolume};
use super::{Outcome, Report, Subject, Topic};
use crate::csi::check_persistent_volume;
use crate::error::Error;
use crate::node::view::NodeView;
use crate::provider::{Provider, Whereabouts};
use crate::volume::path::DiskPath;

/// What stands between a volume and its pod.
enum Obstacle {
    Certain(&'static str, String),
    Unknown(String),
}

pub async fn check(
    report: &mut Report,
    provider: &Provider,
    storage: &StorageUse,
    stock: &Stock,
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
    if storage.stakes == Some(Outcome::Warning) && storage.classes_unread.is_none() {
        let message = format!(
            "no PersistentVolume or StorageClass uses {driver}, so what only volumes need fails nothing"
        );
        report.pass(Topic::Volumes, message);
    } else if volumes.is_empty() {
        report.pass(Topic::Volumes, "the cluster has no vSphere PersistentVolume");
    }

    let mut with_paths = Vec::new();
    for volume in volumes {
        match DiskPath::parse(&volume.handle) {
            Ok(path) => with_paths.push((volume, path)),
            Err(error) => record(report, volume, driver, Err(unreadable_handle(&volume.handle, &error))),
        }
    }
    let paths = Vec::from_iter(with_paths.iter().map(|(_, path)| path));
    let places = provider.whereabouts(&paths, &stock.estate.stores, views).await;
    for ((volume, path), place) in with_paths.iter().zip(places) {
        let usable = check_persistent_volume(&volume.access_modes, &volume.fs_type)
            .map_err(|error| Obstacle::Certain("cannot be served as they are declared", error.to_string()));
        record(report, volume, driver, usable.and_then(|()| judge(path, place, stock)));
    }
}

fn unreadable_handle(handle: &str, error: &Error) -> Obstacle {
    if DiskPath::is_vmwares_handle(handle) {
        let remedy =
            "keep that driver for them and run this one under another name, or copy their data to new claims";
        Obstacle::Certain("cannot be served, because VMware's CSI driver made them", remedy.into())
    } else {
        Obstacle::Certain("cannot be served, because of their handles", error.to_string())
    }
}

/// `Ok` holds a remark, if there is one.
fn judge(
    path: &DiskPath,
    place: Result<Whereabouts, Error>,
    stock: &Stock,
) -> Result<Option<String>, Obstacle> {
    let Stock { estate, is_complete } = stock;
    let on_datastore = |why| Err(Obstacle::Certain("cannot be served, because of their datastores", why));
    let unseen = |error| match error {
        Error::Refused(why) => Obstacle::Unknown(format!("{why}; looking for a file takes Datastore.Browse")),
        other => Obstacle::Unknown(other.to_string()),
    };
    match place.map_err(unseen)? {
        Whereabouts::Moved(file) => Ok(Some(format!("its disk has moved to {file}"))),
        Whereabouts::On(store) if estate.is_mounted_by_any_node(&store) => Ok(None),
        Whereabouts::OnBoth(first, second) => on_datastore(format!(
            "the file exists on both {first} and {second}; rename one of the datastores"
        )),
        _ if !is_complete => Err(Obstacle::Unknown("not every vCenter has listed its datastores".into())),
        Whereabouts::On(store) => {
            stock.require_hosts().map_err(Obstacle::Unknown)?;
            on_datastore(format!("no Node's host can write to {store}; mount it there"))
        }
        Whereabouts::Inaccessible(store) => on_datastore(format!("{store} is inaccessible; restore it")),
        Whereabouts::NoDatastore => on_datastore(path.datastore.out_of_reach()),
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
