//! The bulk that a kubelet adds to its Node, which makes up most of a real one.

use k8s_openapi::api::core::v1::NodeStatus;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::{Cluster, TestNode, manifest};

/// The kubelet's `nodeStatusMaxImages`.
const IMAGES: usize = 50;

impl TestNode {
    /// Adds the labels, conditions, capacity and 50 images of a Ready worker that has run for a while.
    pub fn seasoned(self) -> Self {
        let name = self.0.name_any();
        let mut node = ["kubernetes.io", "beta.kubernetes.io"]
            .iter()
            .fold(self, |node, domain| {
                node.label(&format!("{domain}/os"), "linux").label(&format!("{domain}/arch"), "amd64")
            })
            .label("kubernetes.io/hostname", &name)
            .label("node-role.kubernetes.io/worker", "")
            .annotation("node.alpha.kubernetes.io/ttl", "0")
            .annotation("volumes.kubernetes.io/controller-managed-attach-detach", "true");
        let uuid = node.0.status.take().and_then(|status| status.node_info).unwrap_or_default().system_uuid;
        node.0.status = Some(status(&uuid));
        node
    }
}

impl Cluster {
    /// Posts the conditions of a healthy Node again, as a kubelet does every five minutes.
    pub async fn post_status(&self, name: &str) {
        let patch = Patch::Strategic(json!({ "status": { "conditions": conditions() } }));
        let patched = self.node_api().patch_status(name, &PatchParams::default(), &patch).await;
        patched.unwrap_or_else(|error| panic!("cannot post the status of {name}: {error}"));
    }
}

fn status(uuid: &str) -> NodeStatus {
    let resources = json!({
        "cpu": "8", "memory": "32863256Ki", "pods": "110", "ephemeral-storage": "102626232Ki",
        "hugepages-1Gi": "0", "hugepages-2Mi": "0",
    });
    let image = |number: usize| {
        let repository = format!("images.example.com/some-team/service-{number}");
        let names = [format!("{repository}@sha256:{number:064x}"), format!("{repository}:v1.{number}.0")];
        json!({ "names": names, "sizeBytes": 400_000_000 - number * 7_000_000 })
    };
    manifest(json!({
        "capacity": resources,
        "allocatable": resources,
        "conditions": conditions(),
        "daemonEndpoints": { "kubeletEndpoint": { "Port": 10250 } },
        "images": Vec::from_iter((0..IMAGES).map(image)),
        "nodeInfo": {
            "systemUUID": uuid, "bootID": uuid, "machineID": uuid.replace('-', ""), "architecture": "amd64",
            "operatingSystem": "linux", "osImage": "Ubuntu 24.04.3 LTS", "kernelVersion": "6.8.0-85-generic",
            "containerRuntimeVersion": "containerd://2.1.4", "kubeletVersion": "v1.34.3", "kubeProxyVersion": "",
        },
    }))
}

fn conditions() -> [Value; 4] {
    let now = Timestamp::now().to_string();
    ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(|kind| {
        json!({
            "type": kind, "status": if kind == "Ready" { "True" } else { "False" },
            "reason": "KubeletIsHealthy", "message": "the kubelet has all that it needs",
            "lastHeartbeatTime": now, "lastTransitionTime": "2026-01-01T00:00:00Z",
        })
    })
}
