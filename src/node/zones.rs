//! Derives a zone and a region from the tags on an object and its ancestors.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::Serialize;

use super::identity::ObjectId;
use super::labels::is_valid_value;
use super::matching::Vm;
use crate::config::ZoneCategories;
use crate::vclib::{MoRef, Tree};

/// The names of two tags, one from each of the config's categories.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub struct Zone {
    /// The value of `topology.kubernetes.io/region`.
    pub region: String,
    /// The value of `topology.kubernetes.io/zone`.
    pub zone: String,
}

impl Zone {
    pub(crate) fn is_fit_for_labels(&self) -> bool {
        is_valid_value(&self.zone) && is_valid_value(&self.region)
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "zone {:?} of region {:?}", self.zone, self.region)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ZoneError {
    #[error(
        "neither its host, its resource pool nor its folder leads up to tags of both categories {:?} and {:?}; \
         attach them, and let the account read them",
        .0.zone, .0.region
    )]
    Untagged(ZoneCategories),
    #[error("{0}")]
    Unknown(String),
}

/// All that a VM's zone depends on, apart from the tags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub vm: ObjectId,
    pub host: Option<MoRef>,
    pub pool: Option<MoRef>,
    /// Its folder or vApp.
    pub container: Option<MoRef>,
}

impl Placement {
    pub fn of(vm: &Vm) -> Self {
        let facts = &vm.facts;
        let container = facts.folder.clone().or_else(|| facts.vapp.clone());
        Self { vm: vm.id.clone(), host: facts.host.clone(), pool: facts.resource_pool.clone(), container }
    }
}

/// The zone and region tags attached directly to one object.
#[derive(Clone, Debug, Default)]
pub struct ZoneTags {
    pub zones: BTreeSet<String>,
    pub regions: BTreeSet<String>,
    /// The id of a tag that cannot be read, and so may be of either category.
    pub unreadable: Option<String>,
}

/// Part of one vCenter's inventory, with its tags.
#[derive(Debug, Default)]
pub struct TaggedTree {
    pub tree: Tree,
    pub tags: HashMap<MoRef, ZoneTags>,
}

impl TaggedTree {
    /// The nearest tag of each category, from `start` upwards. `None` unless there are both.
    pub fn zone_from(&self, start: &MoRef) -> Result<Option<Zone>, ZoneError> {
        let (mut zone, mut region) = (None, None);
        for object in self.tree.lineage(start) {
            // Skipping an object could let a farther tag pass for the nearest.
            let entity = self.tree.get(object).ok_or_else(|| {
                let kind = object.kind();
                ZoneError::Unknown(format!(
                    "{kind} {object} cannot be read; give the account the Read-only role on it"
                ))
            })?;
            let Some(tags) = self.tags.get(object) else { continue };
            for (nearest, tags) in [(&mut zone, &tags.zones), (&mut region, &tags.regions)] {
                if nearest.is_none() && tags.len() > 1 {
                    let name = &entity.name;
                    return Err(ZoneError::Unknown(format!(
                        "{name:?} has the tags {tags:?} of one category; keep one"
                    )));
                }
                *nearest = nearest.take().or_else(|| tags.first().cloned());
            }
            if let (Some(zone), Some(region)) = (zone.clone(), region.clone()) {
                return Ok(Some(Zone { region, zone }));
            }
            if let Some(tag) = &tags.unreadable {
                return Err(ZoneError::Unknown(format!(
                    "the tag {tag} on {:?} cannot be read, and may name a zone or a region; \
                     let the account read it and its category, or detach it",
                    entity.name
                )));
            }
        }
        Ok(None)
    }

    /// The first chain that has both tags decides. Halves from different chains are not combined.
    pub fn zone_from_first<'a>(
        &self,
        starts: impl IntoIterator<Item = &'a MoRef>,
    ) -> Result<Option<Zone>, ZoneError> {
        starts.into_iter().find_map(|start| self.zone_from(start).transpose()).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vclib::Entity;

    fn object(name: &str) -> MoRef {
        MoRef::new("Entity", name)
    }

    fn survey(tags: &[(&str, &str, &str)]) -> TaggedTree {
        let mut survey = TaggedTree::default();
        for (name, parent) in
            [("host", "cluster"), ("pool", "cluster"), ("cluster", "dc"), ("dc", ""), ("stray", "hidden")]
        {
            let parent = Some(parent).filter(|parent| !parent.is_empty()).map(object);
            survey.tree.insert(object(name), Entity { name: name.into(), parent });
        }
        for (name, category, tag) in tags {
            let tags = survey.tags.entry(object(name)).or_default();
            if *category == "zone" { &mut tags.zones } else { &mut tags.regions }.insert(tag.to_string());
        }
        survey
    }

    fn zone(survey: &TaggedTree, starts: &[&str]) -> Result<Option<String>, ZoneError> {
        let starts = Vec::from_iter(starts.iter().copied().map(object));
        survey.zone_from_first(&starts).map(|zone| zone.map(|zone| format!("{}/{}", zone.region, zone.zone)))
    }

    #[test]
    fn the_nearest_tag_of_each_category_wins() {
        let survey = survey(&[("host", "zone", "a"), ("cluster", "zone", "b"), ("dc", "region", "r")]);
        assert_eq!(zone(&survey, &["host", "pool"]), Ok(Some("r/a".into())));
    }

    #[test]
    fn a_later_chain_serves_only_whole() {
        let survey = survey(&[("pool", "zone", "p"), ("dc", "region", "r")]);
        assert_eq!(zone(&survey, &["host", "pool"]), Ok(Some("r/p".into())));
        let halves = self::survey(&[("host", "zone", "a"), ("pool", "region", "r")]);
        assert_eq!(zone(&halves, &["host", "pool"]), Ok(None));
    }

    #[test]
    fn an_unreadable_ancestor_or_a_tie_is_an_error_and_not_a_reason_to_move_on() {
        let survey = survey(&[
            ("host", "zone", "a"),
            ("host", "zone", "b"),
            ("pool", "zone", "p"),
            ("dc", "region", "r"),
        ]);
        assert!(zone(&survey, &["stray", "pool"]).unwrap_err().to_string().contains("hidden cannot be read"));
        assert!(zone(&survey, &["host", "pool"]).unwrap_err().to_string().contains("keep one"));
    }
}
