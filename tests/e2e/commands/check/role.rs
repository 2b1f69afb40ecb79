//! The documented role as a whole, and datastores on which the account has less.

use k8s_openapi::api::storage::v1::StorageClass;
use serde_json::{Value, json};
use testbed::*;

use super::{Report, join_initialized};
use crate::support::*;

async fn create_class(cluster: &Cluster, name: &str, parameters: Value) {
    let class = json!({ "metadata": {"name": name}, "provisioner": DRIVER, "parameters": parameters });
    let classes = kube::Api::<StorageClass>::all(cluster.client());
    classes.create(&Default::default(), &serde_json::from_value(class).unwrap()).await.unwrap();
}

#[tokio::test]
async fn the_documented_role_passes_and_each_of_its_privileges_is_missed_on_its_object() {
    let bed = VolumeBed::builder().datastore(DatastoreSpec::named("red").vsan()).start().await;
    let VolumeBed { cluster, vcenter, .. } = &bed;
    let vm = join_initialized(cluster, vcenter, storage_worker(1)).await;
    let report = Report::on(cluster, vcenter.ini(), "--volumes=required").await;
    let outcomes = report.findings.iter().filter(|it| it.check == "privileges").map(|it| &it.outcome);
    assert_eq!(Vec::from_iter(outcomes), ["passed"], "{report:?}");

    let AccountRole { root, datacenters, datastores, vms, vm_folders, pools, .. } = documented_role();
    let pool = "/DC0/host/DC0_C0/Resources";
    let places = [
        (root, vcenter.root_folder(), vcenter.host()),
        (datacenters, vcenter.find("DC0").await, "/DC0".into()),
        (datastores, bed.datastore("red").reference.clone(), "red".into()),
        (vms, vm.reference, "wrk-1".into()),
        (vm_folders, vcenter.find("/DC0/vm").await, "/DC0/vm".into()),
        (pools, vcenter.find(pool).await, pool.into()),
    ];
    for (privileges, object, _) in &places {
        assert!(!privileges.is_empty(), "the docs grant nothing on {object:?}");
        for privilege in privileges {
            vcenter.revoke(object, privilege).await;
        }
    }
    let report = Report::on(cluster, vcenter.ini(), "").await;
    for (privileges, _, name) in &places {
        privileges.iter().for_each(|privilege| report.assert_says("privileges", name, "warning", privilege));
    }
}

#[tokio::test]
async fn a_root_without_read_only_and_a_policy_volume_without_its_privilege_fail() {
    let bed = VolumeBed::builder().datastore("red").policy("gold", &["red"]).start().await;
    let VolumeBed { cluster, vcenter, .. } = &bed;
    let vm = join_initialized(cluster, vcenter, storage_worker(1)).await;
    let mut volume = serde_json::to_value(cluster.create_csi_pv("a", DRIVER, "[red] a.vmdk").await).unwrap();
    volume["metadata"] = json!({ "name": "golden" });
    volume["spec"]["csi"]["volumeAttributes"] = json!({ "storagepolicyname": "gold" });
    let volumes = kube::Api::<k8s_openapi::api::core::v1::PersistentVolume>::all(cluster.client());
    volumes.create(&Default::default(), &serde_json::from_value(volume).unwrap()).await.unwrap();
    vcenter.remove_access(&vcenter.root_folder()).await;
    vcenter.revoke(&vm.reference, "VirtualMachine.Config.Settings").await;

    let report = Report::on(cluster, vcenter.ini(), "").await;
    report.assert_says("privileges", &vcenter.host(), "failed", "System.Read");
    report.assert_says("privileges", "wrk-1", "failed", "VirtualMachine.Config.Settings");
}

#[tokio::test]
async fn a_datastore_that_lacks_privileges_fails_only_if_a_volume_or_a_class_needs_it() {
    let names = ["idle", "held", "named", "golden"];
    let builder = names.into_iter().fold(VolumeBed::builder(), VolumeBedBuilder::datastore);
    let bed = builder.datastore("granted").policy("gold", &["golden"]).start().await;
    let VolumeBed { cluster, vcenter, .. } = &bed;
    join_initialized(cluster, vcenter, storage_worker(1)).await;
    for name in names {
        vcenter.make_read_only(&bed.datastore(name).reference).await;
    }
    let lacking = |report: &Report, outcome| {
        let mut names = report.subjects("privileges", outcome, "Datastore.Browse");
        names.sort();
        names.join(" ")
    };

    create_class(cluster, "anywhere", json!({})).await;
    let report = Report::on(cluster, vcenter.ini(), "").await;
    assert!(!report.topics("failed").contains(&"privileges"), "{report:?}");
    assert_eq!(lacking(&report, "warning"), "golden held idle named");

    cluster.create_csi_pv("books", DRIVER, "[held] kubevols/books.vmdk").await;
    create_class(cluster, "pinned", json!({ "datastore": "named" })).await;
    create_class(cluster, "gold", json!({ "storagepolicyname": "gold" })).await;
    let report = Report::on(cluster, vcenter.ini(), "").await;
    assert_eq!([lacking(&report, "failed"), lacking(&report, "warning")], ["golden held named", "idle"]);
    report.assert_says("privileges", "held", "failed", "PersistentVolume books");
    report.assert_says("privileges", "named", "failed", "StorageClass pinned");

    vcenter.revoke(&bed.datastore("granted").reference, "Datastore.AllocateSpace").await;
    let report = Report::on(cluster, vcenter.ini(), "").await;
    report.assert_says("privileges", "idle", "failed", "StorageClass anywhere");
}
