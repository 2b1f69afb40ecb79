//! A vCenter for the self-test, on which the account has exactly the role that the docs give it.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};
use testbed::*;
use tokio::process::Command;

use crate::support::*;

pub const RUN_PREFIX: &str = "vsphere-provider-selftest-";
pub const EVERYTHING: &str = "--datastore=crimson --second-datastore=indigo --storage-policy=platinum";
const DOCS: &str = include_str!("../../../../docs/guides/selftest.md");

pub struct Scene {
    pub vcenter: VCenter,
    pub crimson: Datastore,
    /// vSAN, with the file service.
    pub indigo: Datastore,
    pub machine: Machine,
}

/// Where the command runs. Each has a directory of its own for the lock files.
pub struct Machine {
    config: NamedTempFile,
    pub directory: TempDir,
}

impl Machine {
    pub fn with_config(config: &str) -> Self {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(config.as_bytes()).unwrap();
        Self { config: file, directory: TempDir::new().unwrap() }
    }

    pub fn config_flag(&self) -> String {
        format!("--cloud-config={}", self.config.path().display())
    }

    pub fn command(&self, flags: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.env_clear().env("TMPDIR", self.directory.path()).kill_on_drop(true);
        command.args(["selftest", &self.config_flag()]).args(flags.split_whitespace());
        command
    }

    pub async fn run(&self, flags: &str) -> Ran {
        Ran::of(flags, &mut self.command(flags)).await
    }
}

impl Scene {
    pub async fn start() -> Self {
        Self::start_with(VCenterOptions::default()).await
    }

    pub async fn start_with(options: VCenterOptions) -> Self {
        let vcenter = VCenter::start_with(options).await;
        let crimson = vcenter.create_datastore("crimson".into()).await;
        let indigo = vcenter.create_datastore(DatastoreSpec::named("indigo").vsan()).await;
        vcenter.enable_file_service("DC0_C0", &indigo).await;
        vcenter.create_policy("platinum", &[&crimson]).await;
        vcenter.restrict_account(&role()).await;
        Self { machine: Machine::with_config(&vcenter.ini()), vcenter, crimson, indigo }
    }

    /// Tries these lines, with all that they can use.
    pub async fn try_only(&self, lines: &str) -> Ran {
        self.machine.run(&format!("{EVERYTHING} --yes -o json --only={lines}")).await
    }

    /// Every VM, disk and CNS volume.
    pub async fn contents(&self) -> Vec<String> {
        let vms = self.vcenter.vms_named("").await.into_iter().map(|vm| vm.name);
        let disks = self.vcenter.disk_files().await.into_iter().map(|disk| format!("{disk:?}"));
        vms.chain(disks).chain(self.vcenter.cns_volumes().await.iter().map(|it| format!("{it:?}"))).collect()
    }
}

/// The driver's role, and what `docs/guides/selftest.md` adds on the folder of the scratch VMs.
pub fn role() -> AccountRole {
    let mut role = documented_cns_role();
    let is_privilege = |word: &&str| word.starts_with("VirtualMachine.") || word.starts_with("Resource.");
    role.vm_folders.extend(DOCS.split('`').filter(is_privilege).map(String::from).chain(role.vms.clone()));
    // Every VM then inherits from its folder, as a new one does.
    AccountRole { carrier_prefix: String::new(), clusters: documented_share_privileges(), ..role }
}

/// The names of the lines by their outcome.
pub fn by_outcome(ran: &Ran) -> BTreeMap<String, Vec<String>> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for finding in ran.json()["lines"].as_array().unwrap() {
        let [outcome, line] = ["outcome", "line"].map(|key| finding[key].as_str().unwrap().to_owned());
        lines.entry(outcome).or_default().push(line);
    }
    lines
}

pub fn finding(ran: &Ran, line: &str) -> Value {
    ran.json()["lines"].as_array().unwrap().iter().find(|it| it["line"] == line).unwrap().clone()
}

#[track_caller]
pub fn assert_contradicts(ran: &Ran, line: &str, reason: &str) {
    let finding = finding(ran, line);
    assert_eq!((ran.status, &finding["outcome"]), (1, &"contradicted".into()), "{finding}");
    assert!(
        finding["reason"].as_str().unwrap().contains(reason) && finding["unsafeFeature"].is_string(),
        "{finding}"
    );
}
