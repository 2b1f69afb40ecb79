//! The topology keys of VMware's driver, from a Node's labels to a new volume's affinity.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::ResourceExt;
use testbed::csi::proto::{CreateVolumeRequest, Empty, NodeInfo, Topology, TopologyRequirement};
use testbed::*;
use tonic::Code;

use crate::support::*;

pub const CATEGORIES: &str = "[Labels]\ntopology-categories = \"k8s-region, k8s-zone\"\n";
pub const VMWARE_KEYS: &str = "--topology-keys=vmware";
const REGION: &str = "topology.csi.vmware.com/k8s-region";
const ZONE: &str = "topology.csi.vmware.com/k8s-zone";
const VOLUMES_ONLY: &str = "--controllers=*,-cloud-node,-cloud-node-lifecycle";

pub fn zone(name: &str) -> Topology {
    Topology { segments: [(REGION.into(), "north".into()), (ZONE.into(), name.into())].into() }
}

pub fn in_segments(request: CreateVolumeRequest, segments: &[Topology]) -> CreateVolumeRequest {
    let requirement = TopologyRequirement { requisite: segments.into(), preferred: segments.into() };
    CreateVolumeRequest { accessibility_requirements: Some(requirement), ..request }
}

/// Puts `DC0` in the region `north`, and each host or cluster in its zone.
pub async fn tag_zones(vcenter: &VCenter, zones: &[(&str, &str)]) {
    vcenter.tag(&vcenter.find("DC0").await, "k8s-region", "north").await;
    for (object, zone) in zones {
        vcenter.tag(&vcenter.find(object).await, "k8s-zone", zone).await;
    }
}

pub async fn wait_for_zone(cluster: &Cluster, node: &str, zone: &str) {
    cluster.wait_for_node(node, |it| it.label(ZONE) == Some(zone) && it.label(REGION) == Some("north")).await;
}

/// What the Node's plugin tells the kubelet, which copies it into the CSINode.
async fn describe(cluster: &Cluster, vm: &Vm, keys: &[&str]) -> NodeInfo {
    let flags = [
        format!("--kubeconfig={}", cluster.controller_kubeconfig().display()),
        format!("--node-id={}", vm.uuid),
        format!("--node-name={}", vm.name),
        "--csi-driver-name=csi.vsphere.vmware.com".into(),
        VMWARE_KEYS.into(),
        format!("--topology-labels={}", keys.join(",")),
    ];
    let plugin = NodePlugin::without_disks(BINARY, &flags).await;
    plugin.client().node_get_info(Empty {}).await.unwrap().into_inner()
}

fn two_zones() -> VolumeBedBuilder {
    VolumeBed::builder()
        .datastore(DatastoreSpec::named("both").free_bytes(10 * GIB))
        .datastore(DatastoreSpec::named("only-a").free_bytes(50 * GIB).hosts(&["DC0_C0_H0"]))
        .nodes([storage_worker(1).host("DC0_C0_H0"), storage_worker(2).host("DC0_C0_H1")])
}

const HOST_ZONES: [(&str, &str); 2] = [("DC0_C0_H0", "a"), ("DC0_C0_H1", "b")];

#[tokio::test]
async fn nodes_requirements_and_new_volumes_all_have_the_keys_of_the_topology_categories() {
    let bed = two_zones().config(CATEGORIES).flag(VMWARE_KEYS).start().await;
    tag_zones(&bed.vcenter, &HOST_ZONES).await;
    let driver = bed.start_driver().await;
    for (vm, name) in bed.vms.iter().zip(["a", "b"]) {
        assert_eq!(describe(&bed.cluster, vm, &[REGION, ZONE]).await.accessible_topology, Some(zone(name)));
    }
    let place = async |name, segments: &[Topology]| {
        let volume = driver.create(in_segments(claim(name, &[]), segments)).await?;
        Ok((datastore_of(&volume.volume_id).to_owned(), volume.accessible_topology))
    };
    // The controller learns of its own labels through its watch.
    let in_b =
        eventually("zone b", async || place("in-b", &[zone("b"), zone("a")]).await, Result::is_ok).await;
    assert_eq!(in_b.unwrap(), ("both".into(), vec![zone("a"), zone("b")]));
    assert_eq!(place("in-a", &[zone("a")]).await.unwrap(), ("only-a".into(), vec![zone("a")]));
    assert_refused(place("in-c", &[zone("c")]).await, Code::ResourceExhausted, &["no Node", "k8s-zone=c"]);
}

#[tokio::test]
async fn zone_and_region_have_the_beta_keys_unless_a_topology_category_names_another() {
    let renamed = "[TopologyCategory \"k8s-zone\"]\nlabel = \"topology.csi.vmware.com/hall\"\n";
    let keys = ["failure-domain.beta.kubernetes.io/region", "topology.csi.vmware.com/hall"];
    let bed = two_zones().config(LABELS).config(renamed).flag(VMWARE_KEYS).start().await;
    tag_zones(&bed.vcenter, &HOST_ZONES).await;
    let driver = bed.start_driver().await;
    let expected =
        Topology { segments: keys.map(String::from).into_iter().zip(["north".into(), "a".into()]).collect() };
    assert_eq!(describe(&bed.cluster, &bed.vms[0], &keys).await.accessible_topology.unwrap(), expected);
    let create =
        async || driver.create(in_segments(claim("pvc-1", &[]), std::slice::from_ref(&expected))).await;
    assert_eq!(eventually("a volume", create, Result::is_ok).await.unwrap().accessible_topology, [expected]);
}

#[tokio::test]
async fn without_the_flag_the_same_config_gives_no_label_and_no_affinity() {
    let bed = two_zones().config(CATEGORIES).start().await;
    tag_zones(&bed.vcenter, &HOST_ZONES).await;
    let driver = bed.start_driver().await;
    bed.cluster.wait_until_all_initialized().await;
    assert_eq!(driver.create(claim("pvc-1", &[])).await.unwrap().accessible_topology, []);
    let labels = async || bed.cluster.node("wrk-1").await.unwrap().labels().clone();
    consistently(Duration::from_secs(2), "no label", labels, |labels| !labels.contains_key(ZONE)).await;
}

/// The cluster has no custom resource definition, and at first no controller.
#[tokio::test]
async fn a_node_plugin_needs_only_its_nodes_labels_and_waits_for_those_without_crashing() {
    let bed = VolumeBed::builder().config(CATEGORIES).flag(VMWARE_KEYS).flag(VOLUMES_ONLY).start().await;
    let (cluster, vcenter) = (&bed.cluster, &bed.vcenter);
    let vms = vcenter.create_vms([1, 2].map(|number| storage_worker(number).host("DC0_C0_H0"))).await;
    let node = |vm: &Vm| TestNode::on(vm).provider_id(&vm.provider_id()).initialized();
    cluster.register_all([node(&vms[0]).label(REGION, "north").label(ZONE, "old"), node(&vms[1])]).await;
    assert_eq!(describe(cluster, &vms[0], &[REGION, ZONE]).await.accessible_topology, Some(zone("old")));
    assert_eq!(describe(cluster, &vms[1], &[]).await.accessible_topology, None);

    let mut answer = Box::pin(describe(cluster, &vms[1], &[REGION, ZONE]));
    let unasked = bed.start_driver().await;
    tag_zones(vcenter, &[]).await;
    assert!(tokio::time::timeout(Duration::from_secs(2), &mut answer).await.is_err());
    unasked.process.terminate().await;
    assert!(cluster.events("wrk-2").await.is_empty() && cluster.node_writes() == 0);

    let _driver = Driver::start(&bed.command().flag("--label-topology")).await;
    wait_for_warning(cluster, "wrk-2", r#"a tag of the category "k8s-zone""#).await;
    // The cluster's tag replaces the host's, because the region is found only above both.
    tag_zones(vcenter, &[("DC0_C0", "higher"), ("DC0_C0_H0", "lower")]).await;
    assert_eq!(answer.await.accessible_topology, Some(zone("higher")));
    let kept: BTreeMap<_, _> = cluster.node("wrk-1").await.unwrap().labels().clone();
    assert_eq!((kept[ZONE].as_str(), cluster.node_writes()), ("old", 1));
}

#[tokio::test]
async fn a_topology_that_vmwares_driver_would_refuse_stops_start_up_only_with_the_flag() {
    let (cluster, vcenter) = bed().await;
    for (categories, why) in [("a,b,c,d,e,f", "more than 5"), ("Hall 1", "cannot be the key of a Node label")]
    {
        let command =
            controller(&cluster, format!("{}[Labels]\ntopology-categories = {categories}\n", vcenter.ini()));
        let running = command.start().await;
        assert!(running.terminate().await.success(), "{}", running.logs());
        let refusing = command.flag(VMWARE_KEYS).spawn();
        assert!(!refusing.wait_for_exit().await.success());
        assert!(refusing.logs().contains(why), "{}", refusing.logs());
    }
}

#[tokio::test]
async fn a_migrated_class_that_names_no_datastore_goes_to_the_migration_datastore() {
    let mut bed = two_zones().datastore(DatastoreSpec::named("old").free_bytes(5 * GIB)).start().await;
    bed.config += &format!("migration-datastore-url = \"{}\"\n", bed.datastore("old").url());
    let driver = bed.start_driver().await;
    bed.cluster.wait_until_all_initialized().await;
    let migrated = ("csimigration", "true");
    for (name, parameters, expected) in [
        ("migrated", &[migrated][..], "old"),
        ("named", &[migrated, ("datastore-migrationparam", "both")], "both"),
        ("native", &[], "both"),
    ] {
        assert_eq!(datastore_of(&driver.create(claim(name, parameters)).await.unwrap().volume_id), expected);
    }
}
