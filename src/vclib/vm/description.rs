//! A disk as vCenter describes it, kept whole for an edit.
//!
//! An edit must specify the whole device, so it repeats even the settings that we know nothing of.

use std::sync::Arc;

use crate::vclib::wire::{Element, MoRef, Xml};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DiskDescription(Arc<Element>);

impl DiskDescription {
    pub(super) fn of(device: &Element) -> Self {
        Self(device.clone().into())
    }

    pub(super) fn datastore(&self) -> Option<MoRef> {
        MoRef::read(self.0.child("backing")?.child("datastore")?).ok()
    }

    /// The `device` of an edit that changes only the size.
    pub(super) fn with_size(&self, bytes: u64) -> Xml {
        let mut device = Element::clone(&self.0);
        device.take("capacityInBytes");
        let sizes = [("capacityInKB", bytes / 1024), ("capacityInBytes", bytes)]
            .map(|(name, size)| Element { name: name.into(), text: size.to_string(), ..Element::default() });
        // The schema has the two side by side, and only the first is always there.
        match device.children.iter().position(|field| &*field.name == "capacityInKB") {
            Some(position) => drop(device.children.splice(position..=position, sizes)),
            None => device.children.extend(sizes),
        }
        Xml::new().echo("device", &device)
    }
}
