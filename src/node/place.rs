//! Where a VM is, as far as the account can see: the objects through which it may have its role on the VM.
//!
//! The Node keeps this in an annotation, because it is needed when the VM can no longer be asked.

use std::collections::BTreeSet;
use std::fmt;

use super::identity::is_plain_reference;
use crate::vclib::MoRef;

const KINDS: [&str; 4] = ["Folder", MoRef::HOST, "ResourcePool", "VirtualApp"];

/// Sorted, and without repeats. A set would take four times the memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place(Box<[MoRef]>);

impl Place {
    /// Reads what `Display` wrote. A kubelet can write the annotation too, so anything else is passed over.
    pub fn parse(text: &str) -> Self {
        let pairs = text.split(',').filter_map(|object| object.split_once(':')).take(KINDS.len());
        pairs.map(|(kind, value)| MoRef::new(kind, value)).collect()
    }

    pub fn objects(&self) -> impl Iterator<Item = &MoRef> {
        self.0.iter()
    }

    pub fn contains(&self, object: &MoRef) -> bool {
        self.0.contains(object)
    }
}

/// Keeps only what reads back as it was written.
impl FromIterator<MoRef> for Place {
    fn from_iter<I: IntoIterator<Item = MoRef>>(objects: I) -> Self {
        let is_storable = |it: &MoRef| {
            KINDS.contains(&it.kind()) && is_plain_reference(it.value()) && !it.value().contains(',')
        };
        Self(BTreeSet::from_iter(objects.into_iter().filter(is_storable)).into_iter().collect())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.objects().map(|it| format!("{}:{it}", it.kind()))).join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_annotation_keeps_its_format_and_nothing_foreign() {
        let text = "Folder:group-v4,HostSystem:host-21,ResourcePool:resgroup-9";
        assert_eq!(Place::parse(text).to_string(), text);
        assert_eq!(Place::parse("Task:task-1,Folder:,Folder:a\u{1},,x").objects().count(), 0);
    }
}
