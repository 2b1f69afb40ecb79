//! What VMware's CSI driver keeps in a cluster.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Resource};
use serde_json::{Value, json};
use testbed::Cluster;

pub const VMWARES_NAME: &str = "csi.vsphere.vmware.com";
pub const VMWARES_NAMESPACE: &str = "vmware-system-csi";
pub const VMWARES_POD: &str = "vsphere-csi-controller-6c9f7d-x2k4q";

/// Creates or changes an object. It is in a namespace if its metadata names one, which is made too.
pub async fn apply<K>(cluster: &Cluster, object: Value)
where
    K: Resource<DynamicType = ()>,
{
    if let Some(namespace) = object["metadata"]["namespace"].as_str() {
        apply_as(cluster, ApiResource::erase::<Namespace>(&()), json!({"metadata": {"name": namespace}}))
            .await;
    }
    apply_as(cluster, ApiResource::erase::<K>(&()), object).await;
}

/// The same for a kind that has no type here.
pub async fn apply_as(cluster: &Cluster, kind: ApiResource, mut object: Value) {
    (object["apiVersion"], object["kind"]) = (json!(kind.api_version), json!(kind.kind));
    let api: Api<DynamicObject> = match object["metadata"]["namespace"].as_str() {
        Some(namespace) => Api::namespaced_with(cluster.client(), namespace, &kind),
        None => Api::all_with(cluster.client(), &kind),
    };
    let name = object["metadata"]["name"].as_str().unwrap();
    api.patch(name, &PatchParams::apply("test").force(), &Patch::Apply(&object)).await.unwrap();
}

/// Writes a Lease of ten minutes whose last renewal is this many seconds old.
pub async fn renew_lease(cluster: &Cluster, namespace: &str, name: &str, holder: &str, age: i64) {
    let renewed = MicroTime(Timestamp::now() - SignedDuration::from_secs(age));
    let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 600, "renewTime": renewed});
    apply::<Lease>(cluster, json!({"metadata": {"name": name, "namespace": namespace}, "spec": spec})).await;
}
