//! The library's Instances operations.

use testbed::*;
use vsphere_provider::{AddressKind, Error, Instance, Provider};

use crate::support::*;

const NOBODY: &str = "vsphere://42000000-0000-4000-8000-000000000001";

#[tokio::test]
async fn every_operation_answers_by_name_and_by_provider_id() {
    let vcenter = VCenter::start().await;
    let vms =
        vcenter.create_vms([worker(1), worker(2).hardware(8, 1536).guest_id("vmwarePhoton64Guest")]).await;
    let provider = provider(&vcenter.ini()).await;
    let (id, swapped) = (vms[1].provider_id(), vms[1].swapped_uuid());
    for instance in [Instance::Named("WRK-2"), Instance::ProviderId(&id), Instance::ProviderId(&swapped)] {
        assert_eq!(provider.instance_id(instance).await.as_ref(), Ok(&vms[1].uuid));
        assert_eq!(provider.instance_type(instance).await.unwrap(), "vsphere-vm.cpu-8.mem-1gb.os-photon");
        let addresses = provider.node_addresses(instance).await.unwrap();
        assert_eq!(
            (addresses[1].kind, addresses[1].address.as_str()),
            (AddressKind::InternalIp, "192.0.2.2")
        );
        assert_eq!(provider.instance_exists(instance).await, Ok(true));
        assert_eq!(provider.instance_shut_down(instance).await, Ok(false));
    }
    provider.close().await;
    assert_eq!(vcenter.usage().await, Usage::default());
}

#[tokio::test]
async fn off_exists_missing_does_not_and_everything_else_is_an_error() {
    let vcenter = VCenter::start().await;
    let off = vcenter.create_vm(VmSpec::named("off").power(Power::PoweredOff)).await;
    let provider = provider(&vcenter.ini()).await;
    let instance = Instance::ProviderId(&off.uuid);
    assert_eq!(provider.instance_exists(instance).await, Ok(true));
    assert_eq!(provider.instance_shut_down(instance).await, Ok(true));

    assert_eq!(provider.instance_exists(Instance::ProviderId(NOBODY)).await, Ok(false));
    assert!(matches!(provider.instance_id(Instance::ProviderId(NOBODY)).await, Err(Error::NotFound(_))));
    assert!(matches!(provider.instance_exists(Instance::Named("off")).await, Err(Error::Unknown(_))));
    assert!(matches!(
        provider.instance_exists(Instance::ProviderId("metal://shelf-4")).await,
        Err(Error::Invalid(_))
    ));

    vcenter.set_connection(&off, ConnectionState::Disconnected).await;
    assert_eq!(provider.instance_exists(instance).await, Ok(true));
    assert!(matches!(provider.instance_shut_down(instance).await, Err(Error::Unknown(_))));

    for fault in [Rule::fail_properties(&[&off], "SystemError"), Rule::on("FindAllByUuid").unavailable()] {
        let rule = vcenter.add_rule(fault);
        assert!(matches!(
            provider.instance_exists(Instance::ProviderId(NOBODY)).await,
            Err(Error::Unknown(_))
        ));
        vcenter.remove_rule(rule);
    }
}

#[tokio::test]
async fn running_twins_in_two_datacenters_exist_but_have_no_one_answer() {
    let vcenter = VCenter::start_with(VCenterOptions { datacenters: 2, ..VCenterOptions::default() }).await;
    let vm = vcenter.create_vm(worker(1)).await;
    vcenter.create_vm(worker(2).uuid(&vm.uuid).datacenter("DC1")).await;
    let provider = provider(&format!("{}datacenters = DC0,DC1\n", vcenter.ini())).await;
    assert_eq!(provider.instance_exists(Instance::ProviderId(&vm.uuid)).await, Ok(true));
    assert!(matches!(
        provider.node_addresses(Instance::ProviderId(&vm.uuid)).await,
        Err(Error::Ambiguous(_))
    ));
}

#[tokio::test]
async fn two_names_for_one_server_do_not_make_a_vm_its_own_twin() {
    let vcenter = VCenter::start().await;
    let vm = vcenter.create_vm(worker(1)).await;
    let alias =
        vcenter.ini().replacen(&vcenter.host(), "alias", 1) + &format!("server = {}\n", vcenter.host());
    let provider = provider(&(vcenter.ini() + &alias)).await;
    assert_eq!(provider.instance_id(Instance::Named("wrk-1")).await, Ok(vm.uuid));
}

#[tokio::test]
async fn a_scan_follows_its_pages_to_the_end() {
    let vcenter = VCenter::start().await;
    let mut specs: Vec<_> = (0..1001).map(|number| VmSpec::named(&format!("idle-{number}"))).collect();
    specs.push(worker(1));
    let vms = vcenter.create_vms(specs).await;
    let provider = provider(&vcenter.ini()).await;
    let ids = vms.iter().map(|vm| provider.instance_id(Instance::ProviderId(&vm.uuid)));
    assert_eq!(
        futures::future::join_all(ids).await,
        Vec::from_iter(vms.iter().map(|vm| Ok(vm.uuid.clone())))
    );
    assert!(vcenter.count("ContinueRetrievePropertiesEx") >= 1);
}

#[tokio::test]
async fn with_a_cluster_a_name_is_a_nodes_name_and_answers_come_from_the_watch() {
    let (cluster, vcenter) = bed().await;
    let vm = vcenter.create_vm(worker(1)).await;
    cluster.register(TestNode::named("renamed").system_uuid(&vm.uuid)).await;
    let config = vcenter.ini().parse().unwrap();
    let provider = Provider::connect_to_cluster(config, Some(cluster.controller_kubeconfig())).await.unwrap();
    assert_eq!(provider.instance_id(Instance::Named("renamed")).await.as_ref(), Ok(&vm.uuid));

    vcenter.wait_for_requests("ModifyListView", 1).await;
    vcenter.add_rule(Rule::on("RetrievePropertiesEx").unavailable());
    vcenter.set_guest(&vm, Guest::with_ip("wrk-1", "192.0.2.9")).await;
    let address =
        async || provider.node_addresses(Instance::Named("renamed")).await.unwrap().remove(1).address;
    eventually("the new address", address, |address| address == "192.0.2.9").await;
}
