//! "Which disk is this claim, and who uses this disk?"

use k8s_openapi::api::core::v1::Event;
use k8s_openapi::api::storage::v1::StorageClass;
use serde_json::{Value, json};
use testbed::*;

use crate::support::*;

async fn json_of(bed: &VolumeBed, line: &str) -> Value {
    let ran = bed.operator().run(&format!("{line} -o json")).await;
    assert_eq!(ran.status, 0, "{ran:?}");
    ran.json()
}

#[tokio::test]
async fn a_claim_leads_to_its_disk_its_users_and_the_reason_why_it_is_stuck() {
    let builder = VolumeBed::builder().datastore("red").datastore("blue").policy("gold", &["blue"]).cns();
    let (bed, driver) = builder.nodes([1, 2].map(storage_worker)).start_with_driver().await;
    let id = driver.create(claim("pvc-1", &[("storagepolicyname", "gold")])).await.unwrap().volume_id;
    let path = bed.disk("old").await;
    bed.bind("books", &id).await;
    bed.bind("old", &path).await;
    bed.publish(&driver, "books", &id, &bed.vms[0]).await;
    bed.create_pod("web", "books", &bed.vms[0]).await;

    let operator = bed.operator();
    operator.run("volume list").await.assert_shows(&[
        "PATH SIZE PV NODE CLAIM POD DATASTORE POLICY PROTECTED AGE",
        &format!("{id} 1Gi pv-books wrk-1 shop/books web blue gold yes "),
        &format!("{path} 1Gi pv-old - shop/old - red - no "),
    ]);
    for (filter, expected) in [
        ("--node wrk-1", &["shop/books"][..]),
        ("--datastore red -n shop", &["shop/old"]),
        ("--policy gold", &["shop/books"]),
        ("--unprotected", &["shop/old"]),
        ("--namespace other", &[]),
    ] {
        let rows = json_of(&bed, &format!("volume list {filter}")).await;
        assert_eq!(
            Vec::from_iter(rows.as_array().unwrap().iter().map(|row| &row["claim"])),
            expected,
            "{filter}"
        );
    }

    operator.run("volume list --datastore rde").await.assert_fails_with(&["there is no datastore"]);
    operator.run("volume list --node wrk-9").await.assert_fails_with(&["there is no Node wrk-9"]);

    // vCenter shows the file of a CNS volume, and the id of a path volume, so those lead to the claim too.
    let file = json_of(&bed, "volume describe pvc/shop/books").await["storage"]["location"].clone();
    let twin = operator.run("volume create twin -p datastore=red").await.output.trim().to_owned();
    bed.bind("twin", &twin).await;
    let twin_id = json_of(&bed, "volume describe pvc/shop/twin").await["storage"]["firstClassId"].clone();
    for (name, claim) in [(&file, "Claim shop/books"), (&twin_id, "Claim shop/twin")] {
        let name = name.as_str().unwrap();
        bed.volume_command(&["describe", name]).await.assert_shows(&[claim]);
        bed.volume_command(&["import", name, "--claim=shop/copy"])
            .await
            .assert_fails_with(&["has a PersistentVolume already"]);
    }
    bed.volume_command(&["move", twin_id.as_str().unwrap(), "--to=blue"])
        .await
        .assert_fails_with(&["move it as pv/"]);

    let snapshot = driver.snapshot("snapshot-1", &id).await.unwrap().snapshot_id;
    operator.run("snapshot list").await.assert_shows(&[&format!("{snapshot} - shop/books 1Gi")]);
    assert_eq!(json_of(&bed, "snapshot list pv/pv-old").await, json!([]));
    operator.run("volume describe pvc/shop/books").await.assert_shows(&[
        "Nothing is wrong",
        &format!("Handle {id}"),
        "Pod shop/web: Pending, on wrk-1",
        "Policy gold",
        "Attached to Node wrk-1",
        &format!("Snapshot {snapshot}"),
    ]);

    bed.create_pod("second", "books", &bed.vms[1]).await;
    let problems = async |volume: &str| {
        json_of(&bed, &format!("volume describe {volume}")).await["problems"].to_string()
    };
    assert!(problems(&id).await.contains("shop/second waits for it on Node wrk-2"));
    bed.vcenter.delete_disk(&path).await;
    assert!(problems("pv/pv-old").await.contains("there is no disk"));

    bed.create_claim("new", "").await;
    let about = json!({"kind": "PersistentVolumeClaim", "namespace": "shop", "name": "new"});
    let event = json!({"metadata": {"name": "e", "namespace": "shop"}, "involvedObject": about, "type": "Warning", "reason": "ProvisioningFailed", "message": "no room"});
    apply::<Event>(&bed.cluster, event).await;
    operator
        .run("volume describe pvc/shop/new")
        .await
        .assert_shows(&["shop/new is Pending", "ProvisioningFailed: no room"]);
    for (line, why) in [
        ("protect pvc/shop/new", "has no volume yet"),
        ("describe pvc/shop/none", "there is no claim shop/none"),
        ("describe pvc/books", "NAMESPACE/NAME"),
        ("describe pv/../nodes", "not a Kubernetes name"),
        ("delete pvc/shop/books", "the claim shop/books"),
    ] {
        operator.run(&format!("volume {line}")).await.assert_fails_with(&[why]);
    }
}

#[tokio::test]
async fn a_volume_grows_with_its_claim_and_a_clone_has_its_size_and_data() {
    let (bed, _driver) = VolumeBed::with_nodes([storage_worker(1)]).await;
    let (path, operator) = (bed.disk("books").await, bed.operator());
    bed.vcenter.write_content(&path, "chapter 1").await;
    bed.bind("books", &path).await;
    let class = |grows| json!({"metadata": {"name": "standard"}, "provisioner": DRIVER, "allowVolumeExpansion": grows});
    let sizes = async || {
        let claim = serde_json::to_value(bed.claims().get("books").await.unwrap()).unwrap();
        (
            bed.vcenter.disk_file(&path).await.unwrap().bytes / GIB,
            claim["spec"]["resources"]["requests"]["storage"].clone(),
        )
    };
    let grow = "volume grow pvc/shop/books --size 3Gi";

    apply::<StorageClass>(&bed.cluster, class(false)).await;
    operator.run(grow).await.assert_fails_with(&["nothing was changed", "must support resize"]);
    apply::<StorageClass>(&bed.cluster, class(true)).await;
    let plan = eventually(
        "the class is in force",
        async || operator.run(&format!("{grow} --dry-run")).await,
        |it| it.status == 0,
    )
    .await;
    plan.assert_shows(&["from 1Gi to 3Gi", "the claim shop/books ask for 3Gi"]);
    assert_eq!(sizes().await, (1, json!("1Gi")));
    assert_eq!(json_of(&bed, grow).await["bytes"], 3 * GIB);
    operator.run("volume grow pv/pv-books --size 2Gi").await.assert_fails_with(&["cannot shrink"]);
    assert_eq!(sizes().await, (3, json!("3Gi")));

    operator
        .run("volume clone pvc/shop/books copy --dry-run")
        .await
        .assert_shows(&[&format!("as a copy of {path}")]);
    assert_eq!(disks_for(&bed.vcenter, "copy").await, [""; 0]);
    let copy = json_of(&bed, "volume clone pvc/shop/books copy").await;
    assert_eq!(copy["bytes"], 3 * GIB);
    assert_eq!(bed.vcenter.content(copy["path"].as_str().unwrap()).await, "chapter 1");
}
