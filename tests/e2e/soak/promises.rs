//! What the driver's answers promise, and the verdicts on whether vCenter bears that out.

use std::collections::BTreeSet;

use testbed::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Path,
    /// A CNS disk.
    Disk,
    Share,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Disk => "CNS disk",
            Self::Share => "share",
        }
    }

    pub fn of(handle: &str) -> Self {
        match handle {
            _ if handle.starts_with('[') => Self::Path,
            _ if handle.starts_with("file:") => Self::Share,
            _ => Self::Disk,
        }
    }
}

/// A volume, as Kubernetes has been told that it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Volume {
    pub claim: String,
    pub class: String,
    pub pv: String,
    pub handle: String,
    /// The index of its class's zone. A share may be in either.
    pub zone: usize,
    /// A disk's UUID, which follows it through moves. It is empty for a share.
    pub uuid: String,
    pub mib: u64,
    /// The marker that stands for its data. There is none for a share, nor during a write.
    pub content: Option<String>,
    pub snapshot: Option<Snapshot>,
    /// The one that a pod is using.
    pub attachment: Option<Attachment>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub name: String,
    pub handle: String,
    pub content: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    /// The name of its VolumeAttachment.
    pub name: String,
    pub node: String,
}

impl Volume {
    pub fn kind(&self) -> Kind {
        Kind::of(&self.handle)
    }
}

impl Snapshot {
    pub fn is(&self, found: &FcdSnapshot) -> bool {
        self.handle.split_once('+').is_some_and(|(_, id)| id == found.id)
    }
}

/// What was found to be wrong, if anything.
pub type Verdict = Result<(), String>;

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise()) }
}

/// What the vCenters have. Each disk is shown with its VMs as of one moment.
#[derive(Debug, Default)]
pub struct Storage {
    pub disks: Vec<Fcd>,
    pub cns: Vec<CnsVolume>,
}

impl Storage {
    pub async fn read(vcenters: &[&VCenter]) -> Self {
        let mut storage = Self::default();
        for vcenter in vcenters {
            storage.disks.extend(vcenter.fcds().await);
            storage.cns.extend(vcenter.cns_volumes().await);
        }
        storage
    }

    pub fn disk(&self, volume: &Volume) -> Option<&Fcd> {
        self.disks.iter().find(|disk| disk.uuid == volume.uuid)
    }

    pub fn holders(&self, volume: &Volume) -> &[String] {
        self.disk(volume).map_or(&[], |disk| &disk.attached_to)
    }

    pub fn none_is_attached_twice(&self) -> Verdict {
        let twice = self.disks.iter().find(|disk| disk.attached_to.len() > 1);
        require(twice.is_none(), || format!("a disk is attached twice: {twice:?}"))
    }

    /// Holds at every moment. `live` has the names of the machines that exist.
    pub fn keeps(&self, volume: &Volume, live: &BTreeSet<String>) -> Verdict {
        let bytes = volume.mib * MIB;
        if volume.kind() == Kind::Share {
            let share = self.cns.iter().find(|share| share.id == volume.handle);
            let share = share.ok_or_else(|| format!("a share is lost: {volume:?}"))?;
            return require(share.bytes >= bytes, || format!("a false size: {volume:?} is {share:?}"));
        }
        let disk = self.disk(volume).ok_or_else(|| format!("a disk is lost or unprotected: {volume:?}"))?;
        let check = |holds, fault: &str| require(holds, || format!("{fault}: {volume:?} is {disk:?}"));
        let has_snapshot = |snapshot: &Snapshot| {
            disk.snapshots.iter().any(|it| snapshot.is(it) && Some(&it.content) == snapshot.content.as_ref())
        };
        let home = volume.attachment.as_ref().map(|it| &it.node).filter(|node| live.contains(*node));
        check(disk.keep_after_delete_vm, "a disk would be deleted with its VM")?;
        check(
            volume.content.as_ref().is_none_or(|content| *content == disk.content),
            "a disk has other data",
        )?;
        check(disk.bytes >= bytes, "a false size")?;
        check(volume.snapshot.as_ref().is_none_or(has_snapshot), "a snapshot is lost")?;
        check(home.is_none_or(|node| disk.attached_to.contains(node)), "a pod's disk is not on its VM")
    }

    /// Holds whenever nothing is being done to the volume: there is no more to it than was promised.
    pub fn matches(&self, volume: &Volume, live: &BTreeSet<String>) -> Verdict {
        self.keeps(volume, live)?;
        let Some(disk) = self.disk(volume) else { return Ok(()) };
        let check = |holds, fault: &str| require(holds, || format!("{fault}: {volume:?} is {disk:?}"));
        let is_home = |node: &String| volume.attachment.as_ref().is_some_and(|it| it.node == *node);
        check(disk.bytes == volume.mib * MIB, "a false size")?;
        check(disk.snapshots.len() == volume.snapshot.iter().len(), "a snapshot is leaked")?;
        check(
            disk.attached_to.iter().all(|node| is_home(node) || !live.contains(node)),
            "a disk is on a VM that has no VolumeAttachment for it",
        )
    }

    pub fn lacks(&self, volume: &Volume) -> Verdict {
        let is_left = self.disk(volume).is_some() || self.cns.iter().any(|it| it.id == volume.handle);
        require(!is_left, || format!("a false \"deleted\": {volume:?} is still there"))
    }

    /// `files` are all VMDKs, since one that a creation has left half done is in no catalogue.
    pub fn has_only(&self, volumes: &[Volume], files: &[DiskFile]) -> Verdict {
        let disks = Vec::from_iter(volumes.iter().filter_map(|volume| self.disk(volume)));
        let is_boot_disk = |file: &DiskFile| file.path.starts_with("[LocalDS_");
        let is_owned =
            |path: &String| disks.iter().any(|disk| disk.path == *path || disk.parents.contains(path));
        let file = files.iter().find(|file| !is_boot_disk(file) && !is_owned(&file.path));
        require(file.is_none(), || format!("a disk is leaked: {file:?}"))?;
        let entry = self.cns.iter().find(|entry| !self.is_among(volumes, &entry.id));
        require(entry.is_none(), || format!("a CNS volume is leaked: {entry:?}"))
    }

    /// Whether one of the volumes has this id in CNS.
    pub fn is_among(&self, volumes: &[Volume], id: &str) -> bool {
        volumes
            .iter()
            .any(|volume| volume.handle == id || self.disk(volume).is_some_and(|disk| disk.id == id))
    }
}

#[tokio::test]
async fn each_verdict_turns_when_the_bed_breaks_its_promise() {
    let vcenter = &VCenter::start().await;
    let blue = vcenter.create_datastore("blue".into()).await;
    let vms = vcenter.create_vms(["a", "b"].map(|name| VmSpec::named(name).power(Power::PoweredOff))).await;
    let live = &BTreeSet::from(["a".into(), "b".into()]);
    let Fcd { id, uuid, path, .. } = vcenter.create_fcd("data", &blue, GIB).await;
    let sound = Volume { handle: id.clone(), uuid, mib: 1024, content: Some("".into()), ..Volume::default() };
    let verdict = async |volume: &Volume| {
        let (storage, files) = (Storage::read(&[vcenter]).await, vcenter.disk_files().await);
        storage.none_is_attached_twice()?;
        storage.matches(volume, live)?;
        storage.has_only(std::slice::from_ref(volume), &files)
    };
    let assert_finds = async |fault: &str, volume: &Volume| {
        let found = verdict(volume).await.unwrap_err();
        assert!(found.starts_with(fault), "{found}");
    };
    assert_eq!(verdict(&sound).await, Ok(()));

    let attachment = Some(Attachment { name: "pod".into(), node: "a".into() });
    let snapshot = Some(Snapshot { name: "nightly".into(), handle: format!("{id}+1"), content: None });
    assert_finds("a pod's disk is not on its VM", &Volume { attachment, ..sound.clone() }).await;
    assert_finds("a snapshot is lost", &Volume { snapshot, ..sound.clone() }).await;
    assert_finds("a false size", &Volume { mib: 1025, ..sound.clone() }).await;
    assert_finds("a share is lost", &Volume { handle: format!("file:{id}"), ..sound.clone() }).await;
    assert!(Storage::read(&[vcenter]).await.lacks(&sound).is_err());

    // Each of these is found ahead of those before it.
    let stray = vcenter.create_cns_volume(CnsVolumeSpec::block("stray", &blue)).await;
    vcenter.delete_fcd(&stray.id).await;
    assert_finds("a CNS volume is leaked", &sound).await;
    let plain = vcenter.create_disk("[blue] kubevols/plain.vmdk", GIB).await;
    assert_finds("a disk is leaked", &sound).await;
    let unprotected = Volume { uuid: vcenter.register_fcd(&plain.path).await.uuid, ..sound.clone() };
    assert_finds("a disk would be deleted with its VM", &unprotected).await;
    vcenter.attach(&vms[0], &path, DiskMode::Persistent).await;
    assert_finds("a disk is on a VM that has no VolumeAttachment", &sound).await;
    vcenter.attach(&vms[1], &path, DiskMode::Persistent).await;
    assert_finds("a disk is attached twice", &sound).await;
    vcenter.detach(&vms[1], &path).await;
    vcenter.create_fcd_snapshot(&id, "stray").await;
    assert_finds("a snapshot is leaked", &sound).await;
    vcenter.write_content(&id, "other").await;
    assert_finds("a disk has other data", &sound).await;
    vcenter.delete_fcd(&id).await;
    assert_finds("a disk is lost", &sound).await;
}
