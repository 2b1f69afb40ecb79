//! What a config depends on besides its file. Variables are laid over the file's settings before
//! inheritance and validation, so they can complete a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::document::{Document, Setting, Settings, VCenterEntry};
use super::keys::{self, Key, Kind, Section, Syntax};
use super::origin::Origin;
use super::warnings::{Warning, Warnings};
use super::{host, values};

pub(super) const DEFAULT_SECRETS_DIRECTORY: &str = "/etc/cloud/secrets";

const VCENTER_PREFIX: &str = "VSPHERE_VCENTER_";

/// Where two variables set one key, the later wins.
const OVERRIDES: &[(&str, Section, Key)] = &[
    ("VSPHERE_VCENTER", Section::Global, keys::SERVER),
    ("VSPHERE_PORT", Section::Global, keys::PORT),
    ("VSPHERE_VCENTER_PORT", Section::Global, keys::PORT),
    ("VSPHERE_USER", Section::Global, keys::USER),
    ("VSPHERE_PASSWORD", Section::Global, keys::PASSWORD),
    ("VSPHERE_DATACENTER", Section::Global, keys::DATACENTERS),
    ("VSPHERE_INSECURE", Section::Global, keys::INSECURE),
    ("VSPHERE_CAFILE", Section::Global, keys::CA_FILE),
    ("VSPHERE_THUMBPRINT", Section::Global, keys::THUMBPRINT),
    ("VSPHERE_SECRET_NAME", Section::Global, keys::SECRET_NAME),
    ("VSPHERE_SECRET_NAMESPACE", Section::Global, keys::SECRET_NAMESPACE),
    ("VSPHERE_SECRETS_DIRECTORY", Section::Global, keys::SECRETS_DIRECTORY),
    ("VSPHERE_LABEL_ZONE", Section::Labels, keys::ZONE),
    ("VSPHERE_LABEL_REGION", Section::Labels, keys::REGION),
    ("GLOBAL_MAX_SNAPSHOTS_PER_BLOCK_VOLUME", Section::Snapshot, keys::MOST_SNAPSHOTS),
    ("GRANULAR_MAX_SNAPSHOTS_PER_BLOCK_VOLUME_VSAN", Section::Snapshot, keys::MOST_SNAPSHOTS_ON_VSAN),
    ("GRANULAR_MAX_SNAPSHOTS_PER_BLOCK_VOLUME_VVOL", Section::Snapshot, keys::MOST_SNAPSHOTS_ON_VVOL),
    ("VSPHERE_NODES_INTERNAL_NETWORK_SUBNET_CIDR", Section::Nodes, keys::INTERNAL_SUBNETS),
    ("VSPHERE_NODES_EXTERNAL_NETWORK_SUBNET_CIDR", Section::Nodes, keys::EXTERNAL_SUBNETS),
    ("VSPHERE_NODES_INTERNAL_VM_NETWORK_NAME", Section::Nodes, keys::INTERNAL_NETWORK),
    ("VSPHERE_NODES_EXTERNAL_VM_NETWORK_NAME", Section::Nodes, keys::EXTERNAL_NETWORK),
];

/// The endings of `VCENTER_<id>_*`.
const VCENTER_FIELDS: &[(&str, Key)] = &[
    ("SERVER", keys::SERVER),
    ("PORT", keys::PORT),
    ("USERNAME", keys::USER),
    ("PASSWORD", keys::PASSWORD),
    ("DATACENTERS", keys::DATACENTERS),
    ("INSECURE", keys::INSECURE),
    ("CAFILE", keys::CA_FILE),
    ("THUMBPRINT", keys::THUMBPRINT),
    ("SECRET_NAME", keys::SECRET_NAME),
    ("SECRET_NAMESPACE", keys::SECRET_NAMESPACE),
    ("IP_FAMILY", keys::IP_FAMILY),
];

pub(super) struct Environment {
    pub variables: BTreeMap<String, String>,
    pub is_directory: Box<dyn Fn(&Path) -> bool>,
}

impl Environment {
    pub fn of_process() -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        Self { variables, is_directory: Box::new(Path::is_dir) }
    }

    /// A container's, in which a directory exists if one of `mounted` is at or below it.
    pub fn of_pod(variables: BTreeMap<String, String>, mounted: Vec<PathBuf>) -> Self {
        Self { variables, is_directory: Box::new(move |path| mounted.iter().any(|it| it.starts_with(path))) }
    }

    /// No variables and no default directory. A directory that the file names is taken on trust.
    pub fn empty() -> Self {
        Self {
            variables: BTreeMap::new(),
            is_directory: Box::new(|path| path != Path::new(DEFAULT_SECRETS_DIRECTORY)),
        }
    }

    pub fn apply(&self, document: &mut Document, warnings: &mut Warnings) {
        let syntax = document.syntax;
        for &(variable, section, key) in OVERRIDES {
            if let Some(setting) = self.setting(variable, key, syntax, warnings) {
                document.section_mut(section).set(key, setting);
            }
        }
        for variable in self.variables.keys() {
            let id = variable.strip_prefix(VCENTER_PREFIX).filter(|id| !matches!(*id, "" | "PORT"));
            if let Some(id) = id
                && let Some(server) = self.setting(variable, keys::SERVER, syntax, warnings)
            {
                let name = server.text.clone();
                document.vcenters.retain(|other, _| !host::same(other, &name));
                document.vcenters.insert(name, self.vcenter(id, server, syntax, warnings));
            }
        }
    }

    fn vcenter(&self, id: &str, server: Setting, syntax: Syntax, warnings: &mut Warnings) -> VCenterEntry {
        let mut entry = VCenterEntry { origin: server.origin.clone(), settings: Settings::default() };
        entry.settings.set(keys::SERVER, server);
        for &(field, key) in VCENTER_FIELDS {
            if let Some(setting) = self.setting(&format!("VCENTER_{id}_{field}"), key, syntax, warnings) {
                entry.settings.set(key, setting);
            }
        }
        entry
    }

    fn setting(&self, variable: &str, key: Key, syntax: Syntax, warnings: &mut Warnings) -> Option<Setting> {
        let text = self.variables.get(variable).filter(|text| !text.is_empty())?;
        // Kubernetes sets VSPHERE_PORT like this in every pod beside a Service named `vsphere`.
        if key == keys::PORT && text.starts_with("tcp://") {
            return None;
        }
        let origin = Origin::Variable(variable.to_owned());
        let setting = Setting { name: key.name(syntax), text: text.clone(), origin };
        let mistake = match key.kind {
            Kind::Flag => values::boolean(&setting).err(),
            // The snapshot limits are the only such keys that have a variable.
            Kind::Deferred => values::count(&setting).err(),
            _ => None,
        };
        if let Some(mistake) = mistake {
            warnings.add(mistake.origin, Warning::Tolerated(mistake.problem));
            return None;
        }
        Some(setting)
    }
}
