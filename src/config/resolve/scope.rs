//! Looks a vCenter's setting up in its own section first, and then in the global one.

use super::form::Form;
use crate::config::document::{Document, Setting, VCenterEntry};
use crate::config::keys::Key;

/// One vCenter's settings, in front of the global ones.
pub(super) struct Scope<'a> {
    pub name: &'a str,
    pub entry: &'a VCenterEntry,
    pub document: &'a Document,
    pub form: Form,
}

impl<'a> Scope<'a> {
    pub fn inherited(&self, key: Key) -> Option<&'a Setting> {
        self.own_then_global(key).next()
    }

    pub fn own_then_global(&self, key: Key) -> impl Iterator<Item = &'a Setting> {
        self.entry.settings.get(key).into_iter().chain(self.document.global().get(key))
    }
}
