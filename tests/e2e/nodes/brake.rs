//! The brake, which holds deletions back while a fault is the likelier cause of missing VMs.

use testbed::*;

use super::scene::*;
use crate::support::*;

#[tokio::test]
async fn all_nodes_are_kept_and_an_alert_is_raised_when_all_vms_vanish() {
    for (is_cold, is_role_withdrawn) in [(false, false), (true, false), (false, true), (true, true)] {
        let scene = Scene::with(5).await;
        let vanish = async |scene: &Scene| match is_role_withdrawn {
            true => {
                scene.home.add_rule(Rule::hide(&Vec::from_iter(&scene.vms)));
                scene.home.add_rule(Rule::fail_properties(&Vec::from_iter(&scene.vms), "NoPermission"));
            }
            false => scene.destroy_all().await,
        };
        let controller = scene.suffer(scene.command(), is_cold, &vanish).await;
        for vm in &scene.vms {
            wait_for_warning(&scene.cluster, &vm.name, "--allow-mass-node-deletion").await;
        }
        let flag = [("lifted_by", "--allow-mass-node-deletion")];
        wait_for_metric(&controller, "vsphere_node_deletion_brake", &flag, 1.0).await;
        assert_no_deletion(&scene.cluster, 5).await;
    }
}

#[tokio::test]
async fn the_flag_lifts_the_brake() {
    let scene = Scene::with(5).await;
    let _controller =
        scene.suffer(scene.command().flag("--allow-mass-node-deletion"), false, &Scene::destroy_all).await;
    eventually("no Nodes", async || scene.cluster.nodes().await.len(), |count| *count == 0).await;
}

#[tokio::test]
async fn a_small_cluster_keeps_its_nodes_when_all_of_their_vms_are_missing() {
    for (nodes, is_cold) in [(3, false), (3, true), (1, false)] {
        let scene = Scene::with(nodes).await;
        let controller = scene.suffer(scene.command(), is_cold, &Scene::destroy_all).await;
        for vm in &scene.vms {
            wait_for_warning(&scene.cluster, &vm.name, "--allow-mass-node-deletion").await;
        }
        wait_for_metric(&controller, "vsphere_node_deletion_brake", &[], 1.0).await;
        assert_no_deletion(&scene.cluster, nodes.into()).await;
    }
}

#[tokio::test]
async fn the_brake_of_one_vcenter_does_not_hold_the_nodes_of_another() {
    let scene = Scene::with(1).await;
    let Scene { cluster, home, other, .. } = &scene;
    let doomed = join(cluster, other, worker(2)).await;
    join(cluster, other, worker(3)).await;
    let _controller = scene.suffer(scene.command(), false, &Scene::destroy_all).await;
    wait_for_warning(cluster, "wrk-1", &format!("every Node in vCenter {}", home.host())).await;

    other.destroy(&doomed).await;
    cluster.set_ready("wrk-2", false).await;
    wait_for_deletion(cluster, "wrk-2").await;
    assert!(cluster.node("wrk-1").await.is_some());
}

#[tokio::test]
async fn a_vm_that_was_hidden_without_a_word_from_the_watch_does_not_release_the_brake() {
    let scene = Scene::with(1).await;
    let silent = join(&scene.cluster, &scene.home, worker(2)).await;
    let lose_sight = async |scene: &Scene| {
        scene.home.add_rule(Rule::hide(&[&silent]));
        scene.home.add_rule(Rule::on("RetrievePropertiesEx").rewrite({
            let id = format!(">{}</obj>", silent.reference.id);
            move |_, reply| reply.body = reply.body.replace(&id, ">vm-0</obj>")
        }));
        scene.destroy_all().await;
    };
    let _controller = scene.suffer(scene.command(), false, &lose_sight).await;
    wait_for_warning(&scene.cluster, "wrk-1", "--allow-mass-node-deletion").await;
    assert_no_deletion(&scene.cluster, 2).await;
}

#[tokio::test]
async fn nodes_outside_vsphere_do_not_thin_out_the_share_of_missing_vms() {
    let scene = Scene::with(4).await.and_a_survivor().await;
    let outsider = |number: u8| {
        let node = TestNode::named(&format!("metal-{number}")).initialized();
        if number.is_multiple_of(2) { node.provider_id(&format!("metal://{number}")) } else { node }
    };
    scene.cluster.register_all((0..24).map(outsider)).await;
    let _controller = scene.suffer(scene.command(), true, &Scene::destroy_all).await;
    wait_for_warning(&scene.cluster, "wrk-1", "more than a quarter").await;
    assert_no_deletion(&scene.cluster, 29).await;
}
