//! What path volumes assume of vSphere.

use crate::error::Error;
use crate::selftest::privileges::{FILE_MANAGEMENT, SNAPSHOTS};
use crate::selftest::scratch::{DISK_BYTES, Scratch, ScratchDisk, ScratchVm};
use crate::selftest::verdict::{Unconfirmed, Verdict, expect, under_test};
use crate::services::volumes::Form;
use crate::vclib::{self, Disk, DiskFormat, DiskMode, DiskSpec, FaultKind, VolumeId};
use crate::volume::naming::FOLDER;

/// Large enough to show in the free space of any filesystem.
pub const THICK_BYTES: u64 = 256 << 20;

/// A path volume, and the id that its first registration gave.
async fn registered_disk(scratch: &Scratch<'_>) -> Result<(ScratchDisk, VolumeId), Unconfirmed> {
    scratch.require_catalogue()?;
    let mut request = scratch.request(Form::Path, &scratch.site.first);
    request.parameters.is_unprotected = true;
    let disk = scratch.make(request).await?;
    let id = scratch.client.register_disk(&disk.store.datastore, &disk.file).await?;
    Ok((disk, id))
}

pub async fn keep_after_delete(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    scratch.require_catalogue()?;
    let (disk, vm) = (scratch.disk(Form::Path).await?, scratch.make_spare_vm().await?);
    if let Some(risk) = scratch.attach(&disk, &vm).await?.warning {
        return under_test(Err(Error::Refused(risk)));
    }
    expect(scratch.outlives(&disk, vm).await?, "the disk was deleted along with its VM")
}

pub async fn register_again(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let (disk, id) = registered_disk(scratch).await?;
    let again = under_test(scratch.client.register_disk(&disk.store.datastore, &disk.file).await)?;
    expect(again == id, format!("{id} became {again}"))
}

pub async fn descriptor_id(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let (disk, id) = registered_disk(scratch).await?;
    match scratch.client.registration(&disk.store.datastore, &disk.file).await {
        Err(vclib::Error::Http(401 | 403)) => Err(Unconfirmed::Lacks(FILE_MANAGEMENT.into())),
        entry => {
            expect(under_test(entry)?.is_some_and(|it| it.id == id), "the descriptor does not lead to the id")
        }
    }
}

pub async fn catalogue_growth(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let (disk, id) = registered_disk(scratch).await?;
    let bytes = scratch.services.volumes.grow(disk.handle.clone(), 2 * DISK_BYTES).await?;
    let has_followed = async || {
        Ok(scratch.client.entry(&disk.store.datastore, &id).await?.is_some_and(|it| it.bytes == bytes))
    };
    expect(scratch.soon(has_followed).await?, "the catalogue does not show the new size")
}

/// Moves a running VM that has the disk to the second datastore. Returns the device before and after.
async fn move_with_vm(scratch: &Scratch<'_>, disk: &ScratchDisk) -> Result<(Disk, Disk), Unconfirmed> {
    let (to, vm) = (&scratch.second_store()?.datastore, scratch.make_spare_vm().await?);
    let before = scratch.add_device(disk, &vm, DiskMode::Independent).await?;
    scratch.power_on(&vm).await?;
    scratch.task(scratch.client.start_vm_relocation(&vm.reference, &to.reference)).await?;
    let has_moved =
        |it: &Disk| it.key == before.key && it.files.iter().all(|file| file.starts_with(&to.path_of("")));
    let after = scratch.client.hardware(&vm.reference).await?.disks.into_iter().find(has_moved);
    Ok((before, after.ok_or(Unconfirmed::Failed("the disk has not moved with its VM".into()))?))
}

pub async fn catalogue_move(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let to = &scratch.second_store()?.datastore;
    let (disk, id) = registered_disk(scratch).await?;
    let (_, moved) = move_with_vm(scratch, &disk).await?;
    let name = vclib::first_class_name(&disk.file);
    let has_followed = async || {
        Ok(scratch
            .client
            .entry(to, &id)
            .await?
            .is_some_and(|it| it.name == name && moved.files.contains(&it.file)))
    };
    expect(
        scratch.soon(has_followed).await?,
        "the catalogue does not show the new file under the old id and name",
    )
}

pub async fn move_uuid(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    scratch.second_store()?;
    let (before, after) = move_with_vm(scratch, &scratch.disk(Form::Path).await?).await?;
    expect(after.uuid.is_some() && after.uuid == before.uuid, "the disk has lost its UUID in the move")
}

pub async fn snapshot_parents(scratch: &Scratch<'_>, node: &ScratchVm) -> Verdict {
    scratch.require(&node.reference, &SNAPSHOTS).await?;
    let (disk, vm) = (scratch.disk(Form::Path).await?, scratch.make_spare_vm().await?);
    scratch.add_device(&disk, &vm, DiskMode::Dependent).await?;
    scratch.task(scratch.client.start_vm_snapshot(&vm.reference, &scratch.new_name("s"))).await?;
    let device = scratch.device(&disk, &vm).await?;
    expect(device.is_some_and(|it| it.files.len() > 1), "the VM does not show the disk's file below a delta")
}

pub async fn carrier_policy(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let name = scratch.options.policy.as_ref().ok_or(Unconfirmed::skipped("it needs --storage-policy"))?;
    scratch.require_catalogue()?;
    let mut request = scratch.request(Form::Path, &scratch.site.first);
    (request.parameters.policy, request.parameters.is_unprotected) = (Some(name.clone()), true);
    let disk = scratch.make(request).await?;
    let id = scratch.client.register_disk(&disk.store.datastore, &disk.file).await?;
    let wanted = scratch.client.policies().await?.ids.remove(name);
    let has_it = async || Ok(wanted.is_some() && scratch.client.policy_of(&id).await? == wanted);
    expect(scratch.soon(has_it).await?, "vCenter does not show the policy on the disk")
}

pub async fn folder_faults(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let store = scratch.site.stores().find(|store| store.datastore.has_namespaces);
    let datastore = &store.ok_or(Unconfirmed::skipped("neither datastore is vSAN or vVols"))?.datastore;
    let (client, name) = (&scratch.client, &scratch.run.folder());
    expect(
        under_test(client.namespace_uuid(datastore, name).await)?.is_none(),
        "a missing folder has a UUID",
    )?;
    let uuid = client.create_namespace(datastore, name).await?;
    match client.create_namespace(datastore, name).await {
        Err(error) if error.is(FaultKind::FileAlreadyExists) => {}
        again => {
            let twin = under_test(again)?;
            if twin != uuid {
                // The sweep would find only one of them by the name.
                client.delete_namespace(datastore, &twin).await?;
                return expect(false, "a second folder of the same name was made");
            }
        }
    }
    let found = under_test(client.namespace_uuid(datastore, name).await)?;
    expect(found == Some(uuid), "the folder's name does not lead to its UUID")
}

pub async fn locked_file(scratch: &Scratch<'_>, node: &ScratchVm) -> Verdict {
    scratch.power_on(node).await?;
    let disk = scratch.disk(Form::Path).await?;
    scratch.attach(&disk, node).await?;
    match scratch.task(scratch.client.start_disk_deletion(&disk.store.datastore, &disk.file)).await {
        Err(error) if error.is(FaultKind::FileLocked) => Ok(()),
        deletion => under_test(deletion).and_then(|_| expect(false, "the disk of a running VM was deleted")),
    }
}

pub async fn change_version(scratch: &Scratch<'_>, node: &ScratchVm) -> Verdict {
    let (client, vm) = (&scratch.client, &node.reference);
    let before = client.hardware(vm).await?.change_version;
    under_test(scratch.task(client.start_reconfigure(vm, None, &[])).await)?;
    expect(client.hardware(vm).await?.change_version != before, "the version has stayed the same")?;
    match scratch.task(client.start_reconfigure(vm, before.as_deref(), &[])).await {
        Err(error) if error.is(FaultKind::Contended) => Ok(()),
        late => {
            under_test(late).and_then(|_| expect(false, "a reconfigure with the old version was accepted"))
        }
    }
}

pub async fn datastore_vms(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    // A VM is listed on the datastore of its own files in any case.
    let store = scratch.second_store()?;
    let (disk, vm) =
        (scratch.make(scratch.request(Form::Path, store)).await?, scratch.make_spare_vm().await?);
    scratch.add_device(&disk, &vm, DiskMode::Independent).await?;
    let listed = scratch.client.vms_on(&store.datastore.reference).await?;
    expect(listed.contains(&vm.reference), "the datastore does not list the VM")
}

/// A task stays listed for some minutes after its end, so it does not matter how fast this one is.
pub async fn other_sessions_tasks(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let (client, datastore) = (&scratch.client, &scratch.site.first.datastore);
    let credentials = scratch.services.actors.credentials_of(scratch.api.name()).await;
    let credentials = credentials.ok_or(Unconfirmed::Failed("the credentials cannot be read".into()))?;
    let file = format!("{}/{}.vmdk", client.make_folder(datastore, FOLDER).await?, scratch.new_name("v"));
    let spec = DiskSpec { bytes: DISK_BYTES, format: DiskFormat::Thin, profile: None };
    let task = client.start_disk_creation(datastore, &file, spec).await?;
    let seen = async {
        let other = client.login_beside(&credentials).await?;
        let seen = other.recent_tasks().await;
        other.logout().await.and(seen)
    };
    let seen = seen.await;
    scratch.api.await_task(task.clone()).await?;
    match seen?.into_iter().find(|(listed, _)| *listed == task) {
        Some((_, kind)) => expect(kind.ends_with(".createVirtualDisk"), format!("the task is called {kind}")),
        None => expect(false, "the new session does not see the task as the account's"),
    }
}

pub async fn free_space(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let store = scratch.site.stores().find(|store| !store.datastore.has_namespaces);
    let store = store.ok_or(Unconfirmed::skipped("on vSAN and vVols only a policy makes a disk thick"))?;
    let free_bytes = async || {
        let all = scratch.client.datastores(std::slice::from_ref(&store.datastore.datacenter)).await?;
        let own = all.into_iter().find(|it| it.reference == store.datastore.reference);
        own.map(|it| it.free_bytes).ok_or(Unconfirmed::Failed("the datastore is no longer shown".into()))
    };
    let (before, mut request) = (free_bytes().await?, scratch.request(Form::Path, store));
    (request.size.least, request.parameters.format) = (THICK_BYTES, DiskFormat::ZeroedThick);
    scratch.make(request).await?;
    // Others use the datastore too, so the amount proves nothing.
    expect(
        scratch.soon(async || Ok(free_bytes().await? != before)).await?,
        "the free space has stayed the same",
    )
}
