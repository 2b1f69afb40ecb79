//! One name gives one disk, whatever interrupts its making.

use std::time::Duration;

use testbed::*;
use tonic::Code;

use crate::support::*;

const GOLD: &[(&str, &str)] = &[("storagepolicyname", "gold")];

/// Two datastores that satisfy `gold`, of which the first has more room.
async fn two_datastores() -> VolumeBed {
    VolumeBed::builder()
        .datastore(DatastoreSpec::named("first").vsan())
        .datastore(DatastoreSpec::named("second").free_bytes(50 * GIB))
        .policy("gold", &["first", "second"])
        .node(storage_worker(1))
        .start()
        .await
}

/// Calls as the provisioner does: again for as long as the code says that work may be going on.
async fn assert_ends_with_one_disk(
    driver: &Driver,
    vcenter: &VCenter,
    name: &str,
    parameters: &[(&str, &str)],
) {
    let is_final = |result: &Result<_, tonic::Status>| {
        !result.as_ref().is_err_and(|status| matches!(status.code(), Code::Unavailable | Code::Aborted))
    };
    let volume =
        eventually(name, async || driver.create(claim(name, parameters)).await, is_final).await.unwrap();
    assert_eq!(datastore_of(&volume.volume_id), "first", "{name}");
    assert_eq!(disks_for(vcenter, name).await, [volume.volume_id]);
    eventually("no carrier", async || vcenter.vms_named("vsphere-k8s").await, Vec::is_empty).await;
}

#[tokio::test]
async fn a_process_killed_at_any_step_of_a_creation_leaves_one_disk_though_free_space_has_changed() {
    let bed = two_datastores().await;
    let (vcenter, second) = (&bed.vcenter, bed.datastore("second"));
    let mut driver = bed.start_driver().await;
    for (name, parameters, step) in [
        ("plain", &[][..], TaskKind::CreateDisk),
        ("making", GOLD, TaskKind::CreateVm),
        ("unloading", GOLD, TaskKind::ReconfigureVm),
        ("destroying", GOLD, TaskKind::DestroyVm),
    ] {
        vcenter.set_free_bytes(second, 50 * GIB).await;
        vcenter.hold_tasks(step).await;
        let kill = async {
            vcenter.wait_for_held_tasks(step, 1).await;
            driver.process.signal(Signal::SIGKILL);
        };
        tokio::join!(driver.create(claim(name, parameters)), kill).0.unwrap_err();
        vcenter.set_free_bytes(second, 900 * GIB).await;

        driver = bed.start_driver().await;
        let release = async {
            let held = async || vcenter.held_tasks(step).await;
            consistently(Duration::from_secs(1), "no second task", held, |held| *held == 1).await;
            vcenter.release_tasks(step).await;
        };
        tokio::join!(assert_ends_with_one_disk(&driver, vcenter, name, parameters), release);
    }
}

#[tokio::test]
async fn a_lost_reply_a_caller_that_gives_up_or_a_failed_look_leaves_one_disk() {
    let bed = two_datastores().await;
    let (vcenter, second) = (&bed.vcenter, bed.datastore("second"));
    let driver = bed.start_driver().await;
    for (method, parameters) in [
        ("CreateVirtualDisk_Task", &[][..]),
        ("CreateVM_Task", GOLD),
        ("ReconfigVM_Task", GOLD),
        ("Destroy_Task", GOLD),
    ] {
        vcenter.set_free_bytes(second, 50 * GIB).await;
        let rule = vcenter.add_rule(Rule::on(method).times(1).lose_reply());
        if let Err(status) = driver.create(claim(method, parameters)).await {
            assert_eq!(status.code(), Code::Unavailable, "{status:?}");
        }
        assert_eq!(vcenter.rule_hits(rule), 1);
        vcenter.set_free_bytes(second, 900 * GIB).await;
        assert_ends_with_one_disk(&driver, vcenter, method, parameters).await;
    }

    vcenter.set_free_bytes(second, 50 * GIB).await;
    vcenter.hold_tasks(TaskKind::CreateDisk).await;
    tokio::select! {
        early = driver.create(claim("slow", &[])) => panic!("{early:?}"),
        () = vcenter.wait_for_held_tasks(TaskKind::CreateDisk, 1) => {}
    }
    assert_refused(driver.create(claim("slow", &[])).await, Code::Aborted, &["still running"]);
    vcenter.release_tasks(TaskKind::CreateDisk).await;
    vcenter.set_free_bytes(second, 900 * GIB).await;
    assert_ends_with_one_disk(&driver, vcenter, "slow", &[]).await;

    // The disk exists, so any code but this one would let the provisioner forget it.
    for method in ["QueryVirtualDiskUuid", "SearchDatastore_Task"] {
        let rule = vcenter.add_rule(Rule::on(method).fault("NoPermission"));
        assert_refused(driver.create(claim("slow", &[])).await, Code::Unavailable, &[]);
        vcenter.remove_rule(rule);
    }
    assert_ends_with_one_disk(&driver, vcenter, "slow", &[]).await;
}

#[tokio::test]
async fn a_retry_finds_its_disk_or_waits_while_that_datastore_is_out_of_reach() {
    let bed = two_datastores().await;
    let (vcenter, first) = (&bed.vcenter, bed.datastore("first"));
    let driver = bed.start_driver().await;
    let pinned = &[("datastore", "first")][..];
    for (name, parameters) in [("plain", &[][..]), ("gold", GOLD), ("pinned", pinned)] {
        // As far as the driver can tell, this answer may never have arrived.
        let handle = driver.create(claim(name, parameters)).await.unwrap().volume_id;

        vcenter.set_accessible(first, false).await;
        assert_refused(driver.create(claim(name, parameters)).await, Code::Unavailable, &["an earlier try"]);
        let newcomer = driver.create(claim(&format!("beside-{name}"), &[])).await.unwrap();
        assert_eq!(datastore_of(&newcomer.volume_id), "second");
        vcenter.set_accessible(first, true).await;

        // Lost paths may come back, so only a host that does not have the datastore makes the refusal final.
        for (mount, code) in [(Mount::Unreachable, Code::Unavailable), (Mount::Absent, Code::AlreadyExists)] {
            vcenter.set_mount(first, "DC0_C0_H0", mount).await;
            assert_refused(driver.create(claim(name, parameters)).await, code, &["not mounted"]);
        }
        vcenter.set_mount(first, "DC0_C0_H0", Mount::Mounted).await;

        assert_ends_with_one_disk(&driver, vcenter, name, parameters).await;
        driver.delete(&handle).await.unwrap();
    }
    vcenter.set_accessible(first, false).await;
    assert_eq!(datastore_of(&driver.create(claim("plain", &[])).await.unwrap().volume_id), "second");
}

#[tokio::test]
async fn a_passing_fault_is_no_final_answer_and_leaves_no_disk_unprotected() {
    let bed = two_datastores().await;
    let vcenter = &bed.vcenter;
    let driver = bed.start_driver().await;
    for (method, fault) in [
        ("CreateVirtualDisk_Task", "HostCommunication"),
        ("RegisterDisk", "InaccessibleDatastore"),
        ("SetVStorageObjectControlFlags", "NotAuthenticated"),
    ] {
        let rule = vcenter.add_rule(Rule::on(method).fault(fault));
        assert_refused(driver.create(claim(fault, &[])).await, Code::Unavailable, &[fault]);
        vcenter.remove_rule(rule);
        assert_ends_with_one_disk(&driver, vcenter, fault, &[]).await;
        let file = vcenter.disk_file(&disks_for(vcenter, fault).await[0]).await.unwrap();
        assert!(file.first_class.unwrap().keep_after_delete_vm, "{fault}");
    }
}

#[tokio::test]
async fn a_retry_on_another_replica_makes_no_second_disk_even_if_the_request_has_changed() {
    let bed = two_datastores().await;
    let (vcenter, first) = (&bed.vcenter, bed.datastore("first"));
    let (one, other) = (bed.start_replica().await, bed.start_replica().await);
    let handle = one.create(claim("pvc-1", &[])).await.unwrap().volume_id;

    vcenter.set_accessible(first, false).await;
    assert_refused(other.create(claim("pvc-1", &[])).await, Code::Unavailable, &["an earlier try"]);
    vcenter.set_accessible(first, true).await;
    assert_refused(
        other.create(claim("pvc-1", &[("datastore", "second")])).await,
        Code::AlreadyExists,
        &[&handle],
    );
    assert_ends_with_one_disk(&other, vcenter, "pvc-1", &[]).await;

    // The first replica has chosen, and its request has not reached vCenter yet.
    let rule = vcenter.add_rule(Rule::on("CreateVirtualDisk_Task").times(1).arrive_late());
    assert_refused(one.create(claim("pvc-2", &[])).await, Code::Unavailable, &[]);
    vcenter.set_free_bytes(bed.datastore("second"), 900 * GIB).await;
    other.create(claim("pvc-2", &[])).await.unwrap();
    vcenter.deliver_late_requests(rule).await;
    assert_ends_with_one_disk(&one, vcenter, "pvc-2", &[]).await;
}

#[tokio::test]
async fn a_failed_read_or_a_fault_that_we_do_not_know_is_no_final_answer() {
    let bed = two_datastores().await;
    let (vcenter, driver) = (&bed.vcenter, bed.start_driver().await);
    driver.create(claim("pvc-1", &[])).await.unwrap();
    let lists_datastores = |request: &Request| request.body.contains("topLevelDirectoryCreateSupported");
    for fault in ["SystemError", "NoPermission"] {
        let rule = vcenter.add_rule(Rule::when(lists_datastores).fault(fault));
        assert_refused(driver.create(claim("pvc-1", &[])).await, Code::Unavailable, &[fault]);
        vcenter.remove_rule(rule);
    }
    for (fault, code) in [("Timedout", Code::Unavailable), ("InvalidArgument", Code::Internal)] {
        vcenter.add_rule(Rule::on("CreateVirtualDisk_Task").times(1).fault(fault));
        assert_refused(driver.create(claim(fault, &[])).await, code, &[fault]);
    }
}

#[tokio::test]
async fn no_first_try_waits_for_other_tasks_and_no_retry_for_another_accounts() {
    let bed = two_datastores().await;
    let (vcenter, doomed) = (&bed.vcenter, bed.start_driver().await);
    vcenter.hold_tasks(TaskKind::CreateVm).await;
    let kill = async {
        vcenter.wait_for_held_tasks(TaskKind::CreateVm, 1).await;
        bed.restart(&doomed).await
    };
    let (_, driver) = tokio::join!(doomed.create(claim("slow", GOLD)), kill);
    let in_time = async |name| {
        tokio::time::timeout(Duration::from_secs(60), driver.create(claim(name, &[]))).await.expect("no wait")
    };
    in_time("first-try").await.unwrap();

    vcenter.add_rule(Rule::on("CreateVirtualDisk_Task").times(1).unavailable());
    in_time("retry").await.unwrap_err();
    let disown =
        |_: &Request, reply: &mut Reply| reply.body = reply.body.replace("<userName>", "<userName>backup-");
    vcenter.add_rule(Rule::when(|request| request.body.contains("info.reason")).rewrite(disown));
    in_time("retry").await.unwrap();
}
