//! The settings that only VMware's CSI driver has.
//!
//! A file with a mistake in one of them must still start, since its other settings may be all that is used. So
//! each mistake is kept beside its setting, and stops only the work that needs that setting.

use std::time::Duration;

pub(super) const DEFAULT_SNAPSHOT_LIMIT: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CnsSettings {
    /// Names this cluster as the owner of its volumes in CNS.
    pub cluster_id: Option<String>,
    /// Why the id cannot be used. It stays set meanwhile, so that no other id takes its place.
    pub cluster_id_fault: Option<String>,
    pub distribution: Option<String>,
    pub snapshot_limits: SnapshotLimits,
    /// At least one. All of them apply to each new share.
    pub net_permissions: Result<Vec<NetPermission>, String>,
    /// The topology that VMware's driver would report. Empty means none.
    pub topology: Result<Vec<TopologyLabel>, String>,
    /// How long the account's privileges on datastores are trusted.
    pub privilege_life: Duration,
    /// How long the tags on hosts and datastores are trusted.
    pub tag_life: Duration,
}

/// How many snapshots one volume may have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SnapshotLimits {
    pub(super) global: usize,
    pub(super) vsan: Option<usize>,
    pub(super) vvol: Option<usize>,
    /// Why the limits are not known. No snapshot is allowed meanwhile.
    pub fault: Option<String>,
}

impl SnapshotLimits {
    pub fn on(&self, datastore_url: &str) -> usize {
        let granular = |word, limit: Option<usize>| limit.filter(|_| datastore_url.contains(word));
        match self.fault {
            Some(_) => 0,
            None => granular("vsan", self.vsan).or(granular("vvol", self.vvol)).unwrap_or(self.global),
        }
    }
}

/// What some clients may do on a file share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NetPermission {
    /// `*`, an address, a range or a subnet.
    pub ips: String,
    pub access: ShareAccess,
    pub allows_root: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShareAccess {
    ReadWrite,
    ReadOnly,
    NoAccess,
}

impl ShareAccess {
    /// As both the config and vSAN spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ReadWrite => "READ_WRITE",
            Self::ReadOnly => "READ_ONLY",
            Self::NoAccess => "NO_ACCESS",
        }
    }
}

/// A tag category, and the label that takes the name of its tag as value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TopologyLabel {
    pub category: String,
    pub key: String,
}

/// Whose keys CSI topology has. A PersistentVolume's affinity cannot be edited, so a cluster keeps its choice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum TopologyKeys {
    /// A zone and a region, from the labels that a cloud provider gives each Node.
    #[default]
    Standard,
    /// Those that VMware's CSI driver reports for the same config.
    Vmware,
}
