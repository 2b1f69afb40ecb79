//! Managed object references.

use std::fmt;
use std::sync::{Arc, LazyLock};

use super::error::{Error, Result};
use super::xml::Element;

/// Each Node has a dozen references of these kinds, which share the text.
static COMMON_KINDS: LazyLock<[Arc<str>; 4]> =
    LazyLock::new(|| [MoRef::VM, MoRef::HOST, "Folder", "ResourcePool"].map(Arc::from));

/// Names one object in one vCenter. The same value means something else in another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MoRef {
    kind: Arc<str>,
    value: Arc<str>,
}

impl MoRef {
    pub const DATACENTER: &str = "Datacenter";
    pub const HOST: &str = "HostSystem";
    pub const VM: &str = "VirtualMachine";

    pub fn new(kind: &str, value: &str) -> Self {
        let shared = COMMON_KINDS.iter().find(|common| ***common == *kind);
        Self { kind: shared.map_or_else(|| kind.into(), Arc::clone), value: value.into() }
    }

    pub fn vm(value: &str) -> Self {
        Self::new(Self::VM, value)
    }

    pub fn kind(&self) -> &str {
        &self.kind
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    pub(in crate::vclib) fn read(element: &Element) -> Result<Self> {
        match &element.reference_type {
            Some(kind) => Ok(Self::new(kind, element.text.trim())),
            None => Err(Error::malformed(format!("<{}> is not an object reference", element.name))),
        }
    }

    pub(in crate::vclib) fn read_child(parent: &Element, name: &str) -> Result<Self> {
        Self::read(parent.required(name)?)
    }
}

impl fmt::Display for MoRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.value)
    }
}
