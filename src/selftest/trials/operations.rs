//! Each operation of the volume service. Its answer is then checked against what vCenter shows.

use crate::actors::vcenter::cache::{FileService, Freshness};
use crate::error::Error;
use crate::selftest::scratch::{DISK_BYTES, Scratch, ScratchDisk, ScratchVm};
use crate::selftest::verdict::{Unconfirmed, Verdict, expect, under_test};
use crate::services::volumes::{ContentSource, Form};
use crate::vclib::{CnsFilter, CnsVolume, DiskUuid, VolumeId};
use crate::volume::handle::{SnapshotHandle, VolumeHandle};
use crate::volume::plan::guard::Caller;

const SHARE_BYTES: u64 = 1 << 30;

async fn expect_size(scratch: &Scratch<'_>, disk: &ScratchDisk, bytes: u64) -> Verdict {
    let datastore = &disk.store.datastore;
    let shown = match disk.handle.cns_id() {
        Some(id) => scratch.client.entry(datastore, &id).await?.map(|entry| entry.bytes),
        None => {
            let (folder, name) = disk.file.rsplit_once('/').unwrap_or(("", disk.file.as_str()));
            scratch.api.disk_sizes(datastore, folder, name).await?.pop().map(|(_, bytes)| bytes)
        }
    };
    let shown = shown.ok_or(Unconfirmed::Contradicted("vCenter does not show the disk".into()))?;
    expect(shown == bytes, format!("the disk has {shown} bytes, and not {bytes}"))
}

async fn in_cns(scratch: &Scratch<'_>, handle: &VolumeHandle) -> Result<Option<CnsVolume>, Unconfirmed> {
    Ok(scratch.client.cns_volumes(CnsFilter::Ids(&Vec::<VolumeId>::from_iter(handle.cns_id()))).await?.pop())
}

async fn expect_gone_from_cns(scratch: &Scratch<'_>, handle: &VolumeHandle) -> Verdict {
    expect(
        scratch.soon(async || Ok(in_cns(scratch, handle).await?.is_none())).await?,
        "CNS still lists the volume",
    )
}

pub async fn create(scratch: &Scratch<'_>, _: &ScratchVm, form: Form) -> Verdict {
    let disk = under_test(scratch.disk(form).await)?;
    if let Some(risk) = disk.warning.clone().filter(|_| scratch.client.has_first_class_disks()) {
        return under_test(Err(Error::Refused(risk)));
    }
    expect_size(scratch, &disk, DISK_BYTES).await?;
    let is_listed = async || Ok(form == Form::Path || in_cns(scratch, &disk.handle).await?.is_some());
    expect(scratch.soon(is_listed).await?, "CNS does not list the volume")
}

pub async fn attach(scratch: &Scratch<'_>, node: &ScratchVm, form: Form) -> Verdict {
    let disk = scratch.disk(form).await?;
    let uuid = scratch.uuid(&disk).await?;
    let answer = DiskUuid::parse(&under_test(scratch.attach(&disk, node).await)?.disk_uuid);
    let device = scratch.device(&disk, node).await?;
    expect(
        device.is_some_and(|it| it.uuid == uuid && answer == uuid),
        "the VM does not show the disk with its UUID",
    )
}

pub async fn grow(scratch: &Scratch<'_>, node: &ScratchVm, form: Form) -> Verdict {
    let (volumes, disk) = (&scratch.services.volumes, scratch.disk(form).await?);
    under_test(volumes.grow(disk.handle.clone(), 2 * DISK_BYTES).await)?;
    expect_size(scratch, &disk, 2 * DISK_BYTES).await?;
    scratch.attach(&disk, node).await?;
    under_test(volumes.grow(disk.handle.clone(), 3 * DISK_BYTES).await)?;
    let device = scratch.device(&disk, node).await?;
    expect(device.is_some_and(|it| it.bytes == 3 * DISK_BYTES), "the VM does not show the new size")
}

async fn has_snapshot(
    scratch: &Scratch<'_>,
    disk: &ScratchDisk,
    handle: &SnapshotHandle,
) -> Result<bool, Unconfirmed> {
    let Some(id) = handle.disk_id() else { return Ok(false) };
    Ok(scratch.client.disk_snapshots(&disk.store.datastore, &id).await?.iter().any(|it| handle.is(it)))
}

pub async fn snapshot(scratch: &Scratch<'_>, node: &ScratchVm, form: Form) -> Verdict {
    scratch.require_snapshots().await?;
    let disk = scratch.disk(form).await?;
    // A path volume's first snapshot needs it detached.
    if form != Form::Path {
        scratch.attach(&disk, node).await?;
    }
    let handle = under_test(scratch.snapshot(&disk).await)?;
    expect(has_snapshot(scratch, &disk, &handle).await?, "the disk does not have the snapshot")?;
    under_test(scratch.services.volumes.delete_snapshot(handle.clone()).await)?;
    expect(!has_snapshot(scratch, &disk, &handle).await?, "the disk still has the deleted snapshot")
}

async fn expect_copy(
    scratch: &Scratch<'_>,
    disk: &ScratchDisk,
    source: ContentSource,
    form: Form,
) -> Verdict {
    let copy = under_test(scratch.copy(source, form, &disk.store).await)?;
    expect(copy.file != disk.file, "the copy is its original")?;
    expect_size(scratch, &copy, DISK_BYTES).await
}

pub async fn restore(scratch: &Scratch<'_>, _: &ScratchVm, form: Form) -> Verdict {
    scratch.require_snapshots().await?;
    let disk = scratch.disk(form).await?;
    expect_copy(scratch, &disk, ContentSource::Snapshot(scratch.snapshot(&disk).await?), form).await
}

pub async fn clone(scratch: &Scratch<'_>, node: &ScratchVm, form: Form) -> Verdict {
    let disk = scratch.disk(form).await?;
    expect_copy(scratch, &disk, ContentSource::Volume(disk.handle.clone()), form).await?;
    if form == Form::Path {
        return Ok(());
    }
    // An attached disk is copied in another way, through a snapshot.
    scratch.attach(&disk, node).await?;
    expect_copy(scratch, &disk, ContentSource::Volume(disk.handle.clone()), form).await
}

pub async fn detach(scratch: &Scratch<'_>, node: &ScratchVm, form: Form) -> Verdict {
    let disk = scratch.disk(form).await?;
    scratch.attach(&disk, node).await?;
    under_test(
        scratch.services.volumes.detach(disk.handle.clone(), Some(node.node()), Caller::Kubernetes).await,
    )?;
    expect(scratch.device(&disk, node).await?.is_none(), "the VM still has the disk")?;
    expect(scratch.uuid(&disk).await?.is_some(), "the disk's file is gone")
}

pub async fn delete(scratch: &Scratch<'_>, _: &ScratchVm, form: Form) -> Verdict {
    let disk = scratch.disk(form).await?;
    under_test(scratch.services.volumes.delete(disk.handle.clone(), Caller::Kubernetes).await)?;
    expect(scratch.uuid(&disk).await?.is_none(), "the disk's file is still there")?;
    expect_gone_from_cns(scratch, &disk.handle).await
}

async fn make_share(scratch: &Scratch<'_>) -> Result<VolumeHandle, Unconfirmed> {
    scratch.require_cns().await?;
    let cache = scratch.services.actors.vcenters.get(scratch.api.name())?.inventory;
    for store in scratch.site.stores().filter(|store| store.datastore.is_vsan) {
        if cache.recall(FileService(store.datastore.clone()), Freshness::now()).await? {
            let mut request = scratch.request(Form::Share, store);
            request.size.least = SHARE_BYTES;
            let share = scratch.services.volumes.create(request).await?.volume;
            return Ok(VolumeHandle::parse(&share.path).map_err(Error::from)?);
        }
    }
    Err(Unconfirmed::skipped("neither datastore is vSAN with the file service on"))
}

pub async fn create_share(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let share = under_test(make_share(scratch).await)?;
    let has_access_point =
        async || Ok(in_cns(scratch, &share).await?.is_some_and(|it| it.access_point.is_some()));
    expect(scratch.soon(has_access_point).await?, "CNS shows no access point for NFS 4.1")?;
    under_test(scratch.services.volumes.access_point(&share).await).map(drop)
}

pub async fn grow_share(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let share = make_share(scratch).await?;
    under_test(scratch.services.volumes.grow(share.clone(), 2 * SHARE_BYTES).await)?;
    let has_grown = async || Ok(in_cns(scratch, &share).await?.is_some_and(|it| it.bytes == 2 * SHARE_BYTES));
    expect(scratch.soon(has_grown).await?, "CNS does not show the new quota")
}

pub async fn delete_share(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let share = make_share(scratch).await?;
    under_test(scratch.services.volumes.delete(share.clone(), Caller::Kubernetes).await)?;
    expect_gone_from_cns(scratch, &share).await
}
