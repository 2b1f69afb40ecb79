//! Which product a file was written for. They share keys, but inherit them differently.

use crate::config::document::Document;
use crate::config::keys::{self, Key, Section, Syntax};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::config) enum Form {
    /// cloud-provider-vsphere, in INI or YAML.
    Cpi,
    /// The in-tree provider's one vCenter, all in `[Global]`.
    InTreeOld,
    /// The in-tree provider with `[VirtualCenter]` sections and a `[Workspace]`.
    InTreeMulti,
    Csi,
}

impl Form {
    /// A file is in-tree only if it has what that provider requires and nothing that it refuses.
    /// Many CPI configs carry a `[Workspace]` left over from a migration.
    pub fn of(document: &Document) -> Self {
        let has_all = |section, keys: [Key; 3]| keys.iter().all(|key| document.section(section).has(*key));
        let csi_keys = [keys::CLUSTER_ID, keys::CLUSTER_DISTRIBUTION, keys::VCENTER_IP];
        if csi_keys.iter().any(|key| document.global().has(*key)) {
            Self::Csi
        } else if document.syntax == Syntax::Yaml || has_cpi_keys(document) {
            Self::Cpi
        } else if document.vcenters.is_empty() {
            let is_complete = has_all(Section::Global, [keys::SERVER, keys::DATACENTER, keys::WORKING_DIR]);
            if is_complete { Self::InTreeOld } else { Self::Cpi }
        } else if has_all(Section::Workspace, [keys::SERVER, keys::WORKSPACE_DATACENTER, keys::FOLDER]) {
            Self::InTreeMulti
        } else {
            Self::Cpi
        }
    }
}

fn has_cpi_keys(document: &Document) -> bool {
    const GLOBAL: [Key; 2] = [keys::IP_FAMILY, keys::SECRETS_DIRECTORY];
    const PER_VCENTER: [Key; 6] = [
        keys::SERVER,
        keys::INSECURE,
        keys::CA_FILE,
        keys::SECRET_NAME,
        keys::SECRET_NAMESPACE,
        keys::IP_FAMILY,
    ];
    !document.section(Section::Nodes).is_empty()
        || GLOBAL.iter().any(|key| document.global().has(*key))
        || document.vcenters.values().any(|entry| PER_VCENTER.iter().any(|key| entry.settings.has(*key)))
}
