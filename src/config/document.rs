//! What a file says, free of its syntax but before any default or inheritance.

use std::collections::{BTreeMap, BTreeSet};

use super::error::{Mistake, Problem};
use super::keys::{Key, Kind, Section, Syntax};
use super::limits::MAX_VALUE_BYTES;
use super::origin::Origin;
use super::text::INVISIBLE;
use super::warnings::{Warning, Warnings};

/// Not `Debug`: it holds passwords as plain text.
pub(super) struct Document {
    pub syntax: Syntax,
    pub vcenters: BTreeMap<String, VCenterEntry>,
    pub has_load_balancer: bool,
    /// The other sections that may occur under several names.
    pub named: BTreeMap<(Section, String), NamedSection>,
    sections: BTreeMap<Section, Settings>,
}

pub(super) struct VCenterEntry {
    pub origin: Origin,
    pub settings: Settings,
}

#[derive(Default)]
pub(super) struct NamedSection {
    pub settings: Settings,
    /// Where it has a key that it does not take.
    pub unknown_key: Option<Origin>,
}

#[derive(Clone, Default)]
pub(super) struct Settings(BTreeMap<Key, Setting>);

#[derive(Clone)]
pub(super) struct Setting {
    /// The key, as the file's syntax spells it.
    pub name: &'static str,
    /// Never empty. A YAML list's items are joined by commas, or by line breaks if they may hold commas.
    pub text: String,
    pub origin: Origin,
}

impl Document {
    pub fn new(syntax: Syntax) -> Self {
        let (vcenters, named, sections) = Default::default();
        Self { syntax, vcenters, has_load_balancer: false, named, sections }
    }

    pub fn section(&self, section: Section) -> &Settings {
        static EMPTY: Settings = Settings(BTreeMap::new());
        self.sections.get(&section).unwrap_or(&EMPTY)
    }

    pub fn section_mut(&mut self, section: Section) -> &mut Settings {
        self.sections.entry(section).or_default()
    }

    /// In the order of their names.
    pub fn named_sections(&self, section: Section) -> impl Iterator<Item = &NamedSection> {
        self.named.iter().filter(move |((kind, _), _)| *kind == section).map(|(_, named)| named)
    }

    pub fn global(&self) -> &Settings {
        self.section(Section::Global)
    }
}

impl Settings {
    pub fn get(&self, key: Key) -> Option<&Setting> {
        self.0.get(&key)
    }

    pub fn has(&self, key: Key) -> bool {
        self.0.contains_key(&key)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self, key: Key) -> Option<String> {
        self.get(key).map(|setting| setting.text.clone())
    }

    /// Two keys that count only together. One alone draws a warning.
    pub fn pair(
        &self,
        [first, second]: [Key; 2],
        syntax: Syntax,
        warnings: &mut Warnings,
    ) -> Option<[&Setting; 2]> {
        let (present, missing) = match (self.get(first), self.get(second)) {
            (Some(first), Some(second)) => return Some([first, second]),
            (None, None) => return None,
            (Some(present), None) => (present, second),
            (None, Some(present)) => (present, first),
        };
        warnings.add(
            present.origin.clone(),
            Warning::HalfPair { present: present.name, missing: missing.name(syntax) },
        );
        None
    }

    /// The last assignment wins, and an empty one unsets the key.
    pub fn set(&mut self, key: Key, setting: Setting) {
        if setting.text.is_empty() {
            self.0.remove(&key);
        } else {
            self.0.insert(key, setting);
        }
    }

    pub fn set_from_file(
        &mut self,
        key: Key,
        syntax: Syntax,
        text: String,
        line: usize,
        warnings: &mut Warnings,
    ) -> Result<(), Mistake> {
        let name = key.name(syntax);
        let is_judged_now = key.kind != Kind::Deferred;
        if is_judged_now && text.len() > MAX_VALUE_BYTES {
            return Err(Problem::ValueTooLong(name).on_line(line));
        }
        if is_judged_now && text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Problem::Undecodable(name).on_line(line));
        }
        if text.contains(INVISIBLE) {
            warnings.add(Origin::Line(line), Warning::InvisibleCharacter(name));
        }
        self.set(key, Setting { name, text, origin: Origin::Line(line) });
        Ok(())
    }
}

impl Setting {
    /// A list's items, trimmed, without blanks and repeats.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        let mut seen = BTreeSet::new();
        self.text.split(',').map(str::trim).filter(move |item| !item.is_empty() && seen.insert(*item))
    }

    /// The entries of a list whose items may hold commas, trimmed, and without those that name nothing.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.text
            .lines()
            .map(str::trim)
            .filter(|entry| entry.split(',').any(|piece| !piece.trim().is_empty()))
    }

    pub fn mistake(&self, problem: Problem) -> Mistake {
        problem.at(self.origin.clone())
    }
}
