//! Decides which of a VM's disks is a volume's. "None" needs proof, because it lets the volume go elsewhere.

use crate::vclib::{Disk, DiskUuid};
use crate::volume::identity::Identity;
use crate::volume::located::LocatedVolume;
use crate::volume::path::DiskPath;
use crate::volume::presence::Presence;
use crate::volume::record::{Move, VolumeRecord};
use crate::volume::refusal::Refusal;

/// Whether the volume's file settles the matter, so that [`find_disk`] needs no records.
pub fn is_settled_by_file(disks: &[Disk], volume: &LocatedVolume) -> bool {
    let Presence::Present(file) = &volume.file else { return false };
    volume.identity.find(disks).is_some() || disks.iter().all(|disk| disk.uuid != file.uuid)
}

/// The volume's disk among those of one VM. `known_uuid` is what Kubernetes or the watch remembers of it.
pub fn find_disk<'a>(
    disks: &'a [Disk],
    volume: &LocatedVolume,
    records: &[VolumeRecord],
    known_uuid: Option<&DiskUuid>,
) -> Result<Option<&'a Disk>, Refusal> {
    if is_settled_by_file(disks, volume) {
        return Ok(volume.identity.find(disks));
    }
    let path = &volume.identity.path;
    // A move may keep the file's name, so the volume's own PV accounts for nothing.
    let others = Vec::from_iter(records.iter().filter(|record| !record.is_about(&volume.identity)));
    let files = Vec::from_iter(disks.iter().filter_map(|disk| Some((disk, base_file(disk)?))));
    let is_anothers_handle = |file: &DiskPath| {
        others.iter().filter_map(|other| other.handle.as_path()).any(|other| other.is_spelt_like(file))
    };
    let by_uuid = files.iter().find(|(disk, file)| {
        known_uuid.is_some() && disk.uuid.as_ref() == known_uuid && !is_anothers_handle(file)
    });
    let why = match (&volume.file, by_uuid) {
        (Presence::Present(_), Some((_, file))) => {
            return Err(Refusal::StaleFile { path: path.to_string(), file: file.to_string() });
        }
        (_, Some((disk, _))) => return Ok(Some(disk)),
        (Presence::Present(_), None) => return Ok(None),
        (Presence::Absent, None) => "its file is missing".to_owned(),
        (Presence::Unknown(why), None) => why.to_string(),
    };
    let may_be_it = |(disk, file): &&(&Disk, DiskPath)| {
        let owns = |other: &&VolumeRecord| other.accounts_for(file, disk.uuid.as_ref());
        // We attach independent disks, but VMware's driver may have attached this one.
        let looks_like_it = disk.is_independent() || file.file_name() == path.file_name();
        looks_like_it && (known_uuid.is_none() || disk.uuid.is_none()) && !others.iter().any(owns)
    };
    let files = Vec::from_iter(files.iter().filter(may_be_it).map(|(_, file)| file.to_string()));
    match &volume.file {
        _ if files.is_empty() => Ok(None),
        // A failed read is no sign of a move, and must not send anyone after another volume's disk.
        Presence::Unknown(why @ (Refusal::Unread(_) | Refusal::DatastoreInaccessible(_))) => Err(why.clone()),
        _ => Err(Refusal::MayHaveMoved { path: path.to_string(), why, files }),
    }
}

/// Under a snapshot a disk has several files, and the last is the volume's.
pub fn base_file(disk: &Disk) -> Option<DiskPath> {
    DiskPath::parse(disk.files.last()?).ok()
}

#[derive(Clone, Debug, PartialEq)]
pub struct DetachPlan {
    pub disk: Disk,
    /// The disk's path as the VM has it.
    pub file: DiskPath,
    /// Once a disk that has moved is off its VM, this note on these PVs is all that ties it to its volume.
    pub note: Option<(Move, Vec<String>)>,
}

impl DetachPlan {
    pub fn describe(&self, vm: &str) -> Vec<String> {
        let note = self.note.iter().map(|(_, pvs)| {
            format!("note on PersistentVolume {} that the disk has moved to {}", pvs.join(", "), self.file)
        });
        note.chain([format!("detach {} from {vm}, and keep the file", self.file)]).collect()
    }
}

/// Whether an attach of the volume has gone without an OK, and so may yet arrive at vCenter.
pub fn has_failed_attach(volume: &Identity, records: &[VolumeRecord]) -> bool {
    let mut attachments =
        records.iter().filter(|record| record.is_about(volume)).flat_map(|it| &it.attachments);
    attachments.any(|attachment| !attachment.is_attached)
}

pub fn has_moved(volume: &Identity, disk: &Disk) -> bool {
    !disk.files.iter().any(|file| volume.is_at(file))
}

/// `records` matter only for a disk that [`has_moved`].
pub fn plan(volume: &Identity, disk: &Disk, records: &[VolumeRecord]) -> Result<DetachPlan, Refusal> {
    let file = base_file(disk).ok_or(Refusal::LeftVm)?;
    let mut note = None;
    if let Some(uuid) = disk.uuid.clone().filter(|_| has_moved(volume, disk)) {
        let own = records.iter().filter(|record| record.is_about(volume));
        let pvs = Vec::from_iter(own.filter_map(|record| record.pv.clone()));
        if pvs.is_empty() {
            return Err(Refusal::MoveCannotBeNoted { path: volume.path.to_string(), file: file.to_string() });
        }
        note = Some((Move { uuid, path: file.clone() }, pvs));
    }
    Ok(DetachPlan { disk: disk.clone(), file, note })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::fixtures::*;

    const MOVED: &str = "[red] wrk-1/wrk-1_1.vmdk";

    #[test]
    fn a_disk_is_found_by_its_path_or_its_uuid_and_never_guessed() {
        let may_have_moved = Refusal::MayHaveMoved {
            path: PATH.into(),
            why: "its file is missing".into(),
            files: vec![MOVED.into()],
        };
        let unread = Refusal::Unread(crate::error::Error::unknown("HTTP 503"));
        let stale = Refusal::StaleFile { path: PATH.into(), file: MOVED.into() };
        let (present, anothers) = (|| Presence::Present(file()), [record("b", MOVED)]);
        for (on_vm, found, records, known, expected) in [
            (disk(1, &[PATH]), present(), &[][..], None, Ok(true)),
            (disk(2, &[MOVED]), present(), &[], None, Ok(false)),
            (disk(1, &[MOVED]), Presence::Absent, &[], Some(1), Ok(true)),
            (disk(2, &[MOVED]), Presence::Absent, &[], Some(1), Ok(false)),
            (disk(1, &[MOVED]), Presence::Absent, &anothers, None, Ok(false)),
            (disk(1, &[MOVED]), present(), &anothers, Some(1), Ok(false)),
            (disk(1, &[MOVED]), present(), &[], Some(1), Err(stale)),
            (disk(1, &[MOVED]), Presence::Absent, &[], None, Err(may_have_moved)),
            (disk(1, &[MOVED]), Presence::Unknown(unread.clone()), &[], None, Err(unread)),
        ] {
            let (disks, known) = ([on_vm], known.map(uuid));
            let is_found =
                find_disk(&disks, &located(found), records, known.as_ref()).map(|disk| disk.is_some());
            assert_eq!(is_found, expected, "{disks:?} {known:?}");
        }
    }

    #[test]
    fn another_volume_does_not_account_for_a_disk_by_a_name_that_vsphere_reuses() {
        let noted = |number, path| VolumeRecord {
            moved_to: Some(Move { uuid: uuid(number), path: identity(path).path }),
            ..record("b", "[ds] kubevols/b.vmdk")
        };
        let namesake = "[blue] wrk-1/wrk-1_1.vmdk";
        for (other, is_accounted_for) in [
            (noted(1, MOVED), true),
            (noted(1, namesake), true),
            (noted(2, MOVED), false),
            (noted(2, namesake), false),
            (record("b", namesake), false),
        ] {
            let (disks, others) = ([disk(1, &[MOVED])], [other]);
            let found = find_disk(&disks, &located(Presence::Absent), &others, None);
            assert_eq!(found == Ok(None), is_accounted_for, "{others:?}: {found:?}");
        }
    }

    #[test]
    fn a_disk_that_has_moved_is_detached_only_if_its_new_path_can_be_noted() {
        let note =
            |file, records: &[VolumeRecord]| Ok(plan(&identity(PATH), &disk(1, &[file]), records)?.note);
        assert_eq!(note(PATH, &[]), Ok(None));
        let moved = Move { uuid: uuid(1), path: identity(MOVED).path };
        assert_eq!(note(MOVED, &[record("a", PATH)]), Ok(Some((moved, vec!["a".into()]))));
        let inline = VolumeRecord { pv: None, ..record("a", PATH) };
        assert_eq!(
            note(MOVED, &[inline]),
            Err(Refusal::MoveCannotBeNoted { path: PATH.into(), file: MOVED.into() })
        );
    }
}
