//! What is said of one PersistentVolume, whatever its kind of handle.

use super::report::{Outcome, Report, Subject, Topic};
use super::storage_use::VsphereVolume;
use crate::csi::check_persistent_volume;
use crate::volume::handle::VolumeHandle;

/// `Ok` holds a remark, if there is one.
pub type Verdict = Result<Option<String>, Obstacle>;

/// What stands between a volume and its pod.
pub enum Obstacle {
    Certain(&'static str, String),
    Unknown(String),
}

pub fn handle_of(volume: &VsphereVolume) -> Result<VolumeHandle, Obstacle> {
    VolumeHandle::parse(&volume.handle)
        .map_err(|error| Obstacle::Certain("cannot be served, because of their handles", error.to_string()))
}

/// Whether its kind of handle has its access modes and its filesystem.
pub fn is_usable(volume: &VsphereVolume) -> Result<(), Obstacle> {
    check_persistent_volume(&handle_of(volume)?, &volume.access_modes, &volume.fs_type)
        .map_err(|error| Obstacle::Certain("cannot be served as they are declared", error.to_string()))
}

pub fn record(report: &mut Report, volume: &VsphereVolume, driver: &str, verdict: Verdict) {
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
