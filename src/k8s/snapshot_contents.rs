//! Reads VolumeSnapshotContents, whose kind a cluster need not have.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, ResourceExt};

use super::request::{ApiError, with_deadline};

pub struct SnapshotContent {
    pub name: String,
    /// `None` until the driver has taken the snapshot.
    pub handle: Option<String>,
    pub is_ready: bool,
}

pub async fn of(kube: &kube::Client, driver: &str) -> Result<Vec<SnapshotContent>, ApiError> {
    let kind = GroupVersionKind::gvk("snapshot.storage.k8s.io", "v1", "VolumeSnapshotContent");
    let api = Api::<DynamicObject>::all_with(kube.clone(), &ApiResource::from_gvk(&kind));
    let all = match with_deadline(api.list(&ListParams::default())).await {
        Err(error) if error.code() == Some(404) => Vec::new(),
        listed => listed?.items,
    };
    let read = |object: DynamicObject| SnapshotContent {
        name: object.name_any(),
        handle: object.data["status"]["snapshotHandle"].as_str().map(str::to_owned),
        is_ready: object.data["status"]["readyToUse"] == true,
    };
    Ok(all.into_iter().filter(|object| object.data["spec"]["driver"] == driver).map(read).collect())
}
