//! CNSVolumeInfos, which say which vCenter has a volume. With several vCenters, VMware's driver cannot do without.

use serde_json::json;

use super::resource::Records;
use crate::k8s::request::ApiError;
use crate::vclib::VolumeId;

fn records<'a>(kube: &'a kube::Client, namespace: &'a str) -> Records<'a> {
    Records::new(kube, "CNSVolumeInfo", "cnsvolumeinfoes", Some(namespace))
}

/// `vcenter` is the name of its section in the config.
pub async fn write_volume_info(
    kube: &kube::Client,
    namespace: &str,
    id: &VolumeId,
    vcenter: &str,
) -> Result<(), ApiError> {
    let spec = json!({"volumeID": id.as_str(), "vCenterServer": vcenter});
    records(kube, namespace).create(id.as_str(), json!({"spec": spec})).await
}

pub async fn remove_volume_info(kube: &kube::Client, namespace: &str, id: &VolumeId) -> Result<(), ApiError> {
    records(kube, namespace).remove(id.as_str()).await
}

/// Each volume's id, with its vCenter.
pub async fn volume_infos(kube: &kube::Client, namespace: &str) -> Result<Vec<(VolumeId, String)>, ApiError> {
    let read = |record: &serde_json::Value| {
        let spec = &record["spec"];
        Some((VolumeId::new(spec["volumeID"].as_str()?), spec["vCenterServer"].as_str()?.to_owned()))
    };
    records(kube, namespace).list(read).await
}
