//! What vSphere has: VMs, disks, sessions and tasks. Each vCenter, or site, has one datacenter with one cluster.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tokio::sync::watch;
use tokio::time::Instant;

use super::collector::Session;
use super::tasks::Task;
use super::value::{Outcome, Ref, Value, data};
use crate::simulation::journal::{self, Encounter, note};
use crate::simulation::random;

pub const ROOT: Ref = Ref::new("Folder", 1);
pub const DATACENTER: Ref = Ref::new("Datacenter", 2);
pub const VM_FOLDER: Ref = Ref::new("Folder", 3);
pub const HOST_FOLDER: Ref = Ref::new("Folder", 4);
pub const DATASTORE_FOLDER: Ref = Ref::new("Folder", 5);
pub const CLUSTER: Ref = Ref::new("ClusterComputeResource", 6);
pub const POOL: Ref = Ref::new("ResourcePool", 7);
pub const DATASTORES: [Ref; 2] = [Ref::new("Datastore", 10), Ref::new("Datastore", 11)];
const FIRST_HOST: u32 = 20;
const FIRST_FREE_ID: u32 = 100;

#[derive(Clone, Debug)]
pub struct Vm {
    pub reference: Ref,
    pub site: usize,
    pub name: String,
    pub uuid: String,
    /// Only a Node's machine has one.
    pub address: Option<String>,
    pub annotation: String,
    pub host: Ref,
    /// The datastore of its configuration file.
    pub home: Ref,
    pub is_on: bool,
    /// The account has lost its role on it.
    pub is_hidden: bool,
    pub was_reregistered: bool,
    pub change_version: u64,
    /// The buses of its SCSI controllers.
    pub buses: Vec<i32>,
    pub devices: Vec<Device>,
    /// When its last task ends. Its tasks run in turn.
    pub busy_until: Instant,
}

#[derive(Clone, Debug)]
pub struct Device {
    pub bus: i32,
    pub unit: i32,
    pub disk: u32,
    pub mode: String,
}

impl Device {
    pub fn key(&self) -> i32 {
        2000 + 16 * self.bus + self.unit
    }
}

pub struct Disk {
    pub datastore: Ref,
    pub path: String,
    /// As 32 hex digits.
    pub uuid: String,
    pub bytes: u64,
    /// Set for a First Class Disk.
    pub entry: Option<Entry>,
    /// What it was made as, which tells whose it is after any move.
    pub first_name: String,
    pub copy_of: Option<u32>,
    pub is_from_late_request: bool,
}

pub struct Entry {
    pub id: String,
    pub name: String,
    pub outlives_its_vm: bool,
    /// The cluster that CNS has it under, and the datastore on which CNS last saw it.
    pub in_cns: Option<(String, Ref)>,
}

impl Disk {
    pub fn file(&self) -> String {
        format!("[{}] {}", datastore_name(self.datastore), self.path)
    }
}

pub fn datastore_name(datastore: Ref) -> String {
    format!("ds{}", datastore.id - DATASTORES[0].id)
}

pub fn datastore_url(datastore: Ref) -> String {
    format!("ds:///vmfs/volumes/{}/", datastore.id)
}

/// By site and object. An object that does not exist has none.
type Shown = BTreeMap<(usize, Ref), Option<Rc<Value>>>;

#[derive(Default)]
pub struct VSphere {
    pub vms: Vec<Vm>,
    pub disks: BTreeMap<u32, Disk>,
    /// The top-level folders of each datastore.
    pub folders: BTreeSet<(Ref, String)>,
    pub disconnected_hosts: BTreeSet<Ref>,
    pub inaccessible: BTreeSet<Ref>,
    pub sessions: BTreeMap<u32, Session>,
    pub tasks: BTreeMap<u32, Task>,
    /// Marked after every change.
    pub changes: watch::Sender<()>,
    /// The properties that each site has shown since the last change.
    pub shown: RefCell<Shown>,
    /// Objects, sessions and disks all take their numbers from this.
    pub last_id: u32,
}

impl VSphere {
    pub fn new() -> Self {
        Self { last_id: FIRST_FREE_ID, ..Self::default() }
    }

    /// The one way to change what a property shows.
    pub fn change<T>(&mut self, change: impl FnOnce(&mut Self) -> T) -> T {
        let result = change(self);
        self.shown.get_mut().clear();
        self.changes.send_replace(());
        result
    }

    pub fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    pub fn new_reference(&mut self, kind: &'static str) -> Ref {
        Ref::new(kind, self.new_id())
    }

    pub fn hosts(site: usize) -> [Ref; 2] {
        [0, 1].map(|number| Ref::new("HostSystem", FIRST_HOST + 2 * site as u32 + number))
    }

    pub fn host_name(host: Ref) -> String {
        format!("esx{}", host.id)
    }

    pub fn machines(&self) -> impl Iterator<Item = &Vm> {
        self.vms.iter().filter(|vm| vm.address.is_some())
    }

    pub fn machine(&self, name: &str) -> Option<&Vm> {
        self.machines().find(|vm| vm.name == name)
    }

    /// A VM comes once for each time that it has the disk.
    pub fn holders(&self, disk: u32) -> impl Iterator<Item = &Vm> {
        self.vms
            .iter()
            .flat_map(move |vm| vm.devices.iter().filter(move |it| it.disk == disk).map(move |_| vm))
    }

    pub fn connection_of(&self, vm: &Vm) -> &'static str {
        match (self.disconnected_hosts.contains(&vm.host), self.inaccessible.contains(&vm.home)) {
            (true, _) => "disconnected",
            (false, true) => "inaccessible",
            (false, false) => "connected",
        }
    }

    /// One that is off, and has no devices. The caller puts it in the inventory.
    pub fn new_vm(&mut self, site: usize, name: String, host: Ref, home: Ref) -> Vm {
        Vm {
            reference: self.new_reference("VirtualMachine"),
            site,
            name,
            uuid: random::uuid().to_string(),
            address: None,
            annotation: String::new(),
            host,
            home,
            is_on: false,
            is_hidden: false,
            was_reregistered: false,
            change_version: 1,
            buses: Vec::new(),
            devices: Vec::new(),
            busy_until: Instant::now(),
        }
    }

    pub fn add_machine(&mut self, site: usize) -> Vm {
        let (number, home) = (self.new_id(), random::one_of(&DATASTORES));
        let name = format!("node{number}");
        let disk = self.add_disk(home, format!("{name}/{name}.vmdk"), 1 << 30);
        let vm = Vm {
            address: Some(format!("10.0.{}.{}", number / 250, 1 + number % 250)),
            is_on: true,
            buses: vec![0],
            devices: vec![Device { bus: 0, unit: 0, disk, mode: "persistent".into() }],
            ..self.new_vm(site, name, random::one_of(&Self::hosts(site)), home)
        };
        note!("{} is {} in vCenter {site}, with the UUID {}", vm.name, vm.reference, vm.uuid);
        self.change(|this| this.vms.push(vm.clone()));
        vm
    }

    pub fn add_disk(&mut self, datastore: Ref, path: String, bytes: u64) -> u32 {
        let (number, uuid) = (self.new_id(), format!("6000c29{}", &random::uuid().simple().to_string()[7..]));
        let first_name = path.clone();
        let disk = Disk {
            datastore,
            path,
            uuid,
            bytes,
            entry: None,
            first_name,
            copy_of: None,
            is_from_late_request: false,
        };
        note!("disk {number} is made at {}", disk.file());
        self.disks.insert(number, disk);
        number
    }

    pub fn remove_disk(&mut self, number: u32) {
        note!("disk {number} is deleted at {}", self.disks[&number].file());
        self.disks.remove(&number);
        self.vms.iter_mut().for_each(|vm| vm.devices.retain(|device| device.disk != number));
    }

    pub fn require_accessible(&self, datastore: Ref) -> Outcome<()> {
        if !self.inaccessible.contains(&datastore) {
            return Ok(());
        }
        journal::encounter(Encounter::Object(datastore.id));
        Err(data!(InaccessibleDatastore { datastore: datastore }))
    }

    /// A running VM locks its disks. One that is off does not.
    pub fn require_unlocked(&self, disk: u32) -> Outcome<()> {
        match self.holders(disk).any(|vm| vm.is_on) {
            true => Err(data!(FileLocked { file: self.disks[&disk].file() })),
            false => Ok(()),
        }
    }

    /// Splits `[datastore] path`.
    pub fn place_of(&self, file: &str) -> Outcome<(Ref, String)> {
        let (name, path) = file.strip_prefix('[').and_then(|rest| rest.split_once(']')).unwrap_or_default();
        let datastore = DATASTORES.into_iter().find(|it| datastore_name(*it) == name);
        let datastore = datastore.ok_or_else(|| data!(InvalidDatastore { name: name }))?;
        self.require_accessible(datastore)?;
        Ok((datastore, path.trim().to_owned()))
    }

    pub fn disk_at(&self, file: &str) -> Outcome<u32> {
        let (datastore, path) = self.place_of(file)?;
        let found = self.disks.iter().find(|(_, disk)| disk.datastore == datastore && disk.path == path);
        found.map(|(number, _)| *number).ok_or_else(|| data!(FileNotFound { file: file }))
    }

    /// For a new file, which needs its folder and must not exist.
    pub fn free_place(&self, file: &str) -> Outcome<(Ref, String)> {
        let (datastore, path) = self.place_of(file)?;
        if !self.folders.contains(&(datastore, path.rsplit_once('/').unwrap_or_default().0.into())) {
            return Err(data!(FileNotFound { file: file }));
        }
        match self.disk_at(file) {
            Ok(_) => Err(data!(FileAlreadyExists { file: file })),
            Err(_) => Ok((datastore, path)),
        }
    }

    pub fn disk_mut(&mut self, number: u32) -> &mut Disk {
        self.disks.get_mut(&number).unwrap()
    }
}
