//! `vsphere-provider nodes`, run as a user would.

use serde_json::json;
use testbed::*;

use crate::support::*;

#[tokio::test]
async fn the_table_shows_each_node_with_its_vm_and_points_to_those_with_problems() {
    let (cluster, vcenter) = bed().await;
    vcenter.tag(&vcenter.find("DC0").await, "region", "north").await;
    vcenter.tag(&vcenter.find("DC0_C0").await, "zone", "a").await;
    let vm = vcenter.create_vm(worker(1).host("DC0_C0_H1")).await;
    let settled = TestNode::on(&vm).provider_id(&vm.provider_id()).initialized();
    let foreign = TestNode::named("metal").provider_id("metal://4").initialized();
    cluster.register_all([settled, foreign, TestNode::named("stray")]).await;
    join(&cluster, &vcenter, worker(2).host("DC0_C0_H0").power(Power::PoweredOff)).await;
    let operator =
        Operator::new(cluster.admin_kubeconfig(), vcenter.ini() + "[Labels]\nzone = zone\nregion = region\n");

    let (ran, server) = (operator.run("nodes").await, vcenter.host());
    let expected = [
        "NODE STATE VM VCENTER HOST ZONE POWER ADDRESSES".to_owned(),
        "metal foreign - - - - - -".to_owned(),
        "stray no-vm - - - - - -".to_owned(),
        format!("wrk-1 initialised wrk-1 {server} DC0_C0_H1 north/a on 192.0.2.1"),
        format!("wrk-2 stuck wrk-2 {server} DC0_C0_H0 north/a off -"),
    ];
    assert_eq!((ran.status, ran.lines()), (0, expected.to_vec()));
    assert_eq!(ran.errors, "2 Nodes with problems. To see why: vsphere-provider nodes stray\n");
    let row = json!({
        "node": "wrk-1",
        "state": "initialised",
        "vm": {
            "name": "wrk-1", "vcenter": server, "reference": vm.reference.id,
            "uuid": vm.uuid, "host": "DC0_C0_H1", "power": "on",
        },
        "zone": {"region": "north", "zone": "a"},
        "addresses": [
            {"type": "Hostname", "address": "wrk-1"},
            {"type": "InternalIP", "address": "192.0.2.1"},
            {"type": "ExternalIP", "address": "192.0.2.1"},
        ],
        "problems": [],
    });
    assert_eq!(operator.run("nodes -o json").await.json()[2], row);
    assert_eq!(vcenter.usage().await, Usage::default());
    assert_eq!(status_with_closed_pipes(operator.command("nodes")).await, Some(0));

    vcenter.set_password("changed").await;
    vcenter.forget_requests();
    let ran = operator.run("nodes").await;
    ran.assert_shows(&["wrk-1 unknown"]);
    assert!(ran.status == 1 && ran.errors.contains("the login was refused") && vcenter.count("Login") == 1);
}

#[tokio::test]
async fn the_explanation_gives_each_address_its_reason_and_agrees_with_the_controller() {
    let (cluster, vcenter) = bed().await;
    let guest = Guest::named("wrk-1")
        .nic(Nic::new(
            "Private",
            4000,
            &["192.0.2.10", "192.0.2.21", "192.0.2.22", "fe80::1", "2001:db8::21"],
        ))
        .nic(Nic::new("Public", 4001, &["198.51.100.7"]))
        .nic(Nic::new("", -1, &["10.244.0.1"]));
    let vm = vcenter.create_vm(VmSpec::named("wrk-1").guest(guest)).await;
    cluster.register(TestNode::named("wrk-1").system_uuid(&vm.swapped_uuid())).await;
    let config = vcenter.ini()
        + "[Nodes]\ninternal-network-subnet-cidr = 192.0.2.0/24\n\
           exclude-internal-network-subnet-cidr = 192.0.2.10/32\nexternal-vm-network-name = Public\n";
    let operator = Operator::new(cluster.admin_kubeconfig(), &config);

    operator.run("nodes wrk-1").await.assert_shows(&[
        "State waiting",
        "by its systemUUID",
        "has it, in the other byte order",
        "192.0.2.10 Private - internal: in the excluded subnet 192.0.2.10/32; external: not on network \"Public\"",
        "192.0.2.21 Private InternalIP internal: first in 192.0.2.0/24",
        "192.0.2.22 Private - internal: 192.0.2.21 comes before it",
        "fe80::1 Private - link-local addresses are never used",
        "2001:db8::21 Private - ipFamily does not include IPv6",
        "198.51.100.7 Public ExternalIP internal: not in 192.0.2.0/24; external: first on network \"Public\"",
        "10.244.0.1 - - on a bridge or tunnel",
        "remove the taint",
    ]);
    let foretold = operator.run("nodes wrk-1 -o json").await.json();
    assert_eq!(foretold["guestAddresses"][1]["chosenAs"], json!(["InternalIP"]));

    let _controller = controller(&cluster, &config).start().await;
    let node = cluster.wait_for_node("wrk-1", |node| node.is_initialized()).await;
    assert_eq!(json!(node.status.unwrap().addresses), foretold["addresses"]);
    let ran = operator.run("nodes WRK-1").await;
    ran.assert_shows(&["State initialised", "by its providerID", "as its annotation says"]);
    assert!(!ran.output.contains("would"));
}

#[tokio::test]
async fn the_explanation_says_what_was_tried_and_an_unknown_name_gets_the_nearest() {
    let (cluster, vcenter) = bed().await;
    let twin = join(&cluster, &vcenter, worker(1)).await;
    vcenter.create_vms([worker(2).uuid(&twin.uuid), worker(3)]).await;
    let uuid = "4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4";
    cluster
        .register_all(["wrk-3", "stray.lab.example"].map(|name| TestNode::named(name).system_uuid(uuid)))
        .await;
    let operator = Operator::new(cluster.admin_kubeconfig(), vcenter.ini());

    let ran = operator.run("nodes stary").await;
    assert_eq!((ran.status, vcenter.total_requests()), (1, 0));
    assert_eq!(ran.errors, "error: there is no Node \"stary\"; the nearest is stray.lab.example\n");

    let missed =
        &format!("by its systemUUID, BIOS UUID {uuid}: no VM in any configured datacenter\nby its name");
    operator.run("nodes wrk-3").await.assert_shows(&[missed, "guest host name wrk-3: VM \"wrk-3\""]);
    operator.run("nodes stray.lab.example").await.assert_shows(&[
        missed,
        "State no-vm",
        "are in the cloud config",
    ]);
    operator.run("nodes wrk-1").await.assert_shows(&["2 VMs match equally", "Candidates", "\nwrk-2 "]);
}

#[tokio::test]
async fn names_from_vcenter_cannot_steer_the_terminal() {
    let (cluster, vcenter) = bed().await;
    let name = "a\u{9b}2J\u{202e}\nok";
    let vm = join(
        &cluster,
        &vcenter,
        worker(1).guest(Guest::named(name).nic(Nic::new(name, 4000, &["192.0.2.1", name]))),
    )
    .await;
    for object in [vm.reference, vcenter.find("DC0_C0_H0").await, vcenter.find("DC0").await] {
        vcenter.rename(&object, name).await;
    }
    let operator = Operator::new(cluster.admin_kubeconfig(), vcenter.ini());
    for line in ["nodes", "nodes wrk-1", "nodes wrk-1 -o json", "check", "check -o json"] {
        let screen = operator.run_on_terminal("", line).await;
        assert!(
            screen.contains("2J") && !screen.contains(['\u{9b}', '\u{202e}']) && !screen.contains("\nok"),
            "{screen:?}"
        );
    }
    assert_eq!(operator.run("nodes -o json").await.json()[0]["vm"]["name"], name);
}
