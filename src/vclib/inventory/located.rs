//! Finds datacenters and other objects by the name, inventory path or id that a config gives.

use std::collections::HashSet;

use super::names::escape;
use super::spelling::{Spelling, TypedPath};
use crate::vclib::client::Client;
use crate::vclib::wire::{Error, MoRef, Result};

const MOST_LISTED: usize = 20;
/// In one path. It bounds the work that a long list makes.
const MOST_COMMAS: usize = 8;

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

    /// Picks the one that a config means by an inventory path, a name, an object id or a pattern. `what` names
    /// the kind.
    pub fn select<'a>(all: &'a [Self], what: &str, wanted: &str) -> Result<&'a Self> {
        let list = |some: &[&Self]| {
            Vec::from_iter(some.iter().take(MOST_LISTED).map(|it| format!("/{}", it.path()))).join(", ")
        };
        match Self::meant_by(all, wanted)[..] {
            [only] => Ok(only),
            [] => Err(Error::Inventory(format!(
                "{what} {wanted:?} is not among those that the account can see ({}); \
                 correct the config, or give the account the Read-only role on it",
                if all.is_empty() { "none".to_owned() } else { list(&all.iter().collect::<Vec<_>>()) }
            ))),
            ref several => Err(Error::Inventory(format!(
                "{what} {wanted:?} could be {}; write its whole path",
                list(several)
            ))),
        }
    }

    /// Picks each that the entries mean, once. A comma in an entry separates two, unless it is part of a name.
    pub fn select_each(all: &[Self], what: &str, entries: &[String]) -> Vec<Result<Self>> {
        let mut selected = Vec::new();
        for entry in entries {
            let pieces = Vec::from_iter(entry.split(','));
            let mut rest = &pieces[..];
            while !rest.is_empty() {
                let is_a_name =
                    |count: &usize| !Self::meant_by(all, rest[..*count].join(",").trim()).is_empty();
                let count = (2..=rest.len().min(MOST_COMMAS + 1)).rev().find(is_a_name).unwrap_or(1);
                let wanted = rest[..count].join(",");
                rest = &rest[count..];
                let one = Self::select(all, what, wanted.trim()).cloned();
                if !wanted.trim().is_empty() && !selected.contains(&one) {
                    selected.push(one);
                }
            }
        }
        selected
    }

    /// Those that fit the strictest reading which any of them fits.
    fn meant_by<'a>(all: &'a [Self], wanted: &str) -> Vec<&'a Self> {
        let typed = TypedPath(wanted);
        let readings: [&dyn Fn(&Self) -> bool; 6] = [
            &|it| typed.is(&it.path, Spelling::Escaped),
            &|it| typed.ends(&it.path, Spelling::Escaped),
            &|it| typed.is(&it.path, Spelling::Shown),
            &|it| typed.ends(&it.path, Spelling::Shown),
            &|it| {
                wanted == it.reference.value()
                    || wanted == format!("{}:{}", it.reference.kind(), it.reference)
            },
            &|it| typed.is(&it.path, Spelling::Pattern) || typed.ends(&it.path, Spelling::Pattern),
        ];
        let mut fitting = readings.into_iter().map(|fits| Vec::from_iter(all.iter().filter(|it| fits(it))));
        fitting.find(|some| !some.is_empty()).unwrap_or_default()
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

    /// The datacenters that the names mean. Without names, all that the account can see.
    pub async fn datacenters(&self, names: &[String]) -> Result<Vec<Result<Datacenter>>> {
        let all = self.locate_all(&self.service.root_folder, MoRef::DATACENTER).await?;
        Ok(match names {
            [] => all.into_iter().map(Ok).collect(),
            _ => Located::select_each(&all, "datacenter", names),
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
}

#[cfg(test)]
mod tests {
    use super::super::names::unescape;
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

    /// Picks from paths whose names are separated by `|`.
    fn pick(paths: &[&str], wanted: &str) -> Result<String> {
        let located = |path: &&str| Located {
            reference: MoRef::new("ResourcePool", path),
            path: path.split('|').map(String::from).collect(),
        };
        let all = Vec::from_iter(paths.iter().map(located));
        Located::select(&all, "pool", wanted).map(|it| it.reference.to_string())
    }

    #[test]
    fn any_name_of_a_path_may_be_typed_as_the_client_shows_it() {
        let paths = [r"R/D|vm|50% a\b|in/out", "R/D|vm|100%25", "R/D|vm|in|out"];
        for (wanted, position) in [
            (r"/R/D/vm/50% a\b/in/out", 0),
            (r"/R%2fD/vm/50%25 a%5cb/in/out/", 0),
            (r"50% a\b/in/out", 0),
            ("/R/D/vm/100%25", 1),
            ("/R%2fD/vm/100%2525", 1),
            ("/R/D/vm/in/out", 2),
            ("in/out", 2),
        ] {
            assert_eq!(pick(&paths, wanted).unwrap(), paths[position], "{wanted}");
        }
        assert!(pick(&paths, "D/vm/in/out").is_err());
    }

    #[test]
    fn a_star_stands_for_any_part_of_one_name() {
        let paths = ["DC|host|east|Resources", "DC|host|east|Resources|k8s", "DC|host|west|Resources"];
        for wanted in ["*/Resources", "/DC/host/*/Resources", "/*/host/e*t/Res*"] {
            assert_eq!(pick(&paths[..2], wanted).unwrap(), paths[0], "{wanted}");
        }
        let tie = pick(&paths, "*/Resources").unwrap_err().to_string();
        assert!(tie.contains("could be /DC/host/east/Resources, /DC/host/west/Resources;"), "{tie}");
        assert!(pick(&paths, "/*/Resources").is_err() && pick(&paths, "ea*ast/Resources").is_err());
        assert_eq!(pick(&["a*", "ab"], "a*").unwrap(), "a*");
    }

    #[test]
    fn a_miss_or_a_tie_lists_what_exists() {
        assert!(select("Depot").unwrap_err().to_string().contains("could be /East/Depot, /West/Depot"));
        assert!(
            select("/Harbour").unwrap_err().to_string().contains("/Regions/North Coast/Harbour, /East/Depot")
        );
    }
}
