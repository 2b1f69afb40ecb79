//! Versions, privileges, tasks, and where faults are reported.

use std::time::{Duration, Instant};

use reqwest::Method;
use testbed::{AccountRole, FaultPlace, GIB, Rule, TaskKind, VCenterOptions, eventually};

use super::super::Site;
use super::super::soap::reference;
use super::super::specs::DiskChange;
use super::{Cns, Creation, on_volume};

#[tokio::test]
async fn only_a_reader_that_speaks_vsan_sees_results_and_cns_faults() {
    let cns = Cns::start().await;
    let spec = Creation::on(&[&cns.datastore]).xml();
    let task = cns.begin("CnsCreateVolume", &spec).await;
    assert_eq!(cns.vsan.finish(&task).await.value("id"), cns.vcenter.cns_volumes().await[0].id);
    assert_eq!(cns.session.finish(&task).await.value("state"), "success");
    for path in ["info", "info.result"] {
        assert_eq!(cns.session.read(&task, path).await.0.values("volumeResults").len(), 0, "{path}");
    }

    cns.vcenter.fail_next(TaskKind::CnsCreate, "CnsFault/NoDiskSpace", FaultPlace::Task).await;
    let task = cns.begin("CnsCreateVolume", &spec).await;
    let verdicts = [cns.vsan.finish(&task).await.verdict(), cns.session.finish(&task).await.verdict()];
    assert_eq!(verdicts, ["CnsFault", "VimFault"]);
}

#[tokio::test]
async fn a_request_out_of_order_is_a_violation() {
    let cns = Cns::start().await;
    cns.call("CnsDeleteVolume", "<deleteDisk>true</deleteDisk><volumeIds><id>a</id></volumeIds>").await;
    let [violation] = cns.vcenter.take_violations().try_into().unwrap();
    assert!(violation.contains("volumeIds must come before deleteDisk"), "{violation}");
}

#[tokio::test]
async fn each_release_has_its_version_its_methods_and_its_faults() {
    for (release, action, snapshot, unknown) in [
        ("8.0.3.0", "urn:vsan/8.0.0.4", "ok", "CnsVolumeNotFoundFault"),
        ("7.0.3.0", "urn:vsan/vSAN 7.0U3", "ok", "NotFound"),
        ("7.0.2.0", "urn:vsan/vSAN 7.0U2", "MethodNotFound", "NotFound"),
    ] {
        let cns = Cns::start_with(VCenterOptions::release(release)).await;
        assert_eq!(cns.session.client.service_content().await.unwrap().values("version"), [&release[..5]]);
        assert_eq!(cns.vsan.client.action, action);
        assert_eq!(cns.snapshot(&cns.volume().await).await.verdict(), snapshot);
        assert_eq!(cns.extend("absent", GIB).await.verdict(), unknown);
    }
}

#[tokio::test]
async fn a_vcenter_without_cns_has_none_of_its_endpoints() {
    let site = Site::start_with(VCenterOptions::without_cns()).await;
    for path in ["/sdk/vsanServiceVersions.xml", "/vsanHealth", "/vslm/sdk"] {
        let reply = site.session.client.request(Method::GET, path).send().await.unwrap();
        assert_eq!(reply.status(), 404, "{path}");
    }
}

#[tokio::test]
async fn vmwares_role_detaches_through_cns_but_not_by_a_reconfigure() {
    const MANAGE: &str = "Datastore.FileManagement";
    let cns = Cns::start().await;
    let Site { vcenter, session, datastore, vm } = &cns.site;
    let id = cns.volume().await;
    let role = AccountRole {
        datastores: vec![MANAGE.into()],
        vms: ["AddExistingDisk", "AddRemoveDevice"].map(|it| format!("VirtualMachine.Config.{it}")).into(),
        carrier_prefix: "carrier-".into(),
        ..AccountRole::default()
    };
    vcenter.restrict_account(&role).await;
    assert_eq!(cns.call("CnsQueryVolume", "<filter/>").await.value("privilegeId"), "Cns.Searchable");
    assert_eq!(cns.attach(&id, vm).await.verdict(), "ok");
    let removal = format!("<spec>{}</spec>", DiskChange::of_first("remove", "").xml());
    let refusal = session.call(&vm.reference, "ReconfigVM_Task", &removal).await;
    assert_eq!(refusal.value("privilegeId"), "VirtualMachine.Config.RemoveDisk");
    assert_eq!(cns.detach(&id, vm).await.verdict(), "ok");

    let (manager, entity) =
        (session.service("authorizationManager"), reference("entities", &datastore.reference));
    let is_held = async || {
        let user = format!("{entity}<userName>k8s</userName>");
        let asked = session
            .call(&manager, "HasUserPrivilegeOnEntities", &format!("{user}<privId>{MANAGE}</privId>"))
            .await;
        let listed = session.call(&manager, "FetchUserPrivilegeOnEntities", &user).await;
        [asked.value("isGranted") == "true", listed.0.values("privileges").contains(&MANAGE.into())]
    };
    assert_eq!(is_held().await, [true, true]);
    vcenter.fence_datastore(datastore).await;
    assert_eq!(is_held().await, [false, false]);
    for refusal in [cns.create(Creation::on(&[datastore])).await, cns.delete(&id, true).await] {
        assert_eq!(
            [refusal.value("privilegeId"), refusal.value("object")],
            [MANAGE, &datastore.reference.id]
        );
    }
}

#[tokio::test]
async fn a_fault_comes_in_any_of_three_places_and_changes_nothing() {
    let cns = Cns::start().await;
    let id = cns.volume().await;
    for (place, state) in
        [(FaultPlace::Soap, None), (FaultPlace::Task, Some("error")), (FaultPlace::Entry, Some("success"))]
    {
        cns.vcenter.fail_next(TaskKind::CnsDelete, "CnsVolumeNotFoundFault", place).await;
        let outcome = cns.delete(&id, true).await;
        assert_eq!([outcome.verdict(), outcome.value("id")], ["CnsVolumeNotFoundFault", &id]);
        assert_eq!(outcome.0.values("state").pop().as_deref(), state);
        assert_eq!(cns.vcenter.fcds().await.len(), 1);
    }
    cns.vcenter.fail_next(TaskKind::CnsDelete, "", FaultPlace::EmptyResult).await;
    let outcome = cns.delete(&id, true).await;
    assert_eq!((outcome.verdict().as_str(), outcome.0.values("volumeResults").len()), ("ok", 0));
    assert_eq!(cns.vcenter.fcds().await, []);
}

#[tokio::test]
async fn a_task_is_vcenters_takes_its_time_and_can_be_forgotten() {
    const DURATION: Duration = Duration::from_millis(200);
    let cns = Cns::start().await;
    let Site { vcenter, datastore, .. } = &cns.site;
    vcenter.set_task_duration(DURATION).await;
    let started = Instant::now();
    let info = cns.create(Creation::on(&[datastore])).await;
    assert!(started.elapsed() >= DURATION);
    assert_eq!(
        ["descriptionId", "entity", "userName"].map(|field| info.value(field)),
        ["com.vmware.cns.tasks.createvolume", &vcenter.root_folder().id, vcenter.user()]
    );

    let id = info.value("id");
    vcenter.hold_tasks(TaskKind::CnsExtend).await;
    let task = cns
        .begin("CnsExtendVolume", &on_volume("extendSpecs", &id, "<capacityInMb>2048</capacityInMb>"))
        .await;
    vcenter.wait_for_held_tasks(TaskKind::CnsExtend, 1).await;
    assert_eq!(vcenter.running_tasks(TaskKind::CnsExtend).await, [task.id.as_str()]);
    vcenter.forget_tasks(TaskKind::CnsExtend).await;
    assert_eq!(cns.vsan.read(&task, "info").await.verdict(), "ManagedObjectNotFound");
    vcenter.release_tasks(TaskKind::CnsExtend).await;
    eventually("the growth", async || vcenter.fcds().await[0].bytes, |bytes| *bytes == 2 * GIB).await;
}

#[tokio::test]
async fn a_creation_whose_reply_is_lost_happens_and_so_does_its_repeat() {
    let cns = Cns::start().await;
    let spec = Creation::on(&[&cns.datastore]).xml();
    cns.vcenter.add_rule(Rule::on("CnsCreateVolume").times(1).lose_reply());
    assert!(cns.try_call("CnsCreateVolume", &spec).await.is_err());
    assert_eq!(cns.run("CnsCreateVolume", &spec).await.verdict(), "ok");
    eventually("two volumes", async || cns.vcenter.cns_volumes().await.len(), |count| *count == 2).await;
    assert_eq!(cns.vcenter.count("CnsCreateVolume"), 2);
}
