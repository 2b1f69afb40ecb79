//! CnsVolumeOperationRequests, each of which names the task that is making a volume or a snapshot.

use std::time::SystemTime;

use serde_json::json;

use super::resource::Records;
use crate::k8s::request::ApiError;
use crate::vclib::MoRef;

const IN_PROGRESS: &str = "InProgress";

pub struct RunningTask {
    pub task: MoRef,
    /// The name of its vCenter's section in the config. Older releases of VMware's driver leave it out.
    pub vcenter: Option<String>,
}

fn records<'a>(kube: &'a kube::Client, namespace: &'a str) -> Records<'a> {
    Records::new(kube, "CnsVolumeOperationRequest", "cnsvolumeoperationrequests", Some(namespace))
}

/// The task that was running when the record of this name was last written.
pub async fn running_task(
    kube: &kube::Client,
    namespace: &str,
    name: &str,
) -> Result<Option<RunningTask>, ApiError> {
    let record = records(kube, namespace).get(name).await?.unwrap_or_default();
    let latest = record["status"]["latestOperationDetails"].as_array().and_then(|details| details.last());
    let text = |field| latest?[field].as_str().filter(|text| !text.is_empty());
    let task = text("taskId").filter(|_| text("taskStatus") == Some(IN_PROGRESS));
    Ok(task.map(|task| RunningTask {
        task: MoRef::new("Task", task),
        vcenter: text("vCenterServer").map(str::to_owned),
    }))
}

/// Replaces any record of that name.
pub async fn write_running_task(
    kube: &kube::Client,
    namespace: &str,
    name: &str,
    RunningTask { task, vcenter }: &RunningTask,
) -> Result<(), ApiError> {
    let details = json!({
        "taskId": task.value(),
        "taskStatus": IN_PROGRESS,
        "taskInvocationTimestamp": humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        "vCenterServer": vcenter,
    });
    let status = json!({"firstOperationDetails": details, "latestOperationDetails": [details]});
    remove_running_task(kube, namespace, name).await?;
    records(kube, namespace).create(name, json!({"spec": {"name": name}, "status": status})).await
}

pub async fn remove_running_task(kube: &kube::Client, namespace: &str, name: &str) -> Result<(), ApiError> {
    records(kube, namespace).remove(name).await
}
