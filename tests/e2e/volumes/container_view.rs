//! The entities that vCenter's Container Volumes view shows, which the controller keeps current.

use std::time::Duration;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod, ServiceAccount};
use kube::Api;
use kube::api::Patch;
use serde_json::{Value, json};
use testbed::*;

use super::cns_placement::start_cns;
use crate::support::*;

const UPDATE: &str = "CnsUpdateVolumeMetadata";
const OUT_OF_DATE: &str = "view is out of date";
const LEADS: &str = "vsphere-provider-container-volumes";
/// Longer than the controller gathers changes for.
const QUIET: Duration = Duration::from_secs(4);

async fn bed_that_watches(resources: &[&str]) -> VolumeBed {
    let builder = VolumeBed::builder().datastore(DatastoreSpec::named("vsan").vsan()).node(storage_worker(1));
    let bed = start_cns(builder).await;
    for resource in resources {
        bed.cluster.grant("", resource, &["list", "watch"]).await;
    }
    apply::<ServiceAccount>(&bed.cluster, json!({"metadata": {"name": "default", "namespace": "shop"}}))
        .await;
    bed
}

async fn view_bed() -> VolumeBed {
    bed_that_watches(&["persistentvolumeclaims", "pods"]).await
}

/// A volume in CNS, with the PV `pv-<name>` and the claim `shop/<name>`. Returns its id.
async fn bound_volume(bed: &VolumeBed, name: &str) -> String {
    let id = bed.vcenter.create_cns_volume(CnsVolumeSpec::block(name, bed.datastore("vsan"))).await.id;
    bind(&bed.cluster, name, &id).await;
    id
}

async fn bind(cluster: &Cluster, name: &str, handle: &str) {
    let pv = format!("pv-{name}");
    cluster.create_csi_pv(&pv, VMWARES_NAME, handle).await;
    cluster.set_claim(&pv, &format!("shop/{name}"), "Bound").await;
    put_claim(cluster, name, json!({})).await;
}

fn claim_spec(name: &str) -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": format!("pv-{name}")})
}

async fn put_claim(cluster: &Cluster, name: &str, labels: Value) {
    let claim =
        json!({"metadata": {"name": name, "namespace": "shop", "labels": labels}, "spec": claim_spec(name)});
    apply::<PersistentVolumeClaim>(cluster, claim).await;
}

fn mounting(claim: &str) -> Value {
    json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}})
}

async fn run_pod(cluster: &Cluster, name: &str, volumes: &[Value]) {
    let spec = json!({"containers": [{"name": "main", "image": "none"}], "volumes": volumes});
    apply::<Pod>(cluster, json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec})).await;
    set_pod_status(cluster, name, json!({"phase": "Running"})).await;
}

async fn set_pod_status(cluster: &Cluster, name: &str, status: Value) {
    let pods = Api::<Pod>::namespaced(cluster.client(), "shop");
    pods.patch_status(name, &Default::default(), &Patch::Merge(json!({"status": status}))).await.unwrap();
}

/// The names of the volume's entities, in the order of the alphabet.
async fn shown(vcenter: &VCenter, id: &str) -> Option<Vec<String>> {
    let mut names = Vec::from_iter(vcenter.cns_volume(id).await?.entities.into_iter().map(|it| it.name));
    names.sort();
    Some(names)
}

async fn wait_until_shown(vcenter: &VCenter, id: &str, names: &[&str]) {
    let is_right = |seen: &Option<Vec<String>>| seen.as_ref().is_some_and(|seen| seen == names);
    eventually(&format!("the entities {names:?}"), async || shown(vcenter, id).await, is_right).await;
}

fn cns_requests(vcenter: &VCenter) -> usize {
    vcenter.counts().iter().filter(|(method, _)| method.starts_with("Cns")).map(|(_, count)| count).sum()
}

#[tokio::test]
async fn the_view_follows_volumes_claims_and_pods_and_other_changes_cost_no_request() {
    let bed = view_bed().await;
    let (cluster, vcenter) = (&bed.cluster, &bed.vcenter);
    let id = bound_volume(&bed, "books").await;
    let _driver = bed.start_driver().await;
    wait_until_shown(vcenter, &id, &["books", "pv-books"]).await;

    put_claim(cluster, "books", json!({"tier": "gold"})).await;
    let labels = Patch::Merge(json!({"metadata": {"labels": {"example.com/team": "shop"}}}));
    Api::<PersistentVolume>::all(cluster.client())
        .patch("pv-books", &Default::default(), &labels)
        .await
        .unwrap();
    run_pod(cluster, "web", &[mounting("books")]).await;
    let referring = |entity, to: &str| CnsEntity { refers_to: vec![to.into()], ..entity };
    let expected = [
        CnsEntity::pv("pv-books").label("example.com/team", "shop"),
        referring(CnsEntity::claim("shop", "books").label("tier", "gold"), "PERSISTENT_VOLUME//pv-books"),
        referring(CnsEntity::pod("shop", "web"), "PERSISTENT_VOLUME_CLAIM/shop/books"),
    ];
    let expected = expected.map(|entity| entity.of_cluster(CLUSTER_ID));
    let entities = async || vcenter.cns_volume(&id).await.unwrap().entities;
    eventually("all three entities", entities, |seen| *seen == expected).await;

    vcenter.forget_requests();
    set_pod_status(cluster, "web", json!({"message": "still running"})).await;
    run_pod(cluster, "stateless", &[]).await;
    put_claim(cluster, "unbound", json!({})).await;
    consistently(QUIET, "no request", async || cns_requests(vcenter), |count| *count == 0).await;

    set_pod_status(cluster, "web", json!({"phase": "Succeeded"})).await;
    wait_until_shown(vcenter, &id, &["books", "pv-books"]).await;
    assert_eq!((vcenter.count(UPDATE), cns_requests(vcenter)), (1, 2));
    cluster.set_claim("pv-books", "shop/books", "Released").await;
    wait_until_shown(vcenter, &id, &["pv-books"]).await;
    cluster.delete_pv("pv-books").await;
    wait_until_shown(vcenter, &id, &[]).await;
}

#[tokio::test]
async fn of_several_pvs_on_one_share_a_full_pass_keeps_all() {
    let bed = view_bed().await;
    let (cluster, vcenter) = (&bed.cluster, &bed.vcenter);
    vcenter.enable_file_service("DC0_C0", bed.datastore("vsan")).await;
    for privilege in documented_share_privileges() {
        vcenter.grant(&vcenter.find("DC0_C0").await, &privilege).await;
    }
    let share = CnsVolumeSpec::share("media", bed.datastore("vsan")).entity(CnsEntity::pod("shop", "gone"));
    let id = vcenter.create_cns_volume(share.entity(CnsEntity::pv("theirs").of_cluster("other"))).await.id;
    for name in ["a", "b", "job-scratch"] {
        bind(cluster, name, &id).await;
    }
    run_pod(cluster, "web", &[mounting("a"), mounting("b")]).await;
    let template = json!({"volumeClaimTemplate": {"spec": claim_spec("job-scratch")}});
    run_pod(cluster, "job", &[json!({"name": "scratch", "ephemeral": template})]).await;
    let _driver = Driver::start(&bed.command().flag("--container-volumes-interval=1s")).await;
    let all = ["a", "b", "job", "job-scratch", "pv-a", "pv-b", "pv-job-scratch", "theirs", "web"];
    wait_until_shown(vcenter, &id, &all).await;

    vcenter.forget_requests();
    vcenter.wait_for_requests("CnsQueryVolume", 3).await;
    assert_eq!(
        (shown(vcenter, &id).await.unwrap(), vcenter.count(UPDATE)),
        (all.map(String::from).into(), 0)
    );
    cluster.delete_pv("pv-a").await;
    wait_until_shown(vcenter, &id, &["b", "job", "job-scratch", "pv-b", "pv-job-scratch", "theirs", "web"])
        .await;
}

#[tokio::test]
async fn a_static_pvs_disk_is_registered_and_a_volume_without_a_pv_is_reported_and_kept() {
    let bed = view_bed().await;
    let (cluster, vcenter, vsan) = (&bed.cluster, &bed.vcenter, bed.datastore("vsan"));
    let leaked = CnsVolumeSpec::block("pvc-leaked", vsan).entity(CnsEntity::pv("deleted"));
    let leaked = vcenter.create_cns_volume(leaked).await.id;
    let (disk, nowhere) =
        (vcenter.create_fcd("imported", vsan, GIB).await.id, "7d3c9a61-20be-4f85-a1c4-02005e10c0de");
    bind(cluster, "static", &disk).await;
    bind(cluster, "mistyped", nowhere).await;
    let of_other_driver = CnsVolumeSpec::block("pvc-other", vsan).entity(CnsEntity::pv("other"));
    let of_other_driver = vcenter.create_cns_volume(of_other_driver).await.id;
    cluster.create_csi_pv("other", DRIVER, &of_other_driver).await;

    let driver = Driver::start(&bed.command().flag("--container-volumes-interval=1s")).await;
    wait_until_shown(vcenter, &disk, &["pv-static", "static"]).await;
    assert_eq!(vcenter.cns_volume(&disk).await.unwrap().owners[0].cluster_id, CLUSTER_ID);
    driver.process.wait_for_log(&format!("{nowhere}, which no vCenter has")).await;
    driver.process.wait_for_log(&format!("they are kept: {leaked} (pvc-leaked).")).await;
    wait_for_metric(&driver.process, "vsphere_cns_volumes_without_pv", &[], 1.0).await;
    wait_until_shown(vcenter, &leaked, &[]).await;

    vcenter.cns_forget(&disk).await;
    wait_until_shown(vcenter, &disk, &["pv-static", "static"]).await;
    assert_eq!(shown(vcenter, &of_other_driver).await.unwrap(), ["other"]);
    assert!(vcenter.count("CnsDeleteVolume") == 0 && vcenter.fcd(&leaked).await.is_some());
}

#[tokio::test]
async fn a_failing_update_and_a_missing_right_each_warn_once_and_block_no_volume() {
    let bed = bed_that_watches(&["persistentvolumeclaims"]).await;
    let (cluster, vcenter) = (&bed.cluster, &bed.vcenter);
    let spec = CnsVolumeSpec::block("books", bed.datastore("vsan")).entity(CnsEntity::pod("shop", "gone"));
    let id = vcenter.create_cns_volume(spec).await.id;
    bind(cluster, "books", &id).await;
    let rule = vcenter.add_rule(Rule::on(UPDATE).unavailable());
    let driver = bed.start_driver().await;
    vcenter.wait_for_requests(UPDATE, 3).await;
    wait_for_metric(&driver.process, "vsphere_cns_volumes_out_of_date", &[], 1.0).await;
    driver.attach(&id, &bed.vms[0]).await.unwrap();
    driver.create(claim("pvc-1", &[])).await.unwrap();

    vcenter.remove_rule(rule);
    wait_until_shown(vcenter, &id, &["books", "gone", "pv-books"]).await;
    driver.process.wait_for_log("up to date again").await;
    let refused = async || cluster.forbidden_calls().iter().filter(|call| call.resource == "pods").count();
    eventually("a second refusal", refused, |count| *count > 1).await;
    for warning in [OUT_OF_DATE, "needs list and watch on pods"] {
        assert_eq!(driver.process.logs().matches(warning).count(), 1, "{warning}");
    }
    cluster.grant("", "pods", &["list", "watch"]).await;
    wait_until_shown(vcenter, &id, &["books", "pv-books"]).await;
}

#[tokio::test]
async fn nothing_is_changed_while_vmwares_controller_runs() {
    let bed = view_bed().await;
    let (cluster, vcenter) = (&bed.cluster, &bed.vcenter);
    let id = bound_volume(&bed, "books").await;
    let disk = vcenter.create_fcd("imported", bed.datastore("vsan"), GIB).await.id;
    bind(cluster, "static", &disk).await;
    renew_lease(cluster, VMWARES_NAMESPACE, "vsphere-syncer", VMWARES_POD, 0).await;
    let driver = bed.start_driver().await;
    assert!(
        driver.process.wait_for_log(OUT_OF_DATE).await.contains("VMware's CSI controller is still running")
    );
    consistently(QUIET, "no request", async || cns_requests(vcenter), |count| *count == 0).await;

    renew_lease(cluster, VMWARES_NAMESPACE, "vsphere-syncer", "", 0).await;
    wait_until_shown(vcenter, &id, &["books", "pv-books"]).await;
    wait_until_shown(vcenter, &disk, &["pv-static", "static"]).await;
}

#[tokio::test]
async fn one_replica_at_a_time_keeps_the_view_and_none_does_for_path_volumes() {
    let bed = view_bed().await;
    let (cluster, vcenter) = (&bed.cluster, &bed.vcenter);
    let id = bound_volume(&bed, "books").await;
    let _for_paths = Driver::start(&bed.command().flag("--new-volumes=vmdk")).await;
    let _turned_off = Driver::start(&bed.command().flag("--container-volumes-interval=0s")).await;
    let first = bed.start_replica().await;
    wait_until_shown(vcenter, &id, &["books", "pv-books"]).await;
    let second = bed.start_replica().await;
    second.process.wait_for_log(&format!("standing by for the Lease kube-system/{LEADS}")).await;
    run_pod(cluster, "web", &[mounting("books")]).await;
    wait_until_shown(vcenter, &id, &["books", "pv-books", "web"]).await;
    let pod_listings =
        cluster.controller_calls().into_iter().filter(|it| it.resource == "pods" && it.verb == "list");
    assert_eq!((pod_listings.count(), vcenter.count(UPDATE)), (1, 2));
    assert_eq!(
        first.process.metrics().await.value("leader_election_master_status", &[("name", LEADS)]),
        None
    );

    assert!(first.process.terminate().await.success());
    set_pod_status(cluster, "web", json!({"phase": "Failed"})).await;
    wait_until_shown(vcenter, &id, &["books", "pv-books"]).await;
}
