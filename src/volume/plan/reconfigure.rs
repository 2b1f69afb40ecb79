//! Turns the disk changes that wait for one VM into one reconfigure.

mod boot;

pub use self::boot::may_boot_from;
use crate::error::Error;
use crate::vclib::{DeviceChange, Disk, DiskMode, DiskUuid, Hardware, MoRef, Profile, ScsiControllerType};
use crate::volume::identity::Identity;
use crate::volume::located::VolumeFile;
use crate::volume::refusal::Refusal;
use crate::volume::slots::Slots;

#[derive(Clone, Debug)]
pub struct DiskChange {
    pub volume: Identity,
    pub desired: DesiredState,
}

#[derive(Clone, Debug)]
pub enum DesiredState {
    Attached(Source),
    Detached,
    /// At least this many bytes.
    Size(u64),
}

/// How a change reaches the VM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// In one task with the VM's other changes.
    Reconfigure,
    /// In a task of its own. CNS names the disk by its id, so it always takes the top of the disk's chain.
    Cns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Attach,
    Detach,
}

/// The file to attach.
#[derive(Clone, Debug)]
pub struct Source {
    pub file: String,
    pub datastore: MoRef,
    pub uuid: Option<DiskUuid>,
    pub profile: Option<Profile>,
}

impl Source {
    pub fn of(file: &VolumeFile, uuid: &DiskUuid, profile: Option<Profile>) -> Self {
        let datastore = file.store.datastore.reference.clone();
        Self { file: file.full_path(), datastore, uuid: Some(uuid.clone()), profile }
    }
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// The VM is as desired already, or never can be.
    Settled(Result<(), Error>),
    /// No changes means that it must wait for the next round.
    Change(Vec<DeviceChange>),
}

/// One step for each change.
pub fn plan(hardware: &Hardware, changes: &[&DiskChange], kind: ScsiControllerType) -> Vec<Step> {
    let mut slots = Slots::of(hardware, kind);
    let mut uuids = Vec::from_iter(
        hardware.disks.iter().filter_map(|disk| Some((disk.uuid.as_ref()?, disk.files.first()?))),
    );
    // A slot is not filled in the task that frees it, or the guest could miss that its disk has changed.
    let frees_slots = changes.iter().any(|change| {
        matches!(change.desired, DesiredState::Detached) && change.volume.find(&hardware.disks).is_some()
    });
    let mut steps = Vec::new();
    for DiskChange { volume, desired } in changes {
        steps.push(match (desired, volume.find(&hardware.disks)) {
            (_, Some(disk)) if may_boot_from(disk, hardware) => refuse(Refusal::BootDisk(volume.to_string())),
            (DesiredState::Attached(_), Some(_)) | (DesiredState::Detached, None) => Step::Settled(Ok(())),
            (DesiredState::Detached, Some(disk)) => {
                unless_under_snapshot(volume, disk, hardware, DeviceChange::Detach(disk.clone()))
            }
            (DesiredState::Size(bytes), Some(disk)) if disk.bytes >= *bytes => Step::Settled(Ok(())),
            (DesiredState::Size(bytes), Some(disk)) => {
                let description = hardware.descriptions.get(&disk.key).cloned().unwrap_or_default();
                unless_under_snapshot(volume, disk, hardware, DeviceChange::Grow(description, *bytes))
            }
            (DesiredState::Size(_), None) => refuse(Refusal::LeftVm),
            (DesiredState::Attached(source), None) => {
                match uuids.iter().find(|(uuid, _)| Some(*uuid) == source.uuid.as_ref()) {
                    Some((_, twin)) => {
                        refuse(Refusal::SameUuid { file: source.file.clone(), twin: twin.to_string() })
                    }
                    None => {
                        uuids.extend(source.uuid.iter().map(|uuid| (uuid, &source.file)));
                        let mode =
                            if volume.id().is_some() { DiskMode::Dependent } else { DiskMode::Independent };
                        attach(source, mode, &mut slots, frees_slots)
                    }
                }
            }
        });
    }
    put_controllers_first(&mut steps);
    steps
}

fn refuse(refusal: Refusal) -> Step {
    Step::Settled(Err(refusal.into()))
}

fn attach(source: &Source, mode: DiskMode, slots: &mut Slots, frees_slots: bool) -> Step {
    let Some((slot, controller)) = slots.take() else {
        return if frees_slots { Step::Change(Vec::new()) } else { refuse(Refusal::NoFreeSlot) };
    };
    let Source { file, datastore, profile, .. } = source.clone();
    let disk = DeviceChange::Attach { key: slots.new_key(), slot, file, datastore, mode, profile };
    Step::Change(controller.into_iter().chain([disk]).collect())
}

/// A task that adds a controller and then meets a locked disk has been known to crash the VM. So new
/// controllers take a round of their own, and every disk waits for the next.
fn put_controllers_first(steps: &mut [Step]) {
    let is_controller = |change: &DeviceChange| matches!(change, DeviceChange::AddController { .. });
    if steps.iter().any(|step| matches!(step, Step::Change(changes) if changes.iter().any(is_controller))) {
        for step in steps {
            if let Step::Change(changes) = step {
                changes.retain(is_controller);
            }
        }
    }
}

/// What was written since a snapshot is in the delta, and would be lost to the next user of the file.
fn unless_under_snapshot(volume: &Identity, disk: &Disk, hardware: &Hardware, change: DeviceChange) -> Step {
    match &disk.files[..] {
        [delta, parents @ ..] if parents.len() > volume.own_parents => refuse(Refusal::UnderSnapshot {
            delta: delta.clone(),
            snapshot: hardware.snapshot.clone().unwrap_or_else(|| "(none shown)".into()),
        }),
        _ => Step::Change(vec![change]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vclib::{ScsiController, Slot};
    use crate::volume::fixtures::{FCD_PATH, attached_fcd, disk, fcd, identity, uuid};

    fn attach(file: &str, number: i32) -> DiskChange {
        let source = Source {
            file: file.into(),
            datastore: MoRef::new("Datastore", "1"),
            uuid: Some(uuid(number)),
            profile: None,
        };
        DiskChange { volume: identity(file), desired: DesiredState::Attached(source) }
    }

    fn detach(file: &str) -> DiskChange {
        DiskChange { volume: identity(file), desired: DesiredState::Detached }
    }

    fn steps(hardware: &Hardware, changes: &[DiskChange]) -> Vec<Step> {
        plan(hardware, &Vec::from_iter(changes), ScsiControllerType::Paravirtual)
    }

    #[test]
    fn what_is_so_already_needs_no_change() {
        let hardware = Hardware { disks: vec![disk(1, &["[ds] a.vmdk"])], ..Hardware::default() };
        let changes = [attach("[Pool/ds] a", 1), detach("[ds] b.vmdk")];
        assert_eq!(steps(&hardware, &changes), [Step::Settled(Ok(())), Step::Settled(Ok(()))]);
    }

    #[test]
    fn a_disk_grows_only_while_the_vm_has_it_and_outside_snapshots() {
        let disks = vec![disk(1, &["[ds] a.vmdk"]), disk(2, &["[ds] b-000001.vmdk", "[ds] b.vmdk"])];
        let hardware = Hardware { disks, ..Hardware::default() };
        let grow = |file, bytes| DiskChange { volume: identity(file), desired: DesiredState::Size(bytes) };
        let under_snapshot =
            Refusal::UnderSnapshot { delta: "[ds] b-000001.vmdk".into(), snapshot: "(none shown)".into() };
        for (change, expected) in [
            (grow("[ds] a", 1), Step::Settled(Ok(()))),
            (grow("[ds] a", 2 << 20), Step::Change(vec![DeviceChange::Grow(Default::default(), 2 << 20)])),
            (grow("[ds] b", 2 << 20), refuse(under_snapshot)),
            (grow("[ds] c", 2 << 20), refuse(Refusal::LeftVm)),
        ] {
            assert_eq!(steps(&hardware, &[change]), [expected]);
        }
    }

    #[test]
    fn a_boot_disk_is_neither_published_nor_removed() {
        let boot = Disk { mode: "persistent".into(), ..disk(0, &["[ds] wrk-1/wrk-1.vmdk"]) };
        let hardware = Hardware { disks: vec![boot, disk(1, &["[ds] a.vmdk"])], ..Hardware::default() };
        for step in steps(&hardware, &[attach("[ds] wrk-1/wrk-1.vmdk", 0), detach("[ds] wrk-1/wrk-1.vmdk")]) {
            assert!(matches!(step, Step::Settled(Err(Error::Blocked(why))) if why.contains("boot")));
        }
    }

    #[test]
    fn a_twin_uuid_and_a_disk_under_a_snapshot_are_refused() {
        let disks = vec![disk(1, &["[ds] a-000001.vmdk", "[ds] a.vmdk"])];
        let hardware = Hardware { disks, snapshot: Some("nightly".into()), ..Hardware::default() };
        let changes = [
            attach("[ds] copy.vmdk", 1),
            detach("[ds] a.vmdk"),
            attach("[ds] b.vmdk", 2),
            attach("[ds] c.vmdk", 2),
        ];
        let refusals = steps(&hardware, &changes).into_iter().map(|step| match step {
            Step::Settled(Err(Error::Blocked(why))) => why,
            _ => String::new(),
        });
        let refusals = Vec::from_iter(refusals);
        assert!(
            refusals[0].contains("same disk UUID") && refusals[1].contains("\"nightly\""),
            "{refusals:?}"
        );
        assert!(refusals[2].is_empty() && refusals[3].contains("[ds] b.vmdk"), "{refusals:?}");
    }

    #[test]
    fn a_first_class_disk_leaves_with_its_own_snapshots_but_not_from_under_the_vms() {
        let device =
            Disk { files: vec!["[ds] fcd/7d3c-000001.vmdk".into(), FCD_PATH.into()], ..attached_fcd() };
        let hardware =
            Hardware { disks: vec![device], snapshot: Some("nightly".into()), ..Hardware::default() };
        let leaves = |own_parents| {
            let change = DiskChange {
                volume: Identity { own_parents, ..fcd().identity },
                desired: DesiredState::Detached,
            };
            matches!(steps(&hardware, &[change])[..], [Step::Change(_)])
        };
        assert_eq!([leaves(1), leaves(0)], [true, false]);
    }

    #[test]
    fn a_new_controller_keeps_every_disk_waiting_for_a_round() {
        let hardware = Hardware { disks: vec![disk(1, &["[ds] a.vmdk"])], ..Hardware::default() };
        let controller =
            DeviceChange::AddController { key: -101, bus: 0, kind: ScsiControllerType::Paravirtual };
        assert_eq!(
            steps(&hardware, &[detach("[ds] a"), attach("[ds] b", 2), attach("[ds] c", 3)]),
            [vec![], vec![controller], vec![]].map(Step::Change)
        );
    }

    #[test]
    fn a_full_vm_refuses_unless_the_same_round_frees_a_slot() {
        let controller =
            |bus| ScsiController { key: 1000 + bus, bus, kind: Some(ScsiControllerType::Paravirtual) };
        let hardware = Hardware {
            disks: vec![disk(1, &["[ds] a.vmdk"])],
            controllers: (0..4).map(controller).collect(),
            taken: (0..64).map(|number| Slot { controller: 1000 + number / 16, unit: number % 16 }).collect(),
            ..Hardware::default()
        };
        assert!(matches!(
            steps(&hardware, &[attach("[ds] b", 2)])[..],
            [Step::Settled(Err(Error::Exhausted(_)))]
        ));
        assert_eq!(steps(&hardware, &[attach("[ds] b", 2), detach("[ds] a")])[0], Step::Change(Vec::new()));
    }
}
