//! A restricted account.

use reqwest::Method;
use testbed::{AccountRole, ObjectRef};

use super::soap::{Outcome, reference};
use super::{DISK, Site};

const BROWSE: &str = "Datastore.Browse";
const MANAGE: &str = "Datastore.FileManagement";

fn role() -> AccountRole {
    AccountRole {
        datacenters: vec![MANAGE.into()],
        datastores: vec![BROWSE.into(), MANAGE.into()],
        carrier_prefix: "carrier-".into(),
        ..AccountRole::default()
    }
}

#[track_caller]
fn assert_lacks(outcome: Outcome, privilege: &str, object: &ObjectRef) {
    assert!(outcome.0.body.contains(r#"type="NoPermission""#), "{outcome:?}");
    assert_eq!([outcome.value("privilegeId"), outcome.value("object")], [privilege, &object.id]);
}

#[tokio::test]
async fn a_refusal_names_the_privilege_and_the_object() {
    let Site { vcenter, session, datastore, vm } = Site::start().await;
    vcenter.restrict_account(&role()).await;
    let (catalogue, on) =
        (session.service("vStorageObjectManager"), reference("datastore", &datastore.reference));
    let list = async || session.call(&catalogue, "ListVStorageObject", &on).await;
    assert_eq!([session.disk_uuid(DISK).await.verdict(), list().await.verdict()], ["ok", "ok"]);
    assert_eq!(session.reconfigure(&vm, "").await.verdict(), "ok");

    vcenter.make_read_only(&datastore.reference).await;
    assert_lacks(session.disk_uuid(DISK).await, MANAGE, &datastore.reference);
    assert_lacks(list().await, BROWSE, &datastore.reference);
    let flags = format!("<id><id>any</id></id>{on}");
    let declared = session.call(&catalogue, "SetVStorageObjectControlFlags", &flags).await;
    assert_lacks(declared, MANAGE, &datastore.reference);
    let destruction = session.call(&vm.reference, "Destroy_Task", "").await;
    assert_lacks(destruction, "VirtualMachine.Inventory.Delete", &vm.reference);
}

#[tokio::test]
async fn a_permission_reaches_down_to_the_next_one_and_hides_what_has_no_role() {
    let Site { vcenter, session, datastore, .. } = Site::start().await;
    vcenter.restrict_account(&role()).await;
    let (cluster, host) = (vcenter.find("DC0_C0").await, vcenter.find("DC0_C0_H0").await);
    vcenter.revoke(&cluster, "System.Read").await;
    assert_eq!(session.read(&host, "name").await.value("val"), "DC0_C0_H0");
    assert_lacks(session.read(&host, "runtime.powerState").await, "System.Read", &host);
    vcenter.make_read_only(&host).await;
    assert_eq!(session.read(&host, "runtime.powerState").await.verdict(), "ok");

    let is_listed = async || {
        let listing = session.read(&session.datacenter, "datastore").await;
        listing.0.values("ManagedObjectReference").contains(&datastore.reference.id)
    };
    assert!(is_listed().await);
    vcenter.remove_access(&datastore.reference).await;
    assert!(!is_listed().await);
}

#[tokio::test]
async fn a_descriptor_takes_privileges_on_its_datastore_and_its_datacenter() {
    let Site { vcenter, session, datastore, .. } = Site::start().await;
    let status = async || {
        let request = session.client.request(Method::GET, "/folder/kubevols/a.vmdk?dcPath=DC0&dsName=ds");
        request.header("Cookie", &session.client.cookie).send().await.unwrap().status().as_u16()
    };
    for (object, privilege) in
        [(&datastore.reference, BROWSE), (&datastore.reference, MANAGE), (&session.datacenter, MANAGE)]
    {
        vcenter.restrict_account(&role()).await;
        assert_eq!(status().await, 200);
        vcenter.revoke(object, privilege).await;
        assert_eq!(status().await, 401);
    }
}
