//! Decides whether a disk may go on a VM, and whom it must first be taken from.

use std::sync::Arc;

use crate::error::Error;
use crate::node::matching::Vm;
use crate::vclib::DiskUuid;
use crate::volume::holder::{Holder, Owner, VmReads};
use crate::volume::identity::Identity;
use crate::volume::located::{LocatedVolume, VolumeFile};
use crate::volume::presence::Presence;
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;

pub struct AttachFacts<'a> {
    pub vm: &'a Vm,
    /// As it was looked for on the datastores that the VM's host can use.
    pub volume: &'a LocatedVolume,
    pub holders: &'a [Holder],
    /// The Nodes that the disk may be taken from.
    pub abandoned_on: &'a [Arc<str>],
}

#[derive(Clone, Debug, PartialEq)]
pub enum AttachPlan {
    /// The disk has moved while attached to this VM, and is as usable as ever.
    MovedInPlace(DiskUuid),
    Attach {
        release_from: Vec<Holder>,
        file: VolumeFile,
        uuid: DiskUuid,
    },
}

impl AttachPlan {
    pub fn describe(&self, vm: &Vm) -> Vec<String> {
        let Self::Attach { release_from, file, .. } = self else { return Vec::new() };
        let file = file.full_path();
        let releases = release_from.iter().map(|holder| format!("detach {file} from {}", holder.owner));
        releases.chain([format!("attach {file} to {vm}")]).collect()
    }
}

pub fn plan(
    AttachFacts { vm, volume, holders, abandoned_on }: &AttachFacts<'_>,
) -> Result<AttachPlan, Refusal> {
    if let Presence::Unknown(Refusal::DatastoreOutOfReach(datastore)) = &volume.file {
        let host = vm.host_name.as_deref().unwrap_or_default().to_owned();
        return Err(Refusal::NotMounted { vm: vm.to_string(), host, datastore: datastore.name.clone() });
    }
    let file = volume.file.clone().known()?;
    let mut release_from = Vec::new();
    for holder in *holders {
        match (&file, &holder.disk.uuid) {
            (None, Some(uuid)) if holder.vm == vm.id => return Ok(AttachPlan::MovedInPlace(uuid.clone())),
            _ if holder.vm == vm.id => {}
            (Some(file), _)
                if holder.node().is_some_and(|it| abandoned_on.contains(it))
                    && is_releasable(holder, file) =>
            {
                release_from.push(holder.clone());
            }
            _ => return Err(holder.refusal(&volume.identity, "")),
        }
    }
    let file = volume.existing_file()?;
    let unread = || Refusal::Unread(Error::Unknown(format!("the UUID of {} was not read", file.full_path())));
    Ok(AttachPlan::Attach { release_from, uuid: file.uuid.clone().ok_or_else(unread)?, file })
}

/// Whether one of these VMs, which are no Nodes, has the disk. One that is off holds no lock on it.
///
/// A write to the parent of a snapshot would corrupt that snapshot, so that is a refusal.
pub fn is_held_by_any(volume: &Identity, others: &VmReads) -> Result<bool, Refusal> {
    let held = others.iter().filter_map(|(vm, read)| Some((vm, read, volume.find(read.disks.last_seen()?)?)));
    match held.max_by_key(|(.., disk)| disk.files.len()) {
        Some((vm, read, disk)) if disk.files.len() > 1 => {
            let holder =
                Holder { owner: Owner::OtherVm(read.describe(vm)), vm: vm.clone(), disk: disk.clone() };
            Err(holder.refusal(volume, "; it is under a snapshot there, which a write would corrupt"))
        }
        held => Ok(held.is_some()),
    }
}

/// A handle can name a Node's boot disk, or a namesake on another datastore of that name.
fn is_releasable(holder: &Holder, file: &VolumeFile) -> bool {
    holder.disk.is_independent() && holder.disk.uuid.is_some() && holder.disk.uuid == file.uuid
}

/// Whether anything in Kubernetes still expects the volume on a Node, whose kubelet reports `volumes_in_use`.
pub fn is_expected_on(
    node: &str,
    volume: &Identity,
    records: &[VolumeRecord],
    volumes_in_use: &[String],
) -> bool {
    let old_path = volume.first_class.as_ref().and_then(|name| name.old_path.as_ref());
    let paths = Vec::from_iter([&volume.path].into_iter().chain(old_path));
    let is_own =
        |record: &&VolumeRecord| record.is_about(volume) || paths.iter().any(|path| record.may_own(path));
    let stems = paths.iter().map(|path| path.file_name().trim_end_matches(".vmdk"));
    let mut words = stems.chain(volume.id().map(|id| id.as_str()));
    records.iter().filter(is_own).any(|record| record.is_attached_to(node))
        || words.any(|word| volumes_in_use.iter().any(|name| name.contains(word)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::fixtures::vm;
    use crate::vclib::Disk;
    use crate::volume::fixtures::*;
    use crate::volume::holder::{DiskRead, VmRead};

    fn attach(
        file: Presence<VolumeFile>,
        holders: &[Holder],
        abandoned_on: &[&str],
    ) -> Result<AttachPlan, Refusal> {
        let abandoned_on = &Vec::from_iter(abandoned_on.iter().map(|name| Arc::from(*name)));
        plan(&AttachFacts { vm: &vm("vc/vm-1", |_| ()), volume: &located(file), holders, abandoned_on })
    }

    #[test]
    fn a_disk_is_taken_only_from_a_node_that_has_abandoned_it() {
        let (here, there) = (holder(1, disk(1, &[PATH])), holder(2, disk(1, &[PATH])));
        let after = |release_from| Ok(AttachPlan::Attach { release_from, file: file(), uuid: uuid(1) });
        assert_eq!(attach(Presence::Present(file()), &[], &[]), after(vec![]));
        assert_eq!(attach(Presence::Present(file()), &[here], &[]), after(vec![]));
        assert_eq!(
            attach(Presence::Present(file()), std::slice::from_ref(&there), &["wrk-2"]),
            after(vec![there])
        );
    }

    #[test]
    fn a_holder_keeps_what_is_expected_there_or_may_not_be_this_volume() {
        let boot_disk = Disk { mode: "persistent".into(), ..disk(1, &[PATH]) };
        for (found, held, abandoned_on) in [
            (Presence::Present(file()), disk(1, &[PATH]), &[][..]),
            (Presence::Present(file()), boot_disk, &["wrk-2"]),
            (Presence::Present(file()), disk(2, &[PATH]), &["wrk-2"]),
            (Presence::Absent, disk(1, &["[red] wrk-2/wrk-2_1.vmdk"]), &["wrk-2"]),
        ] {
            let refusal = attach(found, &[holder(2, held)], abandoned_on).unwrap_err();
            assert!(
                matches!(&refusal, Refusal::Attached { whereabouts, .. } if whereabouts.contains("wrk-2"))
            );
        }
    }

    #[test]
    fn a_file_that_is_not_found_is_refused_unless_it_has_moved_on_this_vm() {
        let moved = holder(1, disk(1, &["[red] wrk-1/wrk-1_1.vmdk"]));
        assert_eq!(attach(Presence::Absent, &[moved], &[]), Ok(AttachPlan::MovedInPlace(uuid(1))));
        assert_eq!(attach(Presence::Absent, &[], &[]), Err(Refusal::NoDisk(PATH.into())));

        let unmounted = Presence::Unknown(Refusal::DatastoreOutOfReach(identity(PATH).path.datastore));
        assert!(
            matches!(attach(unmounted, &[], &[]), Err(Refusal::NotMounted { host, .. }) if host == "esx-1")
        );
        let unread = Refusal::Unread(Error::unknown("no reply"));
        assert_eq!(attach(Presence::Unknown(unread.clone()), &[], &[]), Err(unread));
    }

    #[test]
    fn the_parent_of_another_vms_snapshot_is_refused() {
        let is_held = |files: &[&str]| {
            let others = [(vm_id(9), VmRead::unnamed(DiskRead::Current([disk(1, files)].into())))];
            is_held_by_any(&identity(PATH), &others.into()).ok()
        };
        assert_eq!([is_held(&["[ds] b.vmdk"]), is_held(&[PATH])], [Some(false), Some(true)]);
        assert_eq!(is_held(&["[ds] a-000001.vmdk", PATH]), None);
    }

    #[test]
    fn an_attachment_or_the_kubelets_word_makes_a_volume_expected() {
        let (path, records) = (identity(PATH), [attached(record("a", PATH), 1)]);
        assert!(is_expected_on("wrk-1", &path, &records, &[]));
        assert!(is_expected_on("wrk-2", &path, &records, &[format!("kubernetes.io/csi/ours^{PATH}")]));
        assert!(!is_expected_on("wrk-2", &path, &records, &[]));

        let (disk, records) = (fcd().identity, [attached(record("a", FCD_ID), 1)]);
        assert!(is_expected_on("wrk-1", &disk, &records, &[]));
        assert!(is_expected_on("wrk-2", &disk, &[], &[format!("kubernetes.io/csi/ours^{FCD_ID}")]));
        assert!(!is_expected_on("wrk-2", &disk, &records, &[]));
    }
}
