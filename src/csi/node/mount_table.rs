//! What is mounted where, from `/proc/self/mountinfo`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::mount::MsFlags;
use nix::sys::stat::{major, makedev};

use super::mount_options::MountOptions;
use super::system::{Cannot, unless_absent};
use crate::error::Error;

const MOUNT_INFO: &str = "/proc/self/mountinfo";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    id: u64,
    parent_id: u64,
    /// The number of the device that holds the filesystem.
    pub device: u64,
    /// The part of the filesystem that shows here.
    pub root: PathBuf,
    pub point: PathBuf,
    pub flags: MsFlags,
    pub filesystem: String,
    /// The mount is writable, and its filesystem is not.
    pub has_turned_read_only: bool,
}

impl Mount {
    /// Where a volume is in use, for the calls that name no disk.
    pub fn of_volume(path: &Path) -> Result<Self, Error> {
        let mount = if path.is_absolute() { MountTable::read()?.at(path)?.cloned() } else { None };
        mount.ok_or_else(|| Error::NotFound(format!("no volume is mounted at {}", path.display())))
    }

    /// The device's number if this is a raw block volume. The table gives only that of `/dev` for one.
    pub fn bound_device(&self) -> Option<u64> {
        let is_whole_filesystem = self.root.parent().is_none();
        let metadata = if is_whole_filesystem { None } else { self.point.metadata().ok() };
        metadata.filter(|it| it.file_type().is_block_device()).map(|it| it.rdev())
    }

    /// The number of the volume's device, whether that is mounted or raw. `None` for the like of NFS and tmpfs.
    pub fn disk_number(&self) -> Option<u64> {
        Some(self.bound_device().unwrap_or(self.device)).filter(|number| major(*number) != 0)
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let fields = Vec::from_iter(line.split(|byte| *byte == b' '));
        let [id, parent_id, device, root, point, flags, rest @ ..] = fields.as_slice() else { return None };
        let text = |field| str::from_utf8(field).ok();
        let (major, minor) = text(device)?.split_once(':')?;
        let flags = MountOptions::parse(&[text(flags)?]).per_mount();
        let own_options = rest.last()?.split(|byte| *byte == b',');
        // Newer kernels leave a failed ext4 flagged as writable, and add this word.
        let is_read_only = own_options.into_iter().any(|option| matches!(option, b"ro" | b"emergency_ro"));
        Some(Self {
            id: text(id)?.parse().ok()?,
            parent_id: text(parent_id)?.parse().ok()?,
            device: makedev(major.parse().ok()?, minor.parse().ok()?),
            root: unescape(root),
            point: unescape(point),
            flags,
            has_turned_read_only: is_read_only && !flags.contains(MsFlags::MS_RDONLY),
            filesystem: String::from_utf8_lossy(rest.iter().skip_while(|it| **it != b"-").nth(1)?).into(),
        })
    }
}

pub struct MountTable(Vec<Mount>);

impl MountTable {
    pub fn read() -> Result<Self, Error> {
        let path = Path::new(MOUNT_INFO);
        let text = std::fs::read(path).or_cannot("read", path)?;
        Self::parse(&text).ok_or("a line is malformed").or_cannot("read", path)
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let lines = text.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        lines.map(Mount::parse).collect::<Option<_>>().map(Self)
    }

    /// The topmost mount at `path`. Only its parent is resolved: a failed disk fails any look at `path`.
    pub fn at(&self, path: &Path) -> Result<Option<&Mount>, Error> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(None) };
        let parent = unless_absent(parent.canonicalize()).or_cannot("resolve", parent)?;
        let point = parent.map(|parent| parent.join(name));
        Ok(self.0.iter().rfind(|mount| Some(&mount.point) == point.as_ref()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mount> {
        self.0.iter()
    }

    /// A mount is listed once for each path that leads to it, as when the kubelet's directory is a bind mount.
    pub fn is_same_place(&self, one: &Mount, other: &Mount) -> bool {
        one.point == other.point || self.place(one).is_some_and(|place| Some(place) == self.place(other))
    }

    fn place(&self, mount: &Mount) -> Option<(u64, PathBuf)> {
        let parent = self.0.iter().find(|parent| parent.id == mount.parent_id)?;
        Some((parent.device, parent.root.join(mount.point.strip_prefix(&parent.point).ok()?)))
    }
}

/// The kernel writes a space, tab, newline or backslash as a backslash and three octal digits.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::with_capacity(field.len());
    while let [first, rest @ ..] = field {
        let escape = rest.split_at_checked(3).filter(|_| *first == b'\\');
        let decoded = escape.and_then(|(digits, rest)| {
            Some((u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?, rest))
        });
        let (byte, rest) = decoded.unwrap_or((*first, rest));
        bytes.push(byte);
        field = rest;
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_in_paths_are_decoded_once() {
        let line = br"31 20 8:16 / /a\040b/c\134040 ro,noexec,relatime shared:4 - xfs /dev/sdb rw,nouuid";
        let mount = Mount::parse(line).unwrap();
        assert_eq!((mount.point.to_str(), &*mount.filesystem), (Some(r"/a b/c\040"), "xfs"));
        assert_eq!((mount.device, mount.flags), (makedev(8, 16), MsFlags::MS_RDONLY | MsFlags::MS_NOEXEC));
    }

    #[test]
    fn a_table_with_a_malformed_line_is_not_taken_for_a_shorter_one() {
        assert!(MountTable::parse(b"1 0 8:1 / / rw - ext4 a rw\n2 1 8:16\n").is_none());
    }

    #[test]
    fn a_mount_seen_by_two_paths_is_one_place() {
        let table = MountTable::parse(
            b"1 0 8:1 / / rw - ext4 a rw\n2 1 8:1 /data/k /kubelet rw - ext4 a rw\n\
              3 2 8:16 / /kubelet/s rw - xfs b rw\n4 1 8:16 / /data/k/s rw - xfs b rw\n\
              5 2 8:16 / /kubelet/t rw - xfs b rw\n",
        );
        let table = table.unwrap();
        assert!(table.is_same_place(&table.0[2], &table.0[3]));
        assert!(!table.is_same_place(&table.0[2], &table.0[4]));
    }
}
