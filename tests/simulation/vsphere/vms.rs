//! Finds, makes, reconfigures, moves and destroys VMs.

use super::collector::{Caller, no_permission, not_found};
use super::inventory::{DATASTORES, Device, VSphere, Vm};
use super::tasks::Job;
use super::value::{Argument, Outcome, Ref, Value, data, references};
use crate::simulation::journal::note;

const CONTROLLER_UNIT: i32 = 7;

pub enum Change {
    AddController {
        key: i32,
        bus: i32,
    },
    /// With a size, it makes the file too.
    AddDisk {
        controller: i32,
        unit: i32,
        file: String,
        mode: String,
        new_bytes: Option<u64>,
    },
    Remove {
        key: i32,
    },
    Resize {
        key: i32,
        bytes: u64,
    },
}

impl Change {
    fn read(change: Argument<'_>) -> Self {
        let (device, file_operation) =
            (change.get("device"), change.find("fileOperation").map(Argument::text));
        let key = device.number("key");
        match (change.get("operation").text(), device.find("backing"), file_operation) {
            ("add", None, None) => Self::AddController { key, bus: device.number("busNumber") },
            ("add", Some(backing), None | Some("create")) => Self::AddDisk {
                controller: device.number("controllerKey"),
                unit: device.number("unitNumber"),
                file: backing.string("fileName"),
                mode: backing.string("diskMode"),
                new_bytes: file_operation.map(|_| device.number::<u64>("capacityInKB") * 1024),
            },
            ("remove", _, None) => Self::Remove { key },
            ("edit", _, None) => Self::Resize { key, bytes: device.number("capacityInBytes") },
            (operation, ..) => {
                panic!("the simulated vCenter does not know the change {operation} {file_operation:?}")
            }
        }
    }
}

impl VSphere {
    /// `None` for any other method.
    pub fn search(&self, caller: Caller, call: Argument<'_>) -> Option<Outcome> {
        let is_wanted = match call.name() {
            "FindAllByUuid" => |vm: &Vm, call: Argument<'_>| vm.uuid == call.get("uuid").text(),
            "FindAllByIp" => {
                |vm: &Vm, call: Argument<'_>| vm.is_on && vm.address.as_deref() == Some(call.get("ip").text())
            }
            _ => return None,
        };
        let is_found = |vm: &Vm| self.connection_of(vm) != "inaccessible" && is_wanted(vm, call);
        Some(Ok(references(self.vms_where(caller.site, is_found))))
    }

    /// `None` for any other method.
    pub fn vm_job(&self, site: usize, call: Argument<'_>) -> Option<Outcome<Job>> {
        let changes = |spec: Argument<'_>| Vec::from_iter(spec.all("deviceChange").map(Change::read));
        let on_vm = |job: Job| {
            let vm = call.get("_this").reference();
            self.permitted_vm(vm).map(|_| job.on(vm))
        };
        Some(match call.name() {
            "ReconfigVM_Task" => {
                let (vm, spec) = (call.get("_this").reference(), call.get("spec"));
                let (version, changes) =
                    (spec.find("changeVersion").map(|it| it.text().to_owned()), changes(spec));
                on_vm(Job::new("VirtualMachine.reconfigure", move |this| {
                    let vm = this.connected_vm(vm)?;
                    if version.is_some_and(|version| version != vm.change_version.to_string()) {
                        return Err(data!(ConcurrentAccess {}));
                    }
                    this.reconfigure(vm, changes).map(|()| Value::Unset)
                }))
            }
            "Destroy_Task" => {
                let vm = call.get("_this").reference();
                on_vm(Job::new("VirtualMachine.destroy", move |this| {
                    if this.connected_vm(vm)?.is_on {
                        return Err(data!(InvalidPowerState {}));
                    }
                    this.destroy(vm);
                    Ok(Value::Unset)
                }))
            }
            "CreateVM_Task" => {
                let (spec, host) = (call.get("config"), call.get("host").reference());
                let (name, annotation, changes) =
                    (spec.string("name"), spec.string("annotation"), changes(spec));
                let home = spec.get("files").string("vmPathName");
                Ok(Job::new("Folder.createVm", move |this| {
                    if this.disconnected_hosts.contains(&host) {
                        return Err(data!(HostNotConnected {}));
                    }
                    if this.vms.iter().any(|vm| vm.site == site && vm.name == name) {
                        return Err(data!(DuplicateName { name: name }));
                    }
                    let (home, _) = this.place_of(&home)?;
                    let vm = Vm { annotation, ..this.new_vm(site, name, host, home) };
                    let reference = vm.reference;
                    this.reconfigure(vm, changes).map(|()| reference.into())
                }))
            }
            _ => return None,
        })
    }

    fn vm(&self, reference: Ref) -> Outcome<&Vm> {
        self.vms.iter().find(|vm| vm.reference == reference).ok_or_else(|| not_found(reference))
    }

    /// Permissions are checked when a call arrives, and not when its task runs.
    pub fn permitted_vm(&self, reference: Ref) -> Outcome<&Vm> {
        Some(self.vm(reference)?).filter(|vm| !vm.is_hidden).ok_or_else(|| no_permission(reference))
    }

    /// A copy, to be changed and handed to [`VSphere::reconfigure`].
    pub fn connected_vm(&self, reference: Ref) -> Outcome<Vm> {
        let vm = self.vm(reference)?;
        match self.connection_of(vm) {
            "connected" => Ok(vm.clone()),
            "disconnected" => Err(data!(HostNotConnected {})),
            _ => Err(data!(InvalidState {})),
        }
    }

    /// Makes all of the changes or none, and puts the VM in the inventory.
    pub fn reconfigure(&mut self, mut vm: Vm, changes: Vec<Change>) -> Outcome<()> {
        let mut controllers = Vec::from_iter(vm.buses.iter().map(|bus| (1000 + bus, *bus)));
        let (mut sizes, mut new_disks) = (Vec::new(), Vec::new());
        for (index, change) in changes.into_iter().enumerate() {
            let invalid = || data!(InvalidDeviceSpec { deviceIndex: index as u64 });
            let position_of =
                |vm: &Vm, key| vm.devices.iter().position(|it| it.key() == key).ok_or_else(invalid);
            match change {
                Change::AddController { bus, .. } if vm.buses.contains(&bus) => return Err(invalid()),
                Change::AddController { key, bus } => {
                    vm.buses.push(bus);
                    controllers.push((key, bus));
                }
                Change::AddDisk { controller, unit, file, mode, new_bytes } => {
                    let (_, bus) =
                        *controllers.iter().find(|(key, _)| *key == controller).ok_or_else(invalid)?;
                    if unit == CONTROLLER_UNIT || vm.devices.iter().any(|it| (it.bus, it.unit) == (bus, unit))
                    {
                        return Err(invalid());
                    }
                    if let Some(bytes) = new_bytes {
                        new_disks.push((self.free_place(&file)?, bytes, Device { bus, unit, disk: 0, mode }));
                        continue;
                    }
                    let disk = self.disk_at(&file)?;
                    if vm.is_on {
                        self.require_unlocked(disk)?;
                    }
                    vm.devices.push(Device { bus, unit, disk, mode });
                }
                Change::Remove { key } => {
                    let position = position_of(&vm, key)?;
                    vm.devices.remove(position);
                }
                Change::Resize { key, bytes } => {
                    let disk = vm.devices[position_of(&vm, key)?].disk;
                    self.require_accessible(self.disks[&disk].datastore)?;
                    sizes.push((
                        disk,
                        Some(bytes).filter(|it| *it >= self.disks[&disk].bytes).ok_or_else(invalid)?,
                    ));
                }
            }
        }
        sizes.into_iter().for_each(|(disk, bytes)| self.disk_mut(disk).bytes = bytes);
        for ((datastore, path), bytes, device) in new_disks {
            vm.devices.push(Device { disk: self.add_disk(datastore, path, bytes), ..device });
        }
        vm.change_version += 1;
        let disks = || Vec::from_iter(vm.devices.iter().map(|device| device.disk));
        note!(
            "{} ({}) is at version {}, with the disks {:?}",
            vm.name,
            vm.reference,
            vm.change_version,
            disks()
        );
        self.vms.retain(|it| it.reference != vm.reference);
        self.vms.push(vm);
        Ok(())
    }

    /// Its disks go with it, but for those that are protected.
    pub fn destroy(&mut self, reference: Ref) {
        for vm in Vec::from_iter(self.vms.extract_if(.., |vm| vm.reference == reference)) {
            note!("{} ({reference}) is destroyed", vm.name);
            for Device { disk, .. } in vm.devices {
                let is_protected =
                    self.disks[&disk].entry.as_ref().is_some_and(|entry| entry.outlives_its_vm);
                if !is_protected && self.require_unlocked(disk).is_ok() {
                    self.remove_disk(disk);
                }
            }
        }
    }

    /// Storage vMotion of one disk to another datastore, where it gets the first free name in the VM's folder.
    pub fn relocate(&mut self, vm: Ref, disk: u32) -> Option<()> {
        let vm = self.connected_vm(vm).ok().filter(|_| self.inaccessible.is_empty())?;
        let target = DATASTORES.into_iter().find(|it| *it != self.disks[&disk].datastore)?;
        let is_free =
            |path: &String| !self.disks.values().any(|it| it.datastore == target && it.path == *path);
        let path = (1..).map(|number| format!("{0}/{0}_{number}.vmdk", vm.name)).find(is_free)?;
        self.folders.insert((target, vm.name.clone()));
        let moved = self.disk_mut(disk);
        (moved.datastore, moved.path) = (target, path);
        note!("disk {disk} moves to {}", moved.file());
        self.reconfigure(vm, Vec::new()).ok()
    }
}
