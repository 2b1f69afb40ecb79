use reqwest::Method;
use testbed::{DatastoreSpec, DiskMode, GIB, Power, VCenter, VCenterOptions};

use super::soap::{Session, object, reference};
use super::specs::attach;
use super::{DISK, OTHER_DISK, Site, vm_with_controller};

#[tokio::test]
async fn only_a_running_vm_locks_its_disks() {
    for Site { vcenter, session, vm, .. } in Site::both().await {
        let rival = vm_with_controller(&vcenter, "rival").await;
        vcenter.attach(&vm, DISK, DiskMode::IndependentPersistent).await;
        let attempts = async || {
            [
                session.extend_disk(DISK, 2 * GIB).await,
                session.transfer("Copy", DISK, OTHER_DISK).await,
                session.reconfigure(&rival, &attach(DISK, 0)).await,
            ]
        };
        let destructive = [session.delete_disk(DISK).await, session.transfer("Move", DISK, OTHER_DISK).await];
        for refused in attempts().await.into_iter().chain(destructive) {
            assert_eq!((refused.verdict(), refused.value("file")), ("FileLocked".into(), DISK.into()));
        }

        vcenter.set_power(&vm, Power::PoweredOff).await;
        assert_eq!(attempts().await.map(|outcome| outcome.verdict()), ["ok"; 3]);
        vcenter.detach(&rival, DISK).await;
        assert_eq!(session.delete_disk(DISK).await.verdict(), "ok");
        assert_eq!(session.delete_disk(DISK).await.verdict(), "FileNotFound");
    }
}

#[tokio::test]
async fn the_uuid_belongs_to_the_file() {
    const MOVED: &str = "[ds] kubevols/moved.vmdk";
    const CHOSEN: &str = "60 00 C2 9a bc de f0 12-34 56 78 9a bc de f0 12";
    for Site { vcenter, session, .. } in Site::both().await {
        let uuid_of = async |path| session.disk_uuid(path).await.value("returnval");
        let original = uuid_of(DISK).await;
        assert_eq!(
            original.replace([' ', '-'], "").to_lowercase(),
            vcenter.disk_file(DISK).await.unwrap().uuid
        );

        session.transfer("Move", DISK, MOVED).await;
        assert_eq!(session.disk_uuid(DISK).await.verdict(), "FileNotFound");
        session.transfer("Copy", MOVED, OTHER_DISK).await;
        assert_eq!([uuid_of(MOVED).await, uuid_of(OTHER_DISK).await], [original.as_str(); 2]);
        assert_eq!(vcenter.disk_file(OTHER_DISK).await.unwrap().disk_type, "preallocated");
        assert_eq!(session.transfer("Copy", MOVED, OTHER_DISK).await.verdict(), "FileAlreadyExists");

        session.on_disk("SetVirtualDiskUuid", OTHER_DISK, &format!("<uuid>{CHOSEN}</uuid>")).await;
        assert_eq!(uuid_of(OTHER_DISK).await, CHOSEN);
        session.create_disk(DISK, "thin", GIB).await;
        assert_ne!(uuid_of(DISK).await, original);
    }
}

#[tokio::test]
async fn a_new_disk_needs_its_folder_and_if_thick_its_space() {
    const NEW: &str = "[ds] new/a.vmdk";
    for Site { session, datastore, .. } in Site::both().await {
        assert_eq!(session.create_disk(NEW, "thin", GIB).await.verdict(), "FileNotFound");
        assert_eq!(session.make_directory("[ds] new/").await.verdict(), "ok");
        assert_eq!(session.make_directory("[ds] new").await.verdict(), "FileAlreadyExists");
        assert_eq!(session.create_disk(NEW, "preallocated", 11 * GIB).await.verdict(), "NoDiskSpace");
        assert_eq!(session.create_disk(OTHER_DISK, "thin", 11 * GIB).await.verdict(), "ok");
        assert_eq!(session.create_disk(NEW, "eagerZeroedThick", 4 * GIB).await.verdict(), "ok");
        assert_eq!(session.create_disk(NEW, "thin", GIB).await.verdict(), "FileAlreadyExists");
        assert_eq!(session.extend_disk(NEW, 11 * GIB).await.verdict(), "NoDiskSpace");
        assert_eq!(session.extend_disk(NEW, GIB).await.verdict(), "InvalidArgument");

        let free = async || session.read(&datastore.reference, "summary").await.value("freeSpace");
        assert_eq!(free().await, (6 * GIB).to_string());
        session.delete_disk(NEW).await;
        assert_eq!(free().await, (10 * GIB).to_string());
    }
}

#[tokio::test]
async fn both_spellings_of_a_vsan_folder_are_one() {
    const FRIENDLY: &str = "[vsan] kubevols/a.vmdk";
    for Site { vcenter, session, vm, .. } in Site::both().await {
        let vsan = vcenter.create_datastore(DatastoreSpec::named("vsan").vsan()).await;
        let capability = session.read(&vsan.reference, "capability").await;
        assert_eq!(capability.value("topLevelDirectoryCreateSupported"), "false");

        let namespaces = session.service("datastoreNamespaceManager");
        let datacenter = reference("datacenter", &session.datacenter);
        let url = format!("{datacenter}<namespaceUrl>{}kubevols</namespaceUrl>", vsan.url());
        let convert = async || session.call(&namespaces, "ConvertNamespacePathToUuidPath", &url).await;
        let name = reference("datastore", &vsan.reference) + "<displayName>kubevols</displayName>";
        let create = async || session.call(&namespaces, "CreateDirectory", &name).await;
        assert_eq!(convert().await.verdict(), "FileNotFound");
        let created = create().await.value("returnval");
        assert_eq!(create().await.verdict(), "FileAlreadyExists");
        assert_eq!(convert().await.value("returnval"), format!("ds://{created}"));

        let canonical = vsan.path(&format!("{}/a.vmdk", created.rsplit('/').next().unwrap()));
        assert_ne!(canonical, FRIENDLY);
        session.create_disk(FRIENDLY, "thin", GIB).await;
        let uuid_of = async |path| session.disk_uuid(path).await.value("returnval");
        assert_eq!(uuid_of(FRIENDLY).await, uuid_of(&canonical).await);
        session.reconfigure(&vm, &attach(FRIENDLY, 0)).await;
        assert_eq!(session.read(&vm.reference, "config.hardware.device").await.value("fileName"), canonical);
        assert_eq!(session.delete_disk(&canonical).await.verdict(), "FileLocked");
        assert_eq!(session.delete_disk(FRIENDLY).await.verdict(), "FileLocked");
    }
}

#[tokio::test]
async fn the_browser_and_the_descriptor_give_the_capacity() {
    const QUERY: &str = r#"<searchSpec><query xsi:type="VmDiskFileQuery"><details><diskType>0</diskType>
        <capacityKb>1</capacityKb><hardwareVersion>0</hardwareVersion></details></query>
        <matchPattern>a*.vmdk</matchPattern></searchSpec>"#;
    for Site { vcenter, session, datastore, .. } in Site::both().await {
        vcenter.create_disk(OTHER_DISK, 2 * GIB).await;
        let browser =
            object("HostDatastoreBrowser", &session.read(&datastore.reference, "browser").await.value("val"));
        let search = async |folder: &str| {
            session
                .run(
                    &browser,
                    "SearchDatastore_Task",
                    &format!("<datastorePath>{folder}</datastorePath>{QUERY}"),
                )
                .await
        };
        assert_eq!(search("[ds] kubevols").await.0.values("capacityKb"), ["1048576"]);
        assert_eq!(search("[ds] missing").await.verdict(), "FileNotFound");

        let datacenter = session.read(&session.datacenter, "name").await.value("val");
        let get = async |file: &str, cookie: &str| {
            let target = format!("/folder/kubevols/{file}?dcPath={datacenter}&dsName=ds");
            session.client.request(Method::GET, &target).header("Cookie", cookie).send().await.unwrap()
        };
        let descriptor = get("a.vmdk", &session.client.cookie).await.text().await.unwrap();
        assert!(descriptor.contains(r#"RW 2097152 VMFS "a-flat.vmdk""#), "{descriptor}");
        assert_eq!(get("missing.vmdk", &session.client.cookie).await.status(), 404);
        assert_eq!(get("a.vmdk", "").await.status(), 401);
    }
}

#[tokio::test]
async fn without_strict_storage_a_thick_disk_always_fits() {
    let vcenter = VCenter::start_with(VCenterOptions { strict_storage: false, ..Default::default() }).await;
    let session = Session::open(&vcenter).await;
    assert_eq!(session.create_disk("[LocalDS_0] a.vmdk", "preallocated", 9000 * GIB).await.verdict(), "ok");
}
