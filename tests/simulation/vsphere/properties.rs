//! The properties of each managed object, as one tree of values in which any path can be looked up.

use std::rc::Rc;

use super::collector::{Caller, View};
use super::inventory::*;
use super::value::Value::Unset;
use super::value::{Ref, Value, data, list, localized, references};

pub const ACCOUNT: &str = "VSPHERE.LOCAL\\k8s";
pub const LONG_AGO: &str = "2026-01-01T00:00:00Z";
const CAPACITY: u64 = 10 << 40;

impl VSphere {
    /// `None` for an object that does not exist in the caller's vCenter.
    pub fn properties(&self, caller: Caller, object: Ref) -> Option<Rc<Value>> {
        let of_session = match object.kind {
            "SessionManager" => {
                data!(SessionManager {
                    currentSession: data!(UserSession { key: caller.session, userName: ACCOUNT })
                })
            }
            "ListView" | "ContainerView" => {
                let view = self.sessions[&caller.session].views.get(&object.id)?;
                data!(View { view: references(self.members(caller, view)) })
            }
            _ => {
                let mut shown = self.shown.borrow_mut();
                let describe = || self.describe(caller.site, object).map(Rc::new);
                return shown.entry((caller.site, object)).or_insert_with(describe).clone();
            }
        };
        Some(of_session.into())
    }

    /// A task is seen through its VM.
    pub fn is_hidden(&self, object: Ref) -> bool {
        let vm = if object.kind == "Task" {
            self.tasks.get(&object.id).and_then(|it| it.vm)
        } else {
            Some(object)
        };
        self.vms.iter().any(|it| it.is_hidden && Some(it.reference) == vm)
    }

    fn members(&self, caller: Caller, view: &View) -> Vec<Ref> {
        let (container, kinds) = match view {
            View::List(members) => return members.iter().copied().collect(),
            View::Container(container, kinds) => (container, kinds),
        };
        let fixed = [DATACENTER, VM_FOLDER, HOST_FOLDER, DATASTORE_FOLDER, CLUSTER, POOL];
        let entities = fixed.into_iter().chain(DATASTORES).chain(Self::hosts(caller.site));
        let parent = |object: &Ref| self.properties(caller, *object)?.at("parent").targets().pop();
        let is_member = |object: &Ref| {
            kinds.iter().any(|kind| object.is_a(kind))
                && std::iter::successors(parent(object), parent).any(|ancestor| ancestor == *container)
        };
        entities.chain(self.vms_where(caller.site, |_| true)).filter(is_member).collect()
    }

    /// It leaves out those that the account may not see.
    pub fn vms_where(&self, site: usize, is_wanted: impl Fn(&Vm) -> bool) -> Vec<Ref> {
        let vms = self.vms.iter().filter(|vm| vm.site == site && !vm.is_hidden && is_wanted(vm));
        vms.map(|vm| vm.reference).collect()
    }

    fn describe(&self, site: usize, object: Ref) -> Option<Value> {
        let folder = |name: &str, parent: Option<Ref>, children: &[Ref]| {
            data!(Folder { name: name, parent: parent, childEntity: references(children.iter().copied()) })
        };
        Some(match object {
            ROOT => folder("Datacenters", None, &[DATACENTER]),
            VM_FOLDER => folder("vm", Some(DATACENTER), &self.vms_where(site, |_| true)),
            HOST_FOLDER => folder("host", Some(DATACENTER), &[CLUSTER]),
            DATASTORE_FOLDER => folder("datastore", Some(DATACENTER), &DATASTORES),
            DATACENTER => data!(Datacenter {
                name: "dc",
                parent: ROOT,
                vmFolder: VM_FOLDER,
                hostFolder: HOST_FOLDER,
                datastoreFolder: DATASTORE_FOLDER,
                datastore: references(DATASTORES),
            }),
            CLUSTER => data!(ClusterComputeResource {
                name: "cluster",
                parent: HOST_FOLDER,
                resourcePool: POOL,
                host: references(Self::hosts(site)),
            }),
            POOL => data!(ResourcePool { name: "Resources", parent: CLUSTER, owner: CLUSTER }),
            _ if Self::hosts(site).contains(&object) => data!(HostSystem {
                name: Self::host_name(object),
                parent: CLUSTER,
                datastore: references(DATASTORES),
                vm: references(self.vms_where(site, |vm| vm.host == object)),
            }),
            _ if DATASTORES.contains(&object) => self.describe_datastore(site, object),
            Ref { kind: "TaskManager", .. } => {
                data!(TaskManager { recentTask: references(self.recent_tasks(site, None)) })
            }
            Ref { kind: "Task", .. } => self.describe_task(site, object)?,
            _ => self.describe_vm(self.vms.iter().find(|vm| vm.reference == object && vm.site == site)?),
        })
    }

    fn describe_datastore(&self, site: usize, datastore: Ref) -> Value {
        let is_accessible = !self.inaccessible.contains(&datastore);
        let used: u64 =
            self.disks.values().filter(|disk| disk.datastore == datastore).map(|disk| disk.bytes).sum();
        let mount = |host: Ref| {
            let info =
                data!(HostMountInfo { accessMode: "readWrite", mounted: true, accessible: is_accessible });
            data!(DatastoreHostMount { key: host, mountInfo: info })
        };
        let uses_it = |vm: &Vm| {
            vm.home == datastore
                || vm.devices.iter().any(|device| self.disks[&device.disk].datastore == datastore)
        };
        data!(Datastore {
            name: datastore_name(datastore),
            parent: DATASTORE_FOLDER,
            summary: data!(DatastoreSummary {
                datastore: datastore,
                name: datastore_name(datastore),
                url: datastore_url(datastore),
                capacity: CAPACITY,
                freeSpace: CAPACITY - used,
                accessible: is_accessible,
                r#type: "VMFS",
                maintenanceMode: "normal",
            }),
            host: list("DatastoreHostMount", Self::hosts(site).map(mount)),
            vm: references(self.vms_where(site, uses_it)),
            browser: Ref::new("HostDatastoreBrowser", datastore.id),
            capability: data!(DatastoreCapability { topLevelDirectoryCreateSupported: true }),
            customValue: list("CustomFieldValue", []),
        })
    }

    fn describe_task(&self, site: usize, object: Ref) -> Option<Value> {
        let task = self.tasks.get(&object.id).filter(|task| task.site == site)?;
        let (state, result, error) = match task.outcome.clone() {
            None => ("running", Unset, Unset),
            Some(Ok(result)) => ("success", result, Unset),
            Some(Err(fault)) => ("error", Unset, localized(fault)),
        };
        let info = data!(TaskInfo {
            key: object.to_string(),
            task: object,
            descriptionId: task.kind,
            entity: task.vm.unwrap_or(ROOT),
            state: state,
            error: error,
            result: result,
            progress: Unset,
            reason: data!(TaskReasonUser { userName: ACCOUNT }),
            activationId: Unset,
        });
        Some(data!(Task { info: info }))
    }

    /// An inaccessible VM has lost its config. A disconnected one shows what vCenter last saw.
    fn describe_vm(&self, vm: &Vm) -> Value {
        let connection = self.connection_of(vm);
        let is_readable = connection != "inaccessible";
        let runtime = data!(VirtualMachineRuntimeInfo {
            host: vm.host,
            connectionState: connection,
            powerState: if vm.is_on { "poweredOn" } else { "poweredOff" },
        });
        let address = vm.address.as_ref().filter(|_| vm.is_on && is_readable);
        let nic =
            |it: &String| data!(GuestNicInfo { network: "VM Network", ipAddress: it, deviceConfigId: 4000 });
        let summary = data!(VirtualMachineConfigSummary {
            name: &vm.name,
            template: false,
            memorySizeMB: 4096,
            numCpu: 2,
            uuid: is_readable.then_some(&vm.uuid),
            guestId: "ubuntu64Guest",
        });
        data!(VirtualMachine {
            name: &vm.name,
            parent: VM_FOLDER,
            parentVApp: Unset,
            resourcePool: POOL,
            snapshot: Unset,
            recentTask: references(self.recent_tasks(vm.site, Some(vm.reference))),
            config: is_readable.then(|| self.describe_config(vm)),
            summary: data!(VirtualMachineSummary { runtime: runtime.clone(), config: summary }),
            runtime: runtime,
            guest: data!(GuestInfo {
                hostName: address.map(|_| &vm.name),
                ipAddress: address,
                net: list("GuestNicInfo", address.map(nic)),
            }),
        })
    }

    fn describe_config(&self, vm: &Vm) -> Value {
        let controller = |bus: &i32| {
            data!(ParaVirtualSCSIController { key: 1000 + bus, busNumber: *bus, sharedBus: "noSharing" })
        };
        let disk = |device: &Device| {
            let disk = &self.disks[&device.disk];
            data!(VirtualDisk {
                key: device.key(),
                backing: data!(VirtualDiskFlatVer2BackingInfo {
                    fileName: disk.file(),
                    datastore: disk.datastore,
                    diskMode: &device.mode,
                    uuid: &disk.uuid,
                }),
                controllerKey: 1000 + device.bus,
                unitNumber: device.unit,
                capacityInKB: disk.bytes / 1024,
                capacityInBytes: disk.bytes,
                vDiskId: disk.entry.as_ref().map(|entry| data!(ID { id: &entry.id })),
            })
        };
        let devices =
            list("VirtualDevice", vm.buses.iter().map(controller).chain(vm.devices.iter().map(disk)));
        data!(VirtualMachineConfigInfo {
            changeVersion: vm.change_version,
            name: &vm.name,
            version: "vmx-19",
            uuid: &vm.uuid,
            createDate: LONG_AGO,
            template: false,
            guestId: "ubuntu64Guest",
            annotation: &vm.annotation,
            files: data!(VirtualMachineFileInfo {
                vmPathName: format!("[{}] {1}/{1}.vmx", datastore_name(vm.home), vm.name)
            }),
            flags: data!(VirtualMachineFlagInfo { diskUuidEnabled: true }),
            hardware: data!(VirtualHardware { numCPU: 2, memoryMB: 4096, device: devices }),
            extraConfig: list("OptionValue", [data!(OptionValue { key: "disk.EnableUUID", value: "TRUE" })]),
            bootOptions: Unset,
            ftInfo: Unset,
            managedBy: Unset,
            changeTrackingEnabled: false,
            keyId: Unset,
        })
    }
}
