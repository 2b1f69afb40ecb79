//! What Kubernetes calls a volume or a snapshot. Each door parses its text once, into one of these.

use std::fmt;

use super::path::{DiskPath, PathError};
use crate::node::identity::BiosUuid;
use crate::vclib::{DiskSnapshot, VolumeId};

const SHARE_PREFIX: &str = "file:";
/// The most that any kind of handle may have.
const MAX_BYTES: usize = 1024;

/// Every match on this names each kind, so that the compiler lists what a new one needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum VolumeHandle {
    /// A VMDK, by its path.
    Path(DiskPath),
    /// A First Class Disk, by its id, as VMware's CSI driver names it.
    Disk(String),
    /// A vSAN file share, by the id that follows `file:`.
    Share(String),
}

impl VolumeHandle {
    pub fn parse(text: &str) -> Result<Self, PathError> {
        match text.strip_prefix(SHARE_PREFIX) {
            _ if text.len() > MAX_BYTES => Err(PathError::TooLong),
            Some(id) => Ok(Self::Share(id.to_owned())),
            None if BiosUuid::parse(text).is_some() => Ok(Self::Disk(text.to_owned())),
            None => DiskPath::parse(text).map(Self::Path),
        }
    }

    /// `None` for text of no known form. That names no volume, so there is nothing to detach or to delete.
    pub fn parse_if_any(text: &str) -> Result<Option<Self>, PathError> {
        match Self::parse(text) {
            Err(PathError::NoPath(_)) => Ok(None),
            parsed => parsed.map(Some),
        }
    }

    pub fn as_path(&self) -> Option<&DiskPath> {
        match self {
            Self::Path(path) => Some(path),
            Self::Disk(_) | Self::Share(_) => None,
        }
    }

    /// What CNS knows a disk or a share by. `None` also for a share whose id has no form that CNS gives.
    pub fn cns_id(&self) -> Option<VolumeId> {
        match self {
            Self::Path(_) => None,
            Self::Disk(id) => Some(VolumeId::new(id)),
            Self::Share(id) => uuid::Uuid::try_parse(id).is_ok().then(|| VolumeId::new(&self.to_string())),
        }
    }

    /// Whether both name the same volume in the same words, but for case and what comes before a datastore's name.
    pub fn is_spelt_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Path(one), Self::Path(other)) => one.is_spelt_like(other),
            (Self::Disk(one), Self::Disk(other)) | (Self::Share(one), Self::Share(other)) => {
                one.eq_ignore_ascii_case(other)
            }
            _ => false,
        }
    }
}

/// A First Class Disk that is served by its id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiskName {
    pub id: VolumeId,
    /// The path that a migrated PersistentVolume still knows it by. The file need not be there any more.
    pub old_path: Option<DiskPath>,
}

impl DiskName {
    pub fn of(id: VolumeId) -> Self {
        Self { id, old_path: None }
    }

    pub fn is_named_by(&self, handle: &VolumeHandle) -> bool {
        match handle {
            VolumeHandle::Path(path) => self.old_path.as_ref().is_some_and(|own| own.is_spelt_like(path)),
            VolumeHandle::Disk(id) => id.eq_ignore_ascii_case(self.id.as_str()),
            VolumeHandle::Share(_) => false,
        }
    }

    /// The name of its lock.
    pub fn key(&self) -> String {
        self.id.to_string()
    }
}

impl fmt::Display for DiskName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.old_path {
            Some(path) => write!(f, "{path} (First Class Disk {})", self.id),
            None => self.id.fmt(f),
        }
    }
}

impl fmt::Display for VolumeHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.fmt(f),
            Self::Disk(id) => f.write_str(id),
            Self::Share(id) => write!(f, "{SHARE_PREFIX}{id}"),
        }
    }
}

/// `<volume's handle>+<snapshot's id>`, as VMware's CSI driver writes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SnapshotHandle {
    pub volume: VolumeHandle,
    pub id: String,
}

impl SnapshotHandle {
    /// A path may hold a plus sign, and a snapshot's id does not.
    pub fn parse(text: &str) -> Option<Self> {
        let (volume, id) = text.rsplit_once('+').filter(|(_, id)| BiosUuid::parse(id).is_some())?;
        Some(Self { volume: VolumeHandle::parse(volume).ok()?, id: id.to_owned() })
    }

    /// `None` unless it names a First Class Disk, as that of every snapshot which exists does.
    pub fn disk_id(&self) -> Option<VolumeId> {
        self.volume.cns_id().filter(|_| matches!(self.volume, VolumeHandle::Disk(_)))
    }

    pub fn is(&self, snapshot: &DiskSnapshot) -> bool {
        self.id.eq_ignore_ascii_case(&snapshot.id)
    }
}

impl fmt::Display for SnapshotHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}", self.volume, self.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "7d3c9a61-20be-4f85-a1c4-02005e10c0de";

    #[test]
    fn each_kind_is_told_by_its_form_and_written_back_as_it_came() {
        for (text, expected) in [
            ("[ds] a+b.vmdk".to_owned(), VolumeHandle::Path(DiskPath::parse("[ds] a+b").unwrap())),
            (ID.to_owned(), VolumeHandle::Disk(ID.into())),
            (format!("file:{ID}"), VolumeHandle::Share(ID.into())),
        ] {
            assert_eq!(
                (VolumeHandle::parse(&text), expected.to_string()),
                (Ok(expected.clone()), text.clone())
            );
            let snapshot = SnapshotHandle::parse(&format!("{text}+{ID}")).unwrap();
            assert_eq!((&snapshot.volume, snapshot.to_string()), (&expected, format!("{text}+{ID}")));
            assert_eq!(SnapshotHandle::parse(&text), None);
        }
    }

    #[test]
    fn only_text_of_no_known_form_passes_for_no_volume() {
        assert_eq!(VolumeHandle::parse_if_any("fake-vol-id-7"), Ok(None));
        assert!(matches!(VolumeHandle::parse_if_any("[ds] a/../b"), Err(PathError::Climbs(_))));
        assert_eq!(
            VolumeHandle::parse_if_any(&format!("file:{}", "a".repeat(MAX_BYTES))),
            Err(PathError::TooLong)
        );
    }
}
