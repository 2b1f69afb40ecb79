//! What VMware's CSI driver keeps in a cluster.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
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

/// The kind and the plural of each of its custom resources.
pub const MIGRATIONS: (&str, &str) = ("CnsVSphereVolumeMigration", "cnsvspherevolumemigrations");
pub const VOLUME_INFOS: (&str, &str) = ("CNSVolumeInfo", "cnsvolumeinfoes");
pub const OPERATION_REQUESTS: (&str, &str) = ("CnsVolumeOperationRequest", "cnsvolumeoperationrequests");

pub async fn grant_cns_rights(cluster: &Cluster) {
    apply::<Namespace>(cluster, json!({"metadata": {"name": VMWARES_NAMESPACE}})).await;
    for (_, plural) in [MIGRATIONS, VOLUME_INFOS, OPERATION_REQUESTS] {
        cluster.grant("cns.vmware.com", plural, &["get", "list", "create", "delete"]).await;
    }
    cluster.grant("apiextensions.k8s.io", "customresourcedefinitions", &["create"]).await;
    cluster.grant("", "configmaps", &["get", "list", "watch", "create"]).await;
}

fn resource((kind, plural): (&str, &str)) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk("cns.vmware.com", "v1alpha1", kind), plural)
}

/// The records of one kind, each with its name. There are none while the kind is not defined.
pub async fn cns_records(cluster: &Cluster, kind: (&str, &str)) -> Vec<(String, Value)> {
    match Api::<DynamicObject>::all_with(cluster.client(), &resource(kind)).list(&Default::default()).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Vec::new(),
        listed => listed.unwrap().into_iter().map(|it| (it.metadata.name.unwrap(), it.data)).collect(),
    }
}

/// Writes a record, and first the definition of its kind.
pub async fn write_cns_record(cluster: &Cluster, kind: (&str, &str), record: Value) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "cns.vmware.com",
        "names": {"kind": kind.0, "plural": kind.1},
        "scope": if kind == MIGRATIONS { "Cluster" } else { "Namespaced" },
        "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
    });
    let definitions = GroupVersionKind::gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition");
    let definition = json!({"metadata": {"name": format!("{}.cns.vmware.com", kind.1)}, "spec": spec});
    apply_as(cluster, ApiResource::from_gvk(&definitions), definition).await;
    let api = Api::<DynamicObject>::all_with(cluster.client(), &resource(kind));
    testbed::eventually(kind.1, async || api.list(&Default::default()).await.is_ok(), |is_served| *is_served)
        .await;
    apply_as(cluster, resource(kind), record).await;
}
