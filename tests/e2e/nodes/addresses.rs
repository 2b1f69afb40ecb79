//! What initialisation writes, and how addresses follow the guest.

use base64::prelude::*;
use testbed::*;

use crate::support::*;

#[tokio::test]
async fn initialisation_writes_the_addresses_first_and_then_everything_else() {
    let (cluster, vcenter) = bed().await;
    let vm = vcenter.create_vm(worker(1).hardware(4, 8192)).await;
    cluster.register(TestNode::on(&vm).taint("example.com/keep").label("rack", "3")).await;
    let command = controller(&cluster, vcenter.ini()).flag("--node-labels=tier=gold,rack=7,empty=");
    let controller = command.start().await;

    cluster.wait_for_event("wrk-1", "Synced").await;
    let node = cluster.node("wrk-1").await.unwrap();
    assert!(node.is_initialized() && node.has_taint("example.com/keep"));
    for key in ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"] {
        assert_eq!(node.label(key), Some("vsphere-vm.cpu-4.mem-8gb.os-ubuntu"));
    }
    assert_eq!(["tier", "rack", "empty"].map(|key| node.label(key)), [Some("gold"), Some("3"), Some("")]);
    let kinds = ["Hostname", "InternalIP", "ExternalIP"];
    assert_eq!(kinds.map(|kind| node.addresses(kind)), [["wrk-1"], ["192.0.2.1"], ["192.0.2.1"]]);
    let writes =
        cluster.controller_calls().into_iter().filter(ApiCall::is_node_write).map(|call| call.resource);
    assert_eq!(Vec::from_iter(writes), ["nodes/status", "nodes"]);

    let metrics = controller.metrics().await;
    for actor in ["CredentialActor", "VcSessionActor", "DiscoveryCoordinator", "SearchWorker", "NodeRegistry"]
    {
        assert!(
            metrics.value("vsphere_actor_handle_seconds_count", &[("actor", actor)]) >= Some(1.0),
            "{actor}"
        );
        assert!(metrics.value("vsphere_actor_mailbox_depth", &[("actor", actor)]).is_some(), "{actor}");
    }
    assert_eq!(
        metrics.value("vsphere_vcenter_requests_total", &[("method", "Login"), ("outcome", "ok")]),
        Some(1.0)
    );
    assert_eq!(metrics.value("node_controller_initial_node_sync_delay_seconds_count", &[]), Some(1.0));
    assert!(controller.is_healthy().await);
}

#[tokio::test]
async fn a_guest_that_reports_late_is_explained_and_then_initialised_from_the_watch() {
    let (cluster, vcenter) = bed().await;
    let vm = join(&cluster, &vcenter, VmSpec::named("wrk-1")).await;
    let nameless = vcenter.create_vm(VmSpec::named("two")).await;
    let _controller = controller(&cluster, vcenter.ini()).start().await;
    wait_for_warning(&cluster, "wrk-1", "VMware Tools").await;
    assert_eq!(cluster.node_writes(), 0);

    let searches = vcenter.count("FindAllByUuid");
    vcenter.set_guest(&vm, Guest::with_ip("", "192.0.2.1")).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
    assert_eq!(vcenter.count("FindAllByUuid"), searches);

    cluster.register(TestNode::named("wrk-2")).await;
    wait_for_warning(&cluster, "wrk-2", "no VM has guest host name wrk-2").await;
    vcenter.set_guest(&nameless, Guest::with_ip("wrk-2", "192.0.2.2")).await;
    wait_for_ip(&cluster, "wrk-2", "192.0.2.2").await;
}

#[tokio::test]
async fn subnets_families_static_addresses_and_node_ips_reach_the_node() {
    let (cluster, vcenter) = bed().await;
    let guest = |name| {
        Guest::named(name)
            .nic(Nic::new("", -1, &["192.0.2.250"]))
            .nic(Nic::new(
                "Private",
                4000,
                &["fe80::1", "192.0.2.10", "192.0.2.21", "192.0.2.22", "2001:db8::21"],
            ))
            .nic(Nic::new("Public", 4001, &["198.51.100.7", "2001:db8:1::7"]))
    };
    let metadata = BASE64_STANDARD.encode("network: {ethernets: {eth0: {addresses: [192.0.2.22/24]}}}");
    join(&cluster, &vcenter, VmSpec::named("plain").guest(guest("plain"))).await;
    let fixed = VmSpec::named("static").guest(guest("static")).extra_config("guestinfo.metadata", &metadata);
    join(&cluster, &vcenter, fixed.extra_config("guestinfo.metadata.encoding", "base64")).await;
    let chosen = vcenter.create_vm(VmSpec::named("chosen").guest(guest("chosen"))).await;
    let node_ip = "alpha.kubernetes.io/provided-node-ip";
    cluster.register(TestNode::on(&chosen).annotation(node_ip, "2001:db8::21,192.0.2.22")).await;

    let config = format!(
        "{}ip-family = \"ipv4, ipv6\"\n[Nodes]\ninternal-network-subnet-cidr = \"192.0.2.0/24, 2001:db8::/64\"\n\
         exclude-internal-network-subnet-cidr = 192.0.2.10/32\nexternal-vm-network-name = public\n",
        vcenter.ini()
    );
    let _controller = controller(&cluster, config).start().await;
    cluster.wait_until_all_initialized().await;
    for (name, internal) in [
        ("plain", ["192.0.2.21", "2001:db8::21"]),
        ("static", ["192.0.2.22", "2001:db8::21"]),
        ("chosen", ["2001:db8::21", "192.0.2.22"]),
    ] {
        let node = cluster.node(name).await.unwrap();
        assert_eq!(node.addresses("InternalIP"), internal, "{name}");
        assert_eq!(node.addresses("ExternalIP"), ["198.51.100.7", "2001:db8:1::7"], "{name}");
    }
}

#[tokio::test]
async fn addresses_follow_the_guest_and_outlast_its_silence() {
    let (cluster, vcenter) = bed().await;
    let vm = join(&cluster, &vcenter, worker(1)).await;
    let _controller = controller(&cluster, vcenter.ini()).start().await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;

    vcenter.set_guest(&vm, Guest::default()).await;
    wait_for_warning(&cluster, "wrk-1", "keeps its addresses").await;
    assert_eq!(cluster.node("wrk-1").await.unwrap().addresses("InternalIP"), ["192.0.2.1"]);

    vcenter.set_guest(&vm, Guest::with_ip("wrk-1", "192.0.2.77")).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.77").await;
}

#[tokio::test]
async fn addresses_are_put_back_but_not_fought_over() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let _controller = controller(&cluster, vcenter.ini()).start().await;
    let rival =
        serde_json::json!({"status": {"addresses": [{"type": "InternalIP", "address": "203.0.113.1"}]}});
    for _ in 0..3 {
        wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
        cluster
            .node_api()
            .patch_status("wrk-1", &Default::default(), &kube::api::Patch::Merge(&rival))
            .await
            .unwrap();
    }
    wait_for_warning(&cluster, "wrk-1", "--cloud-provider=external").await;
}

#[tokio::test]
async fn a_refused_address_write_keeps_the_taint_and_is_tried_again() {
    let (cluster, vcenter) = bed().await;
    let roles = kube::Api::<k8s_openapi::api::rbac::v1::ClusterRole>::all(cluster.client());
    let mut role = roles.get("system:cloud-controller-manager").await.unwrap();
    role.rules
        .iter_mut()
        .flatten()
        .flat_map(|rule| rule.resources.iter_mut().flatten())
        .for_each(|it| *it = it.replace("nodes/status", "nothing"));
    roles.replace("system:cloud-controller-manager", &Default::default(), &role).await.unwrap();
    join(&cluster, &vcenter, worker(1)).await;
    let _controller = controller(&cluster, vcenter.ini()).start().await;
    wait_for_warning(&cluster, "wrk-1", "nodes/status").await;
    assert!(!cluster.node("wrk-1").await.unwrap().is_initialized());

    cluster.grant("", "nodes/status", &["patch"]).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
}

#[tokio::test]
async fn kube_api_qps_holds_writes_back_after_the_burst() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let _controller = controller(&cluster, vcenter.ini())
        .flag("--kube-api-qps=0.001")
        .flag("--kube-api-burst=1")
        .start()
        .await;
    cluster.wait_for_node("wrk-1", |node| !node.addresses("InternalIP").is_empty()).await;
    consistently(
        std::time::Duration::from_secs(1),
        "one write",
        async || cluster.node_writes(),
        |writes| *writes <= 1,
    )
    .await;
}

fn on_two_networks(private: &str, public: &str, private_ip: &str) -> Guest {
    Guest::named("wrk-1").nic(Nic::new(public, 4000, &["198.51.100.7"])).nic(Nic::new(
        private,
        4001,
        &[private_ip],
    ))
}

#[tokio::test]
async fn a_node_keeps_its_address_while_vcenter_names_a_switch_in_place_of_the_network() {
    const SWITCH: &str = "50 1e 7c 02 9a 44 d3 6b-81 f0 2c 5d 97 e6 0a 38";
    let (cluster, vcenter) = bed().await;
    let vm =
        join(&cluster, &vcenter, worker(1).guest(on_two_networks("Private", "Public", "192.0.2.1"))).await;
    let config = vcenter.ini() + "[Nodes]\ninternal-vm-network-name = Private\n";
    let _controller = controller(&cluster, config).start().await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;

    vcenter.set_guest(&vm, on_two_networks(SWITCH, SWITCH, "192.0.2.1")).await;
    wait_for_warning(&cluster, "wrk-1", "The Node keeps its addresses").await;
    assert_eq!(cluster.node("wrk-1").await.unwrap().addresses("InternalIP"), ["192.0.2.1"]);
    vcenter.set_guest(&vm, on_two_networks("Private", "Public", "192.0.2.2")).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.2").await;
}

#[tokio::test]
async fn a_guest_that_lists_no_interfaces_gives_its_primary_address() {
    let (cluster, vcenter) = bed().await;
    let vm = join(&cluster, &vcenter, worker(1)).await;
    let by_address = vcenter.create_vm(worker(2)).await;
    cluster.register(TestNode::named("192.0.2.2")).await;
    vcenter.add_rule(Rule::strip_property(&[&vm, &by_address], "guest.net"));
    let _controller = controller(&cluster, vcenter.ini()).start().await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
    wait_for_ip(&cluster, "192.0.2.2", "192.0.2.2").await;
    vcenter.set_guest(&vm, Guest::with_ip("wrk-1", "192.0.2.101")).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.101").await;
}
