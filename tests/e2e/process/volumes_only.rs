//! A process that has both Node controllers off, beside another cloud provider.

use k8s_openapi::api::coordination::v1::Lease;
use testbed::*;

use super::status_report::wait_for_field;
use crate::support::*;

#[tokio::test]
async fn without_node_controllers_volumes_are_served_with_no_lease_and_no_write_to_a_node() {
    let builder =
        VolumeBed::builder().datastore("blue").flag("--controllers=*,-cloud-node,-cloud-node-lifecycle");
    let bed = builder.start().await;
    let vm = bed.vcenter.create_vm(storage_worker(1)).await;
    bed.cluster.register(TestNode::on(&vm).provider_id(&vm.provider_id()).initialized()).await;
    let driver = bed.start_replica().await;
    let handle = driver.create(claim("pvc-1", &[])).await.unwrap().volume_id;
    driver.attach(&handle, &vm).await.unwrap();

    let leases = kube::Api::<Lease>::namespaced(bed.cluster.client(), "kube-system");
    assert_eq!(leases.get_opt("cloud-controller-manager").await.unwrap(), None);
    let record = leases.get("vsphere-provider-creations").await.unwrap();
    assert_eq!(record.spec.and_then(|spec| spec.holder_identity), None);
    wait_for_field(&driver.process, "/role", "volumesOnly").await;
    assert!(driver.process.terminate().await.success());
    assert_eq!(bed.cluster.node_writes(), 0);
}

#[tokio::test]
async fn without_node_controllers_the_account_that_writes_nodes_is_not_borrowed() {
    let (cluster, vcenter) = bed().await;
    cluster.grant("", "serviceaccounts/token", &["create"]).await;
    let command = controller(&cluster, vcenter.ini()).flag("--controllers=service");
    command.flag("--use-service-account-credentials").start().await.terminate().await;
    assert!(cluster.controller_calls().iter().all(|call| call.name != "node-controller"));
}
