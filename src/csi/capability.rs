//! The ways in which a volume can be used.

use super::proto::VolumeCapability;
use super::proto::volume_capability::{AccessMode, AccessType, Mode, Mount};
use super::status::missing;
use crate::error::Error;

const FILESYSTEMS: [&str; 3] = ["ext4", "ext3", "xfs"];

pub fn check(capability: &VolumeCapability) -> Result<(), Error> {
    match capability.access_mode.map(|access| access.mode()) {
        None | Some(Mode::Unknown) => return Err(missing("access mode")),
        Some(Mode::MultiNodeReaderOnly | Mode::MultiNodeSingleWriter | Mode::MultiNodeMultiWriter) => {
            return Err(Error::Invalid(
                "a VMDK serves one Node at a time; ask for ReadWriteOnce or ReadWriteOncePod".into(),
            ));
        }
        Some(_) => {}
    }
    match &capability.access_type {
        None => Err(missing("access type")),
        Some(AccessType::Mount(mount))
            if !mount.fs_type.is_empty() && !FILESYSTEMS.contains(&&*mount.fs_type.to_lowercase()) =>
        {
            Err(Error::Invalid(format!(
                "the filesystem {:?} is not served; use ext4, ext3 or xfs",
                mount.fs_type
            )))
        }
        Some(_) => Ok(()),
    }
}

/// Checks the capability that Kubernetes makes of a PersistentVolume's access modes and filesystem.
pub fn check_persistent_volume(access_modes: &[String], fs_type: &str) -> Result<(), Error> {
    let is_shared = access_modes.iter().any(|mode| mode.ends_with("Many"));
    let mode = if is_shared { Mode::MultiNodeMultiWriter } else { Mode::SingleNodeWriter };
    check(&VolumeCapability {
        access_mode: Some(AccessMode { mode: mode.into() }),
        access_type: Some(AccessType::Mount(Mount { fs_type: fs_type.into(), ..Mount::default() })),
    })
}

pub fn check_all(capabilities: &[VolumeCapability]) -> Result<(), Error> {
    if capabilities.is_empty() {
        Err(missing("volume capability"))
    } else {
        capabilities.iter().try_for_each(check)
    }
}
