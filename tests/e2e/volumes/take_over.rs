//! A cluster as VMware's CSI driver left it, from `fixtures/vmware_driver.yaml`, and what that driver needs of ours.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Namespace, PersistentVolume};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use serde_json::{Value, json};
use testbed::csi::proto::volume_capability::{AccessMode, Mode};
use testbed::csi::proto::*;
use testbed::{AccountRole, CnsVolumeSpec, DatastoreSpec, GIB, Vm, eventually};

use crate::support::*;

const FIXTURE: &str = include_str!("fixtures/vmware_driver.yaml");
const CLUSTER: &str = "aa10e904-9928-4011-8cec-d69e16c9e58d";
const DISK_NAME: &str = "pvc-d32b4f98-eb90-4127-8dba-3ebf62e254e8";
const SHARE_NAME: &str = "pvc-57d2a245-6d4f-4ac1-9f4b-7078eb8bd766";
const SNAPSHOT_NAME: &str = "snapshot-59c0857c-e967-40ee-a58e-f857e8bf3171";
const OLD_PATH: &str = "[blue] kubevols/old.vmdk";
const MIGRATION: &str = "CnsVSphereVolumeMigration";

/// A disk on `wrk-1` with a snapshot, a share, and a migrated in-tree disk.
struct Inherited {
    driver: Driver,
    bed: VolumeBed,
    fixture: Value,
    disk: String,
    snapshot: String,
    share: String,
    old_disk: String,
}

impl Inherited {
    /// The account has the role that VMware documents for its driver, and no more.
    async fn start() -> Self {
        let config = serde_saphyr::from_str::<Value>(FIXTURE).unwrap()["config"].take();
        let bed = VolumeBed::builder()
            .datastore(DatastoreSpec::named("blue").free_bytes(500 * GIB))
            .datastore(DatastoreSpec::named("vsan").vsan())
            .nodes([1, 2].map(storage_worker))
            .config(config.as_str().unwrap())
            .flag("--new-volumes=cns")
            .flag("--topology-keys=vmware")
            .flag(format!("--csi-driver-name={VMWARES_NAME}"))
            .start()
            .await;
        let VolumeBed { cluster, vcenter, vms, .. } = &bed;
        cluster.grant("*", "*", &["*"]).await;
        vcenter.restrict_account(&vmwares_role()).await;
        vcenter.tag(&vcenter.find("DC0").await, "k8s-region", "north").await;
        vcenter.tag(&vcenter.find("DC0_C0").await, "k8s-zone", "north-a").await;
        vcenter.enable_file_service("DC0_C0", bed.datastore("vsan")).await;

        let create = async |spec: CnsVolumeSpec| vcenter.create_cns_volume(spec.cluster_id(CLUSTER)).await;
        let disk = create(CnsVolumeSpec::block(DISK_NAME, bed.datastore("blue"))).await.id;
        let share = create(CnsVolumeSpec::share(SHARE_NAME, bed.datastore("vsan"))).await;
        vcenter.attach_fcd(&vms[0], &disk).await;
        vcenter.write_content(&disk, "then").await;
        let snapshot = vcenter.create_cns_snapshot(&disk, &format!("{SNAPSHOT_NAME}-{disk}")).await;
        vcenter.write_content(&disk, "now").await;
        vcenter.create_disk(OLD_PATH, GIB).await;
        let old = vcenter.register_fcd(OLD_PATH).await;
        vcenter.register_with_cns(&old.id, "bdf4cd6a-0338-11f2-802c-f98f1c363051", CLUSTER).await;

        let fixture = filled(&[
            ("CLUSTER", CLUSTER),
            ("NODE_ID", &vms[0].uuid),
            ("DISK", &disk),
            ("DISK_NAME", DISK_NAME),
            ("DISK_UUID", &vcenter.fcd(&disk).await.unwrap().uuid),
            ("SNAPSHOT", &snapshot),
            ("SNAPSHOT_NAME", SNAPSHOT_NAME),
            ("SHARE", &share.id),
            ("SHARE_NAME", SHARE_NAME),
            ("ACCESS_POINT", share.access_point.as_ref().unwrap()),
            ("OLD_DISK", &old.id),
            ("OLD_DISK_UUID", &old.uuid),
            ("OLD_PATH", OLD_PATH),
        ]);
        apply::<Namespace>(cluster, json!({"metadata": {"name": VMWARES_NAMESPACE}})).await;
        for object in fixture["objects"].as_array().unwrap() {
            store(&bed, object).await;
        }
        let driver = bed.start_driver().await;
        cluster.wait_until_all_initialized().await;
        Self {
            driver,
            bed,
            fixture,
            snapshot: format!("{disk}+{snapshot}"),
            disk,
            share: share.id,
            old_disk: old.id,
        }
    }

    fn answer(&self, name: &str) -> BTreeMap<String, String> {
        serde_json::from_value(self.fixture["answers"][name].clone()).unwrap()
    }

    /// Gives the publish context.
    async fn publish(&self, handle: &str, vm: &Vm) -> BTreeMap<String, String> {
        let request = ControllerPublishVolumeRequest {
            volume_id: handle.into(),
            node_id: vm.uuid.clone(),
            volume_capability: Some(if handle.starts_with("file:") { shared() } else { filesystem("ext4") }),
            ..Default::default()
        };
        self.driver.client().controller_publish_volume(request).await.unwrap().into_inner().publish_context
    }

    async fn take_snapshot(&self, volume: &str, name: &str) -> String {
        let request = CreateSnapshotRequest { source_volume_id: volume.into(), name: name.into() };
        self.driver
            .client()
            .create_snapshot(request)
            .await
            .unwrap()
            .into_inner()
            .snapshot
            .unwrap()
            .snapshot_id
    }

    async fn pv_versions(&self) -> Vec<Option<String>> {
        let volumes =
            Api::<PersistentVolume>::all(self.bed.cluster.client()).list(&ListParams::default()).await;
        volumes.unwrap().into_iter().map(|volume| volume.metadata.resource_version).collect()
    }

    async fn migration(&self, id: &str) -> Option<Value> {
        let records = Api::<DynamicObject>::all_with(
            self.bed.cluster.client(),
            &kind_of("cns.vmware.com/v1alpha1", MIGRATION),
        );
        records.get_opt(id).await.unwrap().map(|record| record.data["spec"].clone())
    }
}

#[tokio::test]
async fn its_disk_and_snapshot_are_served_to_the_end_under_its_role() {
    let inherited = Inherited::start().await;
    let Inherited { driver, bed: VolumeBed { cluster, vcenter, vms, .. }, disk, snapshot, .. } = &inherited;
    let untouched = inherited.pv_versions().await;
    driver.wait_for_holders(disk, &[&vms[0].uuid]).await;

    // The sidecars repeat whatever the other driver had not answered yet.
    assert_eq!(inherited.publish(disk, &vms[0]).await, inherited.answer("attachedDisk"));
    assert_eq!(&driver.create(claim(DISK_NAME, &[])).await.unwrap().volume_id, disk);
    assert_eq!(&inherited.take_snapshot(disk, SNAPSHOT_NAME).await, snapshot);

    driver.detach(disk, &vms[0]).await.unwrap();
    cluster.delete_attachment("data-on-wrk-1").await;
    assert_eq!(inherited.publish(disk, &vms[1]).await, inherited.answer("attachedDisk"));
    assert_eq!(vcenter.fcd(disk).await.unwrap().attached_to, ["wrk-2"]);

    let source = content_source::Type::Snapshot(content_source::Id { id: snapshot.clone() });
    let restore = CreateVolumeRequest {
        volume_content_source: Some(ContentSource { r#type: Some(source) }),
        ..claim("pvc-restored", &[])
    };
    assert_eq!(vcenter.content(&driver.create(restore).await.unwrap().volume_id).await, "then");
    driver.client().delete_snapshot(DeleteSnapshotRequest { snapshot_id: snapshot.clone() }).await.unwrap();
    grow(driver, disk, 2).await.unwrap();
    assert_eq!(vcenter.fcd(disk).await.unwrap().bytes, 2 * GIB);

    driver.detach(disk, &vms[1]).await.unwrap();
    assert_eq!(inherited.pv_versions().await, untouched);
    cluster.set_claim(DISK_NAME, "default/data", "Released").await;
    driver.delete(disk).await.unwrap();
    assert_eq!((vcenter.fcd(disk).await, vcenter.cns_volume(disk).await), (None, None));
}

#[tokio::test]
async fn its_share_is_published_and_deleted() {
    let inherited = Inherited::start().await;
    let Inherited { driver, bed: VolumeBed { cluster, vcenter, vms, .. }, share, .. } = &inherited;
    for vm in vms {
        assert_eq!(inherited.publish(share, vm).await, inherited.answer("publishedShare"));
        driver.detach(share, vm).await.unwrap();
    }
    cluster.set_claim(SHARE_NAME, "default/shared", "Released").await;
    driver.delete(share).await.unwrap();
    assert_eq!(vcenter.cns_volume(share).await, None);
}

#[tokio::test]
async fn its_record_finds_a_migrated_disk_that_has_moved_and_goes_with_the_disk() {
    let inherited = Inherited::start().await;
    let Inherited { driver, bed: VolumeBed { cluster, vcenter, vms, .. }, old_disk, .. } = &inherited;
    vcenter.move_fcd(old_disk, "[vsan] wrk-2/wrk-2_1.vmdk").await;
    assert_eq!(inherited.publish(OLD_PATH, &vms[1]).await, inherited.answer("attachedOldDisk"));
    assert_eq!(vcenter.fcd(old_disk).await.unwrap().attached_to, ["wrk-2"]);

    driver.detach(OLD_PATH, &vms[1]).await.unwrap();
    cluster.set_claim("old", "default/old", "Released").await;
    driver.delete(OLD_PATH).await.unwrap();
    assert_eq!((vcenter.fcd(old_disk).await, vcenter.cns_volume(old_disk).await), (None, None));
    assert_eq!(inherited.migration(old_disk).await, None);
}

#[tokio::test]
async fn what_we_make_looks_like_what_it_made() {
    let inherited = Inherited::start().await;
    let Inherited { driver, bed: VolumeBed { vcenter, .. }, .. } = &inherited;
    let zone = Topology { segments: inherited.answer("topology") };
    let requirement = TopologyRequirement { requisite: vec![zone.clone()], preferred: vec![zone.clone()] };
    let request =
        CreateVolumeRequest { accessibility_requirements: Some(requirement), ..claim("pvc-disk", &[]) };
    let disk = driver.create(request.clone()).await.unwrap();
    assert_eq!(
        (disk.volume_context, disk.accessible_topology),
        (inherited.answer("diskContext"), vec![zone])
    );
    let request =
        CreateVolumeRequest { name: "pvc-share".into(), volume_capabilities: vec![shared()], ..request };
    let share = driver.create(request).await.unwrap();
    assert_eq!((share.volume_context, share.accessible_topology), (inherited.answer("shareContext"), vec![]));

    for (id, name) in [(&disk.volume_id, "pvc-disk"), (&share.volume_id, "pvc-share")] {
        let volume = vcenter.cns_volume(id).await.unwrap();
        let [owner] = volume.owners.try_into().unwrap();
        assert_eq!(
            [volume.name, owner.cluster_id, owner.user, owner.flavor, owner.distribution],
            [name, CLUSTER, vcenter.user(), "VANILLA", "kubeadm"]
        );
    }
    let handle = inherited.take_snapshot(&disk.volume_id, "snapshot-1").await;
    let stored = vcenter.fcd(&disk.volume_id).await.unwrap();
    let [snapshot] = stored.snapshots.try_into().unwrap();
    assert_eq!(handle, format!("{}+{}", stored.id, snapshot.id));
    assert_eq!(snapshot.description, format!("snapshot-1-{}", stored.id));
    assert!(stored.keep_after_delete_vm);
}

fn vmwares_role() -> AccountRole {
    AccountRole {
        root: vec!["Cns.Searchable".into(), "StorageProfile.View".into()],
        datastores: vec!["Datastore.FileManagement".into()],
        clusters: vec!["Host.Config.Storage".into()],
        vms: ["AddExistingDisk", "AddRemoveDevice"]
            .map(|name| format!("VirtualMachine.Config.{name}"))
            .into(),
        carrier_prefix: documented_role().carrier_prefix,
        ..AccountRole::default()
    }
}

fn shared() -> VolumeCapability {
    VolumeCapability {
        access_mode: Some(AccessMode { mode: Mode::MultiNodeMultiWriter.into() }),
        ..filesystem("ext4")
    }
}

fn filled(values: &[(&str, &str)]) -> Value {
    let text = values
        .iter()
        .fold(FIXTURE.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value));
    serde_saphyr::from_str(&text).unwrap()
}

fn kind_of(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

/// Writes an object with its status, after the definition of its kind if that is VMware's.
async fn store(bed: &VolumeBed, object: &Value) {
    let kind = kind_of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
    let api = Api::<DynamicObject>::all_with(bed.cluster.client(), &kind);
    let is_custom = kind.group == "cns.vmware.com";
    if is_custom {
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "metadata": {"name": format!("{}.{}", kind.plural, kind.group)},
            "spec": {
                "group": kind.group,
                "names": {"kind": kind.kind, "plural": kind.plural},
                "scope": if object["metadata"]["namespace"].is_null() { "Cluster" } else { "Namespaced" },
                "versions": [{"name": kind.version, "served": true, "storage": true, "schema": schema}],
            },
        });
        apply::<CustomResourceDefinition>(&bed.cluster, definition).await;
        eventually(&kind.kind, async || api.list(&ListParams::default()).await, Result::is_ok).await.unwrap();
    }
    apply_as(&bed.cluster, kind, object.clone()).await;
    if !is_custom && !object["status"].is_null() {
        let (name, status) =
            (object["metadata"]["name"].as_str().unwrap(), json!({"status": object["status"]}));
        api.patch_status(name, &PatchParams::default(), &Patch::Merge(status)).await.unwrap();
    }
}
