//! How a VM is set up. No decision about a Node rests on this, so it is read on request and not watched.

use std::collections::HashMap;

use super::hardware::{ENABLE_UUID, UUID_FLAG, shows_disk_uuids};
use crate::vclib::client::Client;
use crate::vclib::property::{Object, Query};
use crate::vclib::wire::{MoRef, Result};

const VERSION: &str = "config.version";
const TOOLS_RUNNING: &str = "guest.toolsRunningStatus";
const TOOLS_VERSION: &str = "guest.toolsVersionStatus2";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VmSettings {
    pub tools: Tools,
    pub shows_disk_uuids: bool,
    /// The number in `vmx-15`.
    pub hardware_version: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tools {
    Running,
    Stopped,
    NotInstalled,
}

impl VmSettings {
    fn read(vm: &Object) -> Option<Self> {
        let tools = match (vm.text(TOOLS_RUNNING), vm.text(TOOLS_VERSION)) {
            (Some("guestToolsRunning" | "guestToolsExecutingScripts"), _) => Tools::Running,
            (_, Some("guestToolsNotInstalled")) => Tools::NotInstalled,
            _ => Tools::Stopped,
        };
        let hardware_version = vm.text(VERSION)?.strip_prefix("vmx-")?.parse().ok()?;
        vm.fault.is_none().then(|| Self { tools, shows_disk_uuids: shows_disk_uuids(vm), hardware_version })
    }
}

impl Client {
    /// A VM that is gone, hidden or not wholly readable is left out.
    pub async fn vm_settings(&self, vms: &[MoRef]) -> Result<HashMap<MoRef, VmSettings>> {
        let mut all = HashMap::new();
        if !vms.is_empty() {
            let query =
                Query::of(MoRef::VM, &[VERSION, TOOLS_RUNNING, TOOLS_VERSION, UUID_FLAG, ENABLE_UUID]);
            self.retrieve_each(query.objects(vms), |vm| {
                all.extend(VmSettings::read(&vm).map(|settings| (vm.reference, settings)));
            })
            .await?;
        }
        Ok(all)
    }
}
