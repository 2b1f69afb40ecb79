//! Finds datacenters and other objects by the name, inventory path or id that a config gives.

use std::collections::HashSet;

use super::names::{escape, unescape};
use crate::vclib::client::Client;
use crate::vclib::wire::{Error, MoRef, Result};

const MOST_LISTED: usize = 20;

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
