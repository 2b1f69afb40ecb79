//! Claims and pods in the namespace `shop`, as Kubernetes' controllers would leave them.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, ServiceAccount};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use testbed::{TestAttachment, Vm};

use super::{DRIVER, Driver, VolumeBed, apply};

impl VolumeBed {
    /// Gives the handle the PV `pv-<name>`, bound to the claim `shop/<name>` of 1 GiB in the class `standard`.
    pub async fn bind(&self, name: &str, handle: &str) {
        let pv = format!("pv-{name}");
        self.cluster.create_csi_pv(&pv, DRIVER, handle).await;
        self.cluster.set_claim(&pv, &format!("shop/{name}"), "Bound").await;
        self.create_claim(name, &pv).await;
        let bound = Patch::Merge(json!({"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}));
        self.claims().patch_status(name, &PatchParams::default(), &bound).await.unwrap();
    }

    /// Returns its UID. `pv` is empty for a claim that has no volume yet.
    pub async fn create_claim(&self, name: &str, pv: &str) -> String {
        let resources = json!({"requests": {"storage": "1Gi"}});
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": resources, "storageClassName": "standard", "volumeName": pv});
        apply::<PersistentVolumeClaim>(
            &self.cluster,
            json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec}),
        )
        .await;
        self.claims().get(name).await.unwrap().metadata.uid.unwrap()
    }

    pub fn claims(&self) -> Api<PersistentVolumeClaim> {
        Api::namespaced(self.cluster.client(), "shop")
    }

    pub async fn create_pod(&self, name: &str, claim: &str, vm: &Vm) {
        apply::<ServiceAccount>(&self.cluster, json!({"metadata": {"name": "default", "namespace": "shop"}}))
            .await;
        let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
        let spec =
            json!({"nodeName": vm.name, "containers": [{"name": "app", "image": "app"}], "volumes": volumes});
        apply::<Pod>(&self.cluster, json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec}))
            .await;
    }

    /// Attaches the volume of the claim `shop/<name>`, and writes its VolumeAttachment, whose name it returns.
    pub async fn publish(&self, driver: &Driver, name: &str, handle: &str, vm: &Vm) -> String {
        let uuid = driver.attach(handle, vm).await.unwrap();
        let attachment =
            TestAttachment::new(DRIVER, &format!("pv-{name}"), &vm.name).metadata("diskUUID", &uuid);
        self.cluster.create_attachment(attachment).await
    }
}
