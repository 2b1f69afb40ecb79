//! A cluster as VMware's CSI driver leaves it, for the checks of a switch.

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::storage::v1::{CSINode, StorageClass};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};
use testbed::*;

use super::{Report, join_initialized};
use crate::support::*;

pub const FEATURE_STATES: &str = "internal-feature-states.csi.vsphere.vmware.com";

pub struct VmwareCluster {
    pub bed: VolumeBed,
    /// With the cluster's id.
    pub config: String,
    /// The id of the volume `books`.
    pub books: String,
}

impl VmwareCluster {
    pub async fn start() -> Self {
        Self::of(VolumeBed::builder().datastore("blue")).await
    }

    /// One Node, and one volume on the first datastore.
    pub async fn of(builder: VolumeBedBuilder) -> Self {
        let bed = builder.start().await;
        for vcenter in [&bed.vcenter].into_iter().chain(&bed.other_vcenters) {
            vcenter.restrict_account(&documented_cns_role()).await;
        }
        join_initialized(&bed.cluster, &bed.vcenter, storage_worker(1)).await;
        let config = format!("[Global]\ncluster-id = {CLUSTER_ID}\n{}", bed.config);
        let mut this = Self { bed, config, books: String::new() };
        this.books = this.volume(CnsVolumeSpec::block("books", &this.bed.datastores[0])).await;
        this.register_plugin("wrk-1", &[]).await;
        this.config_map(FEATURE_STATES, json!({"high-pv-node-density": "false"})).await;
        this
    }

    /// Also makes a PV with the volume's name. Returns its id.
    pub async fn volume(&self, spec: CnsVolumeSpec) -> String {
        let volume = self.bed.vcenter.create_cns_volume(spec).await;
        self.bed.cluster.create_csi_pv(&volume.name, VMWARES_NAME, &volume.id).await;
        volume.id
    }

    pub async fn register_plugin(&self, node: &str, keys: &[&str]) {
        let api = kube::Api::<CSINode>::all(self.bed.cluster.client());
        // A registration cannot be changed.
        _ = api.delete(node, &Default::default()).await;
        let drivers = json!([{"name": VMWARES_NAME, "nodeID": node, "topologyKeys": keys}]);
        apply::<CSINode>(
            &self.bed.cluster,
            json!({"metadata": {"name": node}, "spec": {"drivers": drivers}}),
        )
        .await;
    }

    pub async fn config_map(&self, name: &str, data: Value) {
        let metadata = json!({"name": name, "namespace": VMWARES_NAMESPACE});
        apply::<ConfigMap>(&self.bed.cluster, json!({"metadata": metadata, "data": data})).await;
    }

    pub async fn class(&self, name: &str, parameters: Value) {
        let class =
            json!({"metadata": {"name": name}, "provisioner": VMWARES_NAME, "parameters": parameters});
        apply::<StorageClass>(&self.bed.cluster, class).await;
    }

    /// Stores a custom resource, once its kind is defined. `kind` is its group, version, kind and plural.
    pub async fn record(&self, [group, version, kind, plural]: [&str; 4], object: Value) {
        let cluster = &self.bed.cluster;
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
            "spec": {
                "group": group,
                "names": {"kind": kind, "plural": plural},
                "scope": if object["metadata"]["namespace"].is_string() { "Namespaced" } else { "Cluster" },
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        });
        apply::<CustomResourceDefinition>(cluster, definition).await;
        let resource =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural);
        let api = kube::Api::<DynamicObject>::all_with(cluster.client(), &resource);
        eventually(plural, async || api.list(&Default::default()).await.is_ok(), |is_served| *is_served)
            .await;
        apply_as(cluster, resource, object).await;
    }

    pub async fn check(&self, flags: &str) -> Report {
        Report::on(&self.bed.cluster, &self.config, flags).await
    }
}
