//! Installs what the chart has for the cluster, so that the run has the chart's RBAC, classes and flags.

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use testbed::*;
use tokio::process::Command;

use super::kubernetes::{NAMESPACE, text};
use super::promises::Kind;
use super::zone::{POLICY, ZONES};
use crate::support::*;

pub const SNAPSHOT_CLASS: &str = "vsphere";
pub const ZONE_KEY: &str = "topology.kubernetes.io/zone";
pub const REGION_KEY: &str = "topology.kubernetes.io/region";
/// In place of pauses of up to 5 minutes.
pub const QUICK_RETRIES: [&str; 2] = ["--retry-interval-start=500ms", "--retry-interval-max=3s"];

/// The account that the bed's kubeconfigs log in as.
const ACCOUNT: &str = "cloud-controller-manager";
/// What the bed gives that account before the chart is installed.
const UPSTREAM_BINDING: &str = "controller:system:cloud-controller-manager";

pub fn class_name(kind: Kind, zone: &str, has_policy: bool) -> String {
    let form = if kind == Kind::Path { "path" } else { "cns" };
    format!("{form}-{zone}-{}", if has_policy { POLICY } else { "plain" })
}

/// Returns the name and the arguments of each container in the controller's pod.
pub async fn install(cluster: &Cluster) -> Vec<(String, Vec<String>)> {
    for name in [NAMESPACE, VMWARES_NAMESPACE] {
        apply::<Namespace>(cluster, json!({"metadata": {"name": name}})).await;
    }
    for file in std::fs::read_dir(installed("sidecars/crds")).unwrap() {
        for definition in objects_in(&std::fs::read_to_string(file.unwrap().path()).unwrap()) {
            apply_as(cluster, kind_of(&definition), definition).await;
        }
    }
    let bindings = Api::<ClusterRoleBinding>::all(cluster.client());
    bindings.delete(UPSTREAM_BINDING, &Default::default()).await.unwrap();

    let mut containers = Vec::new();
    for object in objects_in(&render().await) {
        let kind = kind_of(&object);
        match &*kind.kind {
            "Deployment" => containers = items(&object["spec"]["template"]["spec"]["containers"]).to_vec(),
            "ClusterRole"
            | "ClusterRoleBinding"
            | "Role"
            | "RoleBinding"
            | "CSIDriver"
            | "StorageClass"
            | "VolumeSnapshotClass" => {
                let api = Api::<DynamicObject>::all_with(cluster.client(), &kind);
                let is_served = async || api.list(&Default::default()).await.is_ok();
                eventually(&kind.plural, is_served, |is_served| *is_served).await;
                apply_as(cluster, kind, object).await;
            }
            _ => {}
        }
    }
    containers.iter().map(|it| (text(&it["name"]), items(&it["args"]).iter().map(text).collect())).collect()
}

async fn render() -> String {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, values().to_string()).unwrap();
    let mut helm = Command::new(tool("helm"));
    helm.args(["template", "soak", concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart")]);
    helm.args(["--namespace=kube-system", "--api-versions=snapshot.storage.k8s.io/v1", "--values"]);
    let ran = helm.arg(file.path()).output().await.unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

/// The times are shorter than the defaults, so that a storm takes minutes and not hours.
fn values() -> Value {
    let sidecar = |own: &[&str]| {
        let election = [
            "--leader-election-lease-duration=10s",
            "--leader-election-renew-deadline=8s",
            "--leader-election-retry-period=1500ms",
        ];
        json!({"extraArgs": ([&election[..], &QUICK_RETRIES, own].concat())})
    };
    json!({
        "fullnameOverride": ACCOUNT,
        "image": {"repository": "unused"},
        "vcenters": [{"server": "unused.example.com", "username": "unused", "password": "unused"}],
        "controller": {"extraArgs": [
            "--leader-elect-lease-duration=10s",
            "--leader-elect-renew-deadline=8s",
            "--leader-elect-retry-period=1500ms",
            "--vcenter-timeout=5s",
            "--container-volumes-interval=30s",
            // Without a grace period, one wrong verdict is enough to delete a Node.
            "--node-deletion-grace=0s",
        ]},
        "csi": {
            "enabled": true,
            "newVolumes": "cns",
            "snapshots": {"enabled": true},
            "storageClasses": classes(),
            "sidecars": {
                "provisioner": sidecar(&["--snapshot-orphan-sweep-interval=10s"]),
                "attacher": sidecar(&["--reconcile-sync=5s"]),
                "resizer": sidecar(&["--resync-period=15s"]),
                "snapshotter": sidecar(&["--resync-period=15s"]),
            },
        },
    })
}

/// With `--new-volumes=cns`, a class still gets paths if it has the mark that CSI migration puts on in-tree classes.
/// So one driver makes all three kinds of volume.
fn classes() -> Vec<Value> {
    let mut classes = Vec::new();
    for (kind, has_policy) in
        [(Kind::Path, false), (Kind::Path, true), (Kind::Disk, false), (Kind::Disk, true)]
    {
        let parameters = [
            (kind == Kind::Path).then_some(("csimigration", "true")),
            has_policy.then_some(("storagepolicyname", POLICY)),
        ];
        classes.extend(ZONES.map(|zone| {
            let keys = json!([{"key": ZONE_KEY, "values": [zone]}, {"key": REGION_KEY, "values": ["north"]}]);
            json!({
                "name": class_name(kind, zone, has_policy),
                "volumeBindingMode": "Immediate",
                "parameters": Value::from_iter(parameters.into_iter().flatten()),
                "allowedTopologies": [{"matchLabelExpressions": keys}],
            })
        }));
    }
    classes
}

fn objects_in(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple::<Value>(yaml).unwrap().into_iter().filter(Value::is_object).collect()
}

fn kind_of(object: &Value) -> ApiResource {
    let api_version = text(&object["apiVersion"]);
    let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &text(&object["kind"])))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}
