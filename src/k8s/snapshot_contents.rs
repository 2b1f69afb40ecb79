//! Reads VolumeSnapshotContents, whose kind a cluster need not have.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, ResourceExt};

use super::request::{ApiError, with_deadline};

pub struct SnapshotContent {
    pub name: String,
    /// `None` until the driver has taken the snapshot, unless it names one that exists.
    pub handle: Option<String>,
    pub is_ready: bool,
    /// Its VolumeSnapshot, as `namespace/name`.
    pub snapshot: String,
    driver: String,
}

pub async fn of(kube: &kube::Client, driver: &str) -> Result<Vec<SnapshotContent>, ApiError> {
    Ok(all(kube).await?.into_iter().filter(|content| content.driver == driver).collect())
}

pub async fn all(kube: &kube::Client) -> Result<Vec<SnapshotContent>, ApiError> {
    let kind = GroupVersionKind::gvk("snapshot.storage.k8s.io", "v1", "VolumeSnapshotContent");
    let api = Api::<DynamicObject>::all_with(kube.clone(), &ApiResource::from_gvk(&kind));
    let all = match with_deadline(api.list(&ListParams::default())).await {
        Err(error) if error.code() == Some(404) => Vec::new(),
        listed => listed?.items,
    };
    let read = |object: DynamicObject| {
        let text =
            |pointer: &str| object.data.pointer(pointer).and_then(|value| value.as_str()).map(str::to_owned);
        let [namespace, name] = ["namespace", "name"]
            .map(|field| text(&format!("/spec/volumeSnapshotRef/{field}")).unwrap_or_default());
        SnapshotContent {
            name: object.name_any(),
            handle: text("/status/snapshotHandle").or(text("/spec/source/snapshotHandle")),
            is_ready: object.data["status"]["readyToUse"] == true,
            snapshot: format!("{namespace}/{name}"),
            driver: text("/spec/driver").unwrap_or_default(),
        }
    };
    Ok(all.into_iter().map(read).collect())
}
