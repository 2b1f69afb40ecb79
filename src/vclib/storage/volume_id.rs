//! The id by which vCenter knows a volume, wherever it is.

use std::fmt;

use super::datastore::Datastore;
use crate::vclib::wire::{Element, Result, Xml};

/// A First Class Disk's id, or `file:` and a file share's. vCenter writes them in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VolumeId(Box<str>);

impl VolumeId {
    pub fn new(id: &str) -> Self {
        Self(id.trim().to_ascii_lowercase().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(in crate::vclib) fn read(parent: &Element, field: &str) -> Result<Self> {
        Ok(Self::new(&parent.required(field)?.required("id")?.text))
    }

    pub(super) fn named(&self, field: &'static str) -> Xml {
        wrapped_id(field, &self.0)
    }

    /// The two arguments by which the catalogue's calls name a disk.
    pub(super) fn on(&self, datastore: &Datastore) -> Xml {
        self.named("id").reference("datastore", &datastore.reference)
    }
}

impl fmt::Display for VolumeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The ids of volumes and snapshots travel inside an element of their own.
pub fn wrapped_id(field: &'static str, id: &str) -> Xml {
    Xml::new().nest(field, Xml::new().text("id", id))
}
