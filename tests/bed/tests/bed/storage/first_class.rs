use testbed::{DiskMode, GIB};

use super::soap::{Outcome, reference};
use super::{DISK, OTHER_DISK, Site};

impl Site {
    pub(super) async fn register(&self, file: &str, datacenter: &str) -> Outcome {
        let url = format!(
            "https://{}/folder/kubevols/{file}?dcPath={datacenter}&amp;dsName=ds",
            self.vcenter.host()
        );
        self.on_manager("RegisterDisk", &format!("<path>{url}</path>")).await
    }

    async fn registered_id(&self, file: &str) -> String {
        self.register(file, "DC0").await.0.values("id").pop().unwrap()
    }

    pub(super) async fn by_id(&self, method: &str, id: &str, rest: &str) -> Outcome {
        let datastore = reference("datastore", &self.datastore.reference);
        self.on_manager(method, &format!("<id><id>{id}</id></id>{datastore}{rest}")).await
    }

    pub(super) async fn on_manager(&self, method: &str, fields: &str) -> Outcome {
        self.session.run(&self.session.service("vStorageObjectManager"), method, fields).await
    }
}

#[tokio::test]
async fn a_disk_is_registered_once_and_deleted_only_when_detached() {
    let site = Site::start().await;
    let Site { vcenter, session, datastore, vm } = &site;
    assert_eq!(site.register("a.vmdk", "Elsewhere").await.verdict(), "InvalidDatastorePath");
    assert_eq!(site.register("missing.vmdk", "DC0").await.verdict(), "FileNotFound");
    let id = site.registered_id("a.vmdk").await;
    let repeat = site.register("a.vmdk", "DC0").await;
    assert_eq!([repeat.verdict(), repeat.value("name")], ["AlreadyExists", &id]);
    let stored = site.by_id("RetrieveVStorageObject", &id, "").await;
    assert_eq!(
        ["capacityInMB", "filePath", "keepAfterDeleteVm"].map(|field| stored.value(field)),
        ["1024", DISK, "false"]
    );
    let listed = site.on_manager("ListVStorageObject", &reference("datastore", &datastore.reference)).await;
    assert_eq!(listed.0.values("id"), [id.as_str()]);

    let delete = async || site.by_id("DeleteVStorageObject_Task", &id, "").await.verdict();
    vcenter.attach(vm, DISK, DiskMode::IndependentPersistent).await;
    assert!(session.read(&vm.reference, "config.hardware.device").await.0.values("id").contains(&id));
    assert_eq!(delete().await, "InvalidState");
    vcenter.detach(vm, DISK).await;
    assert_eq!([delete().await, delete().await], ["ok", "NotFound"]);
    assert_eq!(vcenter.disk_files().await, []);
}

#[tokio::test]
async fn only_a_flagged_disk_outlives_its_vm() {
    const PLAIN: &str = "[ds] kubevols/plain.vmdk";
    let site = Site::start().await;
    let Site { vcenter, vm, .. } = &site;
    for path in [OTHER_DISK, PLAIN] {
        vcenter.create_disk(path, GIB).await;
    }
    for path in [DISK, OTHER_DISK, PLAIN] {
        vcenter.attach(vm, path, DiskMode::IndependentPersistent).await;
    }
    let id = site.registered_id("a.vmdk").await;
    site.registered_id("b.vmdk").await;
    site.by_id("SetVStorageObjectControlFlags", &id, "<controlFlags>keepAfterDeleteVm</controlFlags>").await;

    vcenter.destroy(vm).await;
    let [survivor] = vcenter.disk_files().await.try_into().unwrap();
    assert_eq!(survivor.first_class.map(|disk| (disk.id, disk.keep_after_delete_vm)), Some((id, true)));
}
