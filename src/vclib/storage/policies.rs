//! Storage policies, which a service of its own serves under the vSphere login.

use std::collections::HashMap;

use super::volume_id::VolumeId;
use crate::vclib::client::{Client, SideService};
use crate::vclib::wire::{Element, Error, Fault, MoRef, Result, Xml};

const PBM: SideService<'_> =
    SideService { path: "/pbm", namespace: "urn:pbm", action: "urn:pbm/6.5", takes_cookie_in_envelope: true };

/// One vCenter's policies.
#[derive(Clone, Debug, Default)]
pub struct Policies {
    /// From name to id.
    pub ids: HashMap<String, String>,
    /// A standalone ESXi host has neither this nor any policy.
    solver: Option<MoRef>,
}

impl Client {
    pub async fn policies(&self) -> Result<Policies> {
        if !self.service.is_vcenter {
            return Ok(Policies::default());
        }
        let service = MoRef::new("PbmServiceInstance", "ServiceInstance");
        let content = self.call_pbm("PbmRetrieveServiceContent", &service, Xml::new()).await?;
        let content = content.required("returnval")?;
        let manager = MoRef::read_child(content, "profileManager")?;

        let storage = Xml::new().nest("resourceType", Xml::new().text("resourceType", "STORAGE"));
        let listed = self
            .call_pbm("PbmQueryProfile", &manager, storage.text("profileCategory", "REQUIREMENT"))
            .await?;
        let listed = Vec::from_iter(listed.all("returnval").filter_map(|id| id.text_of("uniqueId")));
        let mut ids = HashMap::new();
        if !listed.is_empty() {
            let wanted = Xml::new().each(listed, |xml, id| xml.nest("profileIds", unique_id(id)));
            let profiles = self.call_pbm("PbmRetrieveContent", &manager, wanted).await?;
            ids.extend(profiles.all("returnval").filter_map(|profile| {
                Some((
                    profile.text_of("name")?.to_owned(),
                    profile.child("profileId")?.text_of("uniqueId")?.to_owned(),
                ))
            }));
        }
        Ok(Policies { ids, solver: Some(MoRef::read_child(content, "placementSolver")?) })
    }

    /// For each datastore, in order, whether it satisfies the policy, or why not.
    pub async fn check_policy(
        &self,
        policies: &Policies,
        id: &str,
        datastores: &[MoRef],
    ) -> Result<Vec<Result<(), String>>> {
        let hub =
            |datastore: &MoRef| Xml::new().text("hubType", datastore.kind()).text("hubId", datastore.value());
        let arguments =
            Xml::new().each(datastores, |xml, datastore| xml.nest("hubsToSearch", hub(datastore))).typed(
                "placementSubjectRequirement",
                "PbmPlacementCapabilityProfileRequirement",
                Xml::new().nest("profileId", unique_id(id)),
            );
        let solver = policies.solver.as_ref().ok_or_else(|| Error::malformed("it has no policy service"))?;
        let reply = self.call_pbm("PbmCheckRequirements", solver, arguments).await?;
        // The reply may also judge datastores that were not asked about.
        let verdict = |datastore: &MoRef| {
            let is_about = |result: &&Element| {
                result.child("hub").and_then(|hub| hub.text_of("hubId")) == Some(datastore.value())
            };
            match reply.all("returnval").find(is_about).map(|result| result.child("error")) {
                Some(None) => Ok(()),
                Some(Some(error)) => Err(Fault::from_localized(error).to_string()),
                None => Err("vCenter gave no verdict".into()),
            }
        };
        Ok(datastores.iter().map(verdict).collect())
    }

    /// The id of the policy that a First Class Disk has.
    pub async fn policy_of(&self, disk: &VolumeId) -> Result<Option<String>> {
        let service = MoRef::new("PbmServiceInstance", "ServiceInstance");
        let content = self.call_pbm("PbmRetrieveServiceContent", &service, Xml::new()).await?;
        let manager = MoRef::read_child(content.required("returnval")?, "profileManager")?;
        let entity =
            Xml::new().nest("entity", Xml::new().text("objectType", "virtualDiskUUID").text("key", disk));
        let reply = self.call_pbm("PbmQueryAssociatedProfile", &manager, entity).await?;
        Ok(reply.child("returnval").and_then(|id| id.text_of("uniqueId")).map(str::to_owned))
    }

    async fn call_pbm(&self, method: &'static str, this: &MoRef, arguments: Xml) -> Result<Element> {
        self.call_service(PBM, method, this, arguments).await
    }
}

fn unique_id(id: &str) -> Xml {
    Xml::new().text("uniqueId", id)
}
