//! Turns the fields of a request into checked values.

use std::collections::BTreeMap;
use std::path::{Component, PathBuf};

use super::access_point::AccessPoint;
use super::mount_options::MountOptions;
use super::wwn::Wwn;
use crate::csi::capability::{self, ACCESS_POINT_KEY};
use crate::csi::field::{missing, required};
use crate::csi::filesystem::Filesystem;
use crate::csi::proto::VolumeCapability;
use crate::csi::proto::volume_capability::{AccessType, Mode};
use crate::error::Error;
use crate::volume::handle::VolumeHandle;
use crate::volume::record::DISK_UUID_KEY;

pub struct Usage {
    pub access: Access,
    pub allows_one_target: bool,
}

pub enum Access {
    Block,
    Mount(Filesystem, MountOptions),
}

impl Usage {
    pub fn parse(capability: Option<&VolumeCapability>, read_only: bool) -> Result<Self, Error> {
        let capability = capability.ok_or_else(|| missing("volume capability"))?;
        capability::check(capability)?;
        let mode = capability.access_mode.unwrap_or_default().mode();
        let read_only = read_only || mode == Mode::SingleNodeReaderOnly;
        let access = match &capability.access_type {
            Some(AccessType::Mount(mount)) => {
                let options = MountOptions::parse(&mount.mount_flags);
                let options = if read_only { options.read_only() } else { options };
                Access::Mount(Filesystem::parse(&mount.fs_type)?, options)
            }
            _ if read_only => {
                return Err(Error::Invalid(
                    "a raw block volume cannot be read-only: no mount stops writes to a device".into(),
                ));
            }
            _ => Access::Block,
        };
        Ok(Self { access, allows_one_target: mode == Mode::SingleNodeSingleWriter })
    }
}

/// Any other id is a disk's, which the node plugin knows only by its UUID and its mounts.
pub fn is_share(volume_id: &str) -> bool {
    matches!(VolumeHandle::parse(volume_id), Ok(VolumeHandle::Share(_)))
}

/// The access mode makes no share read-only: the kubelet sends only the first of a volume's modes.
pub fn share_options(capability: Option<&VolumeCapability>, read_only: bool) -> Result<MountOptions, Error> {
    let capability = capability.ok_or_else(|| missing("volume capability"))?;
    capability::check_share(capability)?;
    let Some(AccessType::Mount(mount)) = &capability.access_type else { return Err(missing("access type")) };
    let options = MountOptions::parse(&mount.mount_flags);
    Ok(if read_only { options.read_only() } else { options })
}

pub fn access_point(publish_context: &BTreeMap<String, String>) -> Result<AccessPoint, Error> {
    let text = publish_context.get(ACCESS_POINT_KEY);
    let text = text.ok_or_else(|| missing(&format!("{ACCESS_POINT_KEY} in its publish context")))?;
    AccessPoint::parse(text).ok_or_else(|| {
        Error::Invalid(format!("the {ACCESS_POINT_KEY} {text:?} is not of the form HOST:/PATH"))
    })
}

pub fn absolute_path(field: &str, text: &str) -> Result<PathBuf, Error> {
    let path = PathBuf::from(required(field, text)?);
    let climbs = path.components().any(|part| part == Component::ParentDir);
    if path.is_relative() || climbs || path.file_name().is_none() {
        return Err(Error::Invalid(format!("the {field} {text:?} must lie below / and hold no \"..\"")));
    }
    Ok(path.components().collect())
}

pub fn disk_wwn(publish_context: &BTreeMap<String, String>) -> Result<Wwn, Error> {
    let text =
        publish_context.get(DISK_UUID_KEY).ok_or_else(|| missing("diskUUID in its publish context"))?;
    Wwn::parse(text).ok_or_else(|| Error::Invalid(format!("the diskUUID {text:?} is not a disk's UUID")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_must_be_absolute_and_must_not_climb() {
        assert_eq!(absolute_path("path", "/pods/a b/").unwrap().to_str(), Some("/pods/a b"));
        for bad in ["", "/", "pods/a", "--bind", "/pods/../etc"] {
            assert!(matches!(absolute_path("path", bad), Err(Error::Invalid(_))), "{bad}");
        }
    }
}
