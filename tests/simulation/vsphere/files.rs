//! Disks as files, and as First Class Disks.

use reqwest::Url;

use super::inventory::{Entry, VSphere};
use super::properties::LONG_AGO;
use super::tasks::Job;
use super::value::{Argument, Outcome, Ref, Value, data, list};
use crate::simulation::journal::note;
use crate::simulation::random;

/// The file that a URL under `/folder` names.
fn file_in(url: &Url) -> String {
    let (_, datastore) = url.query_pairs().find(|(name, _)| name == "dsName").unwrap();
    format!("[{datastore}] {}", url.path().trim_start_matches("/folder/"))
}

fn fits(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|skipped| fits(rest, &name[skipped..])),
        ([wanted, rest @ ..], [first, name @ ..]) => (wanted == first || *wanted == b'?') && fits(rest, name),
        _ => pattern.is_empty() && name.is_empty(),
    }
}

/// The two arguments by which the catalogue's calls name a disk.
fn id_on_datastore(call: Argument<'_>) -> (String, Option<Ref>) {
    (call.get("id").string("id"), Some(call.get("datastore").reference()))
}

impl VSphere {
    /// The error is an HTTP status.
    pub fn descriptor(&self, url: &Url) -> Result<String, u16> {
        let file = file_in(url);
        self.place_of(&file).map_err(|_| 500_u16)?;
        let disk = &self.disks[&self.disk_at(&file).map_err(|_| 404_u16)?];
        let id = disk.entry.as_ref().map(|entry| format!("ddb.fcd.uuid = \"{}\"\n", entry.id));
        Ok(format!(
            "# Disk DescriptorFile\nRW {} VMFS \"flat.vmdk\"\n{}",
            disk.bytes / 512,
            id.unwrap_or_default()
        ))
    }

    /// `None` for any other method.
    pub fn call_on_file(&mut self, call: Argument<'_>) -> Option<Outcome> {
        let file = || call.get("name").text();
        Some(match call.name() {
            "QueryVirtualDiskUuid" => self.disk_at(file()).map(|disk| (&self.disks[&disk].uuid).into()),
            "SetVirtualDiskUuid" => self.unlocked_disk_at(file()).map(|disk| {
                self.change(|this| {
                    this.disk_mut(disk).uuid = call.get("uuid").text().replace([' ', '-'], "")
                });
                Value::Unset
            }),
            "MakeDirectory" => self.place_of(file()).and_then(|place| match self.folders.insert(place) {
                true => Ok(Value::Unset),
                false => Err(data!(FileAlreadyExists { file: file() })),
            }),
            "RegisterDisk" => {
                self.register(&file_in(&call.get("path").text().parse().unwrap()), call.string("name"))
            }
            "SetVStorageObjectControlFlags" => self.first_class(&id_on_datastore(call)).map(|disk| {
                assert_eq!(call.get("controlFlags").text(), "keepAfterDeleteVm");
                self.disk_mut(disk).entry.iter_mut().for_each(|entry| entry.outlives_its_vm = true);
                Value::Unset
            }),
            "RetrieveVStorageObject" => {
                self.first_class(&id_on_datastore(call)).map(|it| self.storage_object(it))
            }
            "VslmRetrieveVStorageObject" => {
                self.first_class(&(call.get("id").string("id"), None)).map(|disk| self.storage_object(disk))
            }
            "RetrieveSnapshotInfo" => {
                self.first_class(&id_on_datastore(call)).map(|_| data!(VStorageObjectSnapshotInfo {}))
            }
            "ListVStorageObject" => {
                let datastore = call.get("datastore").reference();
                let entries =
                    self.disks.values().filter(|it| it.datastore == datastore).flat_map(|it| &it.entry);
                self.require_accessible(datastore)
                    .map(|()| list("ID", entries.map(|it| data!(ID { id: &it.id }))))
            }
            _ => return None,
        })
    }

    fn unlocked_disk_at(&self, file: &str) -> Outcome<u32> {
        let disk = self.disk_at(file)?;
        self.require_unlocked(disk).map(|()| disk)
    }

    fn register(&mut self, file: &str, name: String) -> Outcome {
        let disk = self.disk_at(file)?;
        if let Some(entry) = &self.disks[&disk].entry {
            return Err(data!(AlreadyExists { name: &entry.id }));
        }
        let entry = Entry { id: random::uuid().to_string(), name, outlives_its_vm: false, in_cns: None };
        self.change(|this| this.disk_mut(disk).entry = Some(entry));
        Ok(self.storage_object(disk))
    }

    /// The disk with this id, on the datastore if one is given.
    pub fn first_class(&self, (id, datastore): &(String, Option<Ref>)) -> Outcome<u32> {
        datastore.map_or(Ok(()), |datastore| self.require_accessible(datastore))?;
        let found = self.disks.iter().find(|(_, disk)| {
            disk.entry.as_ref().is_some_and(|entry| entry.id == *id)
                && datastore.is_none_or(|it| it == disk.datastore)
        });
        let (number, disk) = found.ok_or_else(|| data!(NotFound {}))?;
        self.require_accessible(disk.datastore).map(|()| *number)
    }

    fn storage_object(&self, number: u32) -> Value {
        let disk = &self.disks[&number];
        let entry = disk.entry.as_ref().unwrap();
        let config = data!(VStorageObjectConfigInfo {
            id: data!(ID { id: &entry.id }),
            name: &entry.name,
            createTime: LONG_AGO,
            keepAfterDeleteVm: entry.outlives_its_vm,
            backing: data!(BaseConfigInfoDiskFileBackingInfo {
                datastore: disk.datastore,
                filePath: disk.file()
            }),
            capacityInMB: disk.bytes >> 20,
            consumerId: self.holders(number).next().map(|vm| data!(ID { id: &vm.uuid })),
        });
        data!(VStorageObject { config: config })
    }

    /// A First Class Disk cannot be deleted while any VM has it, even one that is off.
    pub fn delete_first_class(&mut self, disk: u32) -> Outcome<()> {
        if self.holders(disk).next().is_some() {
            return Err(data!(ResourceInUse {}));
        }
        self.remove_disk(disk);
        Ok(())
    }

    pub fn extend(&mut self, disk: u32, bytes: u64) -> Outcome<()> {
        self.require_unlocked(disk)?;
        if bytes < self.disks[&disk].bytes {
            return Err(data!(InvalidArgument { invalidProperty: "newCapacityKb" }));
        }
        self.disk_mut(disk).bytes = bytes;
        Ok(())
    }

    fn search_folder(&self, folder: &str, pattern: &str) -> Outcome {
        let place = self.place_of(folder)?;
        if !self.folders.contains(&place) {
            return Err(data!(FileNotFound { file: folder }));
        }
        let files = self.disks.values().filter(|disk| disk.datastore == place.0).filter_map(|disk| {
            let (own_folder, name) = disk.path.rsplit_once('/')?;
            let info = || {
                data!(VmDiskFileInfo { path: name, modification: LONG_AGO, capacityKb: disk.bytes / 1024 })
            };
            (own_folder == place.1 && fits(pattern.as_bytes(), name.as_bytes())).then(info)
        });
        Ok(data!(HostDatastoreBrowserSearchResults { folderPath: folder, file: list("FileInfo", files) }))
    }
}

/// `None` for any other method.
pub fn job(call: Argument<'_>) -> Option<Job> {
    Some(match call.name() {
        "CreateVirtualDisk_Task" => {
            let (file, kib) = (call.string("name"), call.get("spec").number::<u64>("capacityKb"));
            Job::new("VirtualDiskManager.createVirtualDisk", move |this| {
                let (datastore, path) = this.free_place(&file)?;
                this.add_disk(datastore, path, kib * 1024);
                Ok(file.into())
            })
        }
        "CopyVirtualDisk_Task" => {
            let (from, to) = (call.string("sourceName"), call.string("destName"));
            Job::new("VirtualDiskManager.copyVirtualDisk", move |this| {
                let (source, (datastore, path)) = (this.unlocked_disk_at(&from)?, this.free_place(&to)?);
                let (bytes, uuid) = (this.disks[&source].bytes, this.disks[&source].uuid.clone());
                let copy = this.add_disk(datastore, path, bytes);
                let copy = this.disk_mut(copy);
                (copy.uuid, copy.copy_of) = (uuid, Some(source));
                Ok(to.into())
            })
        }
        "MoveVirtualDisk_Task" => {
            let (from, to) = (call.string("sourceName"), call.string("destName"));
            Job::new("VirtualDiskManager.moveVirtualDisk", move |this| {
                let (number, place) = (this.unlocked_disk_at(&from)?, this.free_place(&to)?);
                let disk = this.disk_mut(number);
                (disk.datastore, disk.path) = place;
                note!("disk {number} is renamed to {to}");
                Ok(to.into())
            })
        }
        "ExtendVirtualDisk_Task" => {
            let (file, kib) = (call.string("name"), call.number::<u64>("newCapacityKb"));
            Job::new("VirtualDiskManager.extendVirtualDisk", move |this| {
                this.extend(this.disk_at(&file)?, kib * 1024).map(|()| Value::Unset)
            })
        }
        "DeleteVirtualDisk_Task" => {
            let file = call.string("name");
            Job::new("VirtualDiskManager.deleteVirtualDisk", move |this| {
                this.remove_disk(this.unlocked_disk_at(&file)?);
                Ok(Value::Unset)
            })
        }
        "DeleteVStorageObject_Task" => {
            let name = id_on_datastore(call);
            Job::new("vslm.vcenter.VStorageObjectManager.deleteVStorageObject", move |this| {
                this.delete_first_class(this.first_class(&name)?).map(|()| Value::Unset)
            })
        }
        "SearchDatastore_Task" => {
            let (folder, pattern) =
                (call.string("datastorePath"), call.get("searchSpec").string("matchPattern"));
            Job::new("host.DatastoreBrowser.search", move |this| this.search_folder(&folder, &pattern))
        }
        _ => return None,
    })
}
