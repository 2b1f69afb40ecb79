//! Lists the cluster's objects, without the fields in which people put secrets.

use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use serde_json::{Map, Value};

use super::redaction::REDACTED;
use crate::k8s::{ApiError, with_deadline};

pub const MOST_OBJECTS: usize = 20_000;
const PAGE_SIZE: u32 = 500;

/// Kubernetes' storage components and we write these. Any other may hold anything, such as a whole manifest.
const SHOWN_ANNOTATIONS: [&str; 9] = [
    "vsphere-provider/",
    "alpha.kubernetes.io/provided-node-ip",
    "csi.alpha.kubernetes.io/",
    "csi.volume.kubernetes.io/",
    "pv.kubernetes.io/",
    "storage.alpha.kubernetes.io/",
    "storageclass.kubernetes.io/",
    "volume.kubernetes.io/",
    "volumes.kubernetes.io/",
];
/// The flags whose values are shown. One that ends in a dash stands for all that start so.
const SHOWN_FLAGS: [&str; 20] = [
    "bind-address",
    "cloud-config",
    "cloud-provider",
    "cluster-id-configmap",
    "controllers",
    "csi-",
    "default-fstype",
    "feature-gates",
    "http-address",
    "leader-elect",
    "leader-elect-",
    "logging-format",
    "new-volumes",
    "node-deletion-grace",
    "secure-port",
    "timeout",
    "topology-",
    "v",
    "vcenter-timeout",
    "worker-threads",
];
/// Free-form fields, and two that are only bulk.
const DROPPED_FIELDS: [&str; 5] = ["httpHeaders", "options", "mountOptions", "managedFields", "images"];
/// Events about pods that concern their volumes.
const VOLUME_REASONS: [&str; 4] =
    ["FailedAttachVolume", "FailedMount", "FailedMapVolume", "FileSystemResizeFailed"];

pub struct Kind {
    group: &'static str,
    name: &'static str,
    pub plural: &'static str,
    /// Where an object may name its driver. Other drivers' objects are left out, as they can hold passwords.
    driver_at: &'static [&'static str],
}

const STORAGE: &str = "storage.k8s.io";
const SNAPSHOTS: &str = "snapshot.storage.k8s.io";

pub const PODS: Kind = Kind::new("", "Pod", "pods", &[]);
pub const EVENTS: Kind = Kind::new("", "Event", "events", &[]);
pub const CLUSTER_WIDE: [Kind; 9] = [
    Kind::new("", "Node", "nodes", &[]),
    Kind::new("", "PersistentVolume", "persistentvolumes", &["/spec/csi/driver"]),
    Kind::new(STORAGE, "StorageClass", "storageclasses", &["/provisioner"]),
    Kind::new(STORAGE, "VolumeAttachment", "volumeattachments", &["/spec/attacher"]),
    Kind::new(STORAGE, "VolumeAttributesClass", "volumeattributesclasses", &["/driverName"]),
    Kind::new(STORAGE, "CSIDriver", "csidrivers", &[]),
    Kind::new(STORAGE, "CSINode", "csinodes", &[]),
    Kind::new(SNAPSHOTS, "VolumeSnapshotClass", "volumesnapshotclasses", &["/driver"]),
    Kind::new(SNAPSHOTS, "VolumeSnapshotContent", "volumesnapshotcontents", &["/spec/driver"]),
];

#[derive(Default)]
pub struct Listed {
    pub objects: Vec<Value>,
    pub is_cut_short: bool,
}

impl Kind {
    const fn new(
        group: &'static str,
        name: &'static str,
        plural: &'static str,
        driver_at: &'static [&'static str],
    ) -> Self {
        Self { group, name, plural, driver_at }
    }

    /// Whether it belongs to no driver, to one for vSphere, or to the controller's under any name.
    pub fn concerns_us(&self, object: &Value, driver: Option<&str>) -> bool {
        let mut names = self.driver_at.iter().filter_map(|path| object.pointer(path)?.as_str());
        self.driver_at.is_empty()
            || object.pointer("/spec/vsphereVolume").is_some()
            || names.any(|name| name.contains("vsphere") || Some(name) == driver)
    }

    /// A kind that the cluster does not have gives no objects.
    pub async fn list(
        &self,
        kube: &kube::Client,
        query: ListParams,
        keep: impl Fn(&Value) -> bool,
    ) -> Result<Listed, ApiError> {
        let kind = GroupVersionKind::gvk(self.group, "v1", self.name);
        let resource = ApiResource::from_gvk_with_plural(&kind, self.plural);
        let api = Api::<DynamicObject>::all_with(kube.clone(), &resource);
        let (mut objects, mut query) = (Vec::new(), query.limit(PAGE_SIZE));
        loop {
            let page = match with_deadline(api.list(&query)).await {
                Err(error) if error.code() == Some(404) => return Ok(Listed::default()),
                page => page?,
            };
            let values = page.items.iter().filter_map(|object| serde_json::to_value(object).ok());
            objects.extend(values.filter(&keep).map(sanitised));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) if objects.len() < MOST_OBJECTS => query = query.continue_token(&token),
                rest => return Ok(Listed { objects, is_cut_short: rest.is_some() }),
            }
        }
    }
}

/// Whether it is about a Node, storage, or something in the controller's namespace.
pub fn is_relevant_event(event: &Value, namespace: Option<&str>) -> bool {
    let subject = &event["involvedObject"];
    subject["kind"].as_str().is_some_and(|kind| kind == "Node" || kind.contains("Volume"))
        || event["reason"].as_str().is_some_and(|reason| VOLUME_REASONS.contains(&reason))
        || namespace.is_some_and(|namespace| subject["namespace"] == namespace)
}

fn sanitised(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(sanitised).collect(),
        Value::Object(fields) => Value::Object(fields.into_iter().filter_map(sanitised_field).collect()),
        other => other,
    }
}

fn sanitised_field((name, value): (String, Value)) -> Option<(String, Value)> {
    let value = match (name.as_str(), value) {
        (name, _) if DROPPED_FIELDS.contains(&name) => return None,
        ("annotations", Value::Object(mut annotations)) => {
            annotations.retain(|key, _| SHOWN_ANNOTATIONS.iter().any(|start| key.starts_with(start)));
            annotations.into()
        }
        ("env", Value::Array(variables)) => variables.into_iter().map(without_value).collect(),
        ("command" | "args", Value::Array(words)) => {
            words.iter().map(|word| shown_word(word.as_str().unwrap_or_default())).collect()
        }
        // A pod's inline volume may be any driver's.
        ("volumes", Value::Array(volumes)) => {
            volumes.into_iter().map(without_attributes).map(sanitised).collect()
        }
        (_, value) => sanitised(value),
    };
    Some((name, value))
}

fn without_value(mut variable: Value) -> Value {
    if let Some(value) = variable.get_mut("value") {
        *value = REDACTED.into();
    }
    variable
}

fn without_attributes(mut volume: Value) -> Value {
    if let Some(attributes) = volume.pointer_mut("/csi/volumeAttributes") {
        *attributes = Map::new().into();
    }
    volume
}

fn shown_word(word: &str) -> String {
    let (flag, value) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
    let is_name = |name: &&str| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    let Some(name) = flag.strip_prefix("--").filter(is_name) else { return REDACTED.into() };
    let is_shown = SHOWN_FLAGS.iter().any(|it| name == *it || (it.ends_with('-') && name.starts_with(it)));
    match value {
        Some("true" | "false") | None => word.into(),
        Some(value) if is_shown && !value.contains(char::is_whitespace) => word.into(),
        Some(_) => format!("{flag}={REDACTED}"),
    }
}
