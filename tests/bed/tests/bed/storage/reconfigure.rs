use testbed::{DatastoreSpec, DiskMode, GIB, ScsiKind, VCenterOptions};

use super::specs::{DiskChange, add_controller, attach, new_controller_key};
use super::{DISK, OTHER_DISK, Site};

#[tokio::test]
async fn one_bad_device_fails_the_whole_spec() {
    const CREATED: &str = "[ds] kubevols/created.vmdk";
    const MISSING: &str = "[ds] kubevols/missing.vmdk";
    for Site { vcenter, session, vm, .. } in Site::both().await {
        vcenter.create_datastore(DatastoreSpec::named("far").hosts(&[])).await;
        let unmounted = vcenter.create_disk("[far] kubevols/a.vmdk", GIB).await.path;
        let good =
            DiskChange { file_operation: Some("create"), bytes: GIB, ..DiskChange::add(CREATED, 0) }.xml();
        let version = session.change_version(&vm).await;
        for bad in [
            attach(DISK, 7),
            attach(DISK, 16),
            attach(&unmounted, 1),
            DiskChange { key: -9, ..DiskChange::add(DISK, 0) }.xml(),
            DiskChange { key: -1, ..DiskChange::add(DISK, 1) }.xml(),
            DiskChange { controller: 1001, ..DiskChange::add(DISK, 1) }.xml(),
            DiskChange { key: 2005, ..DiskChange::of_first("remove", DISK) }.xml(),
            add_controller(0),
            add_controller(4),
        ] {
            let refused = session.reconfigure(&vm, &format!("{good}{bad}")).await;
            assert_eq!(
                [refused.verdict(), refused.value("deviceIndex")],
                ["InvalidDeviceSpec", "1"],
                "{bad}"
            );
        }
        let refused = session.reconfigure(&vm, &format!("{good}{}", attach(MISSING, 1))).await;
        assert_eq!([refused.verdict(), refused.value("file")], ["FileNotFound", MISSING]);
        assert_eq!((vcenter.disks(&vm).await, vcenter.disk_file(CREATED).await), (vec![], None));
        assert_eq!(session.change_version(&vm).await, version);

        assert_eq!(session.reconfigure(&vm, &(good + &attach(DISK, 15))).await.verdict(), "ok");
        assert_eq!(vcenter.disks(&vm).await.len(), 2);
    }
}

#[tokio::test]
async fn a_controller_and_its_disk_come_in_one_spec() {
    let Site { vcenter, session, vm, .. } = Site::start().await;
    vcenter.add_controller(&vm, ScsiKind::LsiLogicSas).await;
    let disk = DiskChange { controller: new_controller_key(3), ..DiskChange::add(DISK, 8) }.xml();
    session.reconfigure(&vm, &(add_controller(2) + &add_controller(3) + &disk)).await;

    let kinds: Vec<_> = vcenter.controllers(&vm).await.iter().map(|controller| controller.kind).collect();
    assert_eq!(kinds, [ScsiKind::Pvscsi, ScsiKind::LsiLogicSas, ScsiKind::Pvscsi, ScsiKind::Pvscsi]);
    let disk = vcenter.disks(&vm).await.remove(0);
    assert_eq!((disk.controller.bus, disk.unit, disk.mode), (3, 8, DiskMode::IndependentPersistent));
    assert_eq!((disk.bytes, disk.uuid), (GIB, vcenter.disk_file(DISK).await.unwrap().uuid));
}

#[tokio::test]
async fn every_reconfigure_outdates_the_change_version() {
    let Site { vcenter, session, vm, .. } = Site::start().await;
    vcenter.create_disk(OTHER_DISK, GIB).await;
    let first = session.change_version(&vm).await;
    assert_eq!(session.reconfigure(&vm, &format!("{first}{}", attach(DISK, 0))).await.verdict(), "ok");
    assert_eq!(
        session.reconfigure(&vm, &(first + &attach(OTHER_DISK, 1))).await.verdict(),
        "ConcurrentAccess"
    );

    let second = session.change_version(&vm).await;
    vcenter.set_annotation(&vm, "edited").await;
    assert_eq!(
        session.reconfigure(&vm, &(second + &attach(OTHER_DISK, 1))).await.verdict(),
        "ConcurrentAccess"
    );
    assert_eq!(vcenter.disks(&vm).await.len(), 1);
}

#[tokio::test]
async fn an_edit_grows_the_file_and_only_a_file_operation_deletes_it() {
    let Site { vcenter, session, vm, .. } = Site::start().await;
    let resize = async |bytes| {
        session
            .reconfigure(&vm, &DiskChange { bytes, ..DiskChange::of_first("edit", DISK) }.xml())
            .await
            .verdict()
    };
    session.reconfigure(&vm, &attach(DISK, 0)).await;
    assert_eq!([resize(3 * GIB).await, resize(2 * GIB).await], ["ok", "InvalidDeviceSpec"]);
    assert_eq!(vcenter.disks(&vm).await[0].bytes, 3 * GIB);

    let removal = DiskChange::of_first("remove", DISK);
    session.reconfigure(&vm, &removal.xml()).await;
    assert_eq!((vcenter.disks(&vm).await, vcenter.disk_file(DISK).await.unwrap().bytes), (vec![], 3 * GIB));
    session.reconfigure(&vm, &attach(DISK, 0)).await;
    session.reconfigure(&vm, &DiskChange { file_operation: Some("destroy"), ..removal }.xml()).await;
    assert_eq!(vcenter.disk_file(DISK).await, None);
}

#[tokio::test]
async fn the_simulators_own_vm_takes_several_disks_beside_its_first() {
    let Site { vcenter, session, mut vm, .. } =
        Site::start_with(VCenterOptions { stock_vms: 1, ..Default::default() }).await;
    vm.reference = vcenter.find("DC0_C0_RP0_VM0").await;
    vcenter.create_disk(OTHER_DISK, GIB).await;
    for (path, unit, verdict) in [(DISK, 0, "InvalidDeviceSpec"), (DISK, 1, "ok"), (OTHER_DISK, 2, "ok")] {
        assert_eq!(session.reconfigure(&vm, &attach(path, unit)).await.verdict(), verdict, "unit {unit}");
    }
    let disks = vcenter.disks(&vm).await;
    assert_eq!(Vec::from_iter(disks.iter().map(|disk| disk.unit)), [0, 1, 2]);
    assert_eq!(vcenter.disk_file(&disks[0].path).await.unwrap().bytes, 10 * GIB);
}

#[tokio::test]
async fn a_vm_on_a_lost_host_is_disconnected_and_takes_no_change() {
    let Site { vcenter, session, vm, .. } = Site::start().await;
    for (is_connected, state, verdict) in
        [(false, "disconnected", "HostNotConnected"), (true, "connected", "ok")]
    {
        vcenter.set_host_connected("DC0_C0_H0", is_connected).await;
        assert_eq!(session.read(&vm.reference, "runtime.connectionState").await.value("val"), state);
        assert_eq!(session.reconfigure(&vm, &attach(DISK, 0)).await.verdict(), verdict);
    }
}
