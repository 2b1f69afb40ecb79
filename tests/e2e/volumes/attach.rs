//! Attaching and detaching while all is well: slots, batches and spellings.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use testbed::*;
use tonic::Code;
use vsphere_provider::Instance;

use crate::support::*;

#[tokio::test]
async fn disks_for_one_vm_share_tasks_and_fill_it_to_its_limit() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let VolumeBed { vcenter, vms, .. } = bed;
    let (vm, paths) = (&vms[0], bed.disks("a", 60).await);
    let attach = async |paths: &[String]| try_join_all(paths.iter().map(|it| driver.attach(it, vm))).await;
    vcenter.set_task_duration(Duration::from_secs(1)).await;

    let uuids = attach(&paths[..30]).await.unwrap();
    // One of these adds the controllers.
    assert!(vcenter.count(RECONFIGURE) <= 4, "{:?}", vcenter.counts());
    let disks = vcenter.disks(vm).await;
    for (path, uuid) in paths.iter().zip(uuids) {
        let disk = disks.iter().find(|disk| disk.path == *path).unwrap();
        assert_eq!((&disk.uuid, disk.mode), (&uuid, DiskMode::IndependentPersistent));
    }
    assert_eq!((disks.len(), vcenter.controllers(vm).await.len()), (31, 3));

    attach(&paths[30..59]).await.unwrap();
    assert_refused(driver.attach(&paths[59], vm).await, Code::ResourceExhausted, &["no free SCSI slot"]);

    let before = vcenter.count(RECONFIGURE);
    try_join_all(paths[..30].iter().map(|path| driver.detach(path, vm))).await.unwrap();
    assert!(vcenter.count(RECONFIGURE) - before <= 3, "{:?}", vcenter.counts());
    assert_eq!((vcenter.disks(vm).await.len(), vcenter.controllers(vm).await.len()), (30, 4));
    assert_eq!(vcenter.disk_files().await.len(), 61);
    for request in vcenter.requests_for(RECONFIGURE) {
        assert!(!request.body.contains("fileOperation") && request.values("changeVersion").len() == 1);
    }
}

#[tokio::test]
async fn a_bad_disk_fails_alone_and_each_refusal_says_why() {
    let (bed, driver) =
        &VolumeBed::with_nodes([storage_worker(1), worker(2).boot_disk(ScsiKind::LsiLogic)]).await;
    let VolumeBed { cluster, vcenter, vms, .. } = bed;
    let (outsider, paths) = (vcenter.create_vm(storage_worker(9)).await, bed.disks("a", 8).await);
    vcenter.attach(&outsider, &paths[5], DiskMode::Persistent).await;

    let mut results = join_all(paths.iter().map(|path| driver.attach(path, &vms[0]))).await;
    assert_refused(results.remove(5), Code::FailedPrecondition, &["FileLocked"]);
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(vcenter.disks(&vms[0]).await.len(), 8);

    let path = bed.disk("b").await;
    let mut nobody = outsider;
    nobody.uuid = "42000000-0000-4000-8000-000000000001".into();
    assert_refused(driver.attach(&path, &nobody).await, Code::NotFound, &[""]);
    assert_refused(driver.attach("[blue] kubevols/none.vmdk", &vms[0]).await, Code::NotFound, &["no disk"]);
    assert_refused(driver.attach("no brackets", &vms[0]).await, Code::NotFound, &[""]);
    assert_refused(
        driver.attach("[green] a.vmdk", &vms[0]).await,
        Code::FailedPrecondition,
        &["no usable mount"],
    );
    driver.detach("no brackets", &vms[0]).await.unwrap();

    driver.attach(&path, &vms[1]).await.unwrap();
    wait_for_warning(cluster, "wrk-2", "disk.EnableUUID").await;
    assert!(
        cluster.events("wrk-1").await.iter().all(|it| it.reason.as_deref() != Some("DiskUUIDNotEnabled"))
    );
    let kinds = Vec::from_iter(vcenter.controllers(&vms[1]).await.iter().map(|it| it.kind));
    assert_eq!(kinds, [ScsiKind::LsiLogic, ScsiKind::Pvscsi]);
}

#[tokio::test]
async fn a_standalone_host_attaches_on_the_configured_kind_of_controller() {
    let bed = VolumeBed::builder()
        .vcenter(VCenterOptions { esxi: true, ..Default::default() })
        .keep_stock_datastores()
        .node(storage_worker(1))
        .config("[Disk]\nscsicontrollertype = LSILogic-SAS\n")
        .start()
        .await;
    let VolumeBed { cluster, vcenter: host, .. } = &bed;
    let vm = &bed.vms[0];
    let file = host.create_disk("[LocalDS_0] kubevols/a.vmdk", GIB).await;
    cluster.create_csi_pv("a", DRIVER, &file.path).await;
    let driver = bed.start_driver().await;

    assert_eq!(driver.attach(&file.path, vm).await.unwrap(), file.uuid);
    assert_eq!(host.disks(vm).await[1].controller, ScsiController { kind: ScsiKind::LsiLogicSas, bus: 1 });
    driver.wait_for_holders(&file.path, &[&vm.uuid]).await;
    driver.detach(&file.path, vm).await.unwrap();
    assert_eq!(host.disks(vm).await.len(), 1);
}

#[tokio::test]
async fn one_disk_under_two_paths_is_one_disk_and_every_pair_has_an_answer() {
    let bed = VolumeBed::builder()
        .vcenter(VCenterOptions { folders: 1, ..Default::default() })
        .keep_stock_datastores()
        .datastore(DatastoreSpec::named("vsan-blue").vsan().in_cluster("Pool-A"))
        .nodes([1, 2].map(storage_worker))
        .config("datacenters = \"/F0/Harbour Side\"\n")
        .start()
        .await;
    let VolumeBed { vcenter, vms, .. } = &bed;
    let (vm, doomed) = (&vms[0], &vms[1]);
    let file = vcenter.create_disk("[vsan-blue] ledger/books.vmdk", GIB).await;
    vcenter.attach(vm, &file.path, DiskMode::IndependentPersistent).await;
    vcenter.rename(&vcenter.find("F0/DC0").await, "Harbour Side").await;
    let provider = bed.library().await;
    let (handle, node) = ("[Pool-A/vsan-blue] ledger/books.vmdk", Instance::Named("wrk-1"));

    let spellings = [handle, "[vsan-blue] ledger/books", &file.path];
    for spelling in spellings {
        assert_eq!(provider.disk_is_attached(spelling, node).await, Ok(true));
        assert_eq!(provider.attach_disk(spelling, node, None).await.unwrap().disk_uuid, file.uuid);
    }
    assert_eq!(vcenter.count(RECONFIGURE), 0);
    assert_eq!(provider.disk_is_attached(handle, Instance::Named("wrk-2")).await, Ok(false));
    assert_eq!(provider.disk_is_attached(handle, Instance::Named("nobody")).await, Ok(false));

    vcenter.destroy(doomed).await;
    let paths = Vec::from_iter(spellings.into_iter().chain(["no brackets"]).map(String::from));
    let asked = BTreeMap::from(["wrk-1", "wrk-2", "nobody"].map(|node| (node.to_owned(), paths.clone())));
    let answers = provider.disks_are_attached(&asked).await.unwrap();
    for (node, path) in asked.keys().flat_map(|node| paths.iter().map(move |path| (node, path))) {
        assert_eq!(answers[node][path], node == "wrk-1" && path != "no brackets", "{node} {path}");
    }

    let rule = vcenter.add_rule(Rule::strip_config(&[vm]));
    assert!(provider.disks_are_attached(&asked).await.is_err());
    assert!(provider.disk_is_attached(handle, node).await.is_err());
    vcenter.remove_rule(rule);
    vcenter.reset_connections();

    eventually("the detachment", async || provider.detach_disk(handle, node).await, Result::is_ok)
        .await
        .unwrap();
    assert_eq!(vcenter.disks(vm).await.len(), 1);
    assert!(!provider.disks_are_attached(&asked).await.unwrap()["wrk-1"][handle]);
    provider.attach_disk(handle, node, None).await.unwrap();
    let sent = vcenter.requests_for(RECONFIGURE).pop().unwrap();
    assert_eq!(sent.values("fileName"), [file.path]);
}
