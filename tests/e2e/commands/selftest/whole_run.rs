//! Whole runs on a sound vCenter, and what keeps one from starting.

use std::process::Stdio;

use testbed::*;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::scene::*;
use crate::support::*;

const NEVER_ON_A_PASSWORD: [&str; 6] = [
    "share-referrals",
    "token-login",
    "signed-rest-login",
    "cloned-session-tags",
    "token-faults",
    "lock-out",
];

#[tokio::test]
async fn it_passes_with_the_documented_role_and_leaves_vcenter_as_it_was() {
    let scene = Scene::start().await;
    let Scene { vcenter, crimson, indigo, machine } = &scene;
    // These have a run's name, or nearly, and not its mark.
    let old_run = format!("{RUN_PREFIX}0000000001-0000abcd");
    let vm = vcenter.create_vm(VmSpec::named(&old_run).boot_disk(ScsiKind::Pvscsi)).await;
    let disk = vcenter.create_disk(&crimson.path(&format!("kubevols/{old_run}-dynamic-v1.vmdk")), GIB).await;
    let volume = vcenter.create_cns_volume(CnsVolumeSpec::block(&format!("{old_run}-v2"), indigo)).await;
    let before = scene.contents().await;

    let ran = machine.run(&format!("{EVERYTHING} --yes -o json")).await;
    let outcomes = by_outcome(&ran);
    assert_eq!(
        (ran.status, outcomes.len(), &outcomes["skipped"]),
        (0, 2, &NEVER_ON_A_PASSWORD.map(String::from).into())
    );
    assert_eq!(scene.contents().await, before);
    assert_eq!(vcenter.usage().await, Usage::default());
    assert_eq!(machine.directory.path().read_dir().unwrap().count(), 0);
    assert_eq!((vcenter.count("Login"), vcenter.count("DeleteDirectory")), (2, 1));

    let changes = vcenter
        .requests()
        .into_iter()
        .filter(|it| it.method.ends_with("_Task") || it.method.starts_with("Cns"));
    for Request { body, .. } in changes {
        assert!(
            ![&format!(">{}<", vm.reference.id), &disk.path, &volume.id].iter().any(|it| body.contains(*it)),
            "{body}"
        );
    }
    // The plan has promised no more than this.
    let disks =
        ["CreateVirtualDisk_Task", "CopyVirtualDisk_Task", "CnsCreateVolume"].map(|it| vcenter.count(it));
    assert!(ran.errors.contains("up to 6 more") && ran.errors.contains("up to 50 disks"), "{ran:?}");
    assert!(vcenter.count("CreateVM_Task") <= 1 + 6 + 1 && disks.iter().sum::<usize>() <= 50, "{disks:?}");
}

#[tokio::test]
async fn the_table_says_why_a_line_was_skipped_and_what_is_unsafe() {
    let scene = Scene::start_with(VCenterOptions::default()).await;
    let Scene { vcenter, machine, .. } = &scene;
    vcenter.add_defect(Defect::IgnoresKeepAfterDeleteVm).await;
    let folder = vcenter.find("DC0/vm").await;
    vcenter.revoke(&folder, "VirtualMachine.Interact.PowerOff").await;
    vcenter.revoke(&folder, "VirtualMachine.Config.DiskExtend").await;

    let only = "path-create,path-grow,keep-after-delete,move-uuid,locked-file,lock-out";
    let ran = machine.run(&format!("--datastore=crimson --yes --only={only}")).await;
    ran.assert_shows(&[
        "path-create confirmed",
        "path-grow skipped the account lacks VirtualMachine.Config.DiskExtend",
        "keep-after-delete CONTRADICTED the disk was deleted along with its VM",
        "move-uuid skipped it needs --second-datastore",
        "locked-file skipped the account lacks VirtualMachine.Interact.PowerOff",
        "lock-out skipped it would take refused logins",
        "Unsafe on this vCenter, by keep-after-delete: deleting a Node's VM",
        "The scratch VM stayed off",
        "Not passed: 1 confirmed, 1 contradicted, 4 skipped.",
    ]);
    assert_eq!((ran.status, vcenter.count("PowerOnVM_Task"), scene.contents().await), (1, 0, vec![]));

    // A VM that could not be removed is never made, and a run that confirms nothing has not passed.
    vcenter.revoke(&folder, "VirtualMachine.Inventory.Delete").await;
    vcenter.forget_requests();
    let ran = scene.try_only("cns-create").await;
    assert_eq!(finding(&ran, "cns-create")["missingPrivilege"], "VirtualMachine.Inventory.Delete");
    assert_eq!((ran.status, vcenter.count("CreateVM_Task")), (1, 0));
}

#[tokio::test]
async fn what_a_server_lacks_is_skipped_and_an_administrator_proves_no_role() {
    let esxi = VCenterOptions { esxi: true, ..VCenterOptions::default() };
    for (options, spec) in
        [(VCenterOptions::without_cns(), DatastoreSpec::named("red").vsan()), (esxi, "red".into())]
    {
        let vcenter = VCenter::start_with(options).await;
        vcenter.create_datastore(spec).await;
        let config = vcenter.ini() + "[Workspace]\ndefault-datastore = red\n";
        let ran = Machine::with_config(&config).run("--yes -o json").await;
        let outcomes = by_outcome(&ran);
        assert!(ran.status == 0 && outcomes["confirmed"].contains(&"path-clone".into()), "{outcomes:?}");
        for (line, reason) in
            [("cns-create", "CNS volumes need"), ("privileges", "more than the documented role")]
        {
            assert!(finding(&ran, line)["reason"].as_str().unwrap().contains(reason), "{line}");
        }
        assert!(vcenter.disk_files().await.is_empty() && vcenter.vms_named("").await.is_empty());
    }
}

#[tokio::test]
async fn nothing_is_made_without_consent_or_with_a_wrong_flag() {
    let Scene { vcenter, machine, .. } = &Scene::start().await;
    machine.run("--datastore=crimson").await.assert_fails_with(&[
        "will make these",
        "on host DC0_C0_H0",
        "pass --yes",
    ]);
    for (flags, error) in [
        ("--yes", "pass --datastore with a datastore for the scratch disks; these would do: "),
        ("--yes --datastore=crimson --second-datastore=crimson", "pass --second-datastore"),
        ("--yes --datastore=crimson --host=absent", "those are: DC0_C0_H"),
        ("--yes --datastore=crimson --vcenter=absent", "pass --vcenter with one of 127."),
        ("--yes --datastore=crimson --only=absent", "invalid value 'absent'"),
        ("--yes --datastore=crimson --record=/", "cannot create /"),
    ] {
        machine.run(flags).await.assert_fails_with(&[error]);
    }
    let answer_on_terminal = async |answer: &str| {
        let typed = format!(
            "'{BINARY}' selftest '{}' --datastore=crimson --only=change-version",
            machine.config_flag()
        );
        let mut script = Command::new("script");
        script
            .args(["--quiet", "--return", "--command", &typed, "/dev/null"])
            .env("TMPDIR", machine.directory.path());
        let mut script =
            script.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut keyboard = script.stdin.take().unwrap();
        keyboard.write_all(answer.as_bytes()).await.unwrap();
        let ran = script.wait_with_output().await.unwrap();
        assert!(String::from_utf8_lossy(&ran.stdout).contains("Go on? [y/N]"), "{ran:?}");
        ran.status.code()
    };
    assert_eq!((answer_on_terminal("\n").await, vcenter.count("CreateVM_Task")), (Some(1), 0));
    assert_eq!((answer_on_terminal("y\n").await, vcenter.count("CreateVM_Task")), (Some(0), 1));
}
