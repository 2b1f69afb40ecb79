//! The filesystems that we serve, and how each is made.

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filesystem {
    Ext4,
    Ext3,
    Xfs,
}

/// What mkfs.xfs turns on by default, with the first kernel that can mount the result.
const XFS_FEATURES: [((u32, u32), [&str; 2]); 2] =
    [((5, 10), ["-m", "bigtime=0,inobtcount=0"]), ((5, 19), ["-i", "nrext64=0"])];

impl Filesystem {
    pub fn parse(name: &str) -> Result<Self, Error> {
        match name.to_lowercase().as_str() {
            "" | "ext4" => Ok(Self::Ext4),
            "ext3" => Ok(Self::Ext3),
            "xfs" => Ok(Self::Xfs),
            _ => Err(Error::Invalid(format!("the filesystem {name:?} is not served; use ext4, ext3 or xfs"))),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ext4 => "ext4",
            Self::Ext3 => "ext3",
            Self::Xfs => "xfs",
        }
    }

    /// Whether its driver serves a disk that holds this other kind. Old PersistentVolumes often say ext4 for them.
    pub fn also_mounts(self, kind: &str) -> bool {
        self == Self::Ext4 && matches!(kind, "ext2" | "ext3")
    }

    /// Its mkfs refuses a smaller disk.
    pub fn least_bytes(self) -> u64 {
        match self {
            Self::Ext4 | Self::Ext3 => 0,
            Self::Xfs => 300 << 20,
        }
    }

    /// Nothing is discarded: that is slow on a large disk, and would undo thick provisioning.
    pub fn mkfs_options(self, kernel_release: &str) -> Vec<&'static str> {
        match self {
            // Blocks reserved for root would be lost to a pod that runs as anyone else.
            Self::Ext4 | Self::Ext3 => vec!["-q", "-m", "0", "-E", "nodiscard"],
            Self::Xfs => {
                let kernel = kernel_version(kernel_release);
                let too_new =
                    XFS_FEATURES.into_iter().filter(|(since, _)| kernel.is_some_and(|it| it < *since));
                ["-q", "-K"].into_iter().chain(too_new.flat_map(|(_, turn_off)| turn_off)).collect()
            }
        }
    }
}

fn kernel_version(release: &str) -> Option<(u32, u32)> {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn xfs_features_are_turned_off_only_for_kernels_that_predate_them() {
        let options = |release| Filesystem::Xfs.mkfs_options(release).join(" ");
        assert_eq!(options("5.4.0-200-generic"), "-q -K -m bigtime=0,inobtcount=0 -i nrext64=0");
        assert_eq!(options("5.10.0"), "-q -K -i nrext64=0");
        for recent in ["5.19.1", "6.0.0", "6.9-rc1\n"] {
            assert_eq!(options(recent), "-q -K", "{recent}");
        }
    }

    #[test]
    fn mkfs_is_never_forced() {
        for filesystem in [Filesystem::Ext4, Filesystem::Ext3, Filesystem::Xfs] {
            assert!(
                !filesystem.mkfs_options("4.18.0").iter().any(|option| option.eq_ignore_ascii_case("-f"))
            );
        }
    }
}
