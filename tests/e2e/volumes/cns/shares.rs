//! vSAN file shares, for claims that several Nodes use at once.

use testbed::csi::proto::volume_capability::{AccessMode, AccessType, Mode};
use testbed::csi::proto::*;
use testbed::*;
use tonic::Code;

use super::scene::*;
use crate::support::*;

fn shared(mode: Mode) -> VolumeCapability {
    VolumeCapability { access_mode: Some(AccessMode { mode: mode.into() }), ..filesystem("ext4") }
}

fn share(name: &str, mode: Mode) -> CreateVolumeRequest {
    CreateVolumeRequest { volume_capabilities: vec![shared(mode)], ..claim(name, &[]) }
}

async fn enable_file_service(bed: &VolumeBed) {
    bed.vcenter.enable_file_service("DC0_C0", bed.datastore("red")).await;
    for privilege in documented_share_privileges() {
        bed.vcenter.grant(&bed.vcenter.find("DC0_C0").await, &privilege).await;
    }
}

#[tokio::test]
async fn a_share_gets_the_configs_rules_and_is_published_on_many_nodes_without_a_change_to_any() {
    let rules =
        "[NetPermissions \"office\"]\nips = 10.20.0.0/16\npermissions = READ_ONLY\nrootsquash = true\n";
    let (bed, driver) = builder().config(rules).start_with_driver().await;
    let VolumeBed { cluster, vcenter, vms, .. } = &bed;
    let request = share("pvc-1", Mode::MultiNodeMultiWriter);
    assert_refused(driver.create(request.clone()).await, Code::FailedPrecondition, &["red", "file service"]);
    enable_file_service(&bed).await;
    let volume = driver.create(request.clone()).await.unwrap();
    assert_eq!(
        (&driver.create(request).await.unwrap(), &*volume.volume_context["type"]),
        (&volume, "vSphere CNS File Volume")
    );
    let handle = &volume.volume_id;
    let stored = vcenter.cns_volume(handle).await.unwrap();
    let rule =
        NetPermission { ips: "10.20.0.0/16".into(), permissions: "READ_ONLY".into(), allow_root: false };
    assert!(handle.starts_with("file:") && stored.net_permissions == [rule], "{stored:?}");

    cluster.create_csi_pv("shared", DRIVER, handle).await;
    for vm in vms {
        let volume_capability = Some(shared(Mode::MultiNodeMultiWriter));
        let request = ControllerPublishVolumeRequest {
            volume_id: handle.clone(),
            node_id: vm.uuid.clone(),
            volume_capability,
            ..Default::default()
        };
        let context =
            driver.client().controller_publish_volume(request).await.unwrap().into_inner().publish_context;
        assert_eq!(context.get("Nfsv4AccessPoint"), stored.access_point.as_ref());
        cluster.create_attachment(TestAttachment::new(DRIVER, "shared", &vm.name)).await;
    }
    assert_eq!(driver.list().await.unwrap()[handle].len(), 2);
    driver.detach(handle, &vms[0]).await.unwrap();
    assert_eq!(vcenter.count(RECONFIGURE), 0);

    let growth = ControllerExpandVolumeRequest { volume_id: handle.clone(), capacity_range: gib(2) };
    assert!(
        !driver.client().controller_expand_volume(growth).await.unwrap().into_inner().node_expansion_required
    );
    assert_eq!(vcenter.cns_volume(handle).await.unwrap().bytes, 2 * GIB);
    for _ in 0..2 {
        driver.delete(handle).await.unwrap();
    }
    assert_eq!(vcenter.cns_volumes().await, []);
}

#[tokio::test]
async fn what_a_share_cannot_do_is_refused() {
    let (bed, driver) = builder().start_with_driver().await;
    enable_file_service(&bed).await;
    let handle = &driver.create(share("pvc-1", Mode::MultiNodeReaderOnly)).await.unwrap().volume_id;
    assert_refused(driver.create(claim("pvc-1", &[])).await, Code::AlreadyExists, &["is a file share"]);
    assert_refused(driver.snapshot("nightly", handle).await, Code::InvalidArgument, &["have snapshots"]);
    assert_refused(driver.create(clone("copy", handle, 1, &[])).await, Code::InvalidArgument, &["be cloned"]);
    let raw = VolumeCapability {
        access_type: Some(AccessType::Block(Empty {})),
        ..shared(Mode::MultiNodeMultiWriter)
    };
    let raw = CreateVolumeRequest { volume_capabilities: vec![raw], ..claim("raw", &[]) };
    assert_refused(driver.create(raw).await, Code::InvalidArgument, &["raw block"]);
    assert_refused(
        driver.attach(&format!("file:{UNKNOWN_ID}"), &bed.vms[0]).await,
        Code::NotFound,
        &["no file share"],
    );
}

#[tokio::test]
async fn a_share_that_another_claim_or_cluster_uses_is_not_deleted() {
    let (bed, driver) = builder().start_with_driver().await;
    enable_file_service(&bed).await;
    let (VolumeBed { cluster, vcenter, .. }, spec) =
        (&bed, || CnsVolumeSpec::share("a", bed.datastore("red")));
    let twice = &vcenter.create_cns_volume(spec()).await.id;
    for (pv, phase) in [("going", "Released"), ("staying", "Bound")] {
        cluster.create_csi_pv(pv, DRIVER, twice).await;
        cluster.set_claim(pv, &format!("shop/{pv}"), phase).await;
    }
    assert_refused(driver.delete(twice).await, Code::FailedPrecondition, &["shop/staying"]);
    let abroad =
        vcenter.create_cns_volume(spec().entity(CnsEntity::pv("theirs").of_cluster("another"))).await.id;
    assert_refused(driver.delete(&abroad).await, Code::FailedPrecondition, &["\"another\""]);
    assert_eq!(vcenter.cns_volumes().await.len(), 2);
}
