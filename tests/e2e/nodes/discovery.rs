//! Which VM a Node is bound to.

use testbed::*;

use crate::support::*;

#[tokio::test]
async fn nodes_are_found_across_vcenters_and_datacenters_whose_references_collide() {
    let options = VCenterOptions { datacenters: 3, folders: 1, ..VCenterOptions::default() };
    let (cluster, east, west) =
        tokio::join!(Cluster::start(), VCenter::start_with(options.clone()), VCenter::start_with(options));
    let mut placed = Vec::new();
    for (number, (vcenter, datacenter)) in
        (1..).zip([(&east, "DC0"), (&west, "DC0"), (&east, "DC2"), (&west, "DC1")])
    {
        placed.push((vcenter, join(&cluster, vcenter, worker(number).datacenter(datacenter)).await));
    }
    assert_eq!(placed[0].1.reference.id, placed[1].1.reference.id);
    let outside = join(&cluster, &east, worker(9).datacenter("DC1")).await;

    let config = format!("{}datacenters = \"DC0, /F0/DC2\"\n{}", east.ini(), west.ini());
    let _controller = controller(&cluster, config).start().await;
    for (number, (vcenter, vm)) in (1..).zip(&placed) {
        wait_for_ip(&cluster, &vm.name, &format!("192.0.2.{number}")).await;
        let node = cluster.node(&vm.name).await.unwrap();
        assert_eq!(node.provider_id(), Some(vm.provider_id().as_str()));
        assert_eq!(node.annotation(VM_ANNOTATION), Some(binding(vcenter, vm).as_str()));
    }
    wait_for_warning(
        &cluster,
        &outside.name,
        "check that its vCenter and datacenter are in the cloud config",
    )
    .await;

    west.set_guest(&placed[1].1, Guest::with_ip("wrk-2", "192.0.2.202")).await;
    wait_for_ip(&cluster, "wrk-2", "192.0.2.202").await;
    assert_eq!(cluster.node("wrk-1").await.unwrap().addresses("InternalIP"), ["192.0.2.1"]);
    assert_eq!(cluster.forbidden_calls().len(), 0);
}

#[tokio::test]
async fn a_node_is_matched_by_provider_id_then_uuid_in_either_order_then_name() {
    let (cluster, vcenter) = bed().await;
    let vms = vcenter.create_vms((1..=4).map(worker)).await;
    let shouting = vcenter.create_vm(VmSpec::named("five").guest(Guest::with_ip("WRK-5", "192.0.2.5"))).await;
    let numeric = vcenter.create_vm(worker(6)).await;
    vcenter.create_vm(VmSpec::named("clone").guest(Guest::with_ip("wrk-1", "192.0.2.99"))).await;
    let swapped_id = format!("vsphere://{}", vms[2].swapped_uuid());
    let _controller = controller(&cluster, vcenter.ini()).start().await;
    cluster
        .register_all([
            TestNode::named("wrk-1").system_uuid(&vms[0].swapped_uuid()),
            TestNode::named("other-name").system_uuid(&vms[1].uuid.to_uppercase()),
            TestNode::named("wrk-3").system_uuid(&vms[3].uuid).provider_id(&swapped_id),
            TestNode::named("wrk-5").system_uuid("RACK7SRV"),
            TestNode::named("192.0.2.6"),
        ])
        .await;

    for (node, ip, provider_id) in [
        ("wrk-1", "192.0.2.1", vms[0].provider_id()),
        ("other-name", "192.0.2.2", vms[1].provider_id()),
        ("wrk-3", "192.0.2.3", swapped_id),
        ("wrk-5", "192.0.2.5", shouting.provider_id()),
        ("192.0.2.6", "192.0.2.6", numeric.provider_id()),
    ] {
        wait_for_ip(&cluster, node, ip).await;
        assert_eq!(cluster.node(node).await.unwrap().provider_id(), Some(provider_id.as_str()));
    }
}

#[tokio::test]
async fn duplicates_bind_neither_until_one_stops_and_stand_ins_never_count() {
    let (cluster, vcenter) = bed().await;
    let original = join(&cluster, &vcenter, worker(1)).await;
    let copy = vcenter.create_vm(VmSpec::named("restored").uuid(&original.uuid).ip("192.0.2.101")).await;
    let shadowed = join(&cluster, &vcenter, worker(2)).await;
    for role in [Role::Template, Role::FtSecondary, Role::Placeholder] {
        let name = format!("{role:?}");
        vcenter.create_vm(VmSpec::named(&name).uuid(&shadowed.uuid).ip("192.0.2.102").role(role)).await;
    }
    let _controller = controller(&cluster, vcenter.ini()).start().await;

    wait_for_ip(&cluster, "wrk-2", "192.0.2.2").await;
    let message = wait_for_warning(&cluster, "wrk-1", "match equally").await;
    assert!(message.contains("\"wrk-1\"") && message.contains("\"restored\""), "{message}");
    assert_eq!(cluster.node("wrk-1").await.unwrap().provider_id(), None);

    vcenter.set_power(&copy, Power::PoweredOff).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
}

#[tokio::test]
async fn a_vm_is_found_again_after_it_is_registered_anew_or_moves_to_another_vcenter() {
    let (cluster, east, west) = two_vcenters().await;
    let vm = join(&cluster, &east, worker(1)).await;
    let _controller = controller(&cluster, east.ini() + &west.ini()).start().await;
    cluster.wait_until_all_initialized().await;
    east.set_guest(&vm, Guest::with_ip("wrk-1", "192.0.2.10")).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.10").await;

    let (mut current, mut home) = (vm, &east);
    for (destination, ip) in [(&east, "192.0.2.11"), (&west, "192.0.2.12")] {
        home.unregister(&current).await;
        (current, home) = (destination.register_again(&current).await, destination);
        let expected = binding(home, &current);
        cluster.wait_for_node("wrk-1", |node| node.annotation(VM_ANNOTATION) == Some(&expected)).await;
        home.set_guest(&current, Guest::with_ip("wrk-1", ip)).await;
        wait_for_ip(&cluster, "wrk-1", ip).await;
    }
}

#[tokio::test]
async fn an_annotation_that_names_another_vm_is_not_believed() {
    let (cluster, vcenter) = bed().await;
    let vms = vcenter.create_vms([worker(1), worker(2)]).await;
    let forged = binding(&vcenter, &vms[1]);
    cluster
        .register(TestNode::on(&vms[0]).provider_id(&vms[0].provider_id()).annotation(VM_ANNOTATION, &forged))
        .await;
    let _controller = controller(&cluster, vcenter.ini()).start().await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
    let node = cluster.node("wrk-1").await.unwrap();
    assert_eq!(node.annotation(VM_ANNOTATION), Some(binding(&vcenter, &vms[0]).as_str()));
}
