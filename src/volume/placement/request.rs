//! What a new disk asks of its datastore.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::selector::{RequiredZones, SegmentKeys, ZoneSelector};
use crate::config::Config;
use crate::node::identity::ObjectId;
use crate::node::topology::Segment;
use crate::volume::parameters::Parameters;
use crate::volume::path::DatastoreName;
use crate::volume::store::Store;

#[derive(Clone)]
pub struct PlacementRequest<'a> {
    pub parameters: &'a Parameters,
    pub default_datastore: Option<DatastoreName>,
    /// The URLs of the datastores to choose among, if the class names several or a datastore cluster.
    pub members: Option<BTreeSet<String>>,
    /// The URLs of the datastores that the config closes to new volumes.
    pub excluded: BTreeSet<String>,
    /// The config's datastores for a migrated class, one for each vCenter that names any.
    pub migration_urls: Vec<String>,
    /// One is enough, and the first is best. Empty means every Node.
    pub alternatives: Vec<RequiredZones>,
    pub keys: SegmentKeys,
    pub bytes: u64,
    /// By URL, whether a datastore satisfies the named policy, or why not.
    pub verdicts: BTreeMap<String, Result<(), String>>,
    /// By URL, the datastores that refuse the account or cannot be asked at present, each with the reason.
    pub unusable: BTreeMap<String, String>,
    /// The datastore that an earlier try chose. Its request may still arrive, so a retry goes there too if it can.
    pub earlier_choice: Option<&'a str>,
    /// `None` for a path volume.
    pub cns: Option<CnsRules>,
}

/// How administrators steer CNS volumes. These bear on the choice alone, and never on a volume that exists.
#[derive(Clone, Debug, Default)]
pub struct CnsRules {
    /// The datastores on which the account lacks a privilege, each with those that it lacks.
    pub fenced: HashMap<ObjectId, Vec<&'static str>>,
    /// By URL, the zones or other topology values that prefer a datastore.
    pub preferred: HashMap<String, BTreeSet<String>>,
    /// Each host that the tags put in a full segment, whether or not it runs a Node.
    pub hosts: Vec<(ObjectId, Segment)>,
}

impl<'a> PlacementRequest<'a> {
    /// For any datastore that every Node reaches.
    pub fn new(parameters: &'a Parameters, bytes: u64) -> Self {
        Self {
            parameters,
            default_datastore: None,
            members: None,
            excluded: BTreeSet::new(),
            migration_urls: Vec::new(),
            alternatives: Vec::new(),
            keys: SegmentKeys::None,
            bytes,
            verdicts: BTreeMap::new(),
            unusable: BTreeMap::new(),
            earlier_choice: None,
            cns: None,
        }
    }

    /// As [`Self::new`], under the config's default datastore and its exclusions.
    pub fn configured(parameters: &'a Parameters, bytes: u64, config: &Config, stores: &[Store]) -> Self {
        let excluded =
            config.storage.excluded_datastores.iter().filter_map(|name| DatastoreName::parse(name));
        let excluded = BTreeSet::from_iter(excluded.flat_map(|name| urls_meant(&name, stores)));
        // Retiring the default datastore must not stop every class that names none.
        let is_open = |name: &DatastoreName| {
            let urls = urls_meant(name, stores);
            urls.is_empty() || !urls.is_subset(&excluded)
        };
        let default_datastore =
            config.storage.default_datastore.as_deref().and_then(DatastoreName::parse).filter(is_open);
        Self { default_datastore, excluded, ..Self::new(parameters, bytes) }
    }

    /// Call this last, since whether the default datastore counts depends on the other fields.
    pub fn with_members(self, stores: &[Store]) -> Self {
        let is_cluster = |name: &&DatastoreName| !stores.iter().any(|store| store.is_called(name));
        let names = Vec::from_iter(self.parameters.datastores.iter().chain(self.named().filter(is_cluster)));
        let members = names.iter().flat_map(|name| urls_meant(name, stores)).collect();
        Self { members: (!names.is_empty()).then_some(members), ..self }
    }

    /// The default is binding only where nothing else guides the choice.
    pub fn named(&self) -> Option<&DatastoreName> {
        let Parameters { datastore, datastores, policy, .. } = self.parameters;
        let is_unguided = datastores.is_empty()
            && self.urls().is_empty()
            && policy.is_none()
            && self.alternatives.is_empty();
        datastore.as_ref().or(self.default_datastore.as_ref().filter(|_| is_unguided))
    }

    /// With zones the default is only preferred, since it need not reach them all. A class that names several
    /// datastores wants its volumes spread over them, so there it is not preferred.
    pub(super) fn is_default(&self, store: &Store) -> bool {
        self.parameters.policy.is_none()
            && self.members.is_none()
            && self
                .default_datastore
                .as_ref()
                .is_some_and(|name| store.is_called(name) || store.is_inside(name))
    }

    /// The datastore must have one of these URLs, if there are any.
    pub(super) fn urls(&self) -> &[String] {
        match self.parameters {
            Parameters { is_migrated: true, datastore: None, datastore_url: None, datastores, .. }
                if datastores.is_empty() =>
            {
                &self.migration_urls
            }
            Parameters { datastore_url, .. } => datastore_url.as_slice(),
        }
    }

    /// Whether the datastore is of the right kind, or why not. This does not change from try to try.
    pub fn suits(&self, store: &Store) -> Result<(), String> {
        if let Some(why) = self.unusable.get(&store.datastore.url) {
            return Err(format!("cannot be used: {why}"));
        }
        if self.parameters.vsan.is_some() && !store.datastore.is_vsan {
            return Err("is not vSAN, which the class's capabilities need".into());
        }
        match (&self.parameters.policy, self.verdicts.get(&store.datastore.url)) {
            (None, _) | (_, Some(Ok(()))) => Ok(()),
            (Some(policy), Some(Err(why))) => Err(format!("does not satisfy the policy {policy:?}: {why}")),
            (Some(policy), None) => Err(format!("was not checked against the policy {policy:?}")),
        }
    }

    /// Whether it is known not to suit. [`Self::suits`] also refuses a datastore that could not be checked.
    pub(super) fn rules_out(&self, store: &Store) -> bool {
        (self.parameters.vsan.is_some() && !store.datastore.is_vsan)
            || self.verdicts.get(&store.datastore.url).is_some_and(Result::is_err)
    }

    /// Whether the datastore has the name and the URL that were asked for, if any were.
    pub fn permits(&self, store: &Store) -> bool {
        let has_name = match &self.members {
            Some(members) => members.contains(&store.datastore.url),
            None => self.named().is_none_or(|name| store.is_called(name)),
        };
        has_name && (self.urls().is_empty() || self.urls().iter().any(|url| store.has_url(url)))
    }

    pub fn was_chosen_earlier(&self, store: &Store) -> bool {
        self.earlier_choice == Some(&store.id().to_string())
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.named().is_some() || self.members.is_some() || !self.urls().is_empty()
    }

    /// What the class or the config has written, for the case that no datastore has it.
    pub(super) fn written(&self) -> Option<String> {
        let names = Vec::from_iter(
            self.named().into_iter().chain(&self.parameters.datastores).map(ToString::to_string),
        );
        Some(names.join(", ")).filter(|names| !names.is_empty()).or(self.urls().first().cloned())
    }

    pub(super) fn choices(&self) -> Vec<RequiredZones> {
        if self.alternatives.is_empty() {
            vec![vec![ZoneSelector::default()]]
        } else {
            self.alternatives.clone()
        }
    }
}

/// The datastores of that name or, if there are none, the members of the datastore cluster or folder of that name.
pub fn urls_meant(name: &DatastoreName, stores: &[Store]) -> BTreeSet<String> {
    let urls_where = |is_meant: fn(&Store, &DatastoreName) -> bool| {
        BTreeSet::from_iter(stores.iter().filter(|it| is_meant(it, name)).map(|it| it.datastore.url.clone()))
    };
    Some(urls_where(Store::is_called))
        .filter(|urls| !urls.is_empty())
        .unwrap_or_else(|| urls_where(Store::is_inside))
}
