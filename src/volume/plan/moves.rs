//! Decides where a disk has gone that Storage vMotion has renamed.

use super::detach::base_file;
use crate::node::snapshot::NodeSnapshot;
use crate::volume::holder::DisksByVm;
use crate::volume::identity::Identity;
use crate::volume::located::VolumeFile;
use crate::volume::naming::maker_of;
use crate::volume::path::DiskPath;
use crate::volume::record::{Move, VolumeRecord};
use crate::volume::refusal::Refusal;

/// Where the disk with the UUID of the record's VolumeAttachment is, on the Node that this names.
///
/// This shows a move that happened while no replica was watching.
pub fn attached_file(record: &VolumeRecord, nodes: &NodeSnapshot, watched: &DisksByVm) -> Option<Move> {
    record.attachments.iter().find_map(|attachment| {
        let uuid = attachment.disk_uuid.as_ref()?;
        let seen = watched.get(nodes.named(&attachment.node)?.vm_id()?).filter(|seen| seen.is_verified)?;
        let disk = seen.disks.iter().find(|disk| disk.uuid.as_ref() == Some(uuid))?;
        Some(Move { uuid: uuid.clone(), path: base_file(disk)? })
    })
}

/// The move of the record's disk among those that the watch has shown. Paths are reused, so the UUID must agree.
pub fn seen_move<'a>(
    record: &VolumeRecord,
    volume: &Identity,
    seen: &'a [(DiskPath, Move)],
) -> Option<&'a Move> {
    let mut own = seen.iter().filter(|(_, to)| record.disk_uuid().is_none_or(|uuid| *uuid == to.uuid));
    let noted = record.moved_to.as_ref().map(|moved| &moved.path);
    let from_noted = own.clone().find(|(from, _)| noted == Some(from));
    from_noted.or_else(|| own.find(|(from, _)| volume.has_path(from))).map(|(_, to)| to)
}

/// Whether the record's PV should note that its disk is at `now`.
pub fn needs_note(record: &VolumeRecord, volume: &Identity, now: &Move, records: &[VolumeRecord]) -> bool {
    let is_home = volume.has_path(&now.path);
    record.moved_to.as_ref().map_or(!is_home, |noted| noted != now)
        && (is_home || !is_named(&now.path, records))
}

/// A copy has its original's UUID, so a file that is some volume's handle is never where another has gone.
fn is_named(file: &DiskPath, records: &[VolumeRecord]) -> bool {
    records.iter().filter_map(|record| record.handle.as_path()).any(|handle| handle.is_spelt_like(file))
}

/// Picks the volume's disk among the files that are registered under its name. `None` means that it is gone.
pub fn among_namesakes(
    volume: &Identity,
    mut files: Vec<VolumeFile>,
    records: &[VolumeRecord],
) -> Result<Option<VolumeFile>, Refusal> {
    files.retain(|file| DiskPath::parse(&file.full_path()).is_ok_and(|path| !is_named(&path, records)));
    files.retain(|file| volume.moved_uuid.is_none() || file.uuid == volume.moved_uuid);
    let is_proven = volume.moved_uuid.is_some() || maker_of(volume.path.file_name()).is_some();
    match files.len() {
        0 => Ok(None),
        1 if is_proven => Ok(files.pop()),
        _ => Err(Refusal::MayBeElsewhere {
            path: volume.path.to_string(),
            files: files.iter().map(VolumeFile::full_path).collect(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::fixtures::*;

    const MOVED: &str = "[ds] wrk-1/wrk-1_1.vmdk";

    #[test]
    fn a_note_is_written_once_for_each_place_and_never_for_another_volumes_file() {
        let at = |path| Move { uuid: uuid(1), path: identity(path).path };
        for (noted, now, others, expected) in [
            (None, PATH, &[][..], false),
            (None, MOVED, &[], true),
            (Some(MOVED), MOVED, &[], false),
            (Some(MOVED), PATH, &[], true),
            (None, MOVED, &[record("b", MOVED)], false),
        ] {
            let own = VolumeRecord { moved_to: noted.map(at), ..record("a", PATH) };
            assert_eq!(needs_note(&own, &identity(PATH), &at(now), others), expected, "{noted:?} {now}");
        }
    }

    #[test]
    fn another_disks_move_from_the_same_path_is_not_this_volumes() {
        let own = VolumeRecord {
            moved_to: Some(Move { uuid: uuid(1), path: identity(MOVED).path }),
            ..record("a", PATH)
        };
        for (number, expected) in [(1, true), (2, false)] {
            let seen =
                [(identity(MOVED).path, Move { uuid: uuid(number), path: identity("[red] x.vmdk").path })];
            assert_eq!(seen_move(&own, &identity(PATH), &seen).is_some(), expected);
        }
    }

    #[test]
    fn a_namesake_is_the_volume_only_by_its_uuid_or_by_a_name_that_no_other_disk_has() {
        let found = VolumeFile { path: "wrk-1/wrk-1_1.vmdk".into(), ..file() };
        let provisioned = "[ds] kubevols/c1-dynamic-pvc-1.vmdk";
        for (path, known, count, records, expected) in [
            (PATH, Some(1), 1, &[][..], Ok(true)),
            (PATH, Some(2), 1, &[], Ok(false)),
            (PATH, None, 0, &[], Ok(false)),
            (PATH, None, 1, &[], Err(())),
            (PATH, None, 1, &[record("b", MOVED)], Ok(false)),
            (provisioned, None, 1, &[], Ok(true)),
            (provisioned, None, 2, &[], Err(())),
        ] {
            let volume = Identity { moved_uuid: known.map(uuid), ..identity(path) };
            let picked = among_namesakes(&volume, vec![found.clone(); count], records);
            assert_eq!(picked.map(|file| file.is_some()).map_err(drop), expected, "{path} {known:?} {count}");
        }
    }
}
