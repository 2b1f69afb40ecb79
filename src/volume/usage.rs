//! How the cluster uses its volumes: the little that vCenter shows of PersistentVolumes, claims and pods.

use std::collections::{BTreeMap, HashMap};

use super::handle::VolumeHandle;
use crate::vclib::{EntityKind, EntityName, VolumeId};

type Labels = BTreeMap<String, String>;

/// A namespace, which is empty for a PersistentVolume, and a name.
pub type ObjectName = (String, String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PvFacts {
    pub driver: String,
    pub handle: VolumeHandle,
    pub labels: Labels,
    /// The claim that it is bound to or reserved for.
    pub claim: Option<ObjectName>,
    /// It is released or being deleted, so its disk may be gone for good reason.
    pub is_retired: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimFacts {
    pub labels: Labels,
    /// `None` until it is bound.
    pub volume: Option<String>,
}

/// A running pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodFacts {
    pub claims: Vec<String>,
}

/// The objects of one kind that matter.
#[derive(Debug, Default, PartialEq, Eq)]
pub enum Watched<T> {
    #[default]
    Pending,
    Unreadable,
    Listed(BTreeMap<ObjectName, T>),
}

impl<T> Watched<T> {
    pub fn listed(&self) -> Option<&BTreeMap<ObjectName, T>> {
        match self {
            Self::Listed(objects) => Some(objects),
            Self::Pending | Self::Unreadable => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Usage {
    pub volumes: Watched<PvFacts>,
    pub claims: Watched<ClaimFacts>,
    pub pods: Watched<PodFacts>,
}

/// What CNS should show for one volume. The default is for a volume that has no PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    pub entities: BTreeMap<EntityName, WantedEntity>,
    /// A PersistentVolume that is not retired names it, so CNS should know it.
    pub is_in_service: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WantedEntity {
    pub labels: Labels,
    pub refers_to: Vec<EntityName>,
}

impl Usage {
    /// The kinds of entity that can be judged. `None` until each watch has listed or failed, and while the
    /// PersistentVolumes are not known.
    pub fn known_kinds(&self) -> Option<&'static [EntityKind]> {
        use EntityKind::{Claim, PersistentVolume, Pod};
        self.volumes.listed()?;
        match (&self.claims, &self.pods) {
            (Watched::Pending, _) | (_, Watched::Pending) => None,
            (Watched::Unreadable, _) => Some(&[PersistentVolume]),
            (Watched::Listed(_), Watched::Unreadable) => Some(&[PersistentVolume, Claim]),
            (Watched::Listed(_), Watched::Listed(_)) => Some(&[PersistentVolume, Claim, Pod]),
        }
    }

    pub fn persistent_volumes(&self) -> impl Iterator<Item = (&String, &PvFacts)> {
        self.volumes.listed().into_iter().flatten().map(|((_, name), pv)| (name, pv))
    }

    /// For each volume of `driver` that has an id. Entities are keyed by name, so of several PersistentVolumes on one
    /// share all stay.
    pub fn wanted(
        &self,
        driver: &str,
        id_of: impl Fn(&VolumeHandle) -> Option<VolumeId>,
    ) -> BTreeMap<VolumeId, Wanted> {
        let mut users: HashMap<(&str, &str), Vec<&ObjectName>> = HashMap::new();
        for (name, pod) in self.pods.listed().into_iter().flatten() {
            pod.claims.iter().for_each(|claim| users.entry((&name.0, claim)).or_default().push(name));
        }
        let mut all = BTreeMap::<_, Wanted>::new();
        for (name, pv) in self.persistent_volumes().filter(|(_, pv)| pv.driver == driver) {
            let Some(id) = id_of(&pv.handle) else { continue };
            let wanted = all.entry(id).or_default();
            wanted.is_in_service |= !pv.is_retired;
            let pv_name =
                EntityName { kind: EntityKind::PersistentVolume, namespace: None, name: name.clone() };
            wanted.entities.entry(pv_name.clone()).or_default().labels.clone_from(&pv.labels);

            let claim = pv.claim.as_ref().and_then(|claim| self.claims.listed()?.get_key_value(claim));
            let is_ours = |claim: &ClaimFacts| claim.volume.as_ref().is_none_or(|bound| bound == name);
            let Some((key, claim)) = claim.filter(|(_, claim)| is_ours(claim)) else { continue };
            let claim_name = namespaced(EntityKind::Claim, key);
            let entity = WantedEntity { labels: claim.labels.clone(), refers_to: vec![pv_name] };
            wanted.entities.insert(claim_name.clone(), entity);
            for pod in users.get(&(key.0.as_str(), key.1.as_str())).into_iter().flatten() {
                let entity = wanted.entities.entry(namespaced(EntityKind::Pod, pod)).or_default();
                entity.refers_to.push(claim_name.clone());
            }
        }
        all
    }
}

fn namespaced(kind: EntityKind, (namespace, name): &ObjectName) -> EntityName {
    EntityName { kind, namespace: Some(namespace.clone()), name: name.clone() }
}
