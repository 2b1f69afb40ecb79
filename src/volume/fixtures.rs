//! Disks and datastores, for unit tests.

use proptest::test_runner::{Config, RngSeed};

use super::examined::ExaminedDisk;
use super::handle::{DiskName, VolumeHandle};
use super::holder::{Holder, Owner};
use super::identity::Identity;
use super::located::{LocatedDisk, LocatedVolume, VolumeFile};
use super::path::DiskPath;
use super::presence::Presence;
use super::record::{AttachmentRecord, VolumeRecord};
use super::store::Store;
use crate::node::fixtures::{new_node, view, vm};
use crate::node::identity::ObjectId;
use crate::node::matching::Lookup;
use crate::node::snapshot::ClusterNode;
use crate::node::state::NodeState;
use crate::vclib::{
    CnsVolume, Datastore, Disk, DiskSnapshot, DiskUuid, FirstClassDisk, Located, MoRef, Slot, VolumeId,
};

pub const GIB: u64 = 1 << 30;
/// The volume that most tests are about.
pub const PATH: &str = "[ds] kubevols/a.vmdk";

/// The First Class Disk that most tests are about, and its file.
pub const FCD_ID: &str = "7d3c9a61-20be-4f85-a1c4-02005e10c0de";
pub const FCD_PATH: &str = "[ds] fcd/7d3c.vmdk";

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(25), failure_persistence: None, ..Config::default() }
}

pub fn identity(handle: &str) -> Identity {
    Identity::of(DiskPath::parse(handle).unwrap())
}

pub fn uuid(number: i32) -> DiskUuid {
    DiskUuid::parse(&format!("{number:032x}")).unwrap()
}

/// In that unit of controller 1000, with the UUID of that number.
pub fn disk(unit: i32, files: &[&str]) -> Disk {
    Disk {
        key: 2000 + unit,
        slot: Slot { controller: 1000, unit },
        files: files.iter().map(|file| file.to_string()).collect(),
        uuid: Some(uuid(unit)),
        first_class_id: None,
        bytes: 1 << 20,
        mode: "independent_persistent".into(),
    }
}

pub fn host(name: &str) -> MoRef {
    MoRef::new(MoRef::HOST, name)
}

pub fn store(name: &str, free_gib: u64, hosts: &[&str]) -> Store {
    let datastore = Datastore {
        reference: MoRef::new("Datastore", name),
        datacenter: Located { reference: MoRef::new(MoRef::DATACENTER, "dc"), path: vec!["DC".into()] },
        name: name.into(),
        parents: vec!["DC".into(), "datastore".into(), "Pool".into()],
        url: format!("ds:///{name}/"),
        is_vsan: name == "vsan",
        has_namespaces: name == "vsan",
        is_accessible: true,
        is_in_maintenance: false,
        is_suspended: false,
        free_bytes: free_gib * GIB,
        capacity_bytes: 1000 * GIB,
        hosts: hosts.iter().map(|name| (host(name), true)).collect(),
        browser: None,
    };
    Store { vcenter: "vc".into(), datastore: datastore.into() }
}

/// The file at [`PATH`], with the UUID of number 1.
pub fn file() -> VolumeFile {
    VolumeFile { store: store("ds", 10, &["host-1"]), path: "kubevols/a.vmdk".into(), uuid: Some(uuid(1)) }
}

/// The volume at [`PATH`].
pub fn located(file: Presence<VolumeFile>) -> LocatedVolume {
    LocatedVolume { identity: identity(PATH), file }
}

/// The disk [`FCD_ID`], of 1 GiB, in CNS and on no VM.
pub fn fcd() -> LocatedDisk {
    let (id, store) = (VolumeId::new(FCD_ID), file().store);
    let entry = FirstClassDisk {
        id: id.clone(),
        name: "pvc-7".into(),
        file: FCD_PATH.into(),
        parents: Vec::new(),
        datastore: store.datastore.reference.clone(),
        bytes: GIB,
        outlives_its_vm: true,
        tracks_changes: false,
        has_filters: false,
        is_consumed: false,
        created_at: None,
    };
    let cns = CnsVolume {
        id: id.clone(),
        name: entry.name.clone(),
        is_share: false,
        datastore_url: store.datastore.url.clone(),
        bytes: GIB,
        policy_id: None,
        access_point: None,
        clusters: Vec::new(),
        entities: Vec::new(),
    };
    LocatedDisk::new(DiskName::of(id), store, entry, Presence::Present(cns)).unwrap()
}

/// The disk [`FCD_ID`] as a VM shows it.
pub fn attached_fcd() -> Disk {
    Disk { first_class_id: Some(VolumeId::new(FCD_ID)), mode: "persistent".into(), ..disk(1, &[FCD_PATH]) }
}

/// A snapshot of the disk [`FCD_ID`].
pub fn snapshot(description: &str) -> DiskSnapshot {
    let (volume, taken_at) = (VolumeId::new(FCD_ID), Default::default());
    DiskSnapshot { volume, id: format!("id-of-{description}"), description: description.into(), taken_at }
}

pub fn vm_id(number: u8) -> ObjectId {
    ObjectId::parse_vm(&format!("vc/vm-{number}")).unwrap()
}

/// The Node `wrk-<number>`, on the VM of that number and on `host-1`.
pub fn node(number: u8) -> ClusterNode {
    let state = NodeState { name: format!("wrk-{number}").into(), ..new_node() };
    let lookup = Lookup::Found(vm(&vm_id(number).to_string(), |_| ()));
    ClusterNode { view: view(state, lookup), last_known_vm: Some(vm_id(number)) }
}

pub fn holder(number: u8, disk: Disk) -> Holder {
    Holder { owner: Owner::Node(format!("wrk-{number}").into()), vm: vm_id(number), disk }
}

/// A PersistentVolume of the driver `ours`.
pub fn record(pv: &str, handle: &str) -> VolumeRecord {
    let record = VolumeRecord::new("ours".into(), handle.into(), VolumeHandle::parse(handle).unwrap());
    VolumeRecord { pv: Some(pv.into()), ..record }
}

/// The record, with a VolumeAttachment to `wrk-1` that gives the UUID of that number.
pub fn attached(record: VolumeRecord, number: i32) -> VolumeRecord {
    let attachment = AttachmentRecord {
        node: "wrk-1".into(),
        node_id: None,
        disk_uuid: Some(uuid(number)),
        is_attached: true,
    };
    VolumeRecord { attachments: vec![attachment], ..record }
}

/// The volume at [`PATH`], of 1 GiB, with the PersistentVolume `pv-a`. It is on no VM, and is not registered.
pub fn examined() -> ExaminedDisk {
    ExaminedDisk {
        identity: identity(PATH),
        file: file(),
        bytes: GIB,
        entry: Presence::Absent,
        by_id: None,
        policy: None,
        holders: Ok(Vec::new()),
        records: vec![record("pv-a", PATH)],
        other_records: Vec::new(),
    }
}
