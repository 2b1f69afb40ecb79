//! Creating a volume as a copy of another.

use testbed::csi::proto::content_source::{Id, Type};
use testbed::csi::proto::{ContentSource, CreateVolumeRequest};
use testbed::*;
use tonic::Code;

use crate::support::*;

const ON_VMFS: (&str, &str) = ("datastore", "vmfs");

fn clone_of(source: &str, name: &str, size: u64) -> CreateVolumeRequest {
    let volume_content_source = Some(ContentSource { r#type: Some(Type::Volume(Id { id: source.into() })) });
    CreateVolumeRequest { volume_content_source, capacity_range: gib(size), ..claim(name, &[ON_VMFS]) }
}

async fn volume_files(vcenter: &VCenter) -> Vec<DiskFile> {
    vcenter.disk_files().await.into_iter().filter(|file| file.path.contains("kubevols")).collect()
}

#[tokio::test]
async fn a_clone_has_its_own_uuid_and_needs_a_detached_source() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let driver = bed.start_driver().await;
    let source = &driver
        .create(CreateVolumeRequest { capacity_range: gib(2), ..claim("pvc-1", &[ON_VMFS]) })
        .await
        .unwrap()
        .volume_id;
    let request = clone_of(source, "pvc-2", 3);
    let clone = driver.create(request.clone()).await.unwrap();
    assert_eq!(
        (clone.capacity_bytes as u64, &clone.content_source),
        (3 * GIB, &request.volume_content_source)
    );
    let file = vcenter.disk_file(&clone.volume_id).await.unwrap();
    assert!(file.bytes == 3 * GIB && file.disk_type == "thin" && file.first_class.is_some(), "{file:?}");

    let uuids =
        [driver.attach(source, vm).await.unwrap(), driver.attach(&clone.volume_id, vm).await.unwrap()];
    assert_ne!(uuids[0], uuids[1]);
    assert_eq!(driver.create(request).await.unwrap(), clone);
    assert_eq!(
        driver.create(clone_of(source, "pvc-3", 2)).await.unwrap_err().code(),
        Code::FailedPrecondition
    );
    assert_eq!(
        driver.create(clone_of("[vmfs] none.vmdk", "pvc-3", 2)).await.unwrap_err().code(),
        Code::NotFound
    );

    driver.detach(source, vm).await.unwrap();
    vcenter.add_rule(Rule::on("CopyVirtualDisk_Task").times(1).fault("NotImplemented"));
    assert_eq!(driver.create(clone_of(source, "pvc-3", 1)).await.unwrap().capacity_bytes as u64, 2 * GIB);
    assert_eq!(volume_files(vcenter).await.len(), 3);
    driver.process.wait_for_log("pvc-3.vmdk is thick and not thin").await;
}

#[tokio::test]
async fn a_process_killed_in_mid_clone_leaves_one_whole_copy() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let vcenter = &bed.vcenter;
    let source = vcenter.create_disk("[vmfs] old/data.vmdk", GIB).await;
    for (clones, stage) in (1..).zip([TaskKind::CopyDisk, TaskKind::ExtendDisk, TaskKind::MoveDisk]) {
        let (request, doomed) =
            (clone_of(&source.path, &format!("pvc-{clones}"), 2), bed.start_driver().await);
        vcenter.hold_tasks(stage).await;
        let kill = async {
            vcenter.wait_for_held_tasks(stage, 1).await;
            doomed.process.signal(Signal::SIGKILL);
        };
        tokio::join!(doomed.create(request.clone()), kill).0.unwrap_err();

        let (driver, watches) = (bed.start_driver().await, vcenter.count("ModifyListView"));
        let release = async {
            let is_following =
                |request: &Request| request.values("add").iter().any(|member| member.starts_with("task"));
            let follows = async || vcenter.requests_for("ModifyListView")[watches..].iter().any(is_following);
            eventually("the retry to wait for the task", follows, |follows| *follows).await;
            vcenter.release_tasks(stage).await;
        };
        tokio::join!(driver.create(request), release).0.unwrap();
        let files = volume_files(vcenter).await;
        assert!(
            files.len() == clones
                && files.iter().all(|file| file.bytes == 2 * GIB && file.uuid != source.uuid),
            "{files:?}"
        );
    }
}

#[tokio::test]
async fn an_interrupted_copy_neither_blocks_its_retry_nor_outlives_a_refusal() {
    let vmfs = DatastoreSpec::named("vmfs").free_bytes(3 * GIB / 2);
    let (bed, driver) =
        VolumeBed::builder().datastore(vmfs).node(storage_worker(1)).start_with_driver().await;
    let (vcenter, source) = (&bed.vcenter, bed.vcenter.create_disk("[vmfs] old/data.vmdk", GIB).await.path);
    let thick = |name| {
        let parameters = claim(name, &[ON_VMFS, ("diskformat", "zeroedthick")]).parameters;
        CreateVolumeRequest { parameters, ..clone_of(&source, name, 1) }
    };
    let interrupt = async |name| {
        vcenter.add_rule(Rule::on("SetVirtualDiskUuid").times(1).unavailable());
        assert_refused(driver.create(thick(name)).await, Code::Unavailable, &[]);
        assert!(volume_files(vcenter).await[0].path.ends_with(".partial.vmdk"));
    };

    interrupt("pvc-1").await;
    driver.delete(&driver.create(thick("pvc-1")).await.unwrap().volume_id).await.unwrap();

    interrupt("pvc-2").await;
    driver.attach(&source, &bed.vms[0]).await.unwrap();
    assert_refused(driver.create(thick("pvc-2")).await, Code::FailedPrecondition, &["wrk-1"]);
    assert_eq!(volume_files(vcenter).await, []);
}

#[tokio::test]
async fn a_copy_that_a_late_rename_has_named_too_early_still_gets_its_uuid_and_its_size() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let (vcenter, driver) = (&bed.vcenter, bed.start_driver().await);
    let source = vcenter.create_disk("[vmfs] old/data.vmdk", GIB).await;
    let request = clone_of(&source.path, "pvc-1", 2);
    let late = vcenter.add_rule(Rule::on("MoveVirtualDisk_Task").times(1).arrive_late());
    assert_refused(driver.create(request.clone()).await, Code::Unavailable, &[]);
    vcenter.add_rule(Rule::on("SetVirtualDiskUuid").times(1).fault("SystemError"));
    assert_refused(driver.create(request.clone()).await, Code::Unavailable, &["SystemError"]);
    vcenter.deliver_late_requests(late).await;
    let is_renamed = |files: &Vec<DiskFile>| files.iter().any(|file| file.path.ends_with("pvc-1.vmdk"));
    eventually("the rename", async || volume_files(vcenter).await, is_renamed).await;

    let file = vcenter.disk_file(&driver.create(request).await.unwrap().volume_id).await.unwrap();
    assert!(file.uuid != source.uuid && file.bytes == 2 * GIB, "{file:?}");
}
