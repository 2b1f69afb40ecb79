//! A datastore, together with the vCenter that shows it.

use std::fmt;
use std::sync::Arc;

use super::path::DatastoreName;
use crate::node::identity::ObjectId;
use crate::vclib::Datastore;

/// A datastore as one datacenter of one vCenter sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    pub vcenter: Arc<str>,
    pub datastore: Arc<Datastore>,
}

impl Store {
    pub fn id(&self) -> ObjectId {
        ObjectId { vcenter: self.vcenter.clone(), reference: self.datastore.reference.clone() }
    }

    pub fn is_called(&self, name: &DatastoreName) -> bool {
        self.datastore.name == name.name && self.datastore.parents.ends_with(&name.parents)
    }

    pub fn is_usable_from(&self, host: &ObjectId) -> bool {
        self.vcenter == host.vcenter && self.datastore.hosts.get(&host.reference) == Some(&true)
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}/{}", self.datastore.name, self.vcenter, self.datastore.datacenter.path())
    }
}
