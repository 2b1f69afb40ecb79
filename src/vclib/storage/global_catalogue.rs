//! The service that finds a First Class Disk by its id alone, also one that CNS does not know.

use super::first_class::FirstClassDisk;
use super::volume_id::VolumeId;
use crate::vclib::client::{Client, SideService};
use crate::vclib::wire::{Error, FaultKind, MoRef, Result, Xml, unless, version};

/// This service has fewer versions than the vSphere API. These are the ones that we speak, newest first.
const VERSIONS: [&str; 2] = ["7.0.2.0", "6.7.2"];

impl Client {
    /// `None` if no datastore of this vCenter has the disk.
    pub async fn find_first_class(&self, id: &VolumeId) -> Result<Option<FirstClassDisk>> {
        let is_spoken = |it: &&str| version::is_at_least(&self.service.api_version, it);
        let version = VERSIONS.into_iter().find(is_spoken).filter(|_| self.has_first_class_disks());
        let action = &format!("urn:vslm/{}", version.ok_or_else(unsupported)?);
        let vslm =
            SideService { path: "/vslm/sdk", namespace: "urn:vslm", action, takes_cookie_in_envelope: true };
        let find_manager = || async {
            let service = MoRef::new("VslmServiceInstance", "ServiceInstance");
            match self.call_service(vslm, "RetrieveContent", &service, Xml::new()).await {
                Err(Error::Http(404)) => Err(unsupported()),
                content => MoRef::read_child(content?.required("returnval")?, "vStorageObjectManager"),
            }
        };
        let manager = self.learnt.global_catalogue.get_or_try_init(find_manager).await?;
        let reply = self.call_service(vslm, "VslmRetrieveVStorageObject", manager, id.named("id")).await;
        unless(FaultKind::NotFound, reply)?
            .map(|reply| FirstClassDisk::read(reply.required("returnval")?))
            .transpose()
    }
}

fn unsupported() -> Error {
    Error::Unsupported("it cannot search for First Class Disks".into())
}
