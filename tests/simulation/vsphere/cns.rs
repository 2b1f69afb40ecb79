//! Cloud Native Storage, for block volumes without snapshots.

use super::inventory::{Disk, Entry, VSphere, datastore_url};
use super::tasks::Job;
use super::value::{Argument, Outcome, Ref, Value, data, list, localized};
use super::vms::Change;
use crate::simulation::random;

/// A refusal is in the result's entry, and the task succeeds. `work` gives the volume's id.
fn cns_job(kind: &'static str, work: impl FnOnce(&mut VSphere) -> Outcome<String> + 'static) -> Job {
    Job::new(kind, |this| {
        let entry = match work(this) {
            Ok(id) => data!(CnsVolumeOperationResult { volumeId: data!(CnsVolumeId { id: id }) }),
            Err(fault) => data!(CnsVolumeOperationResult { fault: localized(fault) }),
        };
        Ok(data!(CnsVolumeOperationBatchResult { volumeResults: entry }))
    })
}

fn existing_disk(creation: Argument<'_>) -> Option<String> {
    Some(creation.get("createSpecs").get("backingObjectDetails").find("backingDiskId")?.text().to_owned())
}

/// `None` for any other method.
pub fn job(call: Argument<'_>) -> Option<Job> {
    let id_in = |spec| call.get(spec).get("volumeId").string("id");
    Some(match call.name() {
        "CnsCreateVolume" if let Some(id) = existing_disk(call) => {
            // Every First Class Disk that CNS is told of here is one that it has made.
            cns_job("com.vmware.cns.tasks.createvolume", move |this| {
                this.volume(&id)?;
                Err(data!(CnsAlreadyRegisteredFault { volumeId: data!(CnsVolumeId { id: id }) }))
            })
        }
        "CnsCreateVolume" => {
            let spec = call.get("createSpecs");
            assert!(spec.find("volumeSource").is_none(), "the simulated vCenter has no snapshots");
            let (name, datastore) = (spec.string("name"), spec.get("datastores").reference());
            let id = spec.find("volumeId").map_or_else(|| random::uuid().to_string(), |it| it.string("id"));
            let cluster = spec.get("metadata").get("containerCluster").string("clusterId");
            let bytes = spec.get("backingObjectDetails").number::<u64>("capacityInMb") << 20;
            cns_job("com.vmware.cns.tasks.createvolume", move |this| {
                this.require_accessible(datastore)?;
                if this.disks.values().flat_map(|disk| &disk.entry).any(|entry| entry.id == id) {
                    return Err(data!(CnsVolumeAlreadyExistsFault {
                        volumeId: data!(CnsVolumeId { id: id })
                    }));
                }
                let disk = this.add_disk(datastore, format!("fcd/{}.vmdk", random::uuid().simple()), bytes);
                let disk = this.disk_mut(disk);
                disk.first_name = name.clone();
                disk.entry = Some(Entry {
                    id: id.clone(),
                    name,
                    outlives_its_vm: true,
                    in_cns: Some((cluster, datastore)),
                });
                Ok(id)
            })
        }
        "CnsDeleteVolume" => {
            let id = call.get("volumeIds").string("id");
            cns_job("com.vmware.cns.tasks.deletevolume", |this| {
                this.delete_first_class(this.volume(&id)?).map(|()| id)
            })
        }
        "CnsExtendVolume" => {
            let (id, bytes) =
                (id_in("extendSpecs"), call.get("extendSpecs").number::<u64>("capacityInMb") << 20);
            cns_job("com.vmware.cns.tasks.extendvolume", move |this| {
                this.extend_volume(&id, bytes).map(|()| id)
            })
        }
        "CnsAttachVolume" => {
            let (id, vm) = (id_in("attachSpecs"), call.get("attachSpecs").get("vm").reference());
            cns_job("com.vmware.cns.tasks.attachvolume", move |this| this.attach_volume(&id, vm).map(|()| id))
        }
        "CnsDetachVolume" => {
            let (id, vm) = (id_in("detachSpecs"), call.get("detachSpecs").get("vm").reference());
            cns_job("com.vmware.cns.tasks.detachvolume", move |this| this.detach_volume(&id, vm).map(|()| id))
        }
        _ => return None,
    })
}

impl VSphere {
    /// `CnsQueryAllVolume`. After a move, CNS goes on showing the old datastore.
    pub fn query_volumes(&self, filter: Argument<'_>) -> Value {
        let wanted = |field| Vec::from_iter(filter.all(field).map(|it| it.find("id").unwrap_or(it).text()));
        let criteria = ["volumeIds", "names", "containerClusterIds"].map(wanted);
        let volume = |disk: &Disk| {
            let entry = disk.entry.as_ref()?;
            let (cluster, datastore) = entry.in_cns.as_ref()?;
            let mut pairs = criteria.iter().zip([&entry.id, &entry.name, cluster]);
            pairs.all(|(wanted, own)| wanted.is_empty() || wanted.contains(&own.as_str())).then(|| {
                data!(CnsVolume {
                    volumeId: data!(CnsVolumeId { id: &entry.id }),
                    datastoreUrl: datastore_url(*datastore),
                    name: &entry.name,
                    volumeType: "BLOCK",
                    backingObjectDetails: data!(CnsBlockBackingDetails { capacityInMb: disk.bytes >> 20 }),
                })
            })
        };
        data!(CnsQueryResult { volumes: list("CnsVolume", self.disks.values().filter_map(volume)) })
    }

    fn volume(&self, id: &str) -> Outcome<u32> {
        self.first_class(&(id.to_owned(), None))
    }

    fn extend_volume(&mut self, id: &str, bytes: u64) -> Outcome<()> {
        let disk = self.volume(id)?;
        let Some(holder) = self.holders(disk).next().map(|vm| vm.reference) else {
            return self.extend(disk, bytes);
        };
        let vm = self.connected_vm(holder)?;
        let devices = vm.devices.iter().filter(|device| device.disk == disk);
        let changes = devices.map(|device| Change::Resize { key: device.key(), bytes }).collect();
        self.reconfigure(vm, changes)
    }

    fn attach_volume(&mut self, id: &str, vm: Ref) -> Outcome<()> {
        let (disk, vm) = (self.volume(id)?, self.connected_vm(self.permitted_vm(vm)?.reference)?);
        if self.holders(disk).next().is_some() {
            return Err(data!(ResourceInUse {}));
        }
        let unit =
            (0..16).find(|unit| *unit != 7 && vm.devices.iter().all(|it| (it.bus, it.unit) != (0, *unit)));
        let (unit, file) =
            (unit.ok_or_else(|| data!(CnsMissingControllerFault {}))?, self.disks[&disk].file());
        self.reconfigure(
            vm,
            vec![Change::AddDisk {
                controller: 1000,
                unit,
                file,
                mode: "persistent".into(),
                new_bytes: None,
            }],
        )
    }

    fn detach_volume(&mut self, id: &str, vm: Ref) -> Outcome<()> {
        let (disk, vm) = (self.volume(id)?, self.connected_vm(self.permitted_vm(vm)?.reference)?);
        let key =
            vm.devices.iter().find(|device| device.disk == disk).ok_or_else(|| data!(NotFound {}))?.key();
        self.reconfigure(vm, vec![Change::Remove { key }])
    }
}
