//! Cloud Native Storage: vCenter's database of container volumes, on top of First Class Disks and vSAN shares.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Datastore, GIB, VCenter};

/// The cluster that owns an arranged volume, unless its spec names another.
pub const CLUSTER_ID: &str = "cluster-1";

/// A volume as CNS believes it to be.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CnsVolume {
    /// The First Class Disk's ID, or `file:<UUID>`.
    pub id: String,
    /// Its name, which need not be unique.
    pub name: String,
    /// Whether it is a vSAN file share.
    pub is_share: bool,
    /// Its capacity.
    pub bytes: u64,
    /// Where CNS last saw it.
    pub datastore_url: String,
    /// The name of its storage policy.
    pub policy: Option<String>,
    /// The clusters that use it, in the order that they came.
    pub owners: Vec<CnsOwner>,
    /// Its PVs, claims and pods, in that order, and then by namespace and name.
    pub entities: Vec<CnsEntity>,
    /// Who may mount a share.
    pub net_permissions: Vec<NetPermission>,
    /// Where a share is mounted from with NFS 4.1.
    pub access_point: Option<String>,
    /// The IDs of the snapshots that CNS knows, oldest first.
    pub snapshots: Vec<String>,
}

/// A `CnsContainerCluster`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CnsOwner {
    /// The Kubernetes cluster's ID.
    pub cluster_id: String,
    /// The vSphere user that the cluster named.
    pub user: String,
    /// `KUBERNETES`.
    pub cluster_type: String,
    /// Such as `VANILLA`.
    pub flavor: String,
    /// Empty if the cluster named none.
    pub distribution: String,
}

/// A Kubernetes object in a volume's metadata.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CnsEntity {
    /// `PERSISTENT_VOLUME`, `PERSISTENT_VOLUME_CLAIM` or `POD`.
    pub kind: String,
    /// The object's name.
    pub name: String,
    /// Empty for a PV.
    pub namespace: String,
    /// The cluster that has the object. In a spec, empty means the volume's owner.
    pub cluster_id: String,
    /// The object's labels.
    pub labels: BTreeMap<String, String>,
    /// Other entities, each as `KIND/namespace/name`.
    pub refers_to: Vec<String>,
}

impl CnsEntity {
    /// A PersistentVolume.
    pub fn pv(name: &str) -> Self {
        Self::new("PERSISTENT_VOLUME", "", name)
    }

    /// A PersistentVolumeClaim.
    pub fn claim(namespace: &str, name: &str) -> Self {
        Self::new("PERSISTENT_VOLUME_CLAIM", namespace, name)
    }

    /// A pod.
    pub fn pod(namespace: &str, name: &str) -> Self {
        Self::new("POD", namespace, name)
    }

    /// Adds a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Names the cluster that has the object.
    pub fn of_cluster(self, id: &str) -> Self {
        Self { cluster_id: id.into(), ..self }
    }

    fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.into(), namespace: namespace.into(), name: name.into(), ..Self::default() }
    }
}

/// One rule of a share's export.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NetPermission {
    /// An address, a range, a subnet or `*`.
    pub ips: String,
    /// `READ_WRITE`, `READ_ONLY` or `NO_ACCESS`.
    pub permissions: String,
    /// Whether root keeps its rights.
    pub allow_root: bool,
}

/// A volume to create as VMware's CSI driver would.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CnsVolumeSpec {
    name: String,
    datastore: String,
    disk: String,
    policy: String,
    cluster_id: String,
    user: String,
    is_share: bool,
    bytes: u64,
    entities: Vec<CnsEntity>,
}

impl CnsVolumeSpec {
    /// A thin disk of 1 GiB under `fcd/` that outlives its VM, owned by [`CLUSTER_ID`].
    pub fn block(name: &str, on: &Datastore) -> Self {
        let (name, datastore) = (name.into(), on.reference.id.clone());
        Self { name, datastore, cluster_id: CLUSTER_ID.into(), bytes: GIB, ..Self::default() }
    }

    /// A share of 1 GiB that everyone may write to. The datastore needs [`VCenter::enable_file_service`].
    pub fn share(name: &str, on: &Datastore) -> Self {
        Self { is_share: true, ..Self::block(name, on) }
    }

    /// Sets its capacity.
    pub fn bytes(self, bytes: u64) -> Self {
        Self { bytes, ..self }
    }

    /// Sets its owner.
    pub fn cluster_id(self, id: &str) -> Self {
        Self { cluster_id: id.into(), ..self }
    }

    /// Gives it the storage policy with this ID.
    pub fn policy(self, id: &str) -> Self {
        Self { policy: id.into(), ..self }
    }

    /// Adds a PV, a claim or a pod.
    pub fn entity(mut self, entity: CnsEntity) -> Self {
        self.entities.push(entity);
        self
    }
}

/// What `CnsDetachVolume` answers for a disk that is not on the VM. VMware's sources promise all three.
#[derive(Debug, Clone, Copy, Serialize)]
pub enum AbsentDetach {
    /// No fault.
    Success,
    /// That fault, in the entry.
    InvalidArgument,
    /// That fault, in the entry. This is the default.
    NotFound,
}

impl VCenter {
    /// Every volume in CNS's database, those that lag included, oldest first.
    pub async fn cns_volumes(&self) -> Vec<CnsVolume> {
        self.simulator.ask("list-volumes", json!({})).await
    }

    /// The volume, if CNS has it.
    pub async fn cns_volume(&self, id: &str) -> Option<CnsVolume> {
        self.cns_volumes().await.into_iter().find(|volume| volume.id == id)
    }

    /// Creates a volume by the rules that hold for a client.
    pub async fn create_cns_volume(&self, spec: CnsVolumeSpec) -> CnsVolume {
        self.simulator.ask("create-volume", CnsVolumeSpec { user: self.user().into(), ..spec }).await
    }

    /// Makes a volume of a First Class Disk.
    pub async fn register_with_cns(&self, id: &str, name: &str, cluster_id: &str) -> CnsVolume {
        let spec = CnsVolumeSpec { name: name.into(), disk: id.into(), ..CnsVolumeSpec::default() };
        self.create_cns_volume(spec.cluster_id(cluster_id)).await
    }

    /// Takes a snapshot that both CNS and the disk list, and gives its ID.
    pub async fn create_cns_snapshot(&self, volume: &str, description: &str) -> String {
        let request = json!({ "id": volume, "description": description, "throughCns": true });
        self.simulator.ask("snapshot-fcd", request).await
    }

    /// Takes a volume out of CNS's database. Its disk or share stays.
    pub async fn cns_forget(&self, id: &str) {
        self.simulator.tell("forget-volume", id).await;
    }

    /// Runs CNS's periodic sync, which follows moves, growth and policies, and drops volumes whose disk is gone.
    pub async fn sync_cns(&self) {
        self.simulator.tell("sync-volumes", json!({})).await;
    }

    /// Volumes that come while CNS lags are in no query's answer until the lag ends.
    pub async fn set_cns_lag(&self, lagging: bool) {
        self.set_habit("lags", lagging).await;
    }

    /// Makes the next `CnsCreateSnapshots` take its snapshot, record nothing, and give `CnsSnapshotCreatedFault`.
    pub async fn lose_next_snapshot_record(&self) {
        self.set_habit("losesNextSnapshot", true).await;
    }

    /// Chooses the answer to detaching a disk that is not on the VM.
    pub async fn answer_absent_detach(&self, answer: AbsentDetach) {
        self.set_habit("absentDetach", answer).await;
    }

    /// Lets the cluster with this name serve shares from its vSAN datastore.
    pub async fn enable_file_service(&self, cluster: &str, datastore: &Datastore) {
        let request = json!({ "cluster": self.find(cluster).await.id, "datastore": datastore.reference.id });
        self.simulator.tell("enable-file-service", request).await;
    }

    /// Sets the host in the access points of new shares, which is `127.0.0.1` at first.
    pub async fn set_file_server(&self, host: &str) {
        self.set_habit("fileServer", host).await;
    }

    pub(super) async fn set_habit(&self, habit: &str, value: impl Serialize) {
        self.simulator.tell("set-habits", json!({ habit: value })).await;
    }
}
