//! "Retire this datastore."

use std::process::Stdio;

use futures::future::join_all;
use k8s_openapi::api::core::v1::PersistentVolume;
use serde_json::json;
use testbed::*;

use crate::support::*;

const MOVED_TO: &str = "vsphere-provider/moved-to";

async fn allow_moves(bed: &VolumeBed) {
    for vm in &bed.vms {
        bed.vcenter.grant(&vm.reference, "Resource.HotMigrate").await;
        bed.vcenter.grant(&vm.reference, "Resource.ColdMigrate").await;
    }
}

async fn files_on(bed: &VolumeBed, datastore: &str) -> Vec<DiskFile> {
    bed.vcenter.disk_files().await.into_iter().filter(|file| datastore_of(&file.path) == datastore).collect()
}

/// Starts the command, and kills it once vCenter has a task of that kind, which stays held.
async fn kill_during(bed: &VolumeBed, line: &str, kind: TaskKind) {
    bed.vcenter.hold_tasks(kind).await;
    let operator = bed.operator();
    let mut running = operator.command(line).stdout(Stdio::null()).spawn().unwrap();
    bed.vcenter.wait_for_held_tasks(kind, 1).await;
    running.kill().await.unwrap();
}

#[tokio::test]
async fn twenty_attached_volumes_move_while_the_controller_and_the_command_are_killed_twice() {
    let builder = VolumeBed::builder().datastore("red").datastore("blue").cns();
    let (bed, mut driver) = builder.nodes([1, 2].map(storage_worker)).start_with_driver().await;
    allow_moves(&bed).await;
    let volumes = join_all((0..20).map(async |number: usize| {
        let (name, vm) = (format!("v{number:02}"), &bed.vms[number / 10]);
        let handle = match number % 2 {
            0 => bed.disk(&name).await,
            _ => driver.create(claim(&name, &[("datastore", "red")])).await.unwrap().volume_id,
        };
        bed.vcenter.write_content(&handle, &name).await;
        bed.bind(&name, &handle).await;
        (bed.publish(&driver, &name, &handle, vm).await, name, handle, vm)
    }))
    .await;
    let boot_disks =
        async || join_all(bed.vms.iter().map(async |vm| bed.vcenter.disks(vm).await.remove(0).path)).await;
    let (boot_before, line) = (boot_disks().await, "volume move --from red --to blue --yes");

    // The first task ends while nothing watches. The second is still running when the command comes back.
    kill_during(&bed, line, TaskKind::RelocateVm).await;
    driver.process.signal(Signal::SIGKILL);
    bed.vcenter.release_tasks(TaskKind::RelocateVm).await;
    driver = bed.start_driver().await;
    kill_during(&bed, line, TaskKind::CnsRelocate).await;
    driver = bed.restart(&driver).await;
    bed.vcenter.forget_requests();
    let release = async {
        let has_asked = async || bed.vcenter.requests().iter().any(|it| it.body.contains("recentTask"));
        eventually("the command looks for running tasks", has_asked, |it| *it).await;
        bed.vcenter.release_tasks(TaskKind::CnsRelocate).await;
    };
    let operator = bed.operator();
    let (ran, ()) = tokio::join!(operator.run(line), release);
    assert_eq!(ran.status, 0, "{ran:?}");
    assert_eq!(bed.vcenter.count("CnsRelocateVolume"), 9, "the interrupted move is not made again");

    assert_eq!((files_on(&bed, "red").await, boot_disks().await), (Vec::new(), boot_before));
    let moved = files_on(&bed, "blue").await;
    let mut contents = join_all(moved.iter().map(|file| bed.vcenter.content(&file.path))).await;
    contents.sort();
    assert_eq!(contents, Vec::from_iter(volumes.iter().map(|(_, name, ..)| name.clone())));
    operator.run(line).await.assert_shows(&["0 volumes moved"]);

    // Each still goes by its old handle, on whichever Node, to the end of its life.
    join_all(volumes.iter().map(async |(attachment, name, handle, vm)| {
        driver.wait_for_holders(handle, &[&vm.uuid]).await;
        driver.detach(handle, vm).await.unwrap();
        bed.cluster.delete_attachment(attachment).await;
        driver.attach(handle, &bed.vms[0]).await.unwrap();
        driver.detach(handle, &bed.vms[0]).await.unwrap();
        bed.cluster.set_claim(&format!("pv-{name}"), &format!("shop/{name}"), "Released").await;
        driver.delete(handle).await.unwrap();
    }))
    .await;
    assert_eq!(files_on(&bed, "blue").await, []);
}

#[tokio::test]
async fn a_detached_disk_is_found_again_after_a_kill_and_a_refusal_moves_nothing() {
    let (bed, driver) = VolumeBed::builder()
        .datastore("red")
        .datastore("blue")
        .datastore(DatastoreSpec::named("near").hosts(&["DC0_C0_H0"]))
        .policy("gold", &["near"])
        .nodes([storage_worker(1).host("DC0_C0_H0"), storage_worker(2).host("DC0_C0_H1")])
        .start_with_driver()
        .await;
    allow_moves(&bed).await;
    let (path, loose, operator) = (bed.disk("books").await, bed.disk("loose").await, bed.operator());
    bed.vcenter.write_content(&path, "chapter 1").await;
    bed.bind("books", &path).await;

    let before = bed.vcenter.disk_files().await;
    for (arguments, why) in [
        (&["pvc/shop/books", "--to=near"][..], "is not mounted on the host of Node wrk-2"),
        (&["pvc/shop/books", "--to=blue", "--policy=gold"], "does not satisfy the policy"),
        (&["pvc/shop/books", "--to=green"], "no datastore \"green\""),
        (&[&loose, "--to=blue"], "volume import"),
        (&["--from=red", "--to=blue"], "pass --yes"),
        (&["--from=red", "--to=near", "--dry-run"], "1 volume would stay"),
        (&["--from=red", "--to=near", "--yes"], "1 volume may still be on red"),
    ] {
        bed.volume_command(&[&["move"], arguments].concat()).await.assert_fails_with(&[why]);
    }
    let plan = operator.run("volume move --from red --to blue --dry-run").await;
    plan.assert_shows(&["would register", &format!("would move {path} (1024 MiB) to blue")]);
    assert_eq!(
        (bed.vcenter.disk_files().await, bed.cluster.pv_annotation("pv-books", MOVED_TO).await),
        (before, None)
    );

    // The driver finds the disk before the command has come back to note where it went.
    let line = "volume move pvc/shop/books --to blue";
    kill_during(&bed, line, TaskKind::RelocateFcd).await;
    bed.vcenter.release_tasks(TaskKind::RelocateFcd).await;
    let file = eventually("the disk moves", async || files_on(&bed, "blue").await.pop(), Option::is_some)
        .await
        .unwrap();
    driver.attach(&path, &bed.vms[1]).await.unwrap();
    operator.run(line).await.assert_shows(&[&format!("is already at {}", file.path)]);
    assert!(bed.cluster.pv_annotation("pv-books", MOVED_TO).await.unwrap().ends_with(&file.path));
    driver.detach(&path, &bed.vms[1]).await.unwrap();

    // Only the Nodes in the volume's affinity must reach the target.
    let on_first =
        json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["wrk-1"]}]}]);
    let affinity = json!({"nodeAffinity": {"required": {"nodeSelectorTerms": on_first}}});
    apply::<PersistentVolume>(&bed.cluster, json!({"metadata": {"name": "pv-books"}, "spec": affinity}))
        .await;
    operator
        .run("volume move pv/pv-books --to near --policy gold")
        .await
        .assert_shows(&[r#"has the policy "gold" and is at [near]"#]);
    operator.run(line).await.assert_fails_with(&["does not satisfy the policy", "--policy"]);
    driver.attach(&path, &bed.vms[0]).await.unwrap();
    let attached = bed.vcenter.disks(&bed.vms[0]).await.remove(1).path;
    let file = bed.vcenter.disk_file(&attached).await.unwrap();
    assert_eq!(
        (datastore_of(&attached), file.policy.as_deref(), &*file.disk_type),
        ("near", Some("gold"), "thin")
    );
    assert_eq!(bed.vcenter.content(&attached).await, "chapter 1");
}
