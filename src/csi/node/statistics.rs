//! How full a volume is.

use std::path::Path;

use nix::sys::statvfs::statvfs;

use super::device::size_of;
use super::mount_table::Mount;
use super::system::Cannot;
use crate::csi::field::signed;
use crate::csi::proto::VolumeUsage;
use crate::csi::proto::volume_usage::Unit;
use crate::error::Error;

pub fn measure(path: &Path) -> Result<Vec<VolumeUsage>, Error> {
    if Mount::of_volume(path)?.bound_device().is_some() {
        return Ok(vec![usage(Unit::Bytes, [size_of(path)?, 0, 0])]);
    }
    measure_filesystem(path)
}

pub fn measure_filesystem(path: &Path) -> Result<Vec<VolumeUsage>, Error> {
    let counts = statvfs(path).or_cannot("measure", path)?;
    let blocks =
        [counts.blocks(), counts.blocks().saturating_sub(counts.blocks_free()), counts.blocks_available()];
    let inodes =
        [counts.files(), counts.files().saturating_sub(counts.files_free()), counts.files_available()];
    let bytes = blocks.map(|count| count.saturating_mul(counts.fragment_size()));
    Ok(vec![usage(Unit::Bytes, bytes), usage(Unit::Inodes, inodes)])
}

pub fn unknown() -> Vec<VolumeUsage> {
    vec![usage(Unit::Bytes, [0; 3])]
}

fn usage(unit: Unit, total_used_available: [u64; 3]) -> VolumeUsage {
    let [total, used, available] = total_used_available.map(signed);
    VolumeUsage { total, used, available, unit: unit.into() }
}
