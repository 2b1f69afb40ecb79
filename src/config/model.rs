//! The settings after defaults, inheritance and validation. Nothing here remembers a file format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use ipnet::IpNet;

use super::cns::{CnsSettings, TopologyKeys, TopologyLabel};
pub(crate) use crate::vclib::ScsiControllerType;
use crate::vclib::{Endpoint, Secret, Thumbprint};

/// A validated cloud config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// At least one, sorted by name.
    pub(crate) vcenters: Vec<VCenter>,
    pub(crate) addresses: AddressRules,
    /// `None` unless both categories are named.
    pub(crate) zones: Option<ZoneCategories>,
    pub(crate) storage: Storage,
    pub(crate) cns: CnsSettings,
    /// A flag chooses these, since the same file may be in use with either kind.
    pub(crate) topology_keys: TopologyKeys,
    /// Replaces this machine's own BIOS UUID.
    pub(crate) vm_uuid: Option<String>,
    pub(crate) unserved: Vec<Unserved>,
    /// Each names its file and line, and holds no value from the file.
    pub(crate) warnings: Vec<String>,
}

impl Config {
    pub(crate) fn vcenter(&self, name: &str) -> Option<&VCenter> {
        self.vcenters.iter().find(|vcenter| &*vcenter.name == name)
    }

    pub(crate) fn ip_families(&self, vcenter: &str) -> &[IpFamily] {
        self.vcenter(vcenter).map_or(&[], |vcenter| &vcenter.ip_families)
    }

    /// The labels that CSI topology consists of, if VMware's keys are in use.
    pub(crate) fn vmware_topology(&self) -> Option<&[TopologyLabel]> {
        (self.topology_keys == TopologyKeys::Vmware).then(|| self.cns.topology.as_deref().unwrap_or_default())
    }

    /// Whether volumes are placed by CSI topology.
    pub(crate) fn has_topology(&self) -> bool {
        self.vmware_topology().map_or(self.zones.is_some(), |labels| !labels.is_empty())
    }

    /// The Secrets that the controller reads through the API. It needs no right to one that its pod mounts.
    pub(crate) fn secrets(&self) -> BTreeSet<&SecretRef> {
        let is_mounted = |vcenter: &VCenter| vcenter.in_pod.as_ref().is_some_and(|pod| pod.mounts_secret);
        self.vcenters.iter().filter(|vcenter| !is_mounted(vcenter)).filter_map(VCenter::secret).collect()
    }

    /// The Secrets that this process reads its credentials from.
    pub(crate) fn secrets_to_read(&self) -> BTreeSet<&SecretRef> {
        self.vcenters.iter().filter_map(VCenter::secret).collect()
    }
}

/// One connection. Several may share a server; the name tells them apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct VCenter {
    pub name: Arc<str>,
    pub endpoint: Endpoint,
    pub credentials: CredentialSource,
    pub insecure: bool,
    /// Replace the system's roots.
    pub ca_files: Vec<PathBuf>,
    pub thumbprint: Option<Thumbprint>,
    /// Names, inventory paths or object ids. Empty means all. An entry may hold several, separated by commas:
    /// only the inventory shows whether a comma is part of a name.
    pub datacenters: Vec<String>,
    /// In order of preference. Empty when the user chose none, which means IPv4.
    pub ip_families: Vec<IpFamily>,
    /// Where the volumes of a migrated in-tree class go, if the class names no datastore.
    pub migration_datastore_url: Option<String>,
    /// Set if the config is that of a pod elsewhere. Its paths then mean nothing here, and none is opened.
    pub in_pod: Option<InPod>,
}

impl VCenter {
    fn secret(&self) -> Option<&SecretRef> {
        match &self.credentials {
            CredentialSource::Secret(secret) => Some(secret),
            CredentialSource::Inline { .. } | CredentialSource::Directory(_) => None,
        }
    }
}

/// What stands in for a pod's files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct InPod {
    /// The content of each, or why it cannot be had.
    pub ca_files: BTreeMap<PathBuf, Result<Vec<u8>, String>>,
    /// Whether the vCenter's Secret is the one that the pod has as its secrets directory.
    pub mounts_secret: bool,
}

/// The one place that a vCenter's credentials come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CredentialSource {
    Inline { user: Secret, password: Secret },
    Secret(SecretRef),
    Directory(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SecretRef {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IpFamily {
    V4,
    V6,
}

/// How a Node's addresses are picked from those that its guest reports.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct AddressRules {
    pub internal: SideRules,
    pub external: SideRules,
    /// The in-tree provider's one network for both sides.
    pub public_network: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SideRules {
    pub subnets: Vec<IpNet>,
    pub excluded: Vec<IpNet>,
    pub network: Option<String>,
}

/// The tag categories whose tags name zones and regions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ZoneCategories {
    pub zone: String,
    pub region: String,
}

/// The in-tree `[Workspace]` and `[Disk]` settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Storage {
    /// The name of an entry in [`Config::vcenters`].
    pub vcenter: Option<Arc<str>>,
    pub datacenter: Option<String>,
    pub folder: Option<String>,
    pub default_datastore: Option<String>,
    /// The datastores and datastore clusters that take no new volume.
    pub excluded_datastores: Vec<String>,
    pub resource_pool: Option<String>,
    pub scsi_controller: ScsiControllerType,
}

/// A feature that the file turns on and that this provider does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unserved {
    LoadBalancer,
    Routes,
}
