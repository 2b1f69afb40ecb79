//! A path handle, once it has been looked for on the datastores.

use super::identity::Identity;
use super::presence::Presence;
use super::refusal::Refusal;
use super::store::Store;
use crate::vclib::DiskUuid;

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
