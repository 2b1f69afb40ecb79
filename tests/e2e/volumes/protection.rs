//! Growth, clones, and protection from a VM's deletion.

use testbed::csi::proto::content_source::{Id, Type};
use testbed::csi::proto::*;
use testbed::*;
use tonic::{Code, Status};

use crate::support::*;

const ON_VMFS: (&str, &str) = ("datastore", "vmfs");

async fn scene() -> (Cluster, VCenter, Vm, ControllerCommand) {
    let (cluster, vcenter) = storage_bed().await;
    let vm = join(&cluster, &vcenter, storage_worker(1)).await;
    vcenter.create_datastore(DatastoreSpec::named("vmfs")).await;
    let command = controller(&cluster, vcenter.ini());
    (cluster, vcenter, vm, command)
}

fn gib(count: u64) -> Option<CapacityRange> {
    Some(CapacityRange { required_bytes: (count * GIB) as i64, limit_bytes: 0 })
}

async fn grow(driver: &Driver, handle: &str, size: u64) -> Result<u64, Status> {
    let request = ControllerExpandVolumeRequest { volume_id: handle.into(), capacity_range: gib(size) };
    let reply = driver.client().controller_expand_volume(request).await?.into_inner();
    assert!(reply.node_expansion_required);
    Ok(reply.capacity_bytes as u64 / GIB)
}

fn clone_of(source: &str, name: &str, size: u64) -> CreateVolumeRequest {
    let volume_content_source = Some(ContentSource { r#type: Some(Type::Volume(Id { id: source.into() })) });
    CreateVolumeRequest { volume_content_source, capacity_range: gib(size), ..claim(name, &[ON_VMFS]) }
}

async fn volume_files(vcenter: &VCenter) -> Vec<DiskFile> {
    vcenter.disk_files().await.into_iter().filter(|file| file.path.contains("kubevols")).collect()
}

#[tokio::test]
async fn a_disk_grows_attached_or_not_and_never_shrinks() {
    let (_cluster, vcenter, vm, command) = scene().await;
    let driver = Driver::start(&command).await;
    let handle = &driver.create(claim("pvc-1", &[ON_VMFS])).await.unwrap().volume_id;
    assert_eq!([grow(&driver, handle, 2).await.unwrap(), grow(&driver, handle, 1).await.unwrap()], [2, 2]);

    driver.attach(handle, &vm).await.unwrap();
    let before = vcenter.disks(&vm).await.remove(1);
    assert_eq!([grow(&driver, handle, 3).await.unwrap(), grow(&driver, handle, 2).await.unwrap()], [3, 3]);
    assert_eq!(vcenter.disks(&vm).await[1], AttachedDisk { bytes: 3 * GIB, ..before });
    assert_eq!(vcenter.disk_file(handle).await.unwrap().bytes, 3 * GIB);

    assert_eq!(grow(&driver, "[vmfs] none.vmdk", 1).await.unwrap_err().code(), Code::NotFound);
    assert_eq!(grow(&driver, handle, 1 << 20).await.unwrap_err().code(), Code::OutOfRange);
}

#[tokio::test]
async fn a_disk_under_the_snapshot_of_a_stopped_vm_is_not_grown() {
    let (_cluster, vcenter, vm, command) = scene().await;
    let handle = &vcenter.create_disk("[vmfs] old/data.vmdk", GIB).await.path;
    vcenter.attach(&vm, handle, DiskMode::Persistent).await;
    vcenter.snapshot(&vm, "nightly").await;
    vcenter.set_power(&vm, Power::PoweredOff).await;
    let refusal = grow(&Driver::start(&command).await, handle, 2).await.unwrap_err();
    assert!(refusal.code() == Code::FailedPrecondition && refusal.message().contains("nightly"), "{refusal}");
    assert_eq!(vcenter.disk_file(handle).await.unwrap().bytes, GIB);
}

#[tokio::test]
async fn a_clone_has_its_own_uuid_and_needs_a_detached_source() {
    let (_cluster, vcenter, vm, command) = scene().await;
    let driver = Driver::start(&command).await;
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
        [driver.attach(source, &vm).await.unwrap(), driver.attach(&clone.volume_id, &vm).await.unwrap()];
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

    driver.detach(source, &vm).await.unwrap();
    vcenter.add_rule(Rule::on("CopyVirtualDisk_Task").times(1).fault("NotImplemented"));
    assert_eq!(driver.create(clone_of(source, "pvc-3", 1)).await.unwrap().capacity_bytes as u64, 2 * GIB);
    assert_eq!(volume_files(&vcenter).await.len(), 3);
}

#[tokio::test]
async fn a_process_killed_in_mid_clone_leaves_one_whole_copy() {
    let (_cluster, vcenter, _, command) = scene().await;
    let source = vcenter.create_disk("[vmfs] old/data.vmdk", GIB).await;
    for (clones, stage) in (1..).zip([TaskKind::CopyDisk, TaskKind::ExtendDisk, TaskKind::MoveDisk]) {
        let (request, doomed) =
            (clone_of(&source.path, &format!("pvc-{clones}"), 2), Driver::start(&command).await);
        vcenter.hold_tasks(stage).await;
        let kill = async {
            vcenter.wait_for_held_tasks(stage, 1).await;
            doomed.process.signal(Signal::SIGKILL);
        };
        tokio::join!(doomed.create(request.clone()), kill).0.unwrap_err();

        let (driver, watches) = (Driver::start(&command).await, vcenter.count("ModifyListView"));
        let release = async {
            let is_following =
                |request: &Request| request.values("add").iter().any(|member| member.starts_with("task"));
            let follows = async || vcenter.requests_for("ModifyListView")[watches..].iter().any(is_following);
            eventually("the retry to wait for the task", follows, |follows| *follows).await;
            vcenter.release_tasks(stage).await;
        };
        tokio::join!(driver.create(request), release).0.unwrap();
        let files = volume_files(&vcenter).await;
        assert!(
            files.len() == clones
                && files.iter().all(|file| file.bytes == 2 * GIB && file.uuid != source.uuid),
            "{files:?}"
        );
    }
}

#[tokio::test]
async fn a_protected_disk_outlives_its_vm_and_is_deleted_through_the_catalogue() {
    let (cluster, vcenter, vm, command) = scene().await;
    let driver = Driver::start(&command).await;
    let kept = driver.create(claim("pvc-1", &[ON_VMFS])).await.unwrap().volume_id;
    let opted_out =
        driver.create(claim("pvc-2", &[ON_VMFS, ("keepAfterDeleteVm", "false")])).await.unwrap().volume_id;
    let old = vcenter.create_disk("[vmfs] old disks/a&b.vmdk", GIB).await.path;
    for handle in [&kept, &opted_out, &old] {
        driver.attach(handle, &vm).await.unwrap();
    }
    for _ in 0..2 {
        let mut protect = tokio::process::Command::new(BINARY);
        protect.args(["volume", "protect", &old, "--cloud-config"]).arg(driver.process.config_path());
        let output = protect.arg("--kubeconfig").arg(cluster.admin_kubeconfig()).output().await.unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), format!("{old} is protected\n"), "{output:?}");
    }

    vcenter.destroy(&vm).await;
    assert!(vcenter.disk_file(&opted_out).await.is_none() && vcenter.disk_file(&old).await.is_some());
    assert!(vcenter.disk_file(&kept).await.unwrap().first_class.unwrap().keep_after_delete_vm);
    driver.detach(&kept, &vm).await.unwrap();
    eventually("the deletion", async || driver.delete(&kept).await, Result::is_ok).await.unwrap();
    assert!(vcenter.disk_file(&kept).await.is_none());
    assert_eq!([vcenter.count("DeleteVStorageObject_Task"), vcenter.count("DeleteVirtualDisk_Task")], [1, 0]);
}

#[tokio::test]
async fn a_disk_that_cannot_be_protected_works_and_its_claim_is_warned() {
    let (cluster, vcenter, vm, command) = scene().await;
    let driver = Driver::start(&command).await;
    vcenter.add_rule(Rule::on("RegisterDisk").fault("NoPermission"));
    let names =
        [("csi.storage.k8s.io/pvc/name", "ledger"), ("csi.storage.k8s.io/pvc/namespace", "default"), ON_VMFS];
    let handle = &driver.create(claim("pvc-1", &names)).await.unwrap().volume_id;
    let events = kube::Api::<k8s_openapi::api::core::v1::Event>::namespaced(cluster.client(), "default");
    let about_claim = kube::api::ListParams::default().fields("involvedObject.name=ledger");
    let seen = eventually(
        "the warning",
        async || events.list(&about_claim).await.unwrap().items,
        |it| !it.is_empty(),
    )
    .await;
    assert!(seen[0].message.as_ref().unwrap().contains("deletes it too"), "{seen:?}");

    driver.attach(handle, &vm).await.unwrap();
    driver.detach(handle, &vm).await.unwrap();
    driver.delete(handle).await.unwrap();
    assert!(vcenter.disk_file(handle).await.is_none());
}

#[tokio::test]
async fn a_handle_of_vmwares_own_driver_is_refused_and_never_reported_done() {
    let (_cluster, _vcenter, vm, command) = scene().await;
    let driver = Driver::start(&command.flag("--csi-driver-name=csi.vsphere.vmware.com")).await;
    for handle in ["7d3c9a61-20be-4f85-a1c4-02005e10c0de", "file:7d3c9a61-20be-4f85-a1c4-02005e10c0de"] {
        let (attach, growth) =
            (driver.attach(handle, &vm).await.map(drop), grow(&driver, handle, 2).await.map(drop));
        for answer in [attach, growth, driver.detach(handle, &vm).await, driver.delete(handle).await] {
            assert!(answer.unwrap_err().message().contains("not served"));
        }
    }
}

#[tokio::test]
async fn a_disk_is_attached_under_its_policy_and_without_one_that_is_gone() {
    let (_cluster, vcenter, vm, command) = scene().await;
    let gold = vcenter.create_policy("gold", &[]).await;
    let driver = Driver::start(&command).await;
    for (policy, sent) in [("gold", vec![gold]), ("renamed", vec![])] {
        let request = ControllerPublishVolumeRequest {
            volume_id: vcenter.create_disk(&format!("[vmfs] old/{policy}.vmdk"), GIB).await.path,
            node_id: vm.uuid.clone(),
            volume_capability: Some(filesystem("")),
            volume_context: [("storagepolicyname".into(), policy.into())].into(),
            readonly: false,
        };
        driver.client().controller_publish_volume(request).await.unwrap();
        assert_eq!(vcenter.requests_for("ReconfigVM_Task").pop().unwrap().values("profileId"), sent);
    }
}

#[tokio::test]
async fn a_name_that_finds_no_vm_is_no_proof_while_a_stopped_vm_has_the_disk() {
    let (_cluster, vcenter, _, command) = scene().await;
    let stopped = vcenter
        .create_vm(VmSpec::named("retired").boot_disk(ScsiKind::Pvscsi).power(Power::PoweredOff))
        .await;
    let handle = vcenter.create_disk("[vmfs] old/data.vmdk", GIB).await.path;
    vcenter.attach(&stopped, &handle, DiskMode::IndependentPersistent).await;
    let driver = Driver::start(&command).await;
    let by_name = ControllerUnpublishVolumeRequest { volume_id: handle.clone(), node_id: "wrk-9".into() };
    assert_refused(
        driver.client().controller_unpublish_volume(by_name.clone()).await,
        Code::Unavailable,
        &["by its UUID"],
    );

    driver.detach(&handle, &stopped).await.unwrap();
    driver.client().controller_unpublish_volume(by_name).await.unwrap();
}

#[tokio::test]
async fn a_copy_that_carries_its_originals_id_is_deleted_as_a_file() {
    let (_cluster, vcenter, _, command) = scene().await;
    let driver = Driver::start(&command).await;
    let original = driver.create(claim("pvc-1", &[ON_VMFS])).await.unwrap().volume_id;
    let id = vcenter.disk_file(&original).await.unwrap().first_class.unwrap().id;
    let copy = vcenter.create_disk("[vmfs] old/copy.vmdk", GIB).await.path;
    vcenter.add_rule(
        Rule::on("RegisterDisk").reply(Reply::fault("AlreadyExists", &format!("<name>{id}</name>"))),
    );
    driver.delete(&copy).await.unwrap();
    assert!(vcenter.disk_file(&copy).await.is_none() && vcenter.disk_file(&original).await.is_some());
}

#[tokio::test]
async fn a_moved_disk_is_known_by_its_uuid_whatever_has_become_of_its_old_place() {
    let (cluster, vcenter, vm, command) = scene().await;
    let old = vcenter.create_datastore(DatastoreSpec::named("old")).await;
    let driver = Driver::start(&command).await;
    let handle = &vcenter.create_disk("[old] kubevols/data.vmdk", GIB).await.path;
    let uuid = driver.attach(handle, &vm).await.unwrap();
    cluster.create_csi_pv("data", DRIVER, handle).await;
    cluster.create_attachment(TestAttachment::new(DRIVER, "data", "wrk-1").metadata("diskUUID", &uuid)).await;
    cluster.create_csi_pv("namesake", DRIVER, "[elsewhere] wrk-1/wrk-1_1.vmdk").await;
    let moved = vcenter.storage_vmotion(&vm, handle, "[vmfs] wrk-1/wrk-1_1.vmdk").await;

    let answer = format!(
        r#"<QueryVirtualDiskUuidResponse xmlns="urn:vim25"><returnval>{uuid}</returnval></QueryVirtualDiskUuidResponse>"#
    );
    let left_behind = vcenter.add_rule(Rule::on("QueryVirtualDiskUuid").reply(Reply::soap(&answer)));
    assert_refused(driver.detach(handle, &vm).await, Code::FailedPrecondition, &[&moved, "stale file"]);
    vcenter.remove_rule(left_behind);

    vcenter.set_accessible(&old, false).await;
    driver.detach(handle, &vm).await.unwrap();
    assert_eq!(vcenter.disks(&vm).await.len(), 1);
    driver.delete(handle).await.unwrap();
    assert!(vcenter.disk_file(&moved).await.is_none());
}
