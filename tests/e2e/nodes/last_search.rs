//! What must be in sight, and what must not, before a missing VM counts as gone.

use testbed::*;

use super::scene::*;
use crate::support::*;

const PLACE_ANNOTATION: &str = "vsphere-provider/vm-place";

/// Registers the VM again where no search shows it, under a reference that nobody knows.
async fn register_unseen(vcenter: &VCenter, vm: &Vm) -> Vm {
    let again = vcenter.create_vm(VmSpec::named("restored").uuid(&vm.uuid).power(Power::PoweredOff)).await;
    vcenter.add_rule(Rule::hide(&[&again]));
    vcenter.unregister(vm).await;
    again
}

async fn make_inaccessible(vcenter: &VCenter, vm: &Vm) {
    vcenter.add_rule(Rule::strip_config(&[vm]));
    vcenter.add_rule(Rule::strip_property(&[vm], "summary.config.uuid"));
    vcenter.set_connection(vm, ConnectionState::Inaccessible).await;
}

async fn scene_in_a_folder() -> (Scene, ObjectRef) {
    let mut scene = Scene::with(0).await.and_a_survivor().await;
    let folder = scene.home.create_folder(&scene.home.find("DC0/vm").await, "workers").await;
    scene.vms.push(join(&scene.cluster, &scene.home, worker(1).folder(&folder).host("DC0_C0_H1")).await);
    (scene, folder)
}

#[tokio::test]
async fn a_node_is_kept_until_the_account_sees_again_where_its_vm_was() {
    for (is_cold, is_host) in [(false, false), (true, false), (true, true)] {
        let (scene, folder) = scene_in_a_folder().await;
        let place = if is_host { scene.home.find("DC0_C0_H1").await } else { folder };
        let rule = std::cell::OnceCell::new();
        let lose_sight = async |Scene { home, vms, .. }: &Scene| {
            register_unseen(home, &vms[0]).await;
            rule.get_or_init(|| home.add_rule(Rule::withhold(&place)));
        };
        let _controller = scene.suffer(scene.command(), is_cold, &lose_sight).await;
        wait_for_warning_with_all(&scene.cluster, "wrk-1", &["The Node is not deleted", &place.id]).await;
        assert_no_deletion(&scene.cluster, 2).await;

        scene.home.remove_rule(*rule.get().unwrap());
        wait_for_deletion(&scene.cluster, "wrk-1").await;
    }
}

#[tokio::test]
async fn a_folder_that_the_account_never_saw_does_not_keep_a_node() {
    let (scene, folder) = scene_in_a_folder().await;
    scene.home.add_rule(Rule::withhold(&folder));
    let _controller = scene.suffer(scene.command(), true, &Scene::destroy_all).await;
    wait_for_deletion(&scene.cluster, "wrk-1").await;
}

#[tokio::test]
async fn a_place_that_was_removed_or_never_noted_does_not_keep_a_node() {
    let Scene { cluster, home, .. } = &Scene::with(0).await.and_a_survivor().await;
    for (number, place) in [(1, "Folder:group-v999,HostSystem:host-999"), (2, ""), (3, "Nonsense:\u{7f},,")] {
        let vm = home.create_vm(worker(number)).await;
        home.destroy(&vm).await;
        let node = TestNode::on(&vm).provider_id(&vm.provider_id()).initialized().ready(false);
        let node = node.annotation(VM_ANNOTATION, &binding(home, &vm));
        cluster
            .register(if place.is_empty() { node } else { node.annotation(PLACE_ANNOTATION, place) })
            .await;
    }
    let _controller = controller(cluster, home.ini()).flag("--node-deletion-grace=0s").start().await;
    eventually("only the survivor", async || cluster.nodes().await.len(), |count| *count == 1).await;
}

#[tokio::test]
async fn the_noted_place_follows_the_vm() {
    let (Scene { cluster, home, vms, .. }, folder) = &scene_in_a_folder().await;
    let _controller = controller(cluster, home.ini()).start().await;
    for host in ["DC0_C0_H1", "DC0_C0_H0"] {
        home.relocate(&vms[0], host).await;
        let (folder, host) = (&folder.id, home.find(host).await.id);
        let start = format!("Folder:{folder},HostSystem:{host},ResourcePool:");
        cluster
            .wait_for_node("wrk-1", |node| {
                node.annotation(PLACE_ANNOTATION).is_some_and(|it| it.starts_with(&start))
            })
            .await;
    }
}

#[tokio::test]
async fn a_vm_that_returns_under_another_name_and_without_a_uuid_keeps_its_node() {
    for is_elsewhere in [false, true] {
        let scene = Scene::with(1).await.and_a_survivor().await;
        let restore = async |Scene { home, other, vms, .. }: &Scene| {
            let vcenter = if is_elsewhere { other } else { home };
            make_inaccessible(vcenter, &vcenter.create_vm(VmSpec::named("restored")).await).await;
            home.unregister(&vms[0]).await;
        };
        let _controller = scene.suffer(scene.command(), is_elsewhere, &restore).await;
        wait_for_warning_with_all(&scene.cluster, "wrk-1", &["restored", "is inaccessible"]).await;
        assert_no_deletion(&scene.cluster, 2).await;
    }
}

#[tokio::test]
async fn a_vm_without_a_uuid_that_is_older_or_another_nodes_keeps_no_node() {
    let mut scene = Scene::with(0).await;
    make_inaccessible(&scene.home, &scene.home.create_vm(VmSpec::named("junk")).await).await;
    scene.vms.push(join(&scene.cluster, &scene.home, worker(1)).await);
    let sick = join(&scene.cluster, &scene.home, worker(2)).await;
    let fault = async |scene: &Scene| {
        make_inaccessible(&scene.home, &sick).await;
        scene.destroy_all().await;
    };
    let _controller = scene.suffer(scene.command(), true, &fault).await;
    wait_for_deletion(&scene.cluster, "wrk-1").await;
}
