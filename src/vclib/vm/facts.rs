//! The facts that we keep about a VM, and the properties that they come from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::guest::{Guest, GuestNic};
use super::hardware::{DEVICES, Disk, disks};
use crate::vclib::client::Client;
use crate::vclib::inventory::{ENTITY_PATHS, Entity, unescape};
use crate::vclib::property::{Object, Query, step};
use crate::vclib::wire::{Element, Fault, MoRef, Result, Secret, Xml};

const METADATA: &str = r#"config.extraConfig["guestinfo.metadata"]"#;
const METADATA_ENCODING: &str = r#"config.extraConfig["guestinfo.metadata.encoding"]"#;

/// Leaves only: the whole of `guest` or `summary` changes all the time.
const VM_PATHS: &[&str] = &[
    "name",
    "parent",
    "parentVApp",
    "resourcePool",
    "config.uuid",
    "config.template",
    "config.ftInfo",
    "config.managedBy",
    METADATA,
    METADATA_ENCODING,
    "summary.config.numCpu",
    "summary.config.memorySizeMB",
    "summary.config.guestId",
    "runtime.connectionState",
    "runtime.powerState",
    "runtime.host",
    "guest.hostName",
    "guest.ipAddress",
    "guest.net",
];

/// A VM's devices outweigh all of its other facts together, so only volumes ask for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Node,
    NodeAndDisks,
}

impl Detail {
    pub(super) fn query(self) -> Query {
        let paths =
            Vec::from_iter(VM_PATHS.iter().copied().chain((self == Self::NodeAndDisks).then_some(DEVICES)));
        Query::of(MoRef::VM, &paths).and(MoRef::HOST, ENTITY_PATHS).bulky()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VmFacts {
    pub name: String,
    /// The BIOS UUID. An inaccessible VM has none.
    pub uuid: Option<String>,
    pub cpus: u32,
    pub memory_mib: u64,
    pub guest_id: String,
    pub connection: ConnectionState,
    /// Stale unless the VM is connected.
    pub power: PowerState,
    pub host: Option<MoRef>,
    pub resource_pool: Option<MoRef>,
    pub folder: Option<MoRef>,
    pub vapp: Option<MoRef>,
    pub guest: Guest,
    /// `None` if not asked for, or not readable.
    pub disks: Option<Arc<[Disk]>>,
    pub is_template: bool,
    pub is_secondary: bool,
    pub is_placeholder: bool,
    /// Why some of the above could not be read.
    pub fault: Option<Box<Fault>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ConnectionState {
    Connected,
    /// vCenter lost the host. The VM may well be running.
    Disconnected,
    Orphaned,
    Inaccessible,
    Invalid,
    #[default]
    Unreported,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PowerState {
    On,
    Off,
    Suspended,
    #[default]
    Unreported,
}

/// Templates, secondaries and placeholders share the BIOS UUID of the VM that they stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Machine,
    Template,
    FaultToleranceSecondary,
    RecoveryPlaceholder,
}

impl VmFacts {
    pub fn role(&self) -> Role {
        match self {
            Self { is_template: true, .. } => Role::Template,
            Self { is_secondary: true, .. } => Role::FaultToleranceSecondary,
            Self { is_placeholder: true, .. } => Role::RecoveryPlaceholder,
            _ => Role::Machine,
        }
    }

    pub fn is_running(&self) -> bool {
        self.connection == ConnectionState::Connected && self.power == PowerState::On
    }

    /// Its folder and its resource pool or vApp, from which it inherits permissions.
    pub fn containers(&self) -> impl Iterator<Item = &MoRef> {
        self.folder.iter().chain(&self.resource_pool)
    }

    pub(super) fn read(object: &Object) -> Self {
        let mut facts = Self { fault: object.fault.clone().map(Box::new), ..Self::default() };
        for (path, value) in &object.properties {
            facts.assign(path, Some(value));
        }
        facts
    }

    /// Sets a property, or unsets it. Returns whether it is one that we ask for.
    pub(super) fn assign(&mut self, path: &str, value: Option<&Element>) -> bool {
        let text = value.map(|value| value.text.trim()).filter(|text| !text.is_empty());
        let link = || value.and_then(|value| MoRef::read(value).ok());
        let field = |name| value.and_then(|value| value.text_of(name));
        match path {
            "name" => self.name = unescape(text.unwrap_or_default()),
            "parent" => self.folder = link(),
            "parentVApp" => self.vapp = link(),
            "resourcePool" => self.resource_pool = link(),
            "config.uuid" => self.uuid = text.map(str::to_owned),
            "config.template" => self.is_template = value.is_some_and(Element::is_true),
            "config.ftInfo" => {
                self.is_secondary = field("role").is_some_and(|role| !matches!(role, "0" | "1"))
            }
            "config.managedBy" => {
                // Site Recovery Manager also marks the VMs of a recovery test, which do run.
                self.is_placeholder = field("extensionKey")
                    .is_some_and(|key| key.starts_with("com.vmware.vcDr"))
                    && field("type") != Some("testVm");
            }
            METADATA => self.guest.metadata = field("value").map(Secret::new),
            METADATA_ENCODING => self.guest.metadata_encoding = field("value").map(str::to_owned),
            "summary.config.numCpu" => self.cpus = value.and_then(Element::value).unwrap_or_default(),
            "summary.config.memorySizeMB" => {
                self.memory_mib = value.and_then(Element::value).unwrap_or_default()
            }
            "summary.config.guestId" => self.guest_id = text.unwrap_or_default().to_owned(),
            "runtime.connectionState" => self.connection = connection_state(text),
            "runtime.powerState" => self.power = power_state(text),
            "runtime.host" => self.host = link(),
            "guest.hostName" => self.guest.host_name = text.map(str::to_owned),
            "guest.ipAddress" => {
                let nic = |address: &str| GuestNic {
                    network: None,
                    is_virtual_device: true,
                    addresses: vec![address.into()],
                };
                self.guest.primary = text.map(nic)
            }
            "guest.net" => {
                self.guest.nics = value.iter().flat_map(|nics| &nics.children).map(guest_nic).collect()
            }
            DEVICES => self.disks = value.map(|devices| disks(devices).into()),
            _ => return false,
        }
        true
    }
}

fn connection_state(text: Option<&str>) -> ConnectionState {
    match text {
        Some("connected") => ConnectionState::Connected,
        Some("disconnected") => ConnectionState::Disconnected,
        Some("orphaned") => ConnectionState::Orphaned,
        Some("inaccessible") => ConnectionState::Inaccessible,
        Some("invalid") => ConnectionState::Invalid,
        _ => ConnectionState::Unreported,
    }
}

fn power_state(text: Option<&str>) -> PowerState {
    match text {
        Some("poweredOn") => PowerState::On,
        Some("poweredOff") => PowerState::Off,
        Some("suspended") => PowerState::Suspended,
        _ => PowerState::Unreported,
    }
}

fn guest_nic(nic: &Element) -> GuestNic {
    let mut addresses: Vec<String> = nic.all("ipAddress").map(|address| address.text.clone()).collect();
    // The bare list is deprecated, though it is the one whose order existing clusters depend on.
    if addresses.is_empty() {
        let detailed = nic.all("ipConfig").flat_map(|config| config.all("ipAddress"));
        addresses.extend(detailed.filter_map(|address| address.text_of("ipAddress")).map(str::to_owned));
    }
    GuestNic {
        network: nic.text_of("network").map(unescape),
        is_virtual_device: nic.text_of("deviceConfigId") != Some("-1"),
        addresses,
    }
}

/// Some VMs and the hosts that they are on.
#[derive(Debug, Default)]
pub struct VmsAndHosts {
    pub vms: HashMap<MoRef, Arc<VmFacts>>,
    pub hosts: HashMap<MoRef, Entity>,
    /// Those of their folders and resource pools that were asked for, and that the account can see.
    pub containers: HashSet<MoRef>,
}

impl VmsAndHosts {
    fn add(&mut self, object: Object) {
        match object.reference.kind() {
            MoRef::VM => _ = self.vms.insert(object.reference.clone(), VmFacts::read(&object).into()),
            MoRef::HOST => _ = self.hosts.insert(object.reference.clone(), Entity::read(&object)),
            _ => self.containers.extend(object.fault.is_none().then_some(object.reference)),
        }
    }
}

impl Client {
    /// A VM that is left out may be gone or only hidden; [`Client::is_gone`] tells which.
    pub async fn read_vms(&self, vms: &[MoRef], detail: Detail) -> Result<VmsAndHosts> {
        self.read_reaching(vms, detail.query(), Xml::new()).await
    }

    /// Also finds out, in the same request, which of their [`VmFacts::containers`] the account can see.
    pub async fn read_vms_and_containers(&self, vms: &[MoRef]) -> Result<VmsAndHosts> {
        let query = Detail::Node.query().and("Folder", &["name"]).and("ResourcePool", &["name"]);
        self.read_reaching(vms, query, step(MoRef::VM, "parent").then(step(MoRef::VM, "resourcePool"))).await
    }

    /// Adds VMs whose facts are known already, and reads their hosts and containers.
    pub async fn read_surroundings(
        &self,
        vms: &HashMap<MoRef, Arc<VmFacts>>,
        read: &mut VmsAndHosts,
    ) -> Result<()> {
        let objects: HashSet<&MoRef> = vms.values().flat_map(|vm| vm.containers().chain(&vm.host)).collect();
        if !objects.is_empty() {
            let query = Query::of("ManagedEntity", ENTITY_PATHS).objects(objects);
            self.retrieve_each(query, |object| read.add(object)).await?;
        }
        read.vms.extend(vms.clone());
        Ok(())
    }

    async fn read_reaching(&self, vms: &[MoRef], query: Query, further: Xml) -> Result<VmsAndHosts> {
        let mut read = VmsAndHosts::default();
        if !vms.is_empty() {
            let query = query.reaching(vms, &step(MoRef::VM, "runtime.host").then(further));
            self.retrieve_each(query, |object| read.add(object)).await?;
        }
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assigned(path: &str, content: &str) -> VmFacts {
        let mut facts = VmFacts::default();
        facts.assign(path, Some(&Element::parse(format!("<val>{content}</val>").as_bytes()).unwrap()));
        facts
    }

    #[test]
    fn only_a_fault_tolerance_primary_is_a_machine() {
        assert_eq!(assigned("config.ftInfo", "<role>1</role>").role(), Role::Machine);
        assert_eq!(assigned("config.ftInfo", "<role>2</role>").role(), Role::FaultToleranceSecondary);
    }

    #[test]
    fn addresses_come_from_the_detailed_list_when_the_bare_one_is_missing() {
        let nic = "<GuestNicInfo><network>a%2fb</network><deviceConfigId>4000</deviceConfigId><ipConfig>\
                   <ipAddress><ipAddress>192.0.2.7</ipAddress></ipAddress></ipConfig></GuestNicInfo>";
        let expected = GuestNic {
            network: Some("a/b".into()),
            is_virtual_device: true,
            addresses: vec!["192.0.2.7".into()],
        };
        assert_eq!(assigned("guest.net", nic).guest.nics, [expected]);
    }
}
