//! Says which properties of which objects a read or a watch is about.

use crate::vclib::wire::{MoRef, Xml};

/// How many objects are asked for in one reply.
pub const PAGE_SIZE: usize = 1000;

/// The same for large objects, such as a VM with all of its facts.
pub const BULKY_PAGE_SIZE: usize = 200;

/// A `PropertyFilterSpec`: which properties, of which objects.
#[derive(Clone, Default)]
#[must_use]
pub struct Query {
    properties: Xml,
    objects: Xml,
    strict: bool,
    is_bulky: bool,
}

impl Query {
    pub fn of(kind: &str, paths: &[&str]) -> Self {
        Self::default().and(kind, paths)
    }

    pub fn and(self, kind: &str, paths: &[&str]) -> Self {
        let spec = Xml::new().text("type", kind).each(paths, |xml, path| xml.text("pathSet", path));
        Self { properties: self.properties.nest("propSet", spec), ..self }
    }

    pub fn objects<'a>(self, objects: impl IntoIterator<Item = &'a MoRef>) -> Self {
        self.reaching(objects, &Xml::new())
    }

    /// The objects, and whatever the `selectSet` elements in `steps` reach from them.
    pub fn reaching<'a>(self, objects: impl IntoIterator<Item = &'a MoRef>, steps: &Xml) -> Self {
        let spec = |object| Xml::new().reference("obj", object).text("skip", false).then(steps.clone());
        Self {
            objects: self.objects.each(objects, |xml, object| xml.nest("objectSet", spec(object))),
            ..self
        }
    }

    pub fn members_of(self, view: &MoRef) -> Self {
        let spec = Xml::new().reference("obj", view).text("skip", true).then(step(view.kind(), "view"));
        // A view that is gone must fail the read, or it would pass for an empty one.
        Self { objects: self.objects.nest("objectSet", spec), strict: true, ..self }
    }

    /// Makes a missing object fail the whole read with `ManagedObjectNotFound`, instead of being left out.
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// Each object takes kilobytes, and a reply is held whole, so pages are shorter.
    pub fn bulky(self) -> Self {
        Self { is_bulky: true, ..self }
    }

    pub fn page_size(&self) -> usize {
        if self.is_bulky { BULKY_PAGE_SIZE } else { PAGE_SIZE }
    }

    pub fn into_spec(self) -> Xml {
        self.properties.then(self.objects).text("reportMissingObjectsInResults", !self.strict)
    }
}

/// A traversal along one property.
pub fn step(kind: &str, path: &str) -> Xml {
    step_then(kind, path, Xml::new())
}

pub fn step_then(kind: &str, path: &str, further: Xml) -> Xml {
    let spec = Xml::new().text("type", kind).text("path", path).text("skip", false);
    Xml::new().typed("selectSet", "TraversalSpec", spec.then(further))
}

/// A traversal from any entity up to the root folder.
pub fn ancestors() -> Xml {
    let name = || Xml::new().text("name", "up");
    let spec = name().text("type", "ManagedEntity").text("path", "parent").text("skip", false);
    Xml::new().typed("selectSet", "TraversalSpec", spec.nest("selectSet", name()))
}
