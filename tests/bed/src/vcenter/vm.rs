//! Descriptions of VMs, in the form that vcsim's control API reads.

use std::collections::BTreeMap;

use serde::Serialize;
use uuid::Uuid;

use super::{ObjectRef, ScsiKind};

/// A VM that was created.
#[derive(Debug, Clone)]
pub struct Vm {
    /// Its reference, such as `vm-57`. These collide between vCenters.
    pub reference: ObjectRef,
    /// The name that it was created with.
    pub name: String,
    /// Its BIOS UUID.
    pub uuid: String,
    pub(super) spec: VmSpec,
}

impl Vm {
    /// The providerID that its Node should get.
    pub fn provider_id(&self) -> String {
        format!("vsphere://{}", self.uuid)
    }

    /// The UUID as some guests report it: the first three groups byte-swapped, in upper case.
    pub fn swapped_uuid(&self) -> String {
        let uuid = Uuid::parse_str(&self.uuid).expect("the VM has a well-formed UUID");
        Uuid::from_bytes_le(uuid.into_bytes()).to_string().to_uppercase()
    }
}

/// A VM to create.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VmSpec {
    pub(super) name: String,
    pub(super) uuid: String,
    guest_id: String,
    datacenter: String,
    host: String,
    folder: Option<ObjectRef>,
    pool: Option<ObjectRef>,
    cpus: u32,
    memory_mb: u64,
    boot_controller: Option<ScsiKind>,
    disk_uuid_enabled: bool,
    state: VmState,
}

/// Absent parts stay as they are.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct VmState {
    pub power: Option<Power>,
    pub connection: Option<ConnectionState>,
    pub role: Option<Role>,
    pub annotation: Option<String>,
    pub guest: Option<Guest>,
    pub extra_config: BTreeMap<String, String>,
}

impl VmSpec {
    /// A running `ubuntu64Guest` with 2 CPUs, 4 GiB and a random UUID, on the first host. Its guest is silent.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            uuid: Uuid::new_v4().to_string(),
            guest_id: "ubuntu64Guest".into(),
            cpus: 2,
            memory_mb: 4096,
            state: VmState { power: Some(Power::PoweredOn), ..VmState::default() },
            ..Self::default()
        }
    }

    /// Has the guest report the VM's name and one address.
    pub fn ip(self, address: &str) -> Self {
        let guest = Guest::with_ip(&self.name, address);
        self.guest(guest)
    }

    /// Sets what the guest reports.
    pub fn guest(mut self, guest: Guest) -> Self {
        self.state.guest = Some(guest);
        self
    }

    /// Sets the BIOS UUID.
    pub fn uuid(self, uuid: &str) -> Self {
        Self { uuid: uuid.into(), ..self }
    }

    /// Puts it on the first host of the datacenter with this name.
    pub fn datacenter(self, name: &str) -> Self {
        Self { datacenter: name.into(), ..self }
    }

    /// Puts it on the host with this name.
    pub fn host(self, name: &str) -> Self {
        Self { host: name.into(), ..self }
    }

    /// Puts it in a folder of its datacenter.
    pub fn folder(self, folder: &ObjectRef) -> Self {
        Self { folder: Some(folder.clone()), ..self }
    }

    /// Puts it in a resource pool of its cluster.
    pub fn pool(self, pool: &ObjectRef) -> Self {
        Self { pool: Some(pool.clone()), ..self }
    }

    /// Sets its size.
    pub fn hardware(self, cpus: u32, memory_mb: u64) -> Self {
        Self { cpus, memory_mb, ..self }
    }

    /// Sets `config.guestId`.
    pub fn guest_id(self, id: &str) -> Self {
        Self { guest_id: id.into(), ..self }
    }

    /// Adds an entry to `config.extraConfig`.
    pub fn extra_config(mut self, key: &str, value: &str) -> Self {
        self.state.extra_config.insert(key.into(), value.into());
        self
    }

    /// Gives it a thin, dependent disk on `LocalDS_0`, at unit 0 of a controller on bus 0.
    pub fn boot_disk(self, controller: ScsiKind) -> Self {
        Self { boot_controller: Some(controller), ..self }
    }

    /// Sets `disk.EnableUUID`, and with it `config.flags.diskUuidEnabled`.
    pub fn enable_disk_uuid(self) -> Self {
        Self { disk_uuid_enabled: true, ..self }.extra_config("disk.EnableUUID", "TRUE")
    }

    /// Sets `config.annotation`.
    pub fn annotation(mut self, text: &str) -> Self {
        self.state.annotation = Some(text.into());
        self
    }

    /// Sets the power state.
    pub fn power(mut self, power: Power) -> Self {
        self.state.power = Some(power);
        self
    }

    /// Makes it something that no Node runs on.
    pub fn role(mut self, role: Role) -> Self {
        self.state.role = Some(role);
        self.power(role.power())
    }
}

/// What VMware Tools reports. The default is a guest in which Tools does not run.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Guest {
    host_name: String,
    nics: Vec<Nic>,
}

impl Guest {
    /// A guest with no NIC yet. An empty host name is left unset.
    pub fn named(host_name: &str) -> Self {
        Self { host_name: host_name.into(), nics: Vec::new() }
    }

    /// A guest with one address on `VM Network`.
    pub fn with_ip(host_name: &str, address: &str) -> Self {
        Self::named(host_name).nic(Nic::new("VM Network", 4000, &[address]))
    }

    /// Adds an interface.
    pub fn nic(mut self, nic: Nic) -> Self {
        self.nics.push(nic);
        self
    }
}

/// One entry of `guest.net`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Nic {
    network: String,
    device_config_id: i32,
    addresses: Vec<Address>,
}

#[derive(Debug, Clone, Serialize)]
struct Address {
    ip: String,
    state: String,
}

impl Nic {
    /// Virtual NICs have device keys from 4000; bridges and tunnels have -1 and no network.
    pub fn new(network: &str, device_config_id: i32, addresses: &[&str]) -> Self {
        let nic = Self { network: network.into(), device_config_id, addresses: Vec::new() };
        addresses.iter().fold(nic, |nic, address| nic.address_in_state(address, "preferred"))
    }

    /// Adds an address in a state such as `tentative` or `duplicate`.
    pub fn address_in_state(mut self, address: &str, state: &str) -> Self {
        self.addresses.push(Address { ip: address.into(), state: state.into() });
        self
    }
}

/// `runtime.powerState`.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Power {
    /// Running.
    PoweredOn,
    /// Off. The guest's last report stays, which on a real vCenter it may not.
    PoweredOff,
    /// Paused, with its memory on disk.
    Suspended,
}

/// `runtime.connectionState`.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ConnectionState {
    /// All is well.
    Connected,
    /// vCenter has lost the host.
    Disconnected,
    /// The host no longer knows the VM.
    Orphaned,
    /// Its files cannot be reached.
    Inaccessible,
    /// Its files are corrupt.
    Invalid,
}

/// The kinds of VM that can share a UUID with a Node's VM without being it.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// `config.template` is true.
    Template,
    /// `config.ftInfo.role` is 2.
    FtSecondary,
    /// Site Recovery Manager manages it.
    Placeholder,
}

impl Role {
    pub(super) fn power(self) -> Power {
        match self {
            Self::FtSecondary => Power::PoweredOn,
            Self::Template | Self::Placeholder => Power::PoweredOff,
        }
    }
}
