//! What docs/reference/versions.md says of old releases and of standalone ESXi hosts.

use std::fmt::Debug;

use testbed::*;
use vsphere_provider::{Error, Instance, Provider};

use crate::support::*;

const DISK_ID: &str = "7d3c9a61-20be-4f85-a1c4-02005e10c0de";

fn standalone_host() -> VCenterOptions {
    VCenterOptions { esxi: true, ..VCenterOptions::default() }
}

#[track_caller]
fn assert_refused_as_documented(answer: Result<impl Debug, Error>, text: &str) {
    let message = answer.unwrap_err().to_string();
    assert!(message.contains(text), "{message}");
    assert!(include_str!("../../../docs/reference/versions.md").contains(text), "the docs lack {text:?}");
}

#[tokio::test]
async fn every_release_serves_nodes_and_paths_and_names_what_it_lacks() {
    for (options, can_protect) in [
        (standalone_host(), false),
        (VCenterOptions::release("6.5"), false),
        (VCenterOptions::release("6.7"), true),
        (VCenterOptions::release("7.0.2.0"), true),
    ] {
        let (cluster, vcenter) = tokio::join!(Cluster::start(), VCenter::start_with(options));
        vcenter.create_datastore(DatastoreSpec::named("blue")).await;
        let vm = vcenter.create_vm(storage_worker(1)).await;
        cluster.register(TestNode::on(&vm)).await;
        let connecting =
            Provider::connect_to_cluster(vcenter.ini().parse().unwrap(), Some(cluster.admin_kubeconfig()));
        let (provider, node) = (connecting.await.unwrap(), Instance::Named("wrk-1"));
        assert_eq!(provider.instance_id(node).await.unwrap(), vm.uuid);

        let path = &vcenter.create_disk("[blue] kubevols/a.vmdk", GIB).await.path;
        provider.attach_disk(path, node, None).await.unwrap();
        assert_eq!(vcenter.disks(&vm).await.len(), 2);

        let protected = provider.protect_volume(path).await;
        assert_eq!(vcenter.disk_file(path).await.unwrap().first_class.is_some(), can_protect);
        match can_protect {
            true => protected.unwrap(),
            false => assert_refused_as_documented(protected, "needs vCenter 6.7 or later"),
        }
        let grown = provider.grow_volume(DISK_ID, GIB).await;
        assert_refused_as_documented(grown, "CNS volumes need vCenter 7.0 Update 3 or later");
    }
}

#[tokio::test]
async fn a_standalone_host_has_no_zones() {
    let host = VCenter::start_with(standalone_host()).await;
    host.create_vm(worker(1)).await;
    let zone = provider(&(host.ini() + LABELS)).await.zone(Instance::Named("wrk-1")).await;
    assert_refused_as_documented(zone, "a standalone ESXi host has no tags");
}
