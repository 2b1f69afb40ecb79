//! Follows the references between inventory objects, and tells whether an object still exists.

use std::collections::{BTreeSet, HashSet};

use super::located::Datacenter;
use super::tree::{ENTITY_PATHS, Entity};
use crate::vclib::client::Client;
use crate::vclib::property::{Query, step};
use crate::vclib::wire::{Error, FaultKind, MoRef, Result, unless};

impl Client {
    /// The VMs directly in a folder, with their names.
    pub async fn vms_in(&self, folder: &MoRef) -> Result<Vec<(MoRef, String)>> {
        let query =
            Query::of(MoRef::VM, ENTITY_PATHS).reaching([folder], &step("Folder", "childEntity")).strict();
        let vms = self.retrieve(query).await?;
        Ok(vms.iter().map(|vm| (vm.reference.clone(), Entity::read(vm).name)).collect())
    }

    pub async fn vm_folder(&self, datacenter: &Datacenter) -> Result<MoRef> {
        self.link(&datacenter.reference, "vmFolder").await
    }

    /// The object that one property refers to.
    pub async fn link(&self, object: &MoRef, path: &str) -> Result<MoRef> {
        let read = self.retrieve(Query::of(object.kind(), &[path]).objects([object]).strict()).await?;
        match read.first().map(|read| (read.link(path), &read.fault)) {
            Some((Some(link), _)) => Ok(link),
            Some((None, Some(fault))) => Err(fault.clone().into()),
            _ => Err(Error::Inventory(format!("{} {object} has no {path}", object.kind()))),
        }
    }

    /// The clusters that these hosts are in. A host that stands alone or is hidden adds none.
    pub async fn clusters_of(&self, hosts: impl ExactSizeIterator<Item = &MoRef>) -> Result<BTreeSet<MoRef>> {
        if hosts.len() == 0 {
            return Ok(BTreeSet::new());
        }
        let hosts = self.retrieve(Query::of(MoRef::HOST, &["parent"]).objects(hosts)).await?;
        let parents = hosts.iter().filter_map(|host| host.link("parent"));
        Ok(parents.filter(|parent| parent.kind() == "ClusterComputeResource").collect())
    }

    /// Those of the objects that are gone, or that the account may not see.
    pub async fn unreadable(&self, objects: &[MoRef]) -> Result<Vec<MoRef>> {
        let read = self.retrieve(Query::of("ManagedEntity", &["name"]).objects(objects)).await?;
        let readable: HashSet<_> =
            read.iter().filter(|it| it.fault.is_none()).map(|it| &it.reference).collect();
        Ok(objects.iter().filter(|object| !readable.contains(object)).cloned().collect())
    }

    /// Those of the objects that cannot be read, though they are not gone.
    pub async fn withheld(&self, objects: &[MoRef]) -> Result<Vec<MoRef>> {
        let mut withheld = Vec::new();
        for object in self.unreadable(objects).await? {
            if unless(FaultKind::NoPermission, self.is_gone(&object).await)? != Some(true) {
                withheld.push(object);
            }
        }
        Ok(withheld)
    }

    /// Only `ManagedObjectNotFound` shows that an object is gone.
    pub async fn is_gone(&self, object: &MoRef) -> Result<bool> {
        let read = self.retrieve(Query::of(object.kind(), &["name"]).objects([object]).strict()).await;
        let fault = read.and_then(|objects| match objects.into_iter().find_map(|object| object.fault) {
            Some(fault) => Err(Error::from(fault)),
            None => Ok(()),
        });
        match fault {
            Err(error) if error.is(FaultKind::ManagedObjectNotFound) => Ok(true),
            other => other.map(|()| false),
        }
    }
}
