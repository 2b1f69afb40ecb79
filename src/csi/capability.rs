//! The ways in which a volume can be used.

use super::field::missing;
use super::filesystem::Filesystem;
use super::proto::VolumeCapability;
use super::proto::volume_capability::{AccessMode, AccessType, Mode, Mount};
use crate::error::Error;
use crate::volume::handle::VolumeHandle;
use crate::volume::parameters::SizeRange;

/// The key, in a share's publish context, of the `<host>:/<path>` that Nodes mount.
pub const ACCESS_POINT_KEY: &str = "Nfsv4AccessPoint";
/// A provisioner's default filesystem, ext4, ends up in the PersistentVolumes of shares too.
const SHARE_FILESYSTEMS: [&str; 4] = ["", "nfs4", "nfs", "ext4"];

fn mode(capability: &VolumeCapability) -> Result<Mode, Error> {
    let mode = capability.access_mode.map(|access| access.mode());
    mode.filter(|mode| *mode != Mode::Unknown).ok_or_else(|| missing("access mode"))
}

fn spans_nodes(mode: Mode) -> bool {
    matches!(mode, Mode::MultiNodeReaderOnly | Mode::MultiNodeSingleWriter | Mode::MultiNodeMultiWriter)
}

/// Whether a new volume must be a file share, because several Nodes are to use it at once.
pub fn wants_share(capabilities: &[VolumeCapability]) -> bool {
    capabilities.iter().any(|capability| mode(capability).is_ok_and(spans_nodes))
}

/// Checks a use of a disk.
pub fn check(capability: &VolumeCapability) -> Result<(), Error> {
    if spans_nodes(mode(capability)?) {
        return Err(Error::Invalid(
            "a VMDK serves one Node at a time; ask for ReadWriteOnce or ReadWriteOncePod".into(),
        ));
    }
    match &capability.access_type {
        None => Err(missing("access type")),
        Some(AccessType::Mount(mount)) => Filesystem::parse(&mount.fs_type).map(drop),
        Some(_) => Ok(()),
    }
}

/// Checks a use of a file share, which serves every access mode.
pub fn check_share(capability: &VolumeCapability) -> Result<(), Error> {
    mode(capability)?;
    match &capability.access_type {
        None => Err(missing("access type")),
        Some(AccessType::Mount(mount)) if SHARE_FILESYSTEMS.contains(&&*mount.fs_type.to_lowercase()) => {
            Ok(())
        }
        Some(AccessType::Mount(mount)) => Err(Error::Invalid(format!(
            "a volume for several Nodes is a file share, and cannot have the filesystem {:?}; use nfs4",
            mount.fs_type
        ))),
        Some(_) => Err(Error::Invalid(
            "a raw block volume serves one Node at a time; ask for ReadWriteOnce, or for a filesystem".into(),
        )),
    }
}

pub fn check_for(volume: &VolumeHandle, capability: &VolumeCapability) -> Result<(), Error> {
    match volume {
        VolumeHandle::Path(_) | VolumeHandle::Disk(_) => check(capability),
        VolumeHandle::Share(_) => check_share(capability),
    }
}

/// Checks the capability that Kubernetes makes of a PersistentVolume's access modes and filesystem.
pub fn check_persistent_volume(
    volume: &VolumeHandle,
    access_modes: &[String],
    fs_type: &str,
) -> Result<(), Error> {
    let is_shared = access_modes.iter().any(|mode| mode.ends_with("Many"));
    let mode = if is_shared { Mode::MultiNodeMultiWriter } else { Mode::SingleNodeWriter };
    check_for(
        volume,
        &VolumeCapability {
            access_mode: Some(AccessMode { mode: mode.into() }),
            access_type: Some(AccessType::Mount(Mount { fs_type: fs_type.into(), ..Mount::default() })),
        },
    )
}

/// Whether a disk or a share can have it, since only the claim decides which of them a class makes.
pub fn check_filesystem_name(fs_type: &str) -> Result<(), Error> {
    let is_for_share = SHARE_FILESYSTEMS.contains(&&*fs_type.to_lowercase());
    if is_for_share { Ok(()) } else { Filesystem::parse(fs_type).map(drop) }
}

/// Raises the least size to what the volume's filesystem needs. A range that is open below stays so.
pub fn fit_size(capabilities: &[VolumeCapability], size: SizeRange) -> Result<SizeRange, Error> {
    let filesystems = capabilities.iter().filter_map(|capability| match &capability.access_type {
        Some(AccessType::Mount(mount)) => Filesystem::parse(&mount.fs_type).ok(),
        _ => None,
    });
    let Some(filesystem) = filesystems.max_by_key(|it| it.least_bytes()) else { return Ok(size) };
    let needed = filesystem.least_bytes();
    if size.most != 0 && size.most < needed {
        let (name, mib) = (filesystem.name(), needed >> 20);
        return Err(Error::OutOfRange(format!(
            "{name} needs at least {mib} MiB; raise the claim's limit, or use ext4"
        )));
    }
    Ok(if size.least == 0 { size } else { SizeRange { least: size.least.max(needed), ..size } })
}

pub fn check_all(capabilities: &[VolumeCapability]) -> Result<(), Error> {
    at_least_one(capabilities)?.iter().try_for_each(check)
}

pub fn check_all_shares(capabilities: &[VolumeCapability]) -> Result<(), Error> {
    at_least_one(capabilities)?.iter().try_for_each(check_share)
}

fn at_least_one(capabilities: &[VolumeCapability]) -> Result<&[VolumeCapability], Error> {
    Some(capabilities).filter(|all| !all.is_empty()).ok_or_else(|| missing("volume capability"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capability(mode: Mode, fs_type: Option<&str>) -> VolumeCapability {
        let access_type = match fs_type {
            Some(name) => AccessType::Mount(Mount { fs_type: name.into(), ..Mount::default() }),
            None => AccessType::Block(Default::default()),
        };
        VolumeCapability {
            access_mode: Some(AccessMode { mode: mode.into() }),
            access_type: Some(access_type),
        }
    }

    #[test]
    fn any_mode_for_several_nodes_asks_for_a_share() {
        let single = capability(Mode::SingleNodeWriter, Some(""));
        assert!(!wants_share(&[single.clone(), capability(Mode::SingleNodeMultiWriter, Some(""))]));
        for mode in [Mode::MultiNodeReaderOnly, Mode::MultiNodeSingleWriter, Mode::MultiNodeMultiWriter] {
            assert!(wants_share(&[single.clone(), capability(mode, Some(""))]), "{mode:?}");
        }
    }

    #[test]
    fn only_xfs_raises_a_small_size_and_never_past_its_limit() {
        let least = |fs_type, least: u64, most: u64| {
            let size = SizeRange { least: least << 20, most: most << 20 };
            fit_size(&[capability(Mode::SingleNodeWriter, fs_type)], size).ok().map(|size| size.least >> 20)
        };
        assert_eq!(
            [Some("xfs"), Some("ext4"), None].map(|it| least(it, 100, 0)),
            [Some(300), Some(100), Some(100)]
        );
        assert_eq!(
            [(400, 0), (0, 0), (100, 299)].map(|(a, b)| least(Some("xfs"), a, b)),
            [Some(400), Some(0), None]
        );
    }

    #[test]
    fn a_share_is_mounted_as_nfs_and_never_raw() {
        let served = |fs_type| check_share(&capability(Mode::MultiNodeMultiWriter, fs_type)).is_ok();
        assert_eq!([Some(""), Some("ext4"), Some("nfs"), Some("NFS4")].map(served), [true; 4]);
        assert_eq!([Some("xfs"), Some("ntfs"), None].map(served), [false; 3]);
        assert!(check_share(&capability(Mode::Unknown, Some(""))).is_err());
        assert!(check_all_shares(&[]).is_err());
    }
}
