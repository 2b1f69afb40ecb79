//! Datastores: which there are, who mounts them, and how full they are.

use std::collections::HashMap;

use crate::vclib::client::Client;
use crate::vclib::inventory::{Datacenter, ENTITY_PATHS, Entity, Tree};
use crate::vclib::property::{Object, Query, ancestors, step_then};
use crate::vclib::wire::{Element, Error, FaultKind, MoRef, Result};

const PATHS: &[&str] =
    &["summary", "host", "browser", "customValue", "capability.topLevelDirectoryCreateSupported"];
/// VMware's tools give a custom attribute this value. The attribute's name plays no part.
const SUSPENSION_MARK: &str = "cns.vmware.com/datastoreSuspended";

/// A datastore as one datacenter sees it. Another may see the same storage under another name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Datastore {
    pub reference: MoRef,
    pub datacenter: Datacenter,
    /// As it goes between a path's brackets.
    pub name: String,
    /// The folders and the datastore cluster above it, outermost first.
    pub parents: Vec<String>,
    /// Identifies the storage, across datacenters and vCenters.
    pub url: String,
    pub is_vsan: bool,
    /// On vSAN and vVols a top-level folder is an object with a UUID, and its name is only an alias.
    pub has_namespaces: bool,
    pub is_accessible: bool,
    pub is_in_maintenance: bool,
    /// An administrator has closed it to new CNS volumes.
    pub is_suspended: bool,
    pub free_bytes: u64,
    pub capacity_bytes: u64,
    /// Each host that has it, and whether that host can write to it now.
    pub hosts: HashMap<MoRef, bool>,
    pub browser: Option<MoRef>,
}

impl Datastore {
    fn read(object: &Object, datacenter: &Datacenter, tree: &Tree) -> Result<Self> {
        // One that cannot be read counts as inaccessible, so that it stops only the work that needs it.
        let unreadable = Element::default();
        let summary = match (object.get("summary"), &object.fault) {
            (_, Some(_)) => &unreadable,
            (summary, None) => summary.ok_or_else(|| Error::malformed("a datastore has no summary"))?,
        };
        let is_vsan = summary.text_of("type").is_some_and(|kind| kind.eq_ignore_ascii_case("vsan"));
        let mut parents = tree.path(&object.reference);
        parents.pop();
        Ok(Self {
            reference: object.reference.clone(),
            datacenter: datacenter.clone(),
            name: summary.text_of("name").or(object.text("name")).unwrap_or_default().to_owned(),
            parents,
            // An inaccessible datastore may have lost its URL, and must not pass for another that has.
            url: summary.text_of("url").map_or_else(|| object.reference.to_string(), str::to_owned),
            is_vsan,
            has_namespaces: is_vsan
                || object.text("capability.topLevelDirectoryCreateSupported") == Some("false"),
            is_accessible: summary.child("accessible").is_some_and(Element::is_true),
            is_in_maintenance: summary.text_of("maintenanceMode").is_some_and(|mode| mode != "normal"),
            is_suspended: object.get("customValue").is_some_and(|attributes| {
                attributes.children.iter().any(|it| it.text_of("value") == Some(SUSPENSION_MARK))
            }),
            free_bytes: summary.child("freeSpace").and_then(Element::value).unwrap_or_default(),
            capacity_bytes: summary.child("capacity").and_then(Element::value).unwrap_or_default(),
            hosts: object
                .get("host")
                .iter()
                .flat_map(|mounts| &mounts.children)
                .map(mount)
                .collect::<Result<_>>()?,
            browser: object.link("browser"),
        })
    }
}

fn mount(mount: &Element) -> Result<(MoRef, bool)> {
    let info = mount.required("mountInfo")?;
    let holds = |flag| info.child(flag).is_none_or(Element::is_true);
    let is_usable = holds("mounted") && holds("accessible") && info.text_of("accessMode") != Some("readOnly");
    Ok((MoRef::read_child(mount, "key")?, is_usable))
}

impl Client {
    /// Every datastore of these datacenters, in one request.
    pub async fn datastores(&self, datacenters: &[Datacenter]) -> Result<Vec<Datastore>> {
        if datacenters.is_empty() {
            return Ok(Vec::new());
        }
        let query = Query::of("Datastore", PATHS)
            .and(MoRef::DATACENTER, &["datastore"])
            .and("ManagedEntity", ENTITY_PATHS);
        let steps = step_then(MoRef::DATACENTER, "datastore", ancestors());
        let objects = self
            .retrieve(query.reaching(datacenters.iter().map(|it| &it.reference), &steps).strict())
            .await?;
        let mut tree = Tree::default();
        objects.iter().for_each(|object| tree.insert(object.reference.clone(), Entity::read(object)));
        let objects: HashMap<&MoRef, &Object> =
            objects.iter().map(|object| (&object.reference, object)).collect();

        let mut datastores = Vec::new();
        for datacenter in datacenters {
            let listing = objects.get(&datacenter.reference).filter(|object| object.fault.is_none());
            let listing = listing.ok_or_else(|| {
                Error::Inventory(format!("datacenter {} cannot be read", datacenter.path()))
            })?;
            for member in listing.get("datastore").iter().flat_map(|members| &members.children) {
                let object = objects.get(&MoRef::read(member)?);
                // Without a role on a datastore it is not ours to use. No answer rests on its absence.
                let readable = object.filter(|it| {
                    !it.fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::NoPermission)
                });
                datastores
                    .extend(readable.map(|object| Datastore::read(object, datacenter, &tree)).transpose()?);
            }
        }
        Ok(datastores)
    }
}
