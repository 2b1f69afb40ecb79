//! The two ways to find VMs: the search index, or a paged read of all of them.
//!
//! Both leave out, without a fault, whatever the account may not see.

use super::names::unescape;
use crate::vclib::client::Client;
use crate::vclib::wire::{MoRef, Result, Xml};

/// Just enough of a VM to recognise it.
#[derive(Clone, Debug)]
pub struct VmSummary {
    pub reference: MoRef,
    pub name: String,
    /// An inaccessible VM may have none.
    pub uuid: Option<String>,
    pub host_name: Option<String>,
    /// Some property could not be read, so `None` above proves nothing.
    pub is_incomplete: bool,
}

impl Client {
    /// Searches one datacenter, or the whole server.
    pub async fn find_by_uuid(&self, datacenter: Option<&MoRef>, bios_uuid: &str) -> Result<Vec<MoRef>> {
        let criteria = Xml::new().text("uuid", bios_uuid).text("vmSearch", true).text("instanceUuid", false);
        self.find("FindAllByUuid", datacenter, criteria).await
    }

    pub async fn find_by_ip(&self, datacenter: Option<&MoRef>, ip: &str) -> Result<Vec<MoRef>> {
        self.find("FindAllByIp", datacenter, Xml::new().text("ip", ip).text("vmSearch", true)).await
    }

    async fn find(
        &self,
        method: &'static str,
        datacenter: Option<&MoRef>,
        criteria: Xml,
    ) -> Result<Vec<MoRef>> {
        let arguments = Xml::new().references("datacenter", datacenter).then(criteria);
        self.call_manager(method, "searchIndex", arguments).await?.all("returnval").map(MoRef::read).collect()
    }

    pub async fn scan_vms(&self, datacenter: Option<&MoRef>, mut visit: impl FnMut(VmSummary)) -> Result<()> {
        let container = datacenter.unwrap_or(&self.service.root_folder);
        let paths = ["name", "config.uuid", "summary.config.uuid", "guest.hostName"];
        self.scan(container, MoRef::VM, &paths, |vm| {
            visit(VmSummary {
                name: unescape(vm.text("name").unwrap_or_default()),
                uuid: vm.text("config.uuid").or(vm.text("summary.config.uuid")).map(str::to_owned),
                host_name: vm.text("guest.hostName").map(str::to_owned),
                is_incomplete: vm.fault.is_some(),
                reference: vm.reference,
            });
        })
        .await
    }
}
