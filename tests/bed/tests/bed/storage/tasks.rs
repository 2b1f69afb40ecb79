use std::time::{Duration, Instant};

use testbed::{GIB, ObjectRef, Rule, ScsiKind, TaskKind};

use super::soap::{Session, object, reference};
use super::specs::attach;
use super::{DISK, OTHER_DISK, Site};

async fn unfinished_tasks(session: &Session, owner: &ObjectRef) -> Vec<[String; 2]> {
    let properties = "<propSet><type>Task</type><pathSet>info.state</pathSet>
        <pathSet>info.descriptionId</pathSet></propSet>";
    let objects = format!(
        r#"{}<skip>true</skip><selectSet xsi:type="TraversalSpec"><type>{}</type><path>recentTask</path></selectSet>"#,
        reference("obj", owner),
        owner.kind
    );
    let values = session.retrieve(properties, &objects).await.0.values("val");
    values.as_chunks().0.iter().filter(|[state, _]| state != "success").cloned().collect()
}

#[tokio::test]
async fn tasks_of_one_vm_queue_behind_a_held_one() {
    const RECONFIGURE: &str = "VirtualMachine.reconfigure";
    for Site { vcenter, session, vm, .. } in Site::both().await {
        vcenter.create_disk(OTHER_DISK, GIB).await;
        vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
        let version = session.change_version(&vm).await;
        let first = session.start_reconfigure(&vm, &format!("{version}{}", attach(DISK, 0))).await;
        let second = session.start_reconfigure(&vm, &format!("{version}{}", attach(OTHER_DISK, 1))).await;
        vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 1).await;

        assert_eq!(session.change_version(&vm).await, version);
        for owner in [&vm.reference, &session.service("taskManager")] {
            assert_eq!(
                unfinished_tasks(&session, owner).await,
                [["running", RECONFIGURE], ["queued", RECONFIGURE]]
            );
        }
        vcenter.release_tasks(TaskKind::ReconfigureVm).await;
        assert_eq!(session.finish(&first).await.verdict(), "ok");
        assert_eq!(session.finish(&second).await.verdict(), "ConcurrentAccess");
    }
}

#[tokio::test]
async fn a_list_view_reports_the_end_of_a_task() {
    let Site { vcenter, session, vm, .. } = Site::start().await;
    vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
    let spec = session.change_version(&vm).await + &attach(DISK, 0);
    let task = session.start_reconfigure(&vm, &spec).await;
    let view =
        session.call(&session.service("viewManager"), "CreateListView", &reference("obj", &task)).await;
    let filter = format!(
        r#"<spec><propSet><type>Task</type><pathSet>info.state</pathSet><pathSet>info.error</pathSet>
        <pathSet>info.result</pathSet></propSet><objectSet>{}<skip>true</skip><selectSet xsi:type="TraversalSpec">
        <type>ListView</type><path>view</path></selectSet></objectSet></spec><partialUpdates>0</partialUpdates>"#,
        reference("obj", &object("ListView", &view.value("returnval")))
    );
    let collector = session.service("propertyCollector");
    session.call(&collector, "CreateFilter", &filter).await;
    assert_eq!(session.call(&collector, "WaitForUpdatesEx", "").await.value("val"), "running");

    vcenter.add_controller(&vm, ScsiKind::Pvscsi).await;
    vcenter.release_tasks(TaskKind::ReconfigureVm).await;
    let update = session.call(&collector, "WaitForUpdatesEx", "<version>-</version>").await;
    assert_eq!(update.0.values("name"), ["info.error", "info.state"]);
    assert_eq!(update.verdict(), "ConcurrentAccess");
}

#[tokio::test]
async fn a_task_takes_the_set_duration() {
    let Site { vcenter, session, .. } = Site::start().await;
    let duration = Duration::from_millis(300);
    vcenter.set_task_duration(duration).await;
    let start = Instant::now();
    assert_eq!(session.create_disk(OTHER_DISK, "thin", GIB).await.value("result"), OTHER_DISK);
    assert!(start.elapsed() >= duration);
}

#[tokio::test]
async fn a_lost_reply_leaves_its_task_running() {
    let Site { vcenter, session, vm, .. } = Site::start().await;
    vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
    vcenter.add_rule(Rule::on("ReconfigVM_Task").lose_reply());
    let fields = format!("{}<spec>{}</spec>", reference("_this", &vm.reference), attach(DISK, 0));
    session.client.try_call("ReconfigVM_Task", &fields).await.unwrap_err();
    vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 1).await;
}
