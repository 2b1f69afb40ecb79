//! VMware's type tables, as `scripts/dump_vsphere_schema.py` writes them.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use serde::Deserialize;

pub static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let json = std::fs::read(crate::tools::installed("vsphere-schema.json")).expect("the tables can be read");
    serde_json::from_slice(&json).expect("the type tables are damaged: delete .tools and run make tools")
});

#[derive(Deserialize)]
pub struct Tables {
    /// Primitives have no entry.
    pub types: HashMap<String, Type>,
    /// By `<namespace>/<name>`.
    pub methods: HashMap<String, Method>,
    /// By SOAPAction.
    pub versions: HashMap<String, Version>,
}

#[derive(Deserialize)]
pub struct Type {
    pub kind: Kind,
    pub base: Option<String>,
    pub since: Option<String>,
    /// Its own only; for a managed object, its properties.
    #[serde(default)]
    pub fields: Vec<Field>,
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Deserialize, PartialEq, Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Data,
    Managed,
    Enum,
}

#[derive(Deserialize)]
pub struct Method {
    pub since: Option<String>,
    pub fields: Vec<Field>,
}

#[derive(Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub repeated: bool,
    pub optional: bool,
    pub since: Option<String>,
}

/// The internal versions that one API version includes.
#[derive(Deserialize)]
pub struct Version(HashSet<String>);

impl Version {
    pub fn has(&self, since: Option<&String>) -> bool {
        since.is_none_or(|since| self.0.contains(since))
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }
}

impl Tables {
    pub fn kind_of(&self, type_name: &str) -> Option<Kind> {
        self.types.get(type_name).map(|found| found.kind)
    }

    pub fn is_a(&self, type_name: &str, ancestor: &str) -> bool {
        self.lineage(type_name).any(|name| name == ancestor)
    }

    /// In wire order: those of the base type first.
    pub fn fields_of(&self, type_name: &str) -> Vec<&Field> {
        let lineage: Vec<_> = self.lineage(type_name).filter_map(|name| self.types.get(name)).collect();
        lineage.into_iter().rev().flat_map(|found| &found.fields).collect()
    }

    fn lineage<'a>(&'a self, type_name: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(type_name), |name| self.types.get(*name)?.base.as_deref())
    }
}
