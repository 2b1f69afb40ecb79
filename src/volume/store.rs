//! A datastore, together with the vCenter that shows it.

use std::fmt;
use std::sync::Arc;

use super::path::DatastoreName;
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::vclib::{Datastore, unescape};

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

    /// vSphere escapes `%`, `/` and `\` in names, and people write them as its client shows them. Both count.
    pub fn is_called(&self, name: &DatastoreName) -> bool {
        let own = Vec::from_iter(
            self.datastore.parents.iter().chain([&self.datastore.name]).map(|it| unescape(it)),
        );
        let written = name.to_string();
        let spellings = [unescape(&written), written];
        (0..own.len()).any(|start| spellings.contains(&own[start..].join("/")))
    }

    /// Whether the datastore cluster or folder that it is in has that name.
    pub fn is_inside(&self, name: &DatastoreName) -> bool {
        self.datastore.parents.last().is_some_and(|parent| unescape(parent) == unescape(&name.name))
    }

    /// Storage that several datacenters or vCenters show has one URL in all of them.
    pub fn is_same_storage(&self, other: &Self) -> bool {
        self.datastore.url == other.datastore.url
    }

    pub fn has_url(&self, url: &str) -> bool {
        self.datastore.url.trim_end_matches('/') == url.trim_end_matches('/')
    }

    /// Whether the host has it mounted, even if it cannot reach it at present.
    pub fn is_known_to(&self, host: &ObjectId) -> bool {
        self.vcenter == host.vcenter && self.datastore.hosts.contains_key(&host.reference)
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

/// A vCenter that has not listed its datastores.
#[derive(Clone, Debug, PartialEq)]
pub struct UnreadVCenter {
    pub name: Arc<str>,
    pub error: Error,
    /// The datastores that it last listed stand in for it, as inaccessible ones.
    pub is_remembered: bool,
}
