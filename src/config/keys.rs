//! Every section and key that a file may hold, with its spelling in each syntax.

use super::warnings::Warning;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    Ini,
    Yaml,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// Names, paths and credentials, which may hold any character.
    Text,
    /// Text items, which may hold commas of their own.
    TextList,
    /// Hosts, numbers and the like, which hold no comment mark.
    Word,
    WordList,
    Flag,
    /// A setting of VMware's CSI driver. It is kept as written and read later, so that a mistake in it
    /// stops only the work that needs it.
    Deferred,
    /// Accepted whatever its value.
    Unused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    ini: &'static str,
    yaml: Option<&'static str>,
    pub kind: Kind,
}

impl Key {
    pub fn name(self, syntax: Syntax) -> &'static str {
        self.spelling(syntax).unwrap_or(self.ini)
    }

    fn spelling(self, syntax: Syntax) -> Option<&'static str> {
        match syntax {
            Syntax::Ini => Some(self.ini),
            Syntax::Yaml => self.yaml,
        }
    }

    fn is_spelt(self, name: &str, syntax: Syntax) -> bool {
        // Upstream's Helm chart writes this one INI spelling into its YAML.
        let from_chart = self == CA_FILE && name.eq_ignore_ascii_case(self.ini);
        from_chart || self.spelling(syntax).is_some_and(|spelling| spelling.eq_ignore_ascii_case(name))
    }
}

const fn key(ini: &'static str, yaml: &'static str, kind: Kind) -> Key {
    Key { ini, yaml: Some(yaml), kind }
}

const fn ini_key(ini: &'static str, kind: Kind) -> Key {
    Key { ini, yaml: None, kind }
}

const fn unused(ini: &'static str) -> Key {
    ini_key(ini, Kind::Unused)
}

const fn deferred(ini: &'static str) -> Key {
    ini_key(ini, Kind::Deferred)
}

pub(super) const SERVER: Key = key("server", "server", Kind::Word);
pub(super) const PORT: Key = key("port", "port", Kind::Word);
pub(super) const USER: Key = key("user", "user", Kind::Text);
pub(super) const PASSWORD: Key = key("password", "password", Kind::Text);
pub(super) const INSECURE: Key = key("insecure-flag", "insecureFlag", Kind::Flag);
pub(super) const DATACENTERS: Key = key("datacenters", "datacenters", Kind::TextList);
pub(super) const CA_FILE: Key = key("ca-file", "caFile", Kind::Text);
pub(super) const THUMBPRINT: Key = key("thumbprint", "thumbprint", Kind::Word);
pub(super) const SECRET_NAME: Key = key("secret-name", "secretName", Kind::Word);
pub(super) const SECRET_NAMESPACE: Key = key("secret-namespace", "secretNamespace", Kind::Word);
pub(super) const SECRETS_DIRECTORY: Key = key("secrets-directory", "secretsDirectory", Kind::Text);
pub(super) const IP_FAMILY: Key = key("ip-family", "ipFamily", Kind::WordList);
pub(super) const ZONE: Key = key("zone", "zone", Kind::Text);
pub(super) const REGION: Key = key("region", "region", Kind::Text);

pub(super) const INTERNAL_SUBNETS: Key =
    key("internal-network-subnet-cidr", "internalNetworkSubnetCidr", Kind::WordList);
pub(super) const EXTERNAL_SUBNETS: Key =
    key("external-network-subnet-cidr", "externalNetworkSubnetCidr", Kind::WordList);
pub(super) const INTERNAL_EXCLUDED: Key =
    key("exclude-internal-network-subnet-cidr", "excludeInternalNetworkSubnetCidr", Kind::WordList);
pub(super) const EXTERNAL_EXCLUDED: Key =
    key("exclude-external-network-subnet-cidr", "excludeExternalNetworkSubnetCidr", Kind::WordList);
pub(super) const INTERNAL_NETWORK: Key = key("internal-vm-network-name", "internalVmNetworkName", Kind::Text);
pub(super) const EXTERNAL_NETWORK: Key = key("external-vm-network-name", "externalVmNetworkName", Kind::Text);

pub(super) const DATACENTER: Key = ini_key("datacenter", Kind::Text);
pub(super) const DATASTORE: Key = ini_key("datastore", Kind::Text);
pub(super) const WORKING_DIR: Key = ini_key("working-dir", Kind::Text);
pub(super) const VM_UUID: Key = ini_key("vm-uuid", Kind::Word);
/// In YAML only the workspace has this key, so that under `global` it still shows as a slip for `datacenters`.
pub(super) const WORKSPACE_DATACENTER: Key = key("datacenter", "datacenter", Kind::Text);
pub(super) const FOLDER: Key = key("folder", "folder", Kind::Text);
pub(super) const DEFAULT_DATASTORE: Key = key("default-datastore", "defaultDatastore", Kind::Text);
pub(super) const EXCLUDED_DATASTORES: Key = key("excluded-datastores", "excludedDatastores", Kind::TextList);
pub(super) const RESOURCE_POOL: Key = key("resourcepool-path", "resourcepoolPath", Kind::Text);
pub(super) const SCSI_CONTROLLER: Key = ini_key("scsicontrollertype", Kind::Word);
pub(super) const PUBLIC_NETWORK: Key = ini_key("public-network", Kind::Text);

pub(super) const VCENTER_IP: Key = ini_key("vcenterip", Kind::Word);
pub(super) const CLUSTER_ID: Key = deferred("cluster-id");
pub(super) const CLUSTER_DISTRIBUTION: Key = deferred("cluster-distribution");
pub(super) const PRIVILEGE_INTERVAL: Key = deferred("csi-auth-check-intervalinmin");
pub(super) const PREFERENCE_INTERVAL: Key = deferred("csi-fetch-preferred-datastores-intervalinmin");
pub(super) const MIGRATION_DATASTORE_URL: Key = deferred("migration-datastore-url");
pub(super) const TOPOLOGY_CATEGORIES: Key = deferred("topology-categories");
pub(super) const LABEL: Key = deferred("label");
pub(super) const IPS: Key = deferred("ips");
pub(super) const PERMISSIONS: Key = deferred("permissions");
pub(super) const ROOT_SQUASH: Key = deferred("rootsquash");
pub(super) const MOST_SNAPSHOTS: Key = deferred("global-max-snapshots-per-block-volume");
pub(super) const MOST_SNAPSHOTS_ON_VSAN: Key = deferred("granular-max-snapshots-per-block-volume-vsan");
pub(super) const MOST_SNAPSHOTS_ON_VVOL: Key = deferred("granular-max-snapshots-per-block-volume-vvol");

pub(super) const ROUTER_PATH: Key = key("router-path", "routerPath", Kind::Text);

const CONNECTION: &[Key] = &[
    SERVER,
    PORT,
    USER,
    PASSWORD,
    INSECURE,
    DATACENTERS,
    CA_FILE,
    THUMBPRINT,
    SECRET_NAME,
    SECRET_NAMESPACE,
    IP_FAMILY,
    key("soap-roundtrip-count", "soapRoundtripCount", Kind::Unused),
];
/// Upstream works these out itself, and installers that write its structures out leave them in the file.
const CPI_VCENTER: &[Key] =
    &[key("tenantref", "tenantref", Kind::Unused), key("secretref", "secretref", Kind::Unused)];
const CPI_GLOBAL: &[Key] = &[
    SECRETS_DIRECTORY,
    key("api-disable", "apiDisable", Kind::Unused),
    key("api-binding", "apiBinding", Kind::Unused),
];
const IN_TREE_GLOBAL: &[Key] =
    &[DATACENTER, DATASTORE, WORKING_DIR, VM_UUID, unused("vm-name"), unused("secret-not-managed")];
const CSI_GLOBAL: &[Key] = &[
    VCENTER_IP,
    CLUSTER_ID,
    CLUSTER_DISTRIBUTION,
    PRIVILEGE_INTERVAL,
    PREFERENCE_INTERVAL,
    unused("supervisor-id"),
    unused("query-limit"),
    unused("list-volume-threshold"),
    unused("volumemigration-cr-cleanup-intervalinmin"),
    unused("cnsvolumeoperationrequest-cleanup-intervalinmin"),
    unused("cnsregistervolumes-cleanup-intervalinmin"),
    unused("cnspvcprotection-cleanup-intervalinmin"),
];
const CSI_VCENTER: &[Key] =
    &[MIGRATION_DATASTORE_URL, unused("targetvSANFileShareClusters"), unused("FileVolumeActivated")];
const LABELS: &[Key] = &[ZONE, REGION, TOPOLOGY_CATEGORIES];
const NODES: &[Key] = &[
    INTERNAL_SUBNETS,
    EXTERNAL_SUBNETS,
    INTERNAL_EXCLUDED,
    EXTERNAL_EXCLUDED,
    INTERNAL_NETWORK,
    EXTERNAL_NETWORK,
];
const WORKSPACE: &[Key] =
    &[SERVER, WORKSPACE_DATACENTER, FOLDER, DEFAULT_DATASTORE, EXCLUDED_DATASTORES, RESOURCE_POOL];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    Global,
    VCenter,
    Labels,
    Nodes,
    Workspace,
    Disk,
    Network,
    Route,
    Snapshot,
    NetPermissions,
    TopologyCategory,
    /// Only whether it holds anything matters.
    LoadBalancer,
    /// Another product's settings, accepted whatever they are.
    Foreign,
}

const INI_SECTIONS: &[(&str, Section)] = &[
    ("Global", Section::Global),
    ("VirtualCenter", Section::VCenter),
    ("Labels", Section::Labels),
    ("Nodes", Section::Nodes),
    ("Workspace", Section::Workspace),
    ("Disk", Section::Disk),
    ("Network", Section::Network),
    ("Route", Section::Route),
    ("LoadBalancer", Section::LoadBalancer),
    ("LoadBalancerClass", Section::LoadBalancer),
    ("NSXT", Section::Foreign),
    ("NetPermissions", Section::NetPermissions),
    ("TopologyCategory", Section::TopologyCategory),
    ("Snapshot", Section::Snapshot),
    ("GC", Section::Foreign),
];
const YAML_SECTIONS: &[(&str, Section)] = &[
    ("global", Section::Global),
    ("vcenter", Section::VCenter),
    ("labels", Section::Labels),
    ("nodes", Section::Nodes),
    ("workspace", Section::Workspace),
    ("route", Section::Route),
    ("loadBalancer", Section::LoadBalancer),
    ("loadBalancerClass", Section::LoadBalancer),
    ("nsxt", Section::Foreign),
];

impl Syntax {
    /// The section of that name, with our spelling of the name.
    pub fn section(self, name: &str) -> Result<(&'static str, Section), Warning> {
        let found = self.sections().find(|(spelling, _)| spelling.eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            self.misplaced(name).unwrap_or_else(|| Warning::UnknownSection {
                nearest: nearest(name, self.sections().map(|(spelling, _)| spelling)),
            })
        })
    }

    pub fn key(self, section: Section, name: &str) -> Result<Key, Warning> {
        section.keys().find(|key| key.is_spelt(name, self)).ok_or_else(|| {
            let nearest = nearest(name, section.keys().filter_map(|key| key.spelling(self)));
            let misplaced = self.misplaced(name).filter(|_| nearest.is_none());
            misplaced.unwrap_or(Warning::UnknownKey { nearest })
        })
    }

    pub fn has_key(self, name: &str) -> bool {
        self.misplaced(name).is_some()
    }

    fn misplaced(self, name: &str) -> Option<Warning> {
        self.sections().find_map(|(spelling, section)| {
            let key = section.keys().find(|key| key.is_spelt(name, self))?;
            Some(Warning::MisplacedKey { key: key.name(self), section: spelling })
        })
    }

    fn sections(self) -> impl Iterator<Item = (&'static str, Section)> {
        match self {
            Self::Ini => INI_SECTIONS.iter().copied(),
            Self::Yaml => YAML_SECTIONS.iter().copied(),
        }
    }
}

impl Section {
    fn keys(self) -> impl Iterator<Item = Key> {
        let groups: &[&[Key]] = match self {
            Self::Global => &[CONNECTION, CPI_GLOBAL, IN_TREE_GLOBAL, CSI_GLOBAL],
            Self::VCenter => &[CONNECTION, CPI_VCENTER, CSI_VCENTER],
            Self::Labels => &[LABELS],
            Self::Nodes => &[NODES],
            Self::Workspace => &[WORKSPACE],
            Self::Disk => &[&[SCSI_CONTROLLER]],
            Self::Network => &[&[PUBLIC_NETWORK]],
            Self::Route => &[&[ROUTER_PATH]],
            Self::Snapshot => &[&[MOST_SNAPSHOTS, MOST_SNAPSHOTS_ON_VSAN, MOST_SNAPSHOTS_ON_VVOL]],
            Self::NetPermissions => &[&[IPS, PERMISSIONS, ROOT_SQUASH]],
            Self::TopologyCategory => &[&[LABEL]],
            Self::LoadBalancer | Self::Foreign => &[],
        };
        groups.iter().copied().flatten().copied()
    }
}

/// The likeliest intended spelling, leaving case and punctuation aside.
fn nearest(name: &str, spellings: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    const MIN_SIMILARITY: f64 = 0.8;
    const MAX_COMPARED_CHARS: usize = 64;
    let letters = |text: &str| -> String {
        let letters = text.chars().filter(char::is_ascii_alphanumeric).take(MAX_COMPARED_CHARS);
        letters.map(|c| c.to_ascii_lowercase()).collect()
    };
    let name = letters(name);
    spellings
        .map(|spelling| (strsim::jaro_winkler(&name, &letters(spelling)), spelling))
        .filter(|(similarity, _)| *similarity >= MIN_SIMILARITY)
        .max_by(|one, other| one.0.total_cmp(&other.0))
        .map(|(_, spelling)| spelling)
}
