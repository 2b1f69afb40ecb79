use testbed::{DatastoreSpec, DiskMode, GIB, Mount, VCenter, VCenterOptions, VmSpec};

use super::soap::reference;
use super::specs::attach;
use super::{DISK, Site};

#[tokio::test]
async fn a_datacenter_lists_its_datastores_with_their_ancestors() {
    let paths = ["name", "parent", "summary", "host", "browser", "capability"];
    let paths = paths.map(|path| format!("<pathSet>{path}</pathSet>")).concat();
    let properties = format!(
        "<propSet><type>Datastore</type>{paths}</propSet>
        <propSet><type>ManagedEntity</type><pathSet>name</pathSet></propSet>"
    );
    for Site { vcenter, session, .. } in Site::both().await {
        vcenter
            .create_datastore(DatastoreSpec::named("blue").vsan().in_folder("tier").in_cluster("pool"))
            .await;
        vcenter.fill_stock_datastores().await;
        let objects = format!(
            r#"{}<skip>true</skip><selectSet xsi:type="TraversalSpec"><type>Datacenter</type><path>datastore</path>
            <selectSet xsi:type="TraversalSpec"><name>up</name><type>ManagedEntity</type><path>parent</path>
            <selectSet><name>up</name></selectSet></selectSet></selectSet>"#,
            reference("obj", &session.datacenter)
        );
        let reply = session.retrieve(&properties, &objects).await.0;
        assert_eq!(reply.values("missingSet").len(), 0);
        assert_eq!(reply.values("type"), ["OTHER", "VMFS", "vsan"]);
        assert_eq!(reply.values("freeSpace"), [0, 10 * GIB, 100 * GIB].map(|bytes| bytes.to_string()));
        assert!(["pool", "tier"].iter().all(|name| reply.values("val").contains(&name.to_string())));
    }
}

#[tokio::test]
async fn the_state_of_a_datastore_shows_and_has_its_effect() {
    let Site { vcenter, session, datastore, vm } = Site::start().await;
    vcenter.set_free_bytes(&datastore, 5).await;
    vcenter.set_maintenance(&datastore, true).await;
    vcenter.set_accessible(&datastore, false).await;
    let summary = session.read(&datastore.reference, "summary").await;
    let shown = ["freeSpace", "maintenanceMode", "accessible"].map(|field| summary.value(field));
    assert_eq!(shown, ["5", "inMaintenance", "false"]);
    assert_eq!(session.disk_uuid(DISK).await.verdict(), "InaccessibleDatastore");
    vcenter.set_accessible(&datastore, true).await;

    for (mount, mounted, verdict) in [
        (Mount::Absent, &["true"][..], "InvalidDeviceSpec"),
        (Mount::Unmounted, &["true", "false"], "InvalidDeviceSpec"),
        (Mount::Unreachable, &["true", "true"], "InvalidDeviceSpec"),
        (Mount::ReadOnly, &["true", "true"], "InvalidDeviceSpec"),
        (Mount::Mounted, &["true", "true"], "ok"),
    ] {
        vcenter.set_mount(&datastore, "DC0_C0_H0", mount).await;
        assert_eq!(session.read(&datastore.reference, "host").await.0.values("mounted"), mounted);
        assert_eq!(session.reconfigure(&vm, &attach(DISK, 0)).await.verdict(), verdict, "{mount:?}");
    }
}

#[tokio::test]
async fn datastores_share_files_by_storage_and_not_by_name() {
    let options = VCenterOptions { datacenters: 2, ..Default::default() };
    let (Site { vcenter, session, datastore, .. }, remote) =
        tokio::join!(Site::start_with(options), VCenter::start());
    let alias = DatastoreSpec::named("alias").same_storage_as(&datastore);
    assert_eq!(remote.create_datastore(alias.clone()).await.url(), datastore.url());
    assert_eq!(remote.disk_files().await[0].uuid, vcenter.disk_files().await[0].uuid);

    vcenter.create_datastore(alias.datacenter("DC1")).await;
    let vm = vcenter.create_vm(VmSpec::named("far").datacenter("DC1")).await;
    vcenter.attach(&vm, "[alias] kubevols/a.vmdk", DiskMode::Persistent).await;
    assert_eq!(session.delete_disk(DISK).await.verdict(), "FileLocked");

    let namesake = vcenter.create_datastore(DatastoreSpec::named("ds").datacenter("DC1")).await;
    vcenter.create_disk_on(&namesake, "kubevols/a.vmdk", GIB).await;
    let urls: Vec<_> = vcenter.disk_files().await.into_iter().map(|file| file.datastore_url).collect();
    assert_eq!(urls, [datastore.url(), namesake.url()]);
}
