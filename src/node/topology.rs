//! The topology that VMware's CSI driver gives a Node: one label for each tag category, from its host upwards.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::labels::LabelSet;
use super::labels::is_valid_value;
use crate::config::TopologyLabel;
use crate::vclib::{MoRef, Tree};

/// Label keys with their values.
pub type Segment = BTreeMap<String, String>;

/// The labels of these keys. `None` unless there is one for each.
pub fn segment_in(labels: &impl LabelSet, keys: &[String]) -> Option<Segment> {
    keys.iter().map(|key| Some((key.clone(), labels.value_of(key)?.to_owned()))).collect()
}

/// The tags that are attached directly to one object.
#[derive(Clone, Debug, Default)]
pub struct ObjectTags {
    /// By the name of their category.
    pub names: BTreeMap<String, BTreeSet<String>>,
    /// The id of a tag that cannot be read, and so may be of any category.
    pub unreadable: Option<String>,
}

/// Part of one vCenter's inventory, with its tags of some categories.
#[derive(Debug, Default)]
pub struct CategoryTags {
    pub tree: Tree,
    pub tags: HashMap<MoRef, ObjectTags>,
}

/// What the tags of one vCenter say about the places for volumes.
#[derive(Debug, Default)]
pub struct TagsForPlacement {
    /// The hosts that have a tag of every category.
    pub hosts: Vec<(MoRef, Segment)>,
    /// For each datastore, the zones or other topology values that prefer it.
    pub preferred: HashMap<MoRef, BTreeSet<String>>,
}

impl CategoryTags {
    /// The walk ends once every category has a tag, and until then a higher tag replaces a lower one. That is not
    /// the rule for zones, but it is the one that existing PersistentVolumes were bound by.
    pub fn segment_of(&self, host: &MoRef, labels: &[TopologyLabel]) -> Result<Segment, String> {
        let mut segment = Segment::new();
        for object in self.tree.lineage(host) {
            if segment.len() == labels.len() {
                break;
            }
            let name = self.tree.get(object).map(|entity| &entity.name).ok_or_else(|| {
                format!(
                    "{} {object} cannot be read; give the account the Read-only role on it",
                    object.kind()
                )
            })?;
            let Some(tags) = self.tags.get(object) else { continue };
            for TopologyLabel { category, key } in labels {
                let Some(names) = tags.names.get(category) else { continue };
                if names.len() > 1 {
                    return Err(format!(
                        "{name:?} has the tags {names:?} of the category {category:?}; keep one"
                    ));
                }
                segment.extend(names.first().map(|tag| (key.clone(), tag.clone())));
            }
            if let Some(tag) = tags.unreadable.as_ref().filter(|_| segment.len() < labels.len()) {
                return Err(format!(
                    "the tag {tag} on {name:?} cannot be read, and may be of a topology category; \
                     let the account read it and its category, or detach it"
                ));
            }
        }
        if let Some(TopologyLabel { category, .. }) = labels.iter().find(|it| !segment.contains_key(&it.key))
        {
            return Err(format!(
                "neither its host nor anything above that has a tag of the category {category:?}; \
                 attach one, and let the account read it"
            ));
        }
        match segment.values().find(|tag| !is_valid_value(tag)) {
            Some(tag) => Err(format!(
                "the tag {tag:?} cannot be a label's value; rename it to letters, digits, '-', '_' and '.'"
            )),
            None => Ok(segment),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vclib::Entity;

    fn object(name: &str) -> MoRef {
        MoRef::new("Entity", name)
    }

    /// Each tag is an object, a category and a name. The category `?` stands for one that cannot be read.
    fn values(start: &str, tags: &[(&str, &str, &str)]) -> Result<String, String> {
        let mut tagged = CategoryTags::default();
        for (name, parent) in
            [("host", Some("cluster")), ("cluster", Some("dc")), ("dc", None), ("stray", Some("hidden"))]
        {
            tagged.tree.insert(object(name), Entity { name: name.into(), parent: parent.map(object) });
        }
        for (name, category, tag) in tags {
            let own = tagged.tags.entry(object(name)).or_default();
            match *category {
                "?" => own.unreadable = Some(tag.to_string()),
                _ => _ = own.names.entry(category.to_string()).or_default().insert(tag.to_string()),
            }
        }
        let labels =
            ["region", "zone"].map(|it| TopologyLabel { category: it.into(), key: format!("x/{it}") });
        Ok(Vec::from_iter(tagged.segment_of(&object(start), &labels)?.into_values()).join("/"))
    }

    #[test]
    fn a_higher_tag_replaces_a_lower_one_until_every_category_has_one() {
        for (tags, expected) in [
            (&[("host", "zone", "a"), ("cluster", "zone", "b"), ("dc", "region", "r")][..], "r/b"),
            (&[("host", "zone", "a"), ("host", "region", "r"), ("cluster", "zone", "b")], "r/a"),
            (&[("host", "zone", "a"), ("cluster", "region", "r"), ("dc", "?", "urn:1")], "r/a"),
        ] {
            assert_eq!(values("host", tags).as_deref(), Ok(expected), "{tags:?}");
        }
    }

    #[test]
    fn a_host_without_one_sure_tag_of_each_category_has_no_segment() {
        const REGION: (&str, &str, &str) = ("dc", "region", "r");
        for (start, tags, remedy) in [
            ("host", &[REGION][..], r#"category "zone"; attach one"#),
            ("host", &[("host", "zone", "a"), ("host", "zone", "b"), REGION], "keep one"),
            ("host", &[("host", "zone", "a"), ("cluster", "?", "urn:1"), REGION], "urn:1"),
            ("host", &[("host", "zone", "Hall 1"), REGION], "rename it"),
            ("stray", &[("stray", "zone", "a")], "hidden cannot be read"),
        ] {
            let why = values(start, tags).unwrap_err();
            assert!(why.contains(remedy), "{why}");
        }
    }
}
