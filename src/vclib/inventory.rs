//! The inventory tree: names, paths and datacenters.

use std::collections::{HashMap, HashSet};

use super::property::{Object, Query, ancestors};
use super::xml::Element;
use super::{Client, Error, MoRef, Result};

pub(super) const ENTITY_PATHS: &[&str] = &["name", "parent"];

const MOST_LISTED: usize = 20;

/// Anything that has a place in the inventory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entity {
    /// Unescaped.
    pub name: String,
    pub parent: Option<MoRef>,
}

impl Entity {
    pub(super) fn read(object: &Object) -> Self {
        let mut entity = Self::default();
        for (path, value) in &object.properties {
            entity.assign(path, Some(value));
        }
        entity
    }

    /// Sets one of [`ENTITY_PATHS`], or unsets it.
    pub(super) fn assign(&mut self, path: &str, value: Option<&Element>) {
        match path {
            "name" => self.name = value.map(|name| unescape(&name.text)).unwrap_or_default(),
            "parent" => self.parent = value.and_then(|parent| MoRef::read(parent).ok()),
            _ => {}
        }
    }
}

/// Some entities, with all of their ancestors.
#[derive(Clone, Debug, Default)]
pub struct Tree(HashMap<MoRef, Entity>);

impl Tree {
    pub fn get(&self, object: &MoRef) -> Option<&Entity> {
        self.0.get(object)
    }

    pub fn insert(&mut self, object: MoRef, entity: Entity) {
        self.0.insert(object, entity);
    }

    pub fn objects(&self) -> impl Iterator<Item = &MoRef> {
        self.0.keys()
    }

    /// The object, then its parents, nearest first.
    pub fn lineage<'a>(&'a self, object: &'a MoRef) -> impl Iterator<Item = &'a MoRef> {
        // The bound ends a cycle, which only a broken server could report.
        std::iter::successors(Some(object), |object| self.get(object)?.parent.as_ref()).take(self.0.len() + 1)
    }

    /// The names from just below the root folder down to the object.
    pub fn path(&self, object: &MoRef) -> Vec<String> {
        let named = self.lineage(object).filter_map(|object| self.get(object));
        let mut names: Vec<_> =
            named.filter(|entity| entity.parent.is_some()).map(|entity| entity.name.clone()).collect();
        names.reverse();
        names
    }
}

/// An object and its inventory path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located {
    pub reference: MoRef,
    pub path: Vec<String>,
}

pub type Datacenter = Located;

impl Located {
    /// The path as vSphere writes it, without a leading slash.
    pub fn path(&self) -> String {
        self.path.iter().map(|name| escape(name)).collect::<Vec<_>>().join("/")
    }

    /// Picks the one that a config means by an inventory path, a name or an object id. `what` names the kind.
    pub fn select<'a>(all: &'a [Self], what: &str, wanted: &str) -> Result<&'a Self> {
        let path: Vec<_> =
            wanted.split('/').filter(|name| !matches!(*name, "" | ".")).map(unescape).collect();
        let spellings: [&dyn Fn(&Self) -> bool; 4] = [
            &|it| it.path == path,
            &|it| !wanted.starts_with('/') && !path.is_empty() && it.path.ends_with(&path),
            // A name that has a slash in it, typed as the vSphere Client shows it.
            &|it| it.path.last().is_some_and(|name| name == wanted),
            &|it| {
                wanted == it.reference.value()
                    || wanted == format!("{}:{}", it.reference.kind(), it.reference)
            },
        ];
        let list = |some: &[&Self]| {
            Vec::from_iter(some.iter().take(MOST_LISTED).map(|it| format!("/{}", it.path()))).join(", ")
        };
        for matches in spellings {
            match all.iter().filter(|it| matches(it)).collect::<Vec<_>>()[..] {
                [] => {}
                [only] => return Ok(only),
                ref several => {
                    return Err(Error::Inventory(format!(
                        "{what} {wanted:?} could be {}; write its whole path",
                        list(several)
                    )));
                }
            }
        }
        Err(Error::Inventory(format!(
            "{what} {wanted:?} is not among those that the account can see ({}); \
             correct the config, or give the account the Read-only role on it",
            if all.is_empty() { "none".to_owned() } else { list(&all.iter().collect::<Vec<_>>()) }
        )))
    }
}

impl Client {
    /// Every object of one kind below `container`, however deep.
    pub async fn locate_all(&self, container: &MoRef, kind: &str) -> Result<Vec<Located>> {
        let mut found = Vec::new();
        self.scan(container, kind, &["name"], |object| found.push(object.reference)).await?;
        let tree = self.tree(&found).await?;
        Ok(found.into_iter().map(|reference| Located { path: tree.path(&reference), reference }).collect())
    }

    /// For each name the datacenter that it means. Without names, all that the account can see.
    pub async fn datacenters(&self, names: &[String]) -> Result<Vec<Result<Datacenter>>> {
        let all = self.locate_all(&self.service.root_folder, MoRef::DATACENTER).await?;
        Ok(match names {
            [] => all.into_iter().map(Ok).collect(),
            _ => names.iter().map(|name| Located::select(&all, "datacenter", name).cloned()).collect(),
        })
    }

    /// The hosts in the named datacenters, or in all if none is named.
    pub async fn hosts(&self, datacenters: &[String]) -> Result<HashSet<MoRef>> {
        let mut hosts = HashSet::new();
        for datacenter in self.datacenters(datacenters).await? {
            self.scan(&datacenter?.reference, MoRef::HOST, &["name"], |host| {
                _ = hosts.insert(host.reference)
            })
            .await?;
        }
        Ok(hosts)
    }

    /// Reads the objects and their ancestors, less those that the account may not read.
    pub async fn tree(&self, objects: &[MoRef]) -> Result<Tree> {
        let mut tree = Tree::default();
        if !objects.is_empty() {
            let query = Query::of("ManagedEntity", ENTITY_PATHS).reaching(objects, &ancestors());
            let readable = self.retrieve(query).await?.into_iter().filter(|object| object.fault.is_none());
            readable.for_each(|object| tree.insert(object.reference.clone(), Entity::read(&object)));
        }
        Ok(tree)
    }
}

/// vSphere escapes `/`, `\` and `%` in names, and nothing else.
pub(super) fn unescape(name: &str) -> String {
    let slashes = name.replace("%2f", "/").replace("%2F", "/").replace("%5c", "\\").replace("%5C", "\\");
    slashes.replace("%25", "%")
}

fn escape(name: &str) -> String {
    name.replace('%', "%25").replace('/', "%2f").replace('\\', "%5c")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(wanted: &str) -> Result<String> {
        let all: Vec<_> = [
            ("datacenter-1", vec!["Regions", "North Coast", "Harbour"]),
            ("datacenter-2", vec!["East", "Depot"]),
            ("datacenter-3", vec!["West", "Depot"]),
            ("datacenter-4", vec!["R/D 100%"]),
            ("datacenter-5", vec!["datacenter-1"]),
        ]
        .into_iter()
        .map(|(id, path)| Datacenter {
            reference: MoRef::new(MoRef::DATACENTER, id),
            path: path.into_iter().map(String::from).collect(),
        })
        .collect();
        Datacenter::select(&all, "datacenter", wanted).map(|datacenter| datacenter.reference.to_string())
    }

    #[test]
    fn a_datacenter_is_found_by_name_path_or_id() {
        for wanted in
            ["Harbour", "/Regions/North Coast/Harbour", "North Coast/Harbour/", "Datacenter:datacenter-1"]
        {
            assert_eq!(select(wanted).unwrap(), "datacenter-1", "{wanted}");
        }
        assert_eq!(select("datacenter-2").unwrap(), "datacenter-2");
    }

    #[test]
    fn a_name_that_looks_like_an_id_is_a_name() {
        assert_eq!(select("datacenter-1").unwrap(), "datacenter-5");
    }

    #[test]
    fn escaped_and_plain_spellings_of_a_name_agree() {
        for wanted in ["R%2fD 100%25", "/R%2FD 100%25", "R/D 100%"] {
            assert_eq!(select(wanted).unwrap(), "datacenter-4", "{wanted}");
        }
        assert_eq!(unescape(&escape("a%2f/b\\")), "a%2f/b\\");
    }

    #[test]
    fn a_miss_or_a_tie_lists_what_exists() {
        assert!(select("Depot").unwrap_err().to_string().contains("could be /East/Depot, /West/Depot"));
        assert!(
            select("/Harbour").unwrap_err().to_string().contains("/Regions/North Coast/Harbour, /East/Depot")
        );
    }
}
