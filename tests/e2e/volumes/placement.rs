//! Which datastore a new disk goes to, and what is said about where it is.

use testbed::csi::proto::identity_client::IdentityClient;
use testbed::csi::proto::plugin_capabilities::capability::Type;
use testbed::csi::proto::plugin_capabilities::{Feature, Service};
use testbed::csi::proto::{CreateVolumeRequest, Empty, GetCapacityRequest, Topology, TopologyRequirement};
use testbed::*;
use tonic::Code;
use vsphere_provider::{Error, Provider, VolumeRequest};

use crate::support::*;

const LABELS: &str = "[Labels]\nzone = k8s-zone\nregion = k8s-region\n";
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
    let (cluster, vcenter) = storage_bed().await;
    vcenter.create_datastore(sized("usual", 10)).await;
    vcenter.create_datastore(sized("roomy", 500).in_cluster("Pool")).await;
    let small = vcenter.create_datastore(sized("small", 20)).await;
    let large = vcenter.create_datastore(sized("large", 30)).await;
    let local = vcenter.create_datastore(sized("local", 900).hosts(&["DC0_C0_H0"])).await;
    vcenter.create_policy("gold", &[&small, &large, &local]).await;
    let config = with_workspace(&vcenter, "default-datastore = usual");
    let driver = Driver::start(&controller(&cluster, config)).await;
    assert_refused(driver.create(claim("early", &[])).await, Code::ResourceExhausted, &["no Node"]);
    for (number, host) in [(1, "DC0_C0_H0"), (2, "DC0_C0_H1")] {
        let vm = join(&cluster, &vcenter, storage_worker(number).host(host)).await;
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
    assert_eq!(disks_for(&vcenter, "member").await, [clustered.replace("Pool/", "")]);
    driver.delete(&clustered).await.unwrap();
    assert_eq!(disks_for(&vcenter, "member").await, [""; 0]);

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

    vcenter.set_maintenance(&large, true).await;
    assert_eq!(placed(&driver, claim("maintenance", &[GOLD])).await, "small");
    vcenter.set_free_bytes(&small, MIB).await;
    let reasons = ["is in maintenance mode", "has only 1 MiB free", "does not satisfy", "is not mounted"];
    assert_refused(driver.create(claim("refused", &[GOLD])).await, Code::ResourceExhausted, &reasons);
    vcenter.set_maintenance(&large, false).await;
    vcenter.set_mount(&large, "DC0_C0_H1", Mount::ReadOnly).await;
    assert_eq!(free_gib(&driver, &[("datastore", "large")], None).await, 0);
    vcenter.set_accessible(&large, false).await;
    assert_refused(
        driver.create(claim("refused", &[GOLD])).await,
        Code::ResourceExhausted,
        &["inaccessible"],
    );
    vcenter.set_accessible(&large, true).await;
    assert_eq!(disks_for(&vcenter, "refused").await, [""; 0]);
}

#[tokio::test]
async fn with_zones_a_disk_goes_where_the_zones_nodes_reach_it_and_is_labelled_so() {
    let (cluster, vcenter) = storage_bed_with(VCenterOptions { hosts: 3, ..Default::default() }).await;
    vcenter.tag(&vcenter.find("DC0").await, "k8s-region", "north").await;
    for (host, zone) in [("DC0_C0_H0", "b"), ("DC0_C0_H1", "a"), ("DC0_C0_H2", "c")] {
        vcenter.tag(&vcenter.find(host).await, "k8s-zone", zone).await;
    }
    join(&cluster, &vcenter, storage_worker(1).host("DC0_C0_H1")).await;
    join(&cluster, &vcenter, storage_worker(2).host("DC0_C0_H0")).await;
    let everywhere = vcenter.create_datastore(sized("everywhere", 10)).await;
    vcenter.create_datastore(sized("a-large", 50).hosts(&["DC0_C0_H1"])).await;
    let a_gold = vcenter.create_datastore(sized("a-gold", 20).hosts(&["DC0_C0_H1"])).await;
    let b_gold = vcenter.create_datastore(sized("b-gold", 90).hosts(&["DC0_C0_H0"])).await;
    vcenter.create_policy("gold", &[&a_gold, &b_gold, &everywhere]).await;
    // A default that does not exist does no harm while it is not used.
    let config = with_workspace(&vcenter, "default-datastore = Pool/gone") + LABELS;
    let driver = Driver::start(&controller(&cluster, &config)).await;
    cluster.wait_until_all_initialized().await;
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
async fn a_disk_is_made_and_deleted_in_the_vcenter_and_datacenter_of_its_datastore() {
    let (cluster, first) = storage_bed().await;
    let second = VCenter::start_with(VCenterOptions { datacenters: 2, ..Default::default() }).await;
    first.create_datastore(sized("twin", 900)).await;
    let twin = second.create_datastore(sized("twin", 10).datacenter("DC1")).await;
    second.create_policy("gold", &[&twin]).await;
    join(&cluster, &second, storage_worker(1).datacenter("DC1")).await;
    let config = with_workspace(&first, "folder = kubernetes") + &second.ini();
    let driver = Driver::start(&controller(&cluster, config)).await;

    for (name, parameter) in [("named", ("datastore", "twin")), ("policy", GOLD)] {
        let handle = driver.create(claim(name, &[parameter])).await.unwrap().volume_id;
        assert_eq!((disks_for(&first, name).await.len(), disks_for(&second, name).await.len()), (0, 1));
        driver.delete(&handle).await.unwrap();
        assert_eq!(disks_for(&second, name).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_standalone_esxi_host_serves_disks_and_refuses_policies_for_good() {
    let (cluster, host) = storage_bed_with(VCenterOptions { esxi: true, ..Default::default() }).await;
    host.create_datastore(sized("local", 10)).await;
    join(&cluster, &host, storage_worker(1)).await;
    let driver = Driver::start(&controller(&cluster, host.ini())).await;

    let handle = driver.create(claim("plain", &[])).await.unwrap().volume_id;
    assert_eq!(disks_for(&host, "plain").await, [handle.as_str()]);
    assert_refused(
        driver.create(claim("policy", &[GOLD])).await,
        Code::InvalidArgument,
        &["no storage policy"],
    );
    driver.delete(&handle).await.unwrap();
    assert_eq!(host.disk_file(&handle).await, None);
}
