//! What the controller costs vCenter and the API server.

use std::time::Duration;

use testbed::*;

use crate::support::*;

#[tokio::test]
async fn a_hundred_nodes_cost_few_requests_idling_costs_none_and_a_restart_writes_nothing() {
    let options = VCenterOptions { datacenters: 4, ..VCenterOptions::default() };
    let (cluster, vcenter) = tokio::join!(Cluster::start(), VCenter::start_with(options));
    let vms = vcenter
        .create_vms((1..=100).map(|number| worker(number).datacenter(&format!("DC{}", number % 4))))
        .await;
    cluster.register_all(vms.iter().map(TestNode::on)).await;
    let command = controller(&cluster, format!("{}datacenters = DC0,DC1,DC2,DC3\n", vcenter.ini()));
    let first = command.start().await;
    cluster.wait_until_all_initialized().await;
    vcenter.set_guest(&vms[0], Guest::with_ip("wrk-1", "192.0.2.201")).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.201").await;
    assert!(vcenter.total_requests() <= 60, "{:?}", vcenter.counts());
    let writes = eventually("the audit log", async || cluster.node_writes(), |writes| *writes >= 201).await;
    assert_eq!(writes, 201);

    // The watch may yet renew its wait after the last change.
    vcenter.forget_requests();
    consistently(
        Duration::from_secs(3),
        "silence",
        async || vcenter.total_requests(),
        |requests| *requests <= 1,
    )
    .await;

    first.terminate().await;
    let second = command.start().await;
    wait_for_metric(&second, "vsphere_nodes", &[("vm", "found")], 100.0).await;
    assert_eq!((cluster.node_writes(), vcenter.count("CreateContainerView")), (writes, 0));
}
