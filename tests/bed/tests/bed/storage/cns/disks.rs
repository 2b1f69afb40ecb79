//! The calls below CNS.

use testbed::{Datastore, GIB, Reply};

use super::super::Site;
use super::super::soap::{Outcome, reference};
use super::{Cns, profile, wrapped};

fn backing(on: &Datastore, rest: &str) -> String {
    let datastore = reference("datastore", &on.reference);
    format!(r#"<backingSpec xsi:type="VslmCreateSpecDiskFileBackingSpec">{datastore}{rest}</backingSpec>"#)
}

#[tokio::test]
async fn a_disk_is_created_in_a_folder_and_then_grown_moved_and_given_a_policy() {
    let site = Site::start().await;
    let Site { vcenter, datastore, vm, .. } = &site;
    let thick =
        backing(datastore, "<path>claims/a</path><provisioningType>eagerZeroedThick</provisioningType>");
    let create = async |megabytes: u32| {
        let spec = format!("<spec><name>a</name>{thick}<capacityInMB>{megabytes}</capacityInMB></spec>");
        site.on_manager("CreateDisk_Task", &spec).await.verdict()
    };
    assert_eq!([create(20_000).await, create(1024).await], ["NoDiskSpace", "ok"]);
    let [disk] = vcenter.fcds().await.try_into().unwrap();
    assert!(disk.path.starts_with("[ds] claims/a/") && disk.keep_after_delete_vm, "{disk:?}");
    assert_eq!(vcenter.cns_volumes().await, []);

    let target = vcenter.create_datastore("target".into()).await;
    let changes = [
        ("ClearVStorageObjectControlFlags", "<controlFlags>keepAfterDeleteVm</controlFlags>".into()),
        ("UpdateVStorageObjectPolicy_Task", profile(&vcenter.create_policy("gold", &[datastore]).await)),
        ("ExtendDisk_Task", "<newCapacityInMB>2048</newCapacityInMB>".into()),
        ("RelocateVStorageObject_Task", format!("<spec>{}</spec>", backing(&target, ""))),
    ];
    vcenter.attach_fcd(vm, &disk.id).await;
    for (method, fields) in &changes[2..] {
        assert_eq!(site.by_id(method, &disk.id, fields).await.verdict(), "InvalidState", "{method}");
    }
    vcenter.detach_fcd(vm, &disk.id).await;
    for (method, fields) in &changes {
        assert_eq!(site.by_id(method, &disk.id, fields).await.verdict(), "ok", "{method}");
    }
    let disk = vcenter.fcd(&disk.id).await.unwrap();
    assert_eq!(
        (disk.keep_after_delete_vm, disk.policy.as_deref(), disk.bytes),
        (false, Some("gold"), 2 * GIB)
    );
    assert_eq!([disk.datastore_url, disk.disk_type], [target.url(), "eagerZeroedThick"]);
}

#[tokio::test]
async fn a_clone_has_the_present_content_and_a_disk_from_a_snapshot_the_past() {
    let site = Site::start().await;
    let Site { vcenter, datastore, vm, .. } = &site;
    let id = vcenter.create_fcd("source", datastore, GIB).await.id;
    vcenter.write_content(&id, "then").await;
    let snapshot = site
        .by_id("VStorageObjectCreateSnapshot_Task", &id, "<description>daily</description>")
        .await
        .value("id");
    vcenter.write_content(&id, "now").await;
    let clone = format!("<spec>{}<name>clone</name></spec>", backing(datastore, ""));
    site.by_id("CloneVStorageObject_Task", &id, &clone).await;
    site.by_id("CreateDiskFromSnapshot_Task", &id, &(wrapped("snapshotId", &snapshot) + "<name>past</name>"))
        .await;
    let [_, copy, past] = vcenter.fcds().await.try_into().unwrap();
    assert_eq!(
        (copy.content.as_str(), copy.keep_after_delete_vm, past.content.as_str()),
        ("now", false, "then")
    );
    vcenter.attach_fcd(vm, &id).await;
    assert_eq!(site.by_id("CloneVStorageObject_Task", &id, &clone).await.verdict(), "FileLocked");
}

#[tokio::test]
async fn associations_name_the_holder_or_the_fault_of_each_disk() {
    let site = Site::start().await;
    let id = site.vcenter.create_fcd("a", &site.datastore, GIB).await.id;
    site.vcenter.attach_fcd(&site.vm, &id).await;
    let datastore = reference("datastore", &site.datastore.reference);
    let ids =
        [id.as_str(), "absent"].map(|id| format!("<ids>{}{datastore}</ids>", wrapped("id", id))).concat();
    let reply = site.on_manager("RetrieveVStorageObjectAssociations", &ids).await;
    assert_eq!([reply.value("vmId"), reply.verdict()], [&site.vm.reference.id, "NotFound"]);
}

#[tokio::test]
async fn the_catalogue_finds_a_disk_for_a_session_in_the_soap_header() {
    let cns = Cns::start().await;
    let client = &cns.session.client;
    let disk = cns.vcenter.create_fcd("a", &cns.datastore, GIB).await;
    let key = client.cookie.split('"').nth(1).unwrap();
    let call = async |key: &str, method: &str, fields: String| {
        let header = format!(
            "<soapenv:Header><vcSessionCookie>{key}</vcSessionCookie></soapenv:Header><soapenv:Body>"
        );
        let envelope = Reply::soap(&format!(r#"<{method} xmlns="urn:vslm">{fields}</{method}>"#)).body;
        Outcome(
            client
                .post("/vslm/sdk", "urn:vslm/8.0.3.0", envelope.replace("<soapenv:Body>", &header))
                .await
                .unwrap(),
        )
    };
    let content =
        call("", "RetrieveContent", r#"<_this type="VslmServiceInstance">ServiceInstance</_this>"#.into())
            .await;
    let manager = format!(
        r#"<_this type="VslmVStorageObjectManager">{}</_this>"#,
        content.value("vStorageObjectManager")
    );
    let retrieve = async |key: &str, id: &str| {
        call(key, "VslmRetrieveVStorageObject", manager.clone() + &wrapped("id", id)).await
    };
    assert_eq!(retrieve(key, &disk.id).await.value("filePath"), disk.path);
    assert_eq!(retrieve(key, "absent").await.verdict(), "NotFound");
    assert_eq!(retrieve("", &disk.id).await.verdict(), "NotAuthenticated");
}

#[tokio::test]
async fn a_suspended_datastore_has_the_mark() {
    let Site { vcenter, session, datastore, .. } = Site::start().await;
    for (suspended, mark) in [(true, "cns.vmware.com/datastoreSuspended"), (false, "")] {
        vcenter.suspend_datastore(&datastore, suspended).await;
        assert_eq!(session.read(&datastore.reference, "customValue").await.value("value"), mark);
    }
}
