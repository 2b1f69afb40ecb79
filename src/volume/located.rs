//! A handle, once it has been looked for on the datastores.

use super::handle::DiskName;
use super::identity::Identity;
use super::presence::Presence;
use super::refusal::Refusal;
use super::store::Store;
use crate::error::Error;
use crate::vclib::{CnsVolume, DiskUuid, FirstClassDisk, VolumeId};

/// A handle, and the files that it can mean.
#[derive(Clone, Debug)]
pub struct CandidatePaths {
    pub identity: Identity,
    /// One for each storage of that name, with the path as that storage spells it.
    pub places: Vec<(Store, String)>,
}

/// A VMDK that exists.
#[derive(Clone, Debug, PartialEq)]
pub struct VolumeFile {
    pub store: Store,
    /// From the datastore's root.
    pub path: String,
    /// `None` if the file was only seen in a listing of its folder.
    pub uuid: Option<DiskUuid>,
}

impl VolumeFile {
    /// Tells this file from every other, in all vCenters.
    pub fn url(&self) -> String {
        format!("{}{}", self.store.datastore.url, self.path)
    }

    pub fn full_path(&self) -> String {
        self.store.datastore.path_of(&self.path)
    }
}

#[derive(Clone, Debug)]
pub struct LocatedVolume {
    /// How to recognise its disk on a VM.
    pub identity: Identity,
    /// At the handle's path, or at the one that its PersistentVolume notes. A disk that has moved without such
    /// a note is absent here, and may still be on a VM.
    pub file: Presence<VolumeFile>,
}

impl LocatedVolume {
    pub fn existing_file(&self) -> Result<VolumeFile, Refusal> {
        self.file.clone().known()?.ok_or_else(|| Refusal::NoDisk(self.identity.path.to_string()))
    }
}

/// A First Class Disk that exists, as it was just read.
#[derive(Clone, Debug, PartialEq)]
pub struct LocatedDisk {
    pub identity: Identity,
    pub store: Store,
    pub entry: FirstClassDisk,
    /// A disk lives on when CNS forgets it, and can be read while CNS is down.
    pub cns: Presence<CnsVolume>,
}

impl LocatedDisk {
    pub fn new(
        name: DiskName,
        store: Store,
        entry: FirstClassDisk,
        cns: Presence<CnsVolume>,
    ) -> Result<Self, Error> {
        let identity = Identity::of_chain(name, [&entry.file].into_iter().chain(&entry.parents));
        let identity = identity
            .ok_or_else(|| Error::Unknown(format!("vCenter shows no file for the disk {}", entry.id)))?;
        Ok(Self { identity, store, entry, cns })
    }

    pub fn id(&self) -> &VolumeId {
        &self.entry.id
    }

    pub fn is_registered(&self) -> Result<bool, Refusal> {
        Ok(self.cns.clone().known()?.is_some())
    }

    pub fn policy_id(&self) -> Option<&String> {
        match &self.cns {
            Presence::Present(volume) => volume.policy_id.as_ref(),
            Presence::Absent | Presence::Unknown(_) => None,
        }
    }
}
