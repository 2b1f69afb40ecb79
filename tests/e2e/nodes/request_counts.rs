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

#[tokio::test]
async fn a_cold_start_reads_each_vm_once_through_the_watch_or_else_directly() {
    let (cluster, vcenter) = bed().await;
    let vms = vcenter.create_vms((1..=120).map(worker)).await;
    cluster.register_all(vms[..60].iter().map(TestNode::on)).await;
    let direct_reads = || {
        let reads = vcenter.requests_for("RetrievePropertiesEx");
        reads.iter().filter(|read| read.values("pathSet").iter().any(|path| path == "guest.net")).count()
    };
    let first = controller(&cluster, vcenter.ini()).start().await;
    cluster.wait_until_all_initialized().await;
    vcenter.set_guest(&vms[0], Guest::with_ip("wrk-1", "192.0.2.201")).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.201").await;
    assert_eq!(direct_reads(), 0);

    first.terminate().await;
    cluster.register_all(vms[60..].iter().map(TestNode::on)).await;
    vcenter.add_rule(Rule::on("WaitForUpdatesEx").hang());
    let _second = controller(&cluster, vcenter.ini()).start().await;
    cluster.wait_until_all_initialized().await;
    assert!(direct_reads() > 0);
}

#[tokio::test]
async fn a_joining_node_takes_two_searches_among_many_datacenters_and_a_vm_outside_them_takes_one_in_each() {
    let options = VCenterOptions { datacenters: 4, ..VCenterOptions::default() };
    let (cluster, vcenter) = tokio::join!(Cluster::start(), VCenter::start_with(options));
    let config = format!("{}datacenters = \"DC0,DC1,DC2\"\n", vcenter.ini());
    let _controller = controller(&cluster, config).start().await;
    join(&cluster, &vcenter, worker(1).datacenter("DC2")).await;
    cluster.wait_until_all_initialized().await;
    assert_eq!(vcenter.count("FindAllByUuid"), 2);

    // The simulator ignores the datacenter of a search, so only the requests show that it is respected.
    join(&cluster, &vcenter, worker(2).datacenter("DC3")).await;
    vcenter.wait_for_requests("FindAllByUuid", 2 + 2 + 6).await;
    let searches = vcenter.requests_for("FindAllByUuid");
    assert!(searches[4..10].iter().all(|search| search.values("datacenter").len() == 1));
}
