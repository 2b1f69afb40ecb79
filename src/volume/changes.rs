//! Turns the orders that wait for one VM into one reconfigure.

use super::identity::Identity;
use super::slots::Slots;
use crate::error::Error;
use crate::vclib::{DeviceChange, Disk, DiskUuid, Hardware, MoRef, Profile, ScsiControllerType};

#[derive(Clone, Debug)]
pub struct Order {
    pub volume: Identity,
    pub goal: Goal,
}

#[derive(Clone, Debug)]
pub enum Goal {
    Attached(Source),
    Detached,
    /// At least this many bytes.
    Size(u64),
}

/// The file to attach.
#[derive(Clone, Debug)]
pub struct Source {
    pub file: String,
    pub datastore: MoRef,
    pub uuid: DiskUuid,
    pub profile: Option<Profile>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// The VM is as ordered already, or never can be.
    Settled(Result<(), Error>),
    /// No changes means that it must wait for the next round.
    Change(Vec<DeviceChange>),
}

/// One step for each order.
pub fn plan(hardware: &Hardware, orders: &[&Order], kind: ScsiControllerType) -> Vec<Step> {
    let mut slots = Slots::of(hardware, kind);
    let mut uuids = Vec::from_iter(
        hardware.disks.iter().filter_map(|disk| Some((disk.uuid.as_ref()?, disk.files.first()?))),
    );
    // A slot is not filled in the task that frees it, or the guest could miss that its disk has changed.
    let frees_slots = orders
        .iter()
        .any(|order| matches!(order.goal, Goal::Detached) && order.volume.find(&hardware.disks).is_some());
    let mut steps = Vec::new();
    for Order { volume, goal } in orders {
        steps.push(match (goal, volume.find(&hardware.disks)) {
            (_, Some(disk)) if is_boot_disk(disk, hardware) => Step::Settled(Err(Error::Blocked(format!(
                "{} is the VM's first disk, which it boots from; it cannot be a volume",
                volume.path
            )))),
            (Goal::Attached(_), Some(_)) | (Goal::Detached, None) => Step::Settled(Ok(())),
            (Goal::Detached, Some(disk)) => unless_forked(disk, hardware, DeviceChange::Detach(disk.clone())),
            (Goal::Size(bytes), Some(disk)) if disk.bytes >= *bytes => Step::Settled(Ok(())),
            (Goal::Size(bytes), Some(disk)) => {
                unless_forked(disk, hardware, DeviceChange::Grow(disk.clone(), *bytes))
            }
            (Goal::Size(_), None) => Step::Settled(Err(Error::unknown("the disk has just left the VM"))),
            (Goal::Attached(source), None) => match uuids.iter().find(|(uuid, _)| **uuid == source.uuid) {
                Some((_, twin)) => Step::Settled(Err(Error::Blocked(format!(
                    "{} has the same disk UUID as {twin}, so the guest could not tell them apart; \
                     give the copy its own with `vmkfstools -J setuuid`",
                    source.file
                )))),
                None => {
                    uuids.push((&source.uuid, &source.file));
                    attach(source, &mut slots, frees_slots)
                }
            },
        });
    }
    steps
}

/// Volumes are independent, and a boot disk is not.
fn is_boot_disk(disk: &Disk, hardware: &Hardware) -> bool {
    !disk.is_independent() && hardware.disks.iter().all(|other| other.key >= disk.key)
}

fn attach(source: &Source, slots: &mut Slots, frees_slots: bool) -> Step {
    let Some((slot, controller)) = slots.take() else {
        let full =
            Error::Exhausted("the VM has no free SCSI slot, and no room for another controller".into());
        return if frees_slots { Step::Change(Vec::new()) } else { Step::Settled(Err(full)) };
    };
    let Source { file, datastore, profile, .. } = source.clone();
    let disk = DeviceChange::Attach { key: slots.new_key(), slot, file, datastore, profile };
    Step::Change(controller.into_iter().chain([disk]).collect())
}

/// What was written since a snapshot is in the delta, and would be lost to the next user of the file.
fn unless_forked(disk: &Disk, hardware: &Hardware, change: DeviceChange) -> Step {
    match &disk.files[..] {
        [delta, _, ..] => Step::Settled(Err(Error::Blocked(format!(
            "the disk writes to {delta}, under the VM's snapshot {:?}; delete the VM's snapshots, or consolidate them",
            hardware.snapshot.as_deref().unwrap_or("(none shown)")
        )))),
        _ => Step::Change(vec![change]),
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{disk, identity, uuid};
    use super::*;
    use crate::vclib::{ScsiController, Slot};

    fn attach(file: &str, number: i32) -> Order {
        let source = Source {
            file: file.into(),
            datastore: MoRef::new("Datastore", "1"),
            uuid: uuid(number),
            profile: None,
        };
        Order { volume: identity(file), goal: Goal::Attached(source) }
    }

    fn detach(file: &str) -> Order {
        Order { volume: identity(file), goal: Goal::Detached }
    }

    fn steps(hardware: &Hardware, orders: &[Order]) -> Vec<Step> {
        plan(hardware, &Vec::from_iter(orders), ScsiControllerType::Paravirtual)
    }

    #[test]
    fn what_is_so_already_needs_no_change() {
        let hardware = Hardware { disks: vec![disk(1, &["[ds] a.vmdk"])], ..Hardware::default() };
        let orders = [attach("[Pool/ds] a", 1), detach("[ds] b.vmdk")];
        assert_eq!(steps(&hardware, &orders), [Step::Settled(Ok(())), Step::Settled(Ok(()))]);
    }

    #[test]
    fn a_boot_disk_is_neither_published_nor_removed() {
        let boot = Disk { mode: "persistent".into(), ..disk(0, &["[ds] wrk-1/wrk-1.vmdk"]) };
        let hardware = Hardware { disks: vec![boot, disk(1, &["[ds] a.vmdk"])], ..Hardware::default() };
        for step in steps(&hardware, &[attach("[ds] wrk-1/wrk-1.vmdk", 0), detach("[ds] wrk-1/wrk-1.vmdk")]) {
            assert!(matches!(step, Step::Settled(Err(Error::Blocked(why))) if why.contains("boots from")));
        }
    }

    #[test]
    fn a_twin_uuid_and_a_disk_under_a_snapshot_are_refused() {
        let disks = vec![disk(1, &["[ds] a-000001.vmdk", "[ds] a.vmdk"])];
        let hardware = Hardware { disks, snapshot: Some("nightly".into()), ..Hardware::default() };
        let orders = [
            attach("[ds] copy.vmdk", 1),
            detach("[ds] a.vmdk"),
            attach("[ds] b.vmdk", 2),
            attach("[ds] c.vmdk", 2),
        ];
        let refusals = steps(&hardware, &orders).into_iter().map(|step| match step {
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
