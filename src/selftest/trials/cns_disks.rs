//! What CNS volumes assume of vSphere.

use crate::selftest::scratch::{Scratch, ScratchDisk, ScratchVm};
use crate::selftest::verdict::{Unconfirmed, Verdict, expect, under_test};
use crate::services::volumes::{ContentSource, Form};
use crate::vclib::{self, DeviceChange, DiskMode, DiskUuid, FaultKind};

pub async fn reconfigure_id(scratch: &Scratch<'_>, node: &ScratchVm) -> Verdict {
    let disk = scratch.disk(Form::CnsDisk).await?;
    let device = under_test(scratch.add_device(&disk, node, DiskMode::Dependent).await)?;
    expect(device.first_class_id == Some(disk.id()?), "the device does not show the disk's id")
}

pub async fn reconfigure_keep(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let (disk, vm) = (scratch.disk(Form::CnsDisk).await?, scratch.make_spare_vm().await?);
    scratch.add_device(&disk, &vm, DiskMode::Dependent).await?;
    expect(scratch.outlives(&disk, vm).await?, "the disk was deleted along with its VM")
}

pub async fn reconfigure_detach(scratch: &Scratch<'_>, node: &ScratchVm) -> Verdict {
    let disk = scratch.disk(Form::CnsDisk).await?;
    scratch.add_device(&disk, node, DiskMode::Dependent).await?;
    under_test(scratch.cns_task(scratch.client.start_cns_detachment(&disk.id()?, &node.reference)).await)?;
    expect(
        scratch.device(&disk, node).await?.is_none(),
        "CNS reported success, and the VM still has the disk",
    )
}

async fn expect_own_uuid(scratch: &Scratch<'_>, copy: &ScratchDisk, original: Option<DiskUuid>) -> Verdict {
    match scratch.uuid(copy).await?.zip(original) {
        Some((own, original)) => expect(own != original, "the copy has its original's UUID"),
        None => Err(Unconfirmed::Failed("the file of one of the disks is missing".into())),
    }
}

pub async fn restore_uuid(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    scratch.require_snapshots().await?;
    let disk = scratch.disk(Form::CnsDisk).await?;
    let (uuid, source) =
        (scratch.uuid(&disk).await?, ContentSource::Snapshot(scratch.snapshot(&disk).await?));
    expect_own_uuid(scratch, &scratch.copy(source, Form::CnsDisk, &disk.store).await?, uuid).await
}

pub async fn clone_uuid(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let disk = scratch.disk(Form::CnsDisk).await?;
    let (uuid, source) = (scratch.uuid(&disk).await?, ContentSource::Volume(disk.handle.clone()));
    expect_own_uuid(scratch, &scratch.copy(source, Form::CnsDisk, &disk.store).await?, uuid).await
}

pub async fn independent_snapshot(scratch: &Scratch<'_>, node: &ScratchVm) -> Verdict {
    let (client, disk) = (&scratch.client, scratch.disk(Form::CnsDisk).await?);
    let (id, device) = (disk.id()?, scratch.add_device(&disk, node, DiskMode::Independent).await?);
    let take_snapshot =
        async || scratch.cns_task(client.start_cns_snapshot(&id, &scratch.new_name("s"))).await;
    match take_snapshot().await {
        Ok(()) => return expect(false, "the snapshot was taken"),
        Err(vclib::Error::Fault(fault)) if fault.kind != FaultKind::NoPermission => {}
        Err(error) => return Err(error.into()),
    }
    // The refusal counts only if nothing else was its cause.
    scratch.task(client.start_reconfigure(&node.reference, None, &[DeviceChange::Detach(device)])).await?;
    Ok(take_snapshot().await?)
}

pub async fn restore_elsewhere(scratch: &Scratch<'_>, _: &ScratchVm) -> Verdict {
    let to = scratch.second_store()?;
    scratch.require_snapshots().await?;
    let source = ContentSource::Snapshot(scratch.snapshot(&scratch.disk(Form::CnsDisk).await?).await?);
    under_test(scratch.copy(source, Form::CnsDisk, to).await).map(drop)
}
