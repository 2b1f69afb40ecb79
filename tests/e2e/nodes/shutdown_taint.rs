//! The shutdown taint.

use testbed::*;

use crate::support::*;

#[tokio::test]
async fn the_taint_comes_when_a_failed_nodes_vm_stops_and_goes_when_the_node_is_ready() {
    let (cluster, vcenter) = bed().await;
    let vm = vcenter.create_vm(worker(1)).await;
    cluster.register(TestNode::on(&vm).taint("example.com/keep")).await;
    let _controller = controller(&cluster, vcenter.ini()).start().await;
    cluster.wait_until_all_initialized().await;

    for power in [Power::PoweredOff, Power::Suspended] {
        cluster.set_ready("wrk-1", false).await;
        vcenter.set_guest(&vm, Guest::default()).await;
        vcenter.set_power(&vm, power).await;
        let node = cluster.wait_for_node("wrk-1", |node| node.has_taint(SHUTDOWN_TAINT)).await;
        assert!(node.has_taint("example.com/keep") && node.addresses("InternalIP") == ["192.0.2.1"]);

        vcenter.set_power(&vm, Power::PoweredOn).await;
        cluster.set_ready("wrk-1", true).await;
        let node = cluster.wait_for_node("wrk-1", |node| !node.has_taint(SHUTDOWN_TAINT)).await;
        assert!(node.has_taint("example.com/keep"));
    }
}

#[tokio::test]
async fn a_vm_that_stopped_before_the_start_and_reports_nothing_gets_the_taint() {
    let (cluster, vcenter) = bed().await;
    let vm = vcenter.create_vm(VmSpec::named("wrk-1").power(Power::PoweredOff)).await;
    cluster.register(TestNode::on(&vm).provider_id(&vm.provider_id()).initialized().ready(false)).await;
    let _controller = controller(&cluster, vcenter.ini()).start().await;
    cluster.wait_for_node("wrk-1", |node| node.has_taint(SHUTDOWN_TAINT)).await;
}

#[tokio::test]
async fn a_taint_that_someone_adds_meanwhile_survives() {
    let (cluster, vcenter) = bed().await;
    let (vm, relay) = (vcenter.create_vm(worker(1)).await, cluster.relay());
    cluster.register(TestNode::on(&vm).ready(false)).await;
    let controller = Controller::command(BINARY, relay.kubeconfig(), vcenter.ini())
        .flag("--leader-elect=false")
        .start()
        .await;
    cluster.wait_for_event("wrk-1", "Synced").await;

    relay.hang();
    let rival = serde_json::json!({"spec": {"taints": [{"key": "example.com/new", "effect": "NoSchedule"}]}});
    cluster.node_api().patch("wrk-1", &Default::default(), &kube::api::Patch::Merge(&rival)).await.unwrap();
    let searches = vcenter.count("FindAllByUuid");
    vcenter.set_power(&vm, Power::PoweredOff).await;
    vcenter.wait_for_requests("FindAllByUuid", searches + 2).await;
    relay.restore();

    assert!(
        cluster
            .wait_for_node("wrk-1", |node| node.has_taint(SHUTDOWN_TAINT))
            .await
            .has_taint("example.com/new")
    );
    wait_for_metric(&controller, "vsphere_node_writes_total", &[("outcome", "conflict")], 1.0).await;
}
