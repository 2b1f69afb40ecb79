//! When a Node is deleted, and above all when it is not.
//!
//! The grace period is zero unless a test is about it, so a wrong verdict deletes at once. A Node counts
//! as kept when the controller has said why it keeps it.

use testbed::*;

use super::scene::*;
use crate::support::*;

async fn is_kept(reason: &str, fault: impl AsyncFn(&Scene)) {
    for is_cold in [false, true] {
        let scene = Scene::with(1).await;
        let _controller = scene.suffer(scene.command().flag("--vcenter-timeout=3s"), is_cold, &fault).await;
        wait_for_warning_with_all(&scene.cluster, "wrk-1", &["The Node is not deleted", reason]).await;
        assert_no_deletion(&scene.cluster, 1).await;
    }
}

#[tokio::test]
async fn a_node_is_kept_while_the_login_is_refused() {
    is_kept("the login was refused", async |scene| {
        scene.home.set_password("rotated").await;
        scene.home.end_sessions().await;
    })
    .await;
}

#[tokio::test]
async fn a_node_is_kept_while_vcenter_times_out() {
    is_kept("no reply within", async |scene| _ = scene.home.add_rule(Rule::always().hang())).await;
}

#[tokio::test]
async fn a_node_is_kept_while_vcenter_answers_503() {
    is_kept("HTTP 503", async |scene| _ = scene.home.add_rule(Rule::always().unavailable())).await;
}

#[tokio::test]
async fn a_node_is_kept_when_the_search_is_empty_and_its_reference_is_inaccessible() {
    is_kept("is inaccessible", async |Scene { home, vms, .. }| {
        home.add_rule(Rule::hide(&[&vms[0]]));
        home.add_rule(Rule::strip_config(&[&vms[0]]));
        home.set_connection(&vms[0], ConnectionState::Inaccessible).await;
    })
    .await;
}

#[tokio::test]
async fn a_node_is_kept_when_its_vm_is_disconnected_or_orphaned() {
    for (state, reason) in
        [(ConnectionState::Disconnected, "is disconnected"), (ConnectionState::Orphaned, "is orphaned")]
    {
        is_kept(reason, async |Scene { home, vms, .. }| {
            home.add_rule(Rule::hide(&[&vms[0]]));
            home.set_connection(&vms[0], state).await;
        })
        .await;
    }
}

#[tokio::test]
async fn a_node_is_kept_when_its_vm_is_found_but_cannot_be_read() {
    is_kept("cannot be read", async |Scene { home, vms, .. }| {
        home.add_rule(Rule::fail_properties(&[&vms[0]], "SystemError"));
    })
    .await;
}

#[tokio::test]
async fn a_node_is_kept_when_one_vcenter_misses_it_and_another_is_down() {
    is_kept("cannot connect", async |scene| {
        scene.other.down().await;
        scene.destroy_all().await;
    })
    .await;
}

#[tokio::test]
async fn a_node_whose_vm_is_gone_everywhere_is_deleted_and_nodes_that_are_not_ours_are_not() {
    for is_cold in [false, true] {
        let scene = Scene::with(1).await.and_a_survivor().await;
        let lost_uuid = "42000000-0000-4000-8000-000000000001";
        let strangers = async |scene: &Scene| {
            let failed = |name| TestNode::named(name).system_uuid(lost_uuid).ready(false);
            let nodes = [
                failed("silent"),
                failed("bare-metal").initialized(),
                failed("bare-uuid").initialized().provider_id(lost_uuid),
                failed("malformed").initialized().provider_id("vsphere://wrk-9"),
                failed("still-ready")
                    .initialized()
                    .provider_id(&format!("vsphere://{lost_uuid}"))
                    .ready(true),
            ];
            scene.cluster.register_all(nodes).await;
            scene.destroy_all().await;
        };
        let controller = scene.suffer(scene.command(), is_cold, &strangers).await;
        wait_for_deletion(&scene.cluster, "wrk-1").await;
        scene.cluster.wait_for_event("wrk-1", "DeletingNode").await;
        wait_for_warning(&scene.cluster, "still-ready", "it is still Ready").await;
        wait_for_metric(&controller, "vsphere_nodes", &[("vm", "unmatched")], 2.0).await;
        assert_eq!(
            (
                scene.cluster.nodes().await.len(),
                scene.cluster.forbidden_calls().iter().filter(|call| call.resource != "configmaps").count()
            ),
            (6, 0)
        );
    }
}

#[tokio::test]
async fn another_providers_node_costs_no_call_to_vcenter() {
    let (cluster, vcenter) = bed().await;
    let foreign = |name| TestNode::named(name).provider_id("metal://shelf-4").initialized().ready(false);
    cluster.register(foreign("before-start")).await;
    let controller = controller(&cluster, vcenter.ini()).flag("--node-deletion-grace=0s").start().await;
    wait_for_metric(&controller, "vsphere_nodes", &[("vm", "foreign")], 1.0).await;
    cluster.register(foreign("after-start").taint(SHUTDOWN_TAINT).ready(true)).await;
    wait_for_metric(&controller, "vsphere_nodes", &[("vm", "foreign")], 2.0).await;
    let reads =
        ["FindAllByUuid", "CreateContainerView", "RetrievePropertiesEx"].map(|method| vcenter.count(method));
    assert_eq!((reads, cluster.node_writes()), ([0; 3], 0));
}

#[tokio::test]
async fn a_vm_that_was_never_known_and_that_only_the_index_omits_keeps_its_node() {
    let (cluster, vcenter) = bed().await;
    let vms = vcenter.create_vms([worker(1), worker(2)]).await;
    vcenter.add_rule(
        Rule::on("FindAllByUuid").reply(Reply::soap(r#"<FindAllByUuidResponse xmlns="urn:vim25"/>"#)),
    );
    vcenter.add_rule(Rule::strip_config(&[&vms[1]]));
    vcenter.set_connection(&vms[1], ConnectionState::Inaccessible).await;
    vcenter.rename(&vms[1].reference, "not-named-like-its-node").await;
    let inherited =
        vms.iter().map(|vm| TestNode::on(vm).provider_id(&vm.provider_id()).initialized().ready(false));
    cluster.register_all(inherited).await;
    let _controller = controller(&cluster, vcenter.ini()).flag("--node-deletion-grace=0s").start().await;
    cluster.wait_for_node("wrk-1", |node| node.annotation(VM_ANNOTATION).is_some()).await;
    wait_for_warning(&cluster, "wrk-2", "is inaccessible").await;
    assert_no_deletion(&cluster, 2).await;
}

#[tokio::test]
async fn a_node_is_kept_when_its_vcenter_is_dropped_from_the_config() {
    let scene = Scene::with(1).await;
    scene.suffer(scene.command(), false, &async |_| ()).await.terminate().await;
    let _controller =
        controller(&scene.cluster, scene.other.ini()).flag("--node-deletion-grace=0s").start().await;
    wait_for_warning(&scene.cluster, "wrk-1", "which is not in the cloud config").await;
    assert_no_deletion(&scene.cluster, 1).await;
}

#[tokio::test]
async fn a_vm_that_returns_within_the_grace_period_keeps_its_node() {
    let scene = Scene::with(1).await;
    let unregister = async |scene: &Scene| scene.home.unregister(&scene.vms[0]).await;
    let controller = scene.suffer(scene.command().flag("--node-deletion-grace=1h"), false, &unregister).await;
    wait_for_metric(&controller, "vsphere_nodes", &[("vm", "absent")], 1.0).await;
    let returned = binding(&scene.other, &scene.other.register_again(&scene.vms[0]).await);
    scene.cluster.wait_for_node("wrk-1", |node| node.annotation(VM_ANNOTATION) == Some(&returned)).await;
    assert_no_deletion(&scene.cluster, 1).await;
}

#[tokio::test]
async fn the_grace_period_ends_by_itself() {
    let scene = Scene::with(1).await.and_a_survivor().await;
    let _controller =
        scene.suffer(scene.command().flag("--node-deletion-grace=2s"), false, &Scene::destroy_all).await;
    wait_for_deletion(&scene.cluster, "wrk-1").await;
}

#[tokio::test]
async fn skip_node_deletion_counts_by_its_presence() {
    let scene = Scene::with(1).await.and_a_survivor().await;
    let _controller =
        scene.suffer(scene.command().env("SKIP_NODE_DELETION", ""), true, &Scene::destroy_all).await;
    wait_for_warning(&scene.cluster, "wrk-1", "SKIP_NODE_DELETION is set").await;
    assert_no_deletion(&scene.cluster, 2).await;
}

#[tokio::test]
async fn a_deletion_that_arrives_late_spares_the_node_that_took_the_name() {
    let scene = Scene::with(1).await.and_a_survivor().await;
    let (Scene { cluster, home, vms, .. }, relay) = (&scene, scene.cluster.relay());
    let command = Controller::command(BINARY, relay.kubeconfig(), home.ini());
    let controller = command.flag("--leader-elect=false").flag("--node-deletion-grace=0s").start().await;
    cluster.wait_until_all_initialized().await;
    let proof = home.add_rule(Rule::on("CreateContainerView").hang());
    home.destroy(&vms[0]).await;
    cluster.set_ready("wrk-1", false).await;
    eventually("the last search", async || home.rule_hits(proof), |hits| *hits > 0).await;

    // Cut off, the controller goes on to delete a Node that has since been replaced.
    relay.hang();
    cluster.node_api().delete("wrk-1", &Default::default()).await.unwrap();
    join(cluster, home, worker(1)).await;
    home.remove_rule(proof);
    controller.wait_for_log("deleting the Node").await;
    relay.restore();

    wait_for_metric(
        &controller,
        "vsphere_node_writes_total",
        &[("kind", "delete"), ("outcome", "conflict")],
        1.0,
    )
    .await;
    wait_for_ip(cluster, "wrk-1", "192.0.2.1").await;
}
