//! The id that CNS knows the cluster by when the config gives none.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};

use super::resource::unless;
use crate::k8s::request::{ApiError, with_deadline};

pub const CLUSTER_ID_CONFIG_MAP: &str = "vsphere-csi-cluster-id";
const KEY: &str = "clusterID";

pub async fn generated_cluster_id(kube: &kube::Client, namespace: &str) -> Result<Option<String>, ApiError> {
    let found =
        with_deadline(Api::<ConfigMap>::namespaced(kube.clone(), namespace).get_opt(CLUSTER_ID_CONFIG_MAP))
            .await?;
    Ok(found.and_then(|found| found.data?.remove(KEY)).filter(|id| !id.is_empty()))
}

/// Losing the race to another replica is no failure, so read the id afterwards.
pub async fn generate_cluster_id(kube: &kube::Client, namespace: &str) -> Result<(), ApiError> {
    let config_map = ConfigMap {
        metadata: ObjectMeta { name: Some(CLUSTER_ID_CONFIG_MAP.into()), ..ObjectMeta::default() },
        data: Some([(KEY.to_owned(), uuid::Uuid::new_v4().to_string())].into()),
        immutable: Some(true),
        ..ConfigMap::default()
    };
    let api = Api::namespaced(kube.clone(), namespace);
    unless(409, with_deadline(api.create(&PostParams::default(), &config_map)).await).map(drop)
}
