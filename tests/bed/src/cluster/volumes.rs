//! The objects that Kubernetes' volume controllers and the CSI sidecars would write.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PersistentVolume;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::{Cluster, manifest};

const NODE_ID_ANNOTATION: &str = "csi.alpha.kubernetes.io/node-id";

/// A VolumeAttachment to create.
#[derive(Debug, Clone)]
pub struct TestAttachment {
    driver: String,
    volume: String,
    node: String,
    annotations: BTreeMap<String, String>,
    metadata: BTreeMap<String, String>,
    attached: bool,
}

impl TestAttachment {
    /// Says that the named PV is attached to the named Node.
    pub fn new(driver: &str, volume: &str, node: &str) -> Self {
        Self {
            driver: driver.into(),
            volume: volume.into(),
            node: node.into(),
            annotations: BTreeMap::new(),
            metadata: BTreeMap::new(),
            attached: true,
        }
    }

    /// Sets the annotation in which the attacher keeps the CSI node ID.
    pub fn node_id(mut self, id: &str) -> Self {
        self.annotations.insert(NODE_ID_ANNOTATION.into(), id.into());
        self
    }

    /// Adds an entry to `status.attachmentMetadata`.
    pub fn metadata(mut self, key: &str, value: &str) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Leaves `status.attached` false.
    pub fn pending(self) -> Self {
        Self { attached: false, ..self }
    }
}

impl Cluster {
    /// Creates a PV of 1 GiB with a CSI source.
    pub async fn create_csi_pv(&self, name: &str, driver: &str, handle: &str) -> PersistentVolume {
        self.create_pv(name, "csi", json!({ "driver": driver, "volumeHandle": handle })).await
    }

    /// Creates a PV of 1 GiB with a `vsphereVolume` source.
    pub async fn create_in_tree_pv(&self, name: &str, volume_path: &str) -> PersistentVolume {
        self.create_pv(name, "vsphereVolume", json!({ "volumePath": volume_path })).await
    }

    /// Ties a PV to the claim `namespace/name`, in a phase such as `Bound` or `Released`.
    pub async fn set_claim(&self, pv: &str, claim: &str, phase: &str) {
        let (namespace, name) = claim.split_once('/').expect("a claim has a namespace");
        let (volumes, params) = (Api::<PersistentVolume>::all(self.client()), PatchParams::default());
        let spec = json!({ "spec": { "claimRef": { "namespace": namespace, "name": name } } });
        volumes.patch(pv, &params, &Patch::Merge(spec)).await.expect("the claim is set");
        let status = json!({ "status": { "phase": phase } });
        volumes.patch_status(pv, &params, &Patch::Merge(status)).await.expect("the phase is set");
    }

    /// One annotation of a PV.
    pub async fn pv_annotation(&self, pv: &str, key: &str) -> Option<String> {
        let volume = Api::<PersistentVolume>::all(self.client()).get(pv).await.expect("the PV is read");
        volume.metadata.annotations?.remove(key)
    }

    /// Gives the Node the taint `node.kubernetes.io/out-of-service` in place of all others, or no taint at all.
    pub async fn set_out_of_service(&self, node: &str, is_out: bool) {
        let taint = json!({ "key": "node.kubernetes.io/out-of-service", "value": "nodeshutdown", "effect": "NoExecute" });
        let patch = Patch::Merge(json!({ "spec": { "taints": Vec::from_iter(is_out.then_some(taint)) } }));
        self.node_api().patch(node, &PatchParams::default(), &patch).await.expect("the taint is set");
    }

    /// Deletes a PV, and the finalizer that kube-controller-manager would remove.
    pub async fn delete_pv(&self, name: &str) {
        let volumes = Api::<PersistentVolume>::all(self.client());
        let release = Patch::Merge(json!({ "metadata": { "finalizers": null } }));
        let released = volumes.patch(name, &PatchParams::default(), &release).await;
        released.unwrap_or_else(|error| panic!("cannot release PV {name}: {error}"));
        let deleted = volumes.delete(name, &DeleteParams::default()).await;
        deleted.unwrap_or_else(|error| panic!("cannot delete PV {name}: {error}"));
    }

    /// Creates the VolumeAttachment, status included, and gives its name.
    pub async fn create_attachment(&self, attachment: TestAttachment) -> String {
        let TestAttachment { driver, volume, node, annotations, metadata, attached } = attachment;
        let name = format!("{volume}-on-{node}");
        let object = manifest(json!({
            "metadata": { "name": name, "annotations": annotations },
            "spec": { "attacher": driver, "nodeName": node, "source": { "persistentVolumeName": volume } },
        }));
        let created = self.attachments().create(&PostParams::default(), &object).await;
        created.unwrap_or_else(|error| panic!("cannot create {name}: {error}"));

        let status =
            Patch::Merge(json!({ "status": { "attached": attached, "attachmentMetadata": metadata } }));
        let patched = self.attachments().patch_status(&name, &PatchParams::default(), &status).await;
        patched.unwrap_or_else(|error| panic!("cannot set the status of {name}: {error}"));
        name
    }

    /// Deletes a VolumeAttachment.
    pub async fn delete_attachment(&self, name: &str) {
        let deleted = self.attachments().delete(name, &DeleteParams::default()).await;
        deleted.unwrap_or_else(|error| panic!("cannot delete {name}: {error}"));
    }

    /// Replaces `status.volumesInUse`. A kubelet writes `kubernetes.io/csi/<driver>^<handle>`.
    pub async fn set_volumes_in_use(&self, node: &str, volumes: &[&str]) {
        let status = Patch::Merge(json!({ "status": { "volumesInUse": volumes } }));
        let patched = self.node_api().patch_status(node, &PatchParams::default(), &status).await;
        patched.unwrap_or_else(|error| panic!("cannot set the volumes of {node}: {error}"));
    }

    async fn create_pv(&self, name: &str, source_kind: &str, source: Value) -> PersistentVolume {
        let volume = manifest(json!({
            "metadata": { "name": name },
            "spec": { "capacity": { "storage": "1Gi" }, "accessModes": ["ReadWriteOnce"], source_kind: source },
        }));
        let created = Api::all(self.client()).create(&PostParams::default(), &volume).await;
        created.unwrap_or_else(|error| panic!("cannot create PV {name}: {error}"))
    }

    fn attachments(&self) -> Api<VolumeAttachment> {
        Api::all(self.client())
    }
}
