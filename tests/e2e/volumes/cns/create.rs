//! One name gives one CNS disk, in the form that its class asks for.

use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;
use testbed::csi::proto::CreateVolumeRequest;
use testbed::*;
use tonic::Code;

use super::scene::*;
use crate::support::*;

#[tokio::test]
async fn a_disk_lives_its_life_on_each_release_that_we_serve() {
    for release in ["7.0.3.0", "8.0.3.0", "9.1.0.0"] {
        let (bed, driver) = builder_for(VCenterOptions::release(release)).start_with_driver().await;
        let (vm, name) = (&bed.vms[0], format!("pvc-{UNKNOWN_ID}"));
        let metadata =
            [("csi.storage.k8s.io/pvc/name", "books"), ("csi.storage.k8s.io/pvc/namespace", "shop")];
        let volume = driver.create(claim(&name, &metadata)).await.unwrap();
        let id = &volume.volume_id;
        assert_eq!(*id == UNKNOWN_ID, release == "9.1.0.0");
        assert_eq!(
            Vec::from_iter(volume.volume_context),
            [("type".into(), "vSphere CNS Block Volume".into())]
        );
        let in_cns = bed.vcenter.cns_volume(id).await.unwrap();
        assert_eq!((&in_cns.name, &*in_cns.owners[0].cluster_id), (&name, CLUSTER_ID));
        assert_eq!(Vec::from_iter(in_cns.entities.iter().map(|it| &*it.name)), [&*name, "books"]);

        assert_eq!(driver.attach(id, vm).await.unwrap(), fcd(&bed, id).await.uuid);
        driver.wait_for_holders(id, &[&vm.uuid]).await;
        assert_eq!(grow(&driver, id, 2).await.unwrap(), 2);
        driver.delete_snapshot(&driver.snapshot("nightly", id).await.unwrap().snapshot_id).await.unwrap();
        driver.detach(id, vm).await.unwrap();
        assert_eq!((grow(&driver, id, 3).await.unwrap(), fcd(&bed, id).await.bytes), (3, 3 * GIB));
        for _ in 0..2 {
            driver.delete(id).await.unwrap();
        }
        assert_eq!((bed.vcenter.fcds().await, bed.vcenter.cns_volumes().await), (vec![], vec![]));
    }
}

#[tokio::test]
async fn every_format_and_policy_gives_a_protected_disk_in_cns() {
    let (bed, driver) = builder().start_with_driver().await;
    for (name, parameters, datastore, format, policy) in [
        ("thin", &[][..], "blue", "thin", None),
        ("lazy", &[("diskformat", "zeroedthick")], "blue", "preallocated", None),
        ("eager", &[("diskformat", "eagerzeroedthick"), GOLD], "red", "eagerZeroedThick", Some("gold")),
        ("gold", &[GOLD], "red", "thin", Some("gold")),
        ("inline", &[("diskstripes", "2")], "red", "thin", None),
    ] {
        let id = driver.create(claim(name, parameters)).await.unwrap().volume_id;
        assert_eq!(driver.create(claim(name, parameters)).await.unwrap().volume_id, id);
        let disk = fcd(&bed, &id).await;
        assert_eq!(
            (datastore_of(&disk.path), &*disk.disk_type, disk.policy.as_deref()),
            (datastore, format, policy),
            "{name}"
        );
        assert!(
            disk.keep_after_delete_vm && bed.vcenter.cns_volume(&id).await.unwrap().name == name,
            "{name}"
        );
    }
    assert_eq!(bed.vcenter.fcds().await.len(), 5);
}

#[tokio::test]
async fn a_repeat_with_another_size_or_place_is_refused() {
    let (bed, driver) = builder().start_with_driver().await;
    let id = vmwares_disk(&bed, "pvc-1").await;
    let larger = CreateVolumeRequest { capacity_range: gib(2), ..claim("pvc-1", &[]) };
    assert_refused(driver.create(larger).await, Code::AlreadyExists, &[&id, "bytes"]);
    assert_refused(driver.create(claim("pvc-1", &[GOLD])).await, Code::AlreadyExists, &["gold"]);
    assert_eq!(driver.create(claim("pvc-1", &[])).await.unwrap().volume_id, id);
}

#[tokio::test]
async fn of_namesakes_the_lowest_id_of_this_cluster_is_given_and_the_rest_are_reported() {
    let (bed, driver) = builder().start_with_driver().await;
    let mut ids = [vmwares_disk(&bed, "pvc-1").await, vmwares_disk(&bed, "pvc-1").await];
    ids.sort();
    let strangers = CnsVolumeSpec::block("pvc-2", bed.datastore("blue")).cluster_id("another");
    let strangers = bed.vcenter.create_cns_volume(strangers).await.id;
    assert_eq!(driver.create(claim("pvc-1", &[])).await.unwrap().volume_id, ids[0]);
    driver.process.wait_for_log(&format!("a second volume of this name, {}", ids[1])).await;
    assert_ne!(driver.create(claim("pvc-2", &[])).await.unwrap().volume_id, strangers);
}

#[tokio::test]
async fn a_volume_that_has_the_claims_uid_as_its_id_is_never_deleted_and_made_again() {
    let (bed, driver) = builder_for(VCenterOptions::release("9.1.0.0")).start_with_driver().await;
    let request = claim(&format!("pvc-{UNKNOWN_ID}"), &[]);
    bed.vcenter.set_cns_lag(true).await;
    driver.create(request.clone()).await.unwrap();
    bed.vcenter.write_content(UNKNOWN_ID, "books").await;
    bed.vcenter.set_free_bytes(bed.datastore("red"), 2000 * GIB).await;
    let leases = kube::Api::<k8s_openapi::api::coordination::v1::Lease>::namespaced(
        bed.cluster.client(),
        "kube-system",
    );
    leases.delete("vsphere-provider-creations", &Default::default()).await.unwrap();

    assert_eq!(
        until_final(async || driver.create(request.clone()).await).await.unwrap().volume_id,
        UNKNOWN_ID
    );
    assert_eq!((bed.vcenter.content(UNKNOWN_ID).await, bed.vcenter.fcds().await.len()), ("books".into(), 1));
}

#[tokio::test]
async fn a_lost_answer_is_never_final_and_leaves_one_disk_even_while_cns_lags() {
    let (bed, driver) = builder().start_with_driver().await;
    let vcenter = &bed.vcenter;
    for name in ["lost", "empty", "lagging"] {
        vcenter.set_cns_lag(name == "lagging").await;
        match name {
            "empty" => vcenter.fail_next(TaskKind::CnsCreate, "", FaultPlace::EmptyResult).await,
            _ => _ = vcenter.add_rule(Rule::on("CnsCreateVolume").times(1).lose_reply()),
        }
        assert_refused(driver.create(claim(name, &[])).await, Code::Unavailable, &[]);
        let id = until_final(async || driver.create(claim(name, &[])).await).await.unwrap().volume_id;
        assert_eq!(driver.create(claim(name, &[])).await.unwrap().volume_id, id);
        assert_eq!(disks_named(&bed, name).await, [id]);
    }
}

#[tokio::test]
async fn a_fault_counts_wherever_it_comes_and_is_final_only_if_its_cause_is_known() {
    let (bed, driver) = builder().start_with_driver().await;
    for (number, place) in [FaultPlace::Soap, FaultPlace::Task, FaultPlace::Entry].into_iter().enumerate() {
        bed.vcenter.fail_next(TaskKind::CnsCreate, "CnsFault/NoDiskSpace", place).await;
        assert_refused(
            driver.create(claim(&format!("full-{number}"), &[])).await,
            Code::ResourceExhausted,
            &["NoDiskSpace"],
        );
        bed.vcenter.fail_next(TaskKind::CnsCreate, "CnsFault", place).await;
        assert_refused(
            driver.create(claim(&format!("odd-{number}"), &[])).await,
            Code::Unavailable,
            &["VSLM task failed"],
        );
    }
    assert_eq!(bed.vcenter.fcds().await, []);
}

#[tokio::test]
async fn a_task_that_vmwares_driver_left_running_is_awaited() {
    let (bed, first) = builder().start_with_driver().await;
    let vcenter = &bed.vcenter;
    vcenter.hold_tasks(TaskKind::CnsCreate).await;
    let kill = async {
        vcenter.wait_for_held_tasks(TaskKind::CnsCreate, 1).await;
        first.process.signal(Signal::SIGKILL);
    };
    tokio::join!(first.create(claim("pvc-1", &[])), kill).0.unwrap_err();
    // What is left is what VMware's driver leaves: the task and its record, and nothing of ours.
    let leases = kube::Api::<k8s_openapi::api::coordination::v1::Lease>::namespaced(
        bed.cluster.client(),
        "kube-system",
    );
    leases.delete("vsphere-provider-creations", &Default::default()).await.unwrap();
    let task = &vcenter.running_tasks(TaskKind::CnsCreate).await[0];
    let status = json!({"latestOperationDetails": [{"taskId": task, "taskStatus": "InProgress"}]});
    let record = json!({"metadata": {"name": "pvc-1", "namespace": VMWARES_NAMESPACE}, "status": status});
    write_cns_record(&bed.cluster, OPERATION_REQUESTS, record).await;

    let driver = bed.start_driver().await;
    vcenter.forget_requests();
    let release = async {
        let is_watched = |it: &Request| it.body.contains(&format!(">{task}<"));
        eventually(
            "the wait",
            async || vcenter.requests_for("ModifyListView").iter().any(is_watched),
            |it| *it,
        )
        .await;
        vcenter.release_tasks(TaskKind::CnsCreate).await;
    };
    let id = tokio::join!(driver.create(claim("pvc-1", &[])), release).0.unwrap().volume_id;
    assert_eq!((disks_named(&bed, "pvc-1").await, vcenter.count("CnsCreateVolume")), (vec![id], 0));
}

#[tokio::test]
async fn without_an_id_in_the_config_all_replicas_agree_on_a_generated_one() {
    let builder = VolumeBed::builder().datastore("blue").node(storage_worker(1));
    let (bed, first) = builder.allow_cns().flag("--new-volumes=cns").start_with_driver().await;
    let second = bed.start_driver().await;
    let made =
        join_all([(&first, "a"), (&second, "b")].map(|(driver, name)| driver.create(claim(name, &[])))).await;
    assert!(made.iter().all(Result::is_ok), "{made:?}");
    let config_maps = kube::Api::<ConfigMap>::namespaced(bed.cluster.client(), VMWARES_NAMESPACE);
    let stored = config_maps.get("vsphere-csi-cluster-id").await.unwrap();
    let (id, volumes) = (&stored.data.unwrap()["clusterID"], bed.vcenter.cns_volumes().await);
    assert_eq!(Vec::from_iter(volumes.iter().map(|it| &it.owners[0].cluster_id)), [id, id]);
    assert_eq!(stored.immutable, Some(true));
}

#[tokio::test]
async fn a_vcenter_without_cns_refuses_with_the_remedy_and_serves_paths() {
    for (options, why) in [
        (VCenterOptions::without_cns(), "does not offer CNS"),
        (VCenterOptions::release("7.0.2.0"), "release 7.0.2"),
    ] {
        let (bed, driver) = builder_for(options).start_with_driver().await;
        let texts = [why, "7.0 Update 3", "--new-volumes vmdk"];
        assert_refused(driver.create(claim("pvc-1", &[])).await, Code::FailedPrecondition, &texts);
        assert_refused(driver.delete(UNKNOWN_ID).await, Code::FailedPrecondition, &texts);
        let path = &bed.disk("plain").await;
        assert_refused(driver.snapshot("nightly", path).await, Code::FailedPrecondition, &texts);
        driver.attach(path, &bed.vms[0]).await.unwrap();
    }
}

#[tokio::test]
async fn cns_serves_again_after_the_session_has_ended() {
    let (bed, driver) = builder().start_with_driver().await;
    let id = driver.create(claim("before", &[])).await.unwrap().volume_id;
    bed.vcenter.end_sessions().await;
    until_final(async || driver.create(claim("after", &[])).await).await.unwrap();
    bed.vcenter.cns_forget(&id).await;
    bed.vcenter.end_sessions().await;
    until_final(async || driver.delete(&id).await).await.unwrap();
    assert_eq!((bed.vcenter.fcd(&id).await, disks_named(&bed, "after").await.len()), (None, 1));
}
