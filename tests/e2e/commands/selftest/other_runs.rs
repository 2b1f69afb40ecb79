//! Runs that were killed or interrupted, and runs that go on at once.

use std::process::Stdio;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use testbed::*;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use super::scene::*;

const QUICK: &str = "--datastore=crimson --yes --only=change-version";

/// Starts a run, and waits until it is in a task of this kind.
async fn start_until(scene: &Scene, lines: &str, task: TaskKind) -> Child {
    scene.vcenter.hold_tasks(task).await;
    let mut command = scene.machine.command(&format!("{EVERYTHING} --yes --only={lines}"));
    let run = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    scene.vcenter.wait_for_held_tasks(task, 1).await;
    run
}

#[tokio::test]
async fn the_next_run_removes_what_a_killed_one_has_left_also_on_other_datastores() {
    let scene = Scene::start().await;
    let Scene { vcenter, machine, crimson, .. } = &scene;
    let lines =
        "path-attach,cns-restore,share-create,move-uuid,snapshot-parents,folder-faults,restore-elsewhere";
    start_until(&scene, lines, TaskKind::CnsRelocate).await.kill().await.unwrap();
    // Someone has put a disk of their own on the scratch VM.
    let own = vcenter.create_disk(&crimson.path("kubevols/ledger.vmdk"), GIB).await;
    vcenter.attach(&vcenter.vms_named(RUN_PREFIX).await[0], &own.path, DiskMode::Persistent).await;
    let left = scene.contents().await;

    // Another machine cannot tell that the run is over, and a run that is not agreed to removes nothing.
    Machine::with_config(&vcenter.ini()).run(QUICK).await.assert_shows(&["may still be running", "Passed"]);
    machine.run("--datastore=crimson").await.assert_fails_with(&["It will first remove what"]);
    assert_eq!(scene.contents().await, left);

    vcenter.forget_requests();
    let release = async {
        let is_awaited = |it: &Request| it.values("pathSet") == ["info.state"];
        eventually("a wait for the task", async || vcenter.requests().iter().any(is_awaited), |it| *it).await;
        vcenter.release_tasks(TaskKind::CnsRelocate).await;
    };
    tokio::join!(machine.run(QUICK), release).0.assert_shows(&["had left is removed", "Passed"]);
    assert_eq!((scene.contents().await, vcenter.count("DeleteDirectory")), (vec![format!("{own:?}")], 1));
    assert_eq!(machine.directory.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_clean_up_that_fails_is_reported_and_is_finished_by_the_next_run() {
    let scene = Scene::start().await;
    let Scene { vcenter, machine, .. } = &scene;
    // The carrier keeps its disk, and no disk can be deleted.
    vcenter.add_rule(Rule::when(|it| it.body.contains("<operation>remove<")).fault("SystemError"));
    let ran = machine.run(&format!("{EVERYTHING} --yes --only=path-create,carrier-policy")).await;
    ran.assert_shows(&["carrier-policy skipped it could not be tried", "are left: ", "Not passed"]);
    assert_eq!((ran.status, vcenter.vms_named("vsphere-").await.len()), (1, 2));

    vcenter.clear_rules();
    assert_eq!((machine.run(QUICK).await.status, scene.contents().await), (0, vec![]));
}

#[tokio::test]
async fn a_run_leaves_another_alone_and_an_interrupted_one_cleans_up() {
    let scene = Scene::start().await;
    let mut first = start_until(&scene, "path-attach,path-clone,path-delete", TaskKind::CopyDisk).await;
    let before = scene.contents().await;
    scene
        .machine
        .run("--datastore=crimson --yes --only=path-attach,cns-attach")
        .await
        .assert_shows(&["may still be running", "Passed"]);
    assert_eq!(scene.contents().await, before);

    kill(Pid::from_raw(first.id().unwrap() as i32), Signal::SIGINT).unwrap();
    let mut remarks = BufReader::new(first.stderr.take().unwrap()).lines();
    while !remarks.next_line().await.unwrap().unwrap().starts_with("Cleaning up after this line") {}
    scene.vcenter.release_tasks(TaskKind::CopyDisk).await;
    let ran = first.wait_with_output().await.unwrap();
    let table = String::from_utf8(ran.stdout).unwrap();
    assert!(
        table.contains("the run was interrupted") && table.contains("2 confirmed, 0 contradicted, 1 skipped"),
        "{table}"
    );
    assert_eq!((ran.status.code(), scene.contents().await), (Some(1), vec![]));
}
