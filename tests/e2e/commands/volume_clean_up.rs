//! "Clean up leaks", and the way back for a disk that is none.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use serde_json::{Value, json};
use testbed::*;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::support::*;

/// One field of each row, by the row's name.
fn by_name(rows: &Value, field: &str) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    rows.as_array().unwrap().iter().map(|row| (text(&row["name"]), text(&row[field]))).collect()
}

#[tokio::test]
async fn orphans_of_every_kind_are_listed_and_only_sure_leaks_are_pruned() {
    let builder = VolumeBed::builder().datastore("red").datastore("blue").policy("gold", &["red"]).cns();
    let (bed, driver) = builder.node(storage_worker(1)).start_with_driver().await;
    let (vcenter, operator) = (&bed.vcenter, bed.operator());
    let file = async |name: &str| {
        operator
            .run(&format!("volume create {name} --size 1Gi -p datastore=red"))
            .await
            .output
            .trim()
            .to_owned()
    };
    let volume = async |name: &str| driver.create(claim(name, &[])).await.unwrap().volume_id;

    let (leaked, leaked_id) = (file("leaked").await, volume("leaked-id").await);
    let like = async |from: &str, to: &str| vcenter.create_disk(&leaked.replace(from, to), GIB).await.path;
    let partial = like("leaked", "copy.partial").await;
    let in_tree = bed.disk("kubernetes-dynamic-pvc-1").await;
    let pending = like("leaked", &format!("pvc-{}", bed.create_claim("pending", "").await)).await;
    let held = like("leaked", "held").await;
    vcenter
        .attach(
            &vcenter.create_vm(storage_worker(9).power(Power::PoweredOff)).await,
            &held,
            DiskMode::Persistent,
        )
        .await;
    let released = like("leaked", "released").await;
    bed.cluster.create_csi_pv("released", DRIVER, &released).await;
    like("leaked", "released-000001").await;
    let twin = vcenter.create_disk(&released.replace("[red]", "[blue]"), GIB).await.path;
    bed.disk("another-dynamic-pvc-2").await;
    vcenter
        .create_cns_volume(CnsVolumeSpec::block("foreign", bed.datastore("red")).cluster_id("another"))
        .await;

    let used = volume("used").await;
    bed.bind("used", &used).await;
    let snapshot = driver.snapshot("snapshot-1", &used).await.unwrap().snapshot_id;
    let described = async |text| format!("{used}+{}", vcenter.create_cns_snapshot(&used, text).await);
    let (temporary, backup) =
        (described("vsphere-provider-clone-pvc-3").await, described("nightly backup").await);
    let rule = vcenter.add_rule(Rule::on("Destroy_Task").fault("NoPermission"));
    let carried = operator.run("volume create carried -p storagepolicyname=gold").await.output;
    vcenter.remove_rule(rule);
    bed.bind("carried", carried.trim()).await;
    let carrier = vcenter.vms_named("vsphere-k8s").await.remove(0).name;

    // Each with its kind, and the reason to keep it.
    let expected = [
        (&leaked, "disk", ""),
        (&leaked_id, "cns-volume", ""),
        (&partial, "partial-clone", ""),
        (&carrier, "carrier", ""),
        (&temporary, "clone-snapshot", ""),
        (&in_tree, "in-tree-disk", "may be another's"),
        (&pending, "disk", "shop/pending"),
        (&twin, "disk", "compare the two"),
        (&snapshot, "snapshot", "--snapshots"),
        (&backup, "snapshot", "nightly backup"),
    ];
    let orphans = async || operator.run("volume list --orphans -o json").await.json();
    let listed = orphans().await;
    assert_eq!(
        by_name(&listed, "kind"),
        expected.map(|(name, kind, _)| (name.clone(), kind.to_owned())).into()
    );
    assert!(
        listed.as_array().unwrap().iter().all(|row| row["bytes"].is_u64() && row["since"].is_string()),
        "{listed}"
    );

    let files = vcenter.disk_files().await;
    operator.run("volume prune --yes").await.assert_shows(&["kept: it is not older than 7days"]);
    operator.run("volume prune --older-than 0s --dry-run").await.assert_shows(&["to be deleted"]);
    operator.run("volume prune --older-than 0s").await.assert_fails_with(&[
        &leaked,
        "5 orphans",
        "pass --yes",
    ]);
    assert_eq!((vcenter.disk_files().await, orphans().await), (files, listed));

    // While the question is open, one of them gets a PersistentVolume, which is not even bound.
    let line = format!("'{BINARY}' volume prune --older-than 0s '{}'", operator.connection().join("' '"));
    let screen = tempfile::NamedTempFile::new().unwrap();
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--flush", "--return", "--command", &line]).arg(screen.path()).env_clear();
    let mut terminal = terminal.stdin(std::process::Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let shown = async || std::fs::read_to_string(screen.path()).unwrap();
    eventually("it asks", &shown, |text| text.contains("Go on?")).await;
    bed.cluster.create_csi_pv("rescued", DRIVER, &leaked).await;
    terminal.stdin.as_mut().unwrap().write_all(b"y\n").await.unwrap();
    let _keyboard = terminal.stdin.take();
    assert_eq!(terminal.wait().await.unwrap().code(), Some(1));
    assert!(shown().await.contains("is the disk of PersistentVolume rescued"));
    assert!(vcenter.disk_file(&leaked).await.is_some() && vcenter.disk_file(&partial).await.is_none());
    assert!(vcenter.fcd(&leaked_id).await.is_none() && vcenter.vms_named("vsphere-k8s").await.is_empty());

    let reasons =
        by_name(&operator.run("volume prune --older-than 0s -o json").await.json()["orphans"], "reason");
    assert_eq!(reasons.len(), 5, "{reasons:?}");
    expected[5..].iter().for_each(|(name, _, why)| assert!(reasons[*name].contains(why), "{reasons:?}"));
    assert_eq!(operator.run("volume prune --older-than 0s --snapshots --yes").await.status, 0);
    assert_eq!(
        Vec::from_iter(driver.snapshots(&used, "").await.into_iter().map(|it| it.snapshot_id)),
        [backup]
    );

    vcenter.add_rule(Rule::on("SearchDatastore_Task").fault("SystemError"));
    operator.run("volume list --orphans").await.assert_fails_with(&["there may be more orphans", "red"]);
}

#[tokio::test]
async fn a_lost_clusters_disks_are_taken_back_by_the_objects_that_import_prints() {
    let (bed, driver) = VolumeBed::builder()
        .datastore(DatastoreSpec::named("near").hosts(&["DC0_C0_H0"]))
        .zone("DC0_C0_H0", "a")
        .zone("DC0_C0_H1", "b")
        .nodes([storage_worker(1).host("DC0_C0_H0"), storage_worker(2).host("DC0_C0_H1")])
        .cns()
        .start_with_driver()
        .await;
    let path = bed.disk("lost-dynamic-pvc-1").await;
    let id = bed
        .vcenter
        .create_cns_volume(CnsVolumeSpec::block("pvc-2", bed.datastore("near")).cluster_id("lost"))
        .await
        .id;

    for (handle, name, flag, mode) in
        [(&path, "books", "--fs-type=xfs", "Filesystem"), (&id, "raw", "--block", "Block")]
    {
        let import = ["import", handle, &format!("--claim=shop/{name}"), flag].map(str::to_owned);
        let import = import.each_ref().map(String::as_str);
        let objects: Vec<Value> =
            serde_saphyr::from_multiple(&bed.volume_command(&import).await.output).unwrap();
        assert_eq!(
            bed.volume_command(&[&import[..], &["-o=json"]].concat()).await.json()["items"],
            json!(objects)
        );
        let (volume, claim) = (&objects[0]["spec"], &objects[1]["spec"]);
        assert_eq!(
            json!([
                volume["capacity"]["storage"],
                volume["persistentVolumeReclaimPolicy"],
                volume["volumeMode"],
                claim["volumeName"]
            ]),
            json!(["1Gi", "Retain", mode, objects[0]["metadata"]["name"]])
        );
        let terms = &volume["nodeAffinity"]["required"]["nodeSelectorTerms"];
        let zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["a"]});
        assert_eq!((terms.as_array().unwrap().len(), &terms[0]["matchExpressions"][1]), (1, &zone));

        apply::<PersistentVolume>(&bed.cluster, objects[0].clone()).await;
        apply::<PersistentVolumeClaim>(&bed.cluster, objects[1].clone()).await;
        driver.attach(handle, &bed.vms[0]).await.unwrap();
        bed.volume_command(&["describe", &format!("pvc/shop/{name}")])
            .await
            .assert_shows(&[&format!("Handle {handle}")]);
        bed.volume_command(&import).await.assert_fails_with(&["has a PersistentVolume already"]);
    }
    bed.volume_command(&["import", "[near] kubevols/none.vmdk", "--claim=shop/none"])
        .await
        .assert_fails_with(&["there is no disk"]);
}
