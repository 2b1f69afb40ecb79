//! Why a plan cannot be made. Code tells the reasons apart by variant, and people by the text.

use std::sync::Arc;

use super::path::DatastoreName;
use super::store::Store;
use crate::error::Error;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// A fact could not be read.
    #[error(transparent)]
    Unread(Error),

    #[error("there is no disk {0}")]
    NoDisk(String),
    #[error("there is no disk {0} to clone")]
    NoSourceDisk(String),
    #[error("there is no file share {0}")]
    NoShare(String),
    #[error("there is no snapshot {0}")]
    NoSnapshot(String),
    #[error(
        "CNS lists the disk {id} on {url}, but no datastore has it; restore it, or wait until CNS has dropped it"
    )]
    OnlyInCns { id: String, url: String },
    /// A datastore that the account may not see looks just like one that is gone.
    #[error("{}", .0.out_of_reach())]
    DatastoreOutOfReach(DatastoreName),
    #[error("datastore {0} is inaccessible")]
    DatastoreInaccessible(Store),
    #[error("{path} exists on both {first} and {second}; rename one of the datastores")]
    OnTwoDatastores { path: String, first: Store, second: Store },
    #[error("{path} could be on {}; rename a datastore, or delete the file by hand", .stores.join(" or "))]
    DatastoreNameShared { path: String, stores: Vec<String> },
    #[error("{vm} is on host {host}, which has no usable mount of a datastore {datastore:?}")]
    NotMounted { vm: String, host: String, datastore: String },

    /// `whereabouts` says which Node has the disk.
    #[error("{whereabouts}{remedy}")]
    Attached { whereabouts: String, remedy: &'static str },
    /// `holder` is a Node, or a VM that is none, which may have the disk.
    #[error("the disks of {holder} are not known: {why}")]
    DisksUnknown { holder: String, why: String },
    #[error("{path} is the disk of {user}; {remedy}, or pass --force")]
    InUse { path: String, user: String, remedy: &'static str },
    #[error(
        "{path} was made by the cluster {cluster:?}, and no PersistentVolume of this cluster names it; run this \
         against that cluster, or pass --force"
    )]
    OtherCluster { path: String, cluster: String },
    #[error(
        "{path} is missing, and may have moved to {}; if so, make a new PersistentVolume for that file with \
         `volume import`, and either way delete this one by hand",
        .files.join(" or ")
    )]
    MayBeElsewhere { path: String, files: Vec<String> },
    #[error("{path} is missing, and may have moved to a datastore that cannot be searched: {why}")]
    CannotBeTraced { path: String, why: String },
    #[error("there is no Node {name}, and {path} is on VM {vm}, which may be the one; name it by its UUID")]
    NamelessHolder { name: String, path: String, vm: String },
    #[error(
        "{path} has moved to {file}, but a file is still at the old path; wait for the move to end, or remove \
         that stale file"
    )]
    StaleFile { path: String, file: String },
    #[error(
        "{path} is not on the VM under that path, and {why}. Storage vMotion may have moved it to {}; if so, \
         detach it by that path and make a new PersistentVolume for it with `volume import`",
        .files.join(" or ")
    )]
    MayHaveMoved { path: String, why: String, files: Vec<String> },
    #[error(
        "{path} has moved to {file}, and has no PersistentVolume to note that on; detach it by that path"
    )]
    MoveCannotBeNoted { path: String, file: String },

    #[error("{0} is a disk that the VM may boot from; it cannot be a volume")]
    BootDisk(String),
    #[error(
        "{file} has the same disk UUID as {twin}, so the guest could not tell them apart; give the copy its own \
         with `vmkfstools -J setuuid`"
    )]
    SameUuid { file: String, twin: String },
    #[error(
        "the disk writes to {delta}, under the VM's snapshot {snapshot:?}; delete the VM's snapshots, or \
         consolidate them"
    )]
    UnderSnapshot { delta: String, snapshot: String },
    #[error(
        "{volume} is attached by {base}, which lies below its snapshots; stop its pod, so that it is attached anew, \
         and do not rely on those snapshots"
    )]
    AttachedBelowSnapshot { volume: String, base: String },
    #[error("the VM has no free SCSI slot, and no room for another controller")]
    NoFreeSlot,
    #[error("the disk has just left the VM")]
    LeftVm,

    #[error("{volume} cannot be {action} while it has snapshots; delete these first: {}", .snapshots.join(", "))]
    HasSnapshots { volume: String, action: &'static str, snapshots: Vec<String> },
    #[error("{0} is being cloned, under a temporary snapshot; ask again when that has ended")]
    BeingCloned(String),
    #[error(
        "{volume} has {count} snapshots, and the limit on its datastore is {limit}; delete one, or raise the limit \
         under [Snapshot] in the config"
    )]
    TooManySnapshots { volume: String, count: usize, limit: usize },
    #[error(
        "{volume} is attached to {owner} as an independent disk, of which vSphere takes no snapshot; stop its pod \
         for the first snapshot, and later ones can be taken while it runs"
    )]
    IndependentDisk { volume: String, owner: String },
    #[error(
        "{volume} has changed block tracking on, as backup software sets it, and {vm} has it off; set ctkEnabled \
         to TRUE on the VM, or have the backup software turn it off on the disk ({cause})"
    )]
    ChangeTracking { volume: String, vm: String, cause: String },
    #[error(
        "the CnsVSphereVolumeMigration {id} ties this disk to {path}; use that path, or delete the record if no \
         PersistentVolume has it"
    )]
    OtherMigration { id: String, path: String },
    #[error("a file share cannot {0}")]
    NotForShares(&'static str),
    #[error("no datastore can hold a file share: {}; turn on the file service of a vSAN cluster", .0.join("; "))]
    NoFileService(Vec<String>),
    #[error(
        "{volume} is in use by the cluster {cluster:?} too; delete its PersistentVolume there, or run `volume delete --force`"
    )]
    SharedWithCluster { volume: String, cluster: String },

    #[error("there is no Node {0:?} with a VM")]
    NoSuchNode(String),
    #[error("the host of Node {node} is not known: {why}")]
    HostUnknown { node: Arc<str>, why: String },
    #[error("there is no datastore {0:?} in the configured datacenters that the account can see")]
    NoSuchDatastore(String),
    #[error("vCenter {vcenter} has no storage policy called exactly {name:?}")]
    NoSuchPolicy { vcenter: Arc<str>, name: String },
    /// The likeliest cause comes first.
    #[error("no datastore qualifies: {}", likeliest(.0))]
    NoDatastoreQualifies(Vec<String>),
    #[error(
        "an earlier try may have made the disk on datastore {0}, which is out of reach; restore that, or ask for \
         a volume of another name"
    )]
    EarlierTryOutOfReach(String),
    #[error("an earlier try has made the disk on {store}, which for now {why}")]
    EarlierTryUnjudged { store: Store, why: String },
    #[error("{file} exists already, but {difference}")]
    ExistsDifferently { file: String, difference: String },
    #[error(
        "a snapshot is restored beside its volume first, and {0} has no room for that; free some space there"
    )]
    NoRoomBesideSource(Store),
    #[error(
        "a snapshot is restored beside its volume, on {from}, and cannot be moved to {to}: {why}. Mend that, or use a \
         class that allows {from}"
    )]
    CopyCannotMove { from: String, to: String, why: String },
    #[error("{file} cannot be copied to {store}, which is in another vCenter")]
    CopyAcrossVCenters { file: String, store: Store },

    #[error("{volume} cannot be moved: {why}")]
    CannotMove { volume: String, why: String },
    #[error(
        "{volume} is on {store}, which {why}; move it with `vsphere-provider volume move --to DATASTORE --policy {policy:?}`"
    )]
    PolicyNotMet { volume: String, store: Store, why: String, policy: String },
}

/// Every host has a datastore of its own, and the reasons for those would bury the one that matters.
fn likeliest(reasons: &[String]) -> String {
    match reasons {
        [] => "none is in sight".into(),
        [only] => only.clone(),
        [first, others @ ..] => format!("{first} (and {} more, which `check` lists)", others.len()),
    }
}

/// The kind of [`Error`] decides whether a caller asks again, and with it the gRPC code.
impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        use Refusal::*;
        let kind = match refusal {
            Unread(error) => return error,
            DatastoreOutOfReach(_)
            | DatastoreInaccessible(_)
            | DisksUnknown { .. }
            | NamelessHolder { .. }
            | CannotBeTraced { .. }
            | LeftVm
            | OnlyInCns { .. }
            | HostUnknown { .. }
            | EarlierTryUnjudged { .. }
            | EarlierTryOutOfReach(_) => Self::Unknown,
            NoDisk(_) | NoSourceDisk(_) | NoShare(_) | NoSnapshot(_) => Self::NotFound,
            NotForShares(_)
            | NoSuchNode(_)
            | NoSuchDatastore(_)
            | PolicyNotMet { .. }
            | NoSuchPolicy { .. } => Self::Invalid,
            OnTwoDatastores { .. } | DatastoreNameShared { .. } => Self::Ambiguous,
            NotMounted { .. }
            | Attached { .. }
            | InUse { .. }
            | OtherCluster { .. }
            | MayBeElsewhere { .. }
            | StaleFile { .. }
            | MayHaveMoved { .. }
            | MoveCannotBeNoted { .. }
            | BootDisk(_)
            | SameUuid { .. }
            | UnderSnapshot { .. }
            | AttachedBelowSnapshot { .. }
            | OtherMigration { .. }
            | HasSnapshots { .. }
            | TooManySnapshots { .. }
            | IndependentDisk { .. }
            | ChangeTracking { .. }
            | NoFileService(_)
            | SharedWithCluster { .. }
            | CopyCannotMove { .. }
            | CannotMove { .. }
            | CopyAcrossVCenters { .. } => Self::Blocked,
            NoFreeSlot | NoDatastoreQualifies(_) | NoRoomBesideSource(_) => Self::Exhausted,
            ExistsDifferently { .. } => Self::AlreadyExists,
            BeingCloned(_) => Self::Busy,
        };
        kind(refusal.to_string())
    }
}
