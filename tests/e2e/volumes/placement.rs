//! Which datastore a new disk goes to, and what is said about where it is.

use testbed::csi::proto::identity_client::IdentityClient;
use testbed::csi::proto::plugin_capabilities::capability::Type;
use testbed::csi::proto::plugin_capabilities::{Feature, Service};
use testbed::csi::proto::{CreateVolumeRequest, Empty, GetCapacityRequest, Topology, TopologyRequirement};
use testbed::*;
use tonic::Code;
use vsphere_provider::{Error, Provider, VolumeRequest};

use crate::support::*;

const GOLD: (&str, &str) = ("storagepolicyname", "gold");

fn sized(name: &str, gib: u64) -> DatastoreSpec {
    DatastoreSpec::named(name).free_bytes(gib * GIB)
}

fn zone(name: &str) -> Topology {
    let segments = [("topology.kubernetes.io/zone", name), ("topology.kubernetes.io/region", "north")];
    Topology { segments: segments.map(|(key, value)| (key.into(), value.into())).into() }
}

/// The first zone is the preferred one.
fn in_zones(request: CreateVolumeRequest, zones: &[&str]) -> CreateVolumeRequest {
    let requisite = zones.iter().rev().map(|name| zone(name)).collect();
    let requirement = TopologyRequirement { requisite, preferred: vec![zone(zones[0])] };
    CreateVolumeRequest { accessibility_requirements: Some(requirement), ..request }
}

async fn placed(driver: &Driver, request: CreateVolumeRequest) -> String {
    datastore_of(&driver.create(request).await.unwrap().volume_id).into()
}

async fn free_gib(driver: &Driver, parameters: &[(&str, &str)], topology: Option<Topology>) -> u64 {
    let parameters = claim("", parameters).parameters;
    let request = GetCapacityRequest { parameters, accessible_topology: topology, ..Default::default() };
    driver.client().get_capacity(request).await.unwrap().into_inner().available_capacity as u64 / GIB
}

async fn offers_topology(driver: &Driver) -> bool {
    let mut identity = IdentityClient::new(driver.socket.connect().await);
    let offered = identity.get_plugin_capabilities(Empty {}).await.unwrap().into_inner().capabilities;
    let topology = Type::Service(Service { r#type: Feature::VolumeAccessibilityConstraints.into() });
    offered.iter().any(|it| it.r#type == Some(topology))
}

#[tokio::test]
async fn without_zones_a_disk_goes_to_a_healthy_datastore_that_every_node_reaches() {
    let bed = VolumeBed::builder()
        .datastore(sized("usual", 10))
        .datastore(sized("roomy", 500).in_cluster("Pool"))
        .datastore(sized("small", 20))
        .datastore(sized("large", 30))
        .datastore(sized("local", 900).hosts(&["DC0_C0_H0"]))
        .policy("gold", &["small", "large", "local"])
        .workspace("default-datastore = usual")
        .start()
        .await;
    let VolumeBed { cluster, vcenter, .. } = &bed;
    let (small, large) = (bed.datastore("small"), bed.datastore("large"));
    let driver = bed.start_driver().await;
    assert_refused(driver.create(claim("early", &[])).await, Code::ResourceExhausted, &["no Node"]);
    for (number, host) in [(1, "DC0_C0_H0"), (2, "DC0_C0_H1")] {
        let vm = join(cluster, vcenter, storage_worker(number).host(host)).await;
        cluster.wait_for_node(&vm.name, |node| node.is_initialized()).await;
    }

    let volume = driver.create(claim("default", &[])).await.unwrap();
    assert_eq!((datastore_of(&volume.volume_id), volume.accessible_topology.len()), ("usual", 0));
    assert!(!offers_topology(&driver).await);
    assert_eq!(placed(&driver, claim("policy", &[GOLD])).await, "large");
    assert_eq!(placed(&driver, claim("named", &[("datastore", "small")])).await, "small");
    assert_eq!(placed(&driver, claim("both", &[("datastore", "small"), GOLD])).await, "small");
    let clustered = driver.create(claim("member", &[("datastore", "Pool/roomy")])).await.unwrap().volume_id;
    assert_eq!(datastore_of(&clustered), "Pool/roomy");
    assert_eq!(disks_for(vcenter, "member").await, [clustered.replace("Pool/", "")]);
    driver.delete(&clustered).await.unwrap();
    assert_eq!(disks_for(vcenter, "member").await, [""; 0]);

    for (parameters, code, why) in [
        (&[("datastore", "local")][..], Code::ResourceExhausted, "not mounted on the host of Node wrk-2"),
        (&[("datastore", "usual"), GOLD], Code::ResourceExhausted, "does not satisfy the policy"),
        (&[("datastore", "Other/roomy")], Code::InvalidArgument, "no datastore"),
        (&[("storagepolicyname", "Gold")], Code::InvalidArgument, "no storage policy"),
    ] {
        assert_refused(driver.create(claim("refused", parameters)).await, code, &[why]);
    }
    assert_eq!(free_gib(&driver, &[], None).await, 10);
    assert_eq!(free_gib(&driver, &[GOLD], None).await, 30);
    assert_eq!(free_gib(&driver, &[("datastore", "local")], None).await, 0);

    vcenter.set_maintenance(large, true).await;
    assert_eq!(placed(&driver, claim("maintenance", &[GOLD])).await, "small");
    vcenter.set_free_bytes(small, MIB).await;
    let reasons = ["qualifies: large in", "is in maintenance mode (and 5 more"];
    assert_refused(driver.create(claim("refused", &[GOLD])).await, Code::ResourceExhausted, &reasons);
    vcenter.set_maintenance(large, false).await;
    vcenter.set_mount(large, "DC0_C0_H1", Mount::ReadOnly).await;
    assert_eq!(free_gib(&driver, &[("datastore", "large")], None).await, 0);
    vcenter.set_accessible(large, false).await;
    assert_refused(
        driver.create(claim("refused", &[GOLD])).await,
        Code::ResourceExhausted,
        &["inaccessible"],
    );
    vcenter.set_accessible(large, true).await;
    assert_eq!(disks_for(vcenter, "refused").await, [""; 0]);
}

#[tokio::test]
async fn with_zones_a_disk_goes_where_the_zones_nodes_reach_it_and_is_labelled_so() {
    let (bed, driver) = VolumeBed::builder()
        .vcenter(VCenterOptions { hosts: 3, ..Default::default() })
        .zone("DC0_C0_H0", "b")
        .zone("DC0_C0_H1", "a")
        .zone("DC0_C0_H2", "c")
        .node(storage_worker(1).host("DC0_C0_H1"))
        .node(storage_worker(2).host("DC0_C0_H0"))
        .datastore(sized("everywhere", 10))
        .datastore(sized("a-large", 50).hosts(&["DC0_C0_H1"]))
        .datastore(sized("a-gold", 20).hosts(&["DC0_C0_H1"]))
        .datastore(sized("b-gold", 90).hosts(&["DC0_C0_H0"]))
        .policy("gold", &["a-gold", "b-gold", "everywhere"])
        // A default that does not exist does no harm while it is not used.
        .workspace("default-datastore = Pool/gone")
        .start_with_driver()
        .await;
    let VolumeBed { cluster, vcenter, config, .. } = &bed;
    assert!(offers_topology(&driver).await);

    for (name, parameters, zones, datastore, reached) in [
        ("free", &[][..], &["a", "b"][..], "a-large", &["a"][..]),
        ("preferred", &[], &["b", "a"], "b-gold", &["b"]),
        ("policy", &[GOLD], &["a"], "a-gold", &["a"]),
        ("named", &[("datastore", "everywhere"), GOLD], &["a"], "everywhere", &["a", "b"]),
        ("second", &[("datastore", "b-gold")], &["a", "b"], "b-gold", &["b"]),
    ] {
        let volume = driver.create(in_zones(claim(name, parameters), zones)).await.unwrap();
        assert_eq!(datastore_of(&volume.volume_id), datastore, "{name}");
        assert_eq!(volume.accessible_topology, Vec::from_iter(reached.iter().map(|name| zone(name))));
    }
    let elsewhere = in_zones(claim("refused", &[("datastore", "b-gold")]), &["a"]);
    assert_refused(driver.create(elsewhere).await, Code::ResourceExhausted, &["Node wrk-1"]);
    assert_eq!(free_gib(&driver, &[], Some(zone("a"))).await, 50);
    assert_eq!(free_gib(&driver, &[GOLD], Some(zone("a"))).await, 20);
    assert_eq!(free_gib(&driver, &[], Some(zone("c"))).await, 0);

    let connect = async || {
        Provider::connect_to_cluster(config.parse().unwrap(), Some(cluster.admin_kubeconfig())).await.unwrap()
    };
    let provider = connect().await;
    let create = async |name: &str, zones: &[&str], node: Option<&str>| {
        let mut request = VolumeRequest::new(name, GIB);
        request.zones = zones.iter().map(ToString::to_string).collect();
        request.selected_node = node.map(Into::into);
        provider.create_volume(request).await.map(|volume| volume.path)
    };
    let (wide, narrow) =
        (create("all", &["a", "b"], Some("wrk-2")).await, create("node", &[], Some("wrk-2")).await);
    let (wide, narrow) = (wide.unwrap(), narrow.unwrap());
    assert_eq!([datastore_of(&wide), datastore_of(&narrow)], ["everywhere", "b-gold"]);
    assert!(
        matches!(create("empty", &["c", "a"], None).await, Err(Error::Exhausted(why)) if why.contains("\"c\""))
    );

    for (path, zones) in [(&wide, "a__b__c"), (&narrow, "b")] {
        let labels = provider.volume_labels(path).await.unwrap();
        for prefix in ["topology.kubernetes.io", "failure-domain.beta.kubernetes.io"] {
            assert_eq!(
                [&labels[&format!("{prefix}/zone")], &labels[&format!("{prefix}/region")]],
                [zones, "north"]
            );
        }
    }
    assert!(matches!(provider.volume_labels("[everywhere] none.vmdk").await, Err(Error::NotFound(_))));
    vcenter.add_rule(Rule::when(|request| request.target.contains("tagging")).unavailable());
    assert!(matches!(connect().await.volume_labels(&wide).await, Err(Error::Unknown(_))));
}

#[tokio::test]
async fn a_standalone_esxi_host_serves_disks_and_refuses_policies_for_good() {
    let bed = VolumeBed::builder()
        .vcenter(VCenterOptions { esxi: true, ..Default::default() })
        .datastore(sized("local", 10))
        .node(storage_worker(1))
        .start()
        .await;
    let (host, driver) = (&bed.vcenter, bed.start_driver().await);

    let handle = driver.create(claim("plain", &[])).await.unwrap().volume_id;
    assert_eq!(disks_for(host, "plain").await, [handle.as_str()]);
    assert_refused(
        driver.create(claim("policy", &[GOLD])).await,
        Code::InvalidArgument,
        &["no storage policy"],
    );
    driver.delete(&handle).await.unwrap();
    assert_eq!(host.disk_file(&handle).await, None);
}

#[tokio::test]
async fn labels_take_the_first_region_in_order_and_count_tags_on_folders() {
    let bed = VolumeBed::builder().datastore("blue").config(LABELS).start().await;
    let VolumeBed { cluster, vcenter, .. } = &bed;
    for (object, category, tag) in [
        ("DC0/host", "k8s-region", "south"),
        ("DC0_C0", "k8s-zone", "z"),
        ("DC0_C0_H1", "k8s-region", "west"),
    ] {
        vcenter.tag(&vcenter.find(object).await, category, tag).await;
    }
    let path = vcenter.create_disk("[blue] old/data.vmdk", GIB).await.path;
    let config = bed.config.parse().unwrap();
    let provider = Provider::connect_to_cluster(config, Some(cluster.admin_kubeconfig())).await.unwrap();
    assert_eq!(provider.volume_zones(&path).await.unwrap().len(), 2);
    assert_eq!(provider.volume_labels(&path).await.unwrap()["topology.kubernetes.io/region"], "south");
}

#[tokio::test]
async fn a_datastore_is_found_by_the_name_that_people_see_and_a_cluster_by_its_own() {
    let (bed, driver) = VolumeBed::builder()
        .datastore(DatastoreSpec::named("50%25 SSD").in_cluster("Pool"))
        .datastore("SAN%2fLUN1")
        .node(storage_worker(1))
        .start_with_driver()
        .await;
    for (written, name) in
        [("50% SSD", "50%25 SSD"), ("SAN/LUN1", "SAN%2fLUN1"), ("SAN%2fLUN1", "SAN%2fLUN1")]
    {
        let handle = driver.create(claim(written, &[("datastore", written)])).await.unwrap().volume_id;
        assert_eq!(datastore_of(&handle), name);
        let as_typed = handle.replacen(name, written, 1);
        driver.attach(&as_typed, &bed.vms[0]).await.unwrap();
        assert_refused(driver.delete(&handle).await, tonic::Code::FailedPrecondition, &["wrk-1"]);
        driver.detach(&as_typed, &bed.vms[0]).await.unwrap();
        driver.delete(&as_typed).await.unwrap();
        assert_eq!(bed.vcenter.disk_file(&handle).await, None);
    }
    let in_pool = driver.create(claim("pool", &[("datastore", "Pool")])).await.unwrap();
    assert_eq!(datastore_of(&in_pool.volume_id), "50%25 SSD");
}

#[tokio::test]
async fn an_excluded_datastore_takes_no_new_volume_and_serves_those_that_it_has() {
    let sized = |name, gib: u64| DatastoreSpec::named(name).free_bytes(gib * GIB);
    let (bed, driver) = VolumeBed::builder()
        .datastore(sized("old", 90))
        .datastore(sized("big", 70))
        .datastore(sized("a", 30).in_cluster("Pool"))
        .datastore(sized("b", 50).in_cluster("Pool"))
        .workspace("default-datastore = old\nexcluded-datastores = old, long gone")
        .node(storage_worker(1))
        .start_with_driver()
        .await;
    for (name, parameters, expected) in [
        ("plain", &[][..], "big"),
        ("pooled", &[("datastore", "Pool")], "b"),
        ("listed", &[("datastores", "old, a")], "a"),
        ("mixed", &[("datastores", "Pool,big")], "big"),
    ] {
        let handle = driver.create(claim(name, parameters)).await.unwrap().volume_id;
        assert_eq!(datastore_of(&handle), expected);
        assert_eq!(driver.create(claim(name, parameters)).await.unwrap().volume_id, handle);
    }
    let refusal = driver.create(claim("pinned", &[("datastore", "old")])).await;
    assert_refused(refusal, tonic::Code::ResourceExhausted, &["excluded-datastores"]);
    driver.attach(&bed.disk("kept").await, &bed.vms[0]).await.unwrap();
}
