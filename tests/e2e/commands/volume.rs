//! `vsphere-provider volume`, run as a user would.

use std::process::Stdio;

use serde_json::{Value, json};
use testbed::*;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::support::*;

#[tokio::test]
async fn the_commands_manage_a_volume_mark_orphans_and_show_progress_only_on_a_terminal() {
    let bed = VolumeBed::builder()
        .datastore("red")
        .datastore(DatastoreSpec::named("blue").free_bytes(9 * GIB))
        .node(storage_worker(1))
        .start()
        .await;
    let VolumeBed { cluster, vcenter, .. } = &bed;
    let (vm, operator) = (&bed.vms[0], bed.operator());
    let run = async |arguments: &[&str]| {
        let Ran { status, output, errors } = operator.run_with(&[&["volume"], arguments].concat()).await;
        assert!(!errors.contains("Creating"), "{errors}");
        if status == 0 { Ok(output.trim_end().to_owned()) } else { Err(errors) }
    };
    let run_json = async |arguments: &[&str]| {
        serde_json::from_str::<Value>(&run(&[arguments, &["-o", "json"]].concat()).await.unwrap()).unwrap()
    };

    let create = ["create", "books", "--size=2Gi", "-p", "datastore=red", "--node=wrk-1"];
    let path = &run(&create).await.unwrap();
    assert_eq!(run_json(&create).await, json!({"path": path, "bytes": 2 * GIB, "zones": []}));
    let uuid = run(&["attach", path, "--node=wrk-1"]).await.unwrap();
    assert_eq!(vcenter.disks(vm).await[1].uuid, uuid);
    for (arguments, why) in [
        (&["delete", path][..], "attached to Node wrk-1"),
        (&["delete", "books"], "no volume's path"),
        (&["detach", path, "--node=wrk-9"], "wrk-9"),
        (&["create", "other", "-p", "datastore=red", "-p", "datastore=blue"], "given twice"),
    ] {
        let errors = run(arguments).await.unwrap_err();
        assert!(errors.contains(why), "{errors}");
    }

    cluster.create_csi_pv("books", DRIVER, path).await;
    cluster.create_in_tree_pv("missing", "[red] old/gone.vmdk").await;
    let twin = vcenter.create_disk(&path.replace("[red]", "[blue]"), GIB).await.path;
    let stray = vcenter.create_disk(&path.replace("books", "stray"), MIB).await.path;
    vcenter.create_disk("[red] kubevols/another-dynamic-pvc-1.vmdk", GIB).await;
    let files = vcenter.disk_files().await;
    let table = run(&["list"]).await.unwrap();
    let rows = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    let rows = Vec::from_iter(rows.iter().map(|row| row.rsplitn(7, ' ').last().unwrap()));
    let expected = [
        "PATH SIZE PV NODE".to_owned(),
        format!("{twin} 1Gi <orphan> -"),
        format!("{path} 2Gi books wrk-1"),
        format!("{stray} 1Mi <orphan> -"),
        "[red] old/gone.vmdk <unknown> missing -".to_owned(),
    ];
    assert_eq!(rows, expected);
    let row = json!({"path": path, "bytes": 2 * GIB, "persistentVolume": "books", "holders": ["wrk-1"], "isOrphan": false});
    let listed = &run_json(&["list"]).await[1];
    row.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(listed[key], *value));
    assert_eq!(vcenter.disk_files().await, files);

    assert_eq!(run_json(&["detach", path, "--node=wrk-1"]).await["isAttached"], false);
    assert_eq!(run(&["delete", path]).await.unwrap(), format!("{path} is gone"));
    assert_eq!((vcenter.disks(vm).await.len(), vcenter.disk_file(path).await), (1, None));

    vcenter.hold_tasks(TaskKind::CreateDisk).await;
    let line = format!("'{BINARY}' volume create slow '{}'", operator.connection().join("' '"));
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--return", "--command", &line, "/dev/null"]).env_clear().env("TERM", "xterm");
    let mut terminal =
        terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let (mut screen, mut shown) = (terminal.stdout.take().unwrap(), Vec::new());
    while !String::from_utf8_lossy(&shown).contains("Creating") {
        let read = tokio::time::timeout(std::time::Duration::from_secs(60), screen.read_buf(&mut shown));
        assert_ne!(read.await.unwrap().unwrap(), 0, "{}", String::from_utf8_lossy(&shown));
    }
    vcenter.release_tasks(TaskKind::CreateDisk).await;
    screen.read_to_end(&mut shown).await.unwrap();
    assert!(terminal.wait().await.unwrap().success());
    assert!(String::from_utf8_lossy(&shown).contains(&disks_for(vcenter, "slow").await[0]));
}

#[tokio::test]
async fn a_dry_run_prints_the_plan_or_the_refusal_and_changes_nothing() {
    let (bed, driver) = VolumeBed::with_nodes([1, 2].map(storage_worker)).await;
    let (free, used) = (&bed.disk("free").await, &bed.disk("used").await);
    driver.attach(used, &bed.vms[0]).await.unwrap();
    let state = async || (bed.vcenter.disk_files().await, bed.vcenter.disks(&bed.vms[0]).await);
    let (before, operator) = (state().await, bed.operator());

    for (arguments, status, said) in [
        (&["create", "books", "--size=2Gi", "-p", "datastore=red"][..], 0, "books.vmdk with 2048 MiB on red"),
        (&["attach", free, "--node=wrk-1"], 0, &format!("would attach {free} to")),
        (&["attach", used, "--node=wrk-1"], 0, "nothing would change"),
        (&["attach", used, "--node=wrk-2"], 1, "is attached to Node wrk-1"),
        (&["detach", used, "--node=wrk-1"], 0, &format!("would detach {used} from")),
        (&["protect", free], 0, &format!("would register {free}")),
        (&["delete", free], 0, &format!("would delete {free} for good")),
        (&["delete", used], 1, "detach it first"),
    ] {
        let ran = operator.run_with(&[&["volume"], arguments, &["--dry-run"]].concat()).await;
        assert!(ran.status == status && format!("{}{}", ran.output, ran.errors).contains(said), "{ran:?}");
    }
    assert_eq!(state().await, before);
}
