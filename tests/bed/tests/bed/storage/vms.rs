use testbed::{DatastoreSpec, DiskMode, GIB, ScsiKind, VmSpec};

use super::soap::{object, reference};
use super::specs::{DiskChange, add_controller, new_controller_key};
use super::{DISK, OTHER_DISK, Site};

#[tokio::test]
async fn a_dummy_vm_makes_a_disk_outside_its_folder() {
    const INLINE: &str = r#"(("stripeWidth" i2))"#;
    for Site { vcenter, session, vm, .. } in Site::both().await {
        vcenter.create_datastore(DatastoreSpec::named("vsan").vsan()).await;
        session.make_directory("[vsan] kubevols").await;
        let policy = vcenter.create_policy("gold", &[]).await;
        let create = |path, unit, profile: &str| {
            let profile =
                &format!(r#"<profile xsi:type="VirtualMachineDefinedProfileSpec">{profile}</profile>"#);
            let (file_operation, controller) = (Some("create"), new_controller_key(0));
            DiskChange { file_operation, controller, bytes: GIB, profile, ..DiskChange::add(path, unit) }
                .xml()
        };
        let inline = format!(
            "<profileId/><profileData><extensionKey>com.vmware.vim.sps</extensionKey>
            <objectData>{INLINE}</objectData></profileData>"
        );
        let folder = object("Folder", &session.read(&session.datacenter, "vmFolder").await.value("val"));
        let pool = object("ResourcePool", &session.read(&vm.reference, "resourcePool").await.value("val"));
        let fields = format!(
            "<config><name>dummy-1</name><annotation>ours</annotation><files><vmPathName>[vsan]</vmPathName></files>
            {}{}{}</config>{}",
            add_controller(0),
            create("[vsan] kubevols/kept.vmdk", 0, &inline),
            create(OTHER_DISK, 1, &format!("<profileId>{policy}</profileId>")),
            reference("pool", &pool),
        );
        let created = session.run(&folder, "CreateVM_Task", &fields).await.value("result");
        assert_eq!(session.run(&folder, "CreateVM_Task", &fields).await.verdict(), "DuplicateName");
        let child = reference("entity", &folder) + "<name>dummy-1</name>";
        assert_eq!(
            session.call(&session.service("searchIndex"), "FindChild", &child).await.value("returnval"),
            created
        );
        let dummy = vcenter.vms_named("dummy").await.remove(0);
        assert_eq!(vcenter.annotation(&dummy).await, "ours");
        assert_eq!(vcenter.disk_file(OTHER_DISK).await.unwrap().policy.unwrap(), "gold");

        session.reconfigure(&dummy, &DiskChange::of_first("remove", "").xml()).await;
        assert_eq!(session.run(&dummy.reference, "Destroy_Task", "").await.verdict(), "ok");
        assert!(vcenter.vms_named("dummy").await.is_empty());
        let left: Vec<_> = vcenter.disk_files().await.into_iter().map(|file| file.profile_data).collect();
        assert_eq!(left, [None, Some(INLINE.into())]);
        assert_eq!(session.run(&vm.reference, "Destroy_Task", "").await.verdict(), "InvalidPowerState");
    }
}

#[tokio::test]
async fn a_vm_can_have_a_boot_disk_and_disk_uuids() {
    let Site { vcenter, session, vm: bare, .. } = Site::start().await;
    vcenter.fill_stock_datastores().await;
    let vm = vcenter.create_vm(VmSpec::named("full").boot_disk(ScsiKind::LsiLogic).enable_disk_uuid()).await;
    let boot = vcenter.disks(&vm).await.remove(0);
    assert_eq!(
        (boot.path.as_str(), boot.controller.kind),
        ("[LocalDS_0] full/full.vmdk", ScsiKind::LsiLogic)
    );
    for (vm, enabled) in [(vm, "true"), (bare, "false")] {
        assert_eq!(session.read(&vm.reference, "config.flags.diskUuidEnabled").await.value("val"), enabled);
    }
}

#[tokio::test]
async fn watchers_see_a_disk_move_and_keep_its_uuid() {
    const MOVED: &str = "[red] worker/worker_1.vmdk";
    let Site { vcenter, session, vm, .. } = Site::start().await;
    vcenter.create_datastore(DatastoreSpec::named("red")).await;
    session.client.watch(&vm, &["config.hardware.device"]).await;
    vcenter.attach(&vm, DISK, DiskMode::IndependentPersistent).await;
    let before = session.client.next_update().await;
    assert_eq!(before.values("fileName"), [DISK]);

    vcenter.storage_vmotion(&vm, DISK, MOVED).await;
    let after = session.client.next_update().await;
    assert_eq!(after.values("fileName"), [MOVED]);
    assert_eq!(after.values("uuid"), before.values("uuid"));
    assert_eq!(session.disk_uuid(DISK).await.verdict(), "FileNotFound");
    vcenter.relocate(&vm, "DC0_C0_H1").await;
    assert_eq!(vcenter.disks(&vm).await[0].path, MOVED);
}

#[tokio::test]
async fn a_snapshot_puts_only_dependent_disks_on_deltas() {
    const DELTAS: [&str; 2] = ["[ds] kubevols/a-000001.vmdk", "[ds] kubevols/a-000002.vmdk"];
    let Site { vcenter, session, vm, .. } = Site::start().await;
    vcenter.create_disk(OTHER_DISK, GIB).await;
    vcenter.attach(&vm, DISK, DiskMode::Persistent).await;
    vcenter.attach(&vm, OTHER_DISK, DiskMode::IndependentPersistent).await;
    let plain = vcenter.disks(&vm).await;
    vcenter.snapshot(&vm, "monday").await;
    vcenter.snapshot(&vm, "tuesday").await;

    let devices = session.read(&vm.reference, "config.hardware.device").await;
    assert_eq!(devices.0.values("fileName"), [DELTAS[1], DELTAS[0], DISK, OTHER_DISK]);
    assert_eq!(
        session.read(&vm.reference, "snapshot").await.0.values("name"),
        ["snapshot", "monday", "tuesday"]
    );
    assert_eq!(session.delete_disk(DISK).await.verdict(), "FileLocked");
    let growth = DiskChange { bytes: 2 * GIB, ..DiskChange::of_first("edit", DELTAS[1]) }.xml();
    assert_eq!(session.reconfigure(&vm, &growth).await.verdict(), "InvalidDeviceSpec");

    vcenter.remove_snapshots(&vm).await;
    assert_eq!((vcenter.disks(&vm).await, vcenter.disk_files().await.len()), (plain, 2));
}
