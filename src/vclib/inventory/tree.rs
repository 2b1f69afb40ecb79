//! The inventory tree: the name and the parent of each object.

use std::collections::HashMap;

use super::names::unescape;
use crate::vclib::client::Client;
use crate::vclib::property::{Object, Query, ancestors};
use crate::vclib::wire::{Element, MoRef, Result};

pub const ENTITY_PATHS: &[&str] = &["name", "parent"];

/// Anything that has a place in the inventory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entity {
    /// Unescaped.
    pub name: String,
    pub parent: Option<MoRef>,
}

impl Entity {
    pub(in crate::vclib) fn read(object: &Object) -> Self {
        let mut entity = Self::default();
        for (path, value) in &object.properties {
            entity.assign(path, Some(value));
        }
        entity
    }

    /// Sets one of [`ENTITY_PATHS`], or unsets it.
    pub(in crate::vclib) fn assign(&mut self, path: &str, value: Option<&Element>) {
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

impl Client {
    /// Reads the objects and their ancestors, less those that the account may not read.
    pub async fn tree(&self, objects: &[MoRef]) -> Result<Tree> {
        let mut tree = Tree::default();
        if !objects.is_empty() {
            let query = Query::of("ManagedEntity", ENTITY_PATHS).reaching(objects, &ancestors());
            for object in self.retrieve(query).await?.iter().filter(|object| object.fault.is_none()) {
                tree.insert(object.reference.clone(), Entity::read(object));
            }
        }
        Ok(tree)
    }
}
