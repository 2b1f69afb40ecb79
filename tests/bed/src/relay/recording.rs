//! The file that `selftest --record` writes.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

/// A redacted run of the self-test.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recording {
    /// Each line's outcome, by the line's name.
    pub outcomes: BTreeMap<String, String>,
    pub(crate) release: String,
    pub(super) exchanges: Vec<Exchange>,
    names: BTreeMap<String, String>,
    scsi_controller: String,
}

#[derive(Debug, Deserialize)]
pub(super) struct Exchange {
    pub method: String,
    #[serde(default)]
    pub file: Vec<String>,
    pub request: Option<String>,
    pub status: u16,
    pub reply: Option<String>,
}

impl Recording {
    /// Reads the file.
    pub fn read(path: &Path) -> Self {
        let text =
            std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        serde_json::from_str(&text)
            .unwrap_or_else(|error| panic!("{} is no recording: {error}", path.display()))
    }

    /// The flags of `selftest` that name what the recorded run used.
    pub fn flags(&self) -> Vec<String> {
        let flag = |key: &&str| Some(format!("--{key}={}", self.names.get(*key)?));
        ["datastore", "second-datastore", "host", "storage-policy"].iter().filter_map(flag).collect()
    }

    /// What to append to [`VCenter::ini`](crate::VCenter::ini) for the recorded run's config.
    pub fn ini(&self) -> String {
        let keys = |keys: &[&str]| {
            String::from_iter(
                keys.iter().filter_map(|key| Some(format!("{key} = {:?}\n", self.names.get(*key)?))),
            )
        };
        let (vcenter, workspace) =
            (keys(&["datacenters"]), keys(&["datacenter", "folder", "resourcepool-path"]));
        format!("{vcenter}[Workspace]\n{workspace}[Disk]\nscsicontrollertype = {:?}\n", self.scsi_controller)
    }
}
