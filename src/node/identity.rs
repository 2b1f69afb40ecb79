//! The names that tie a Node to a VM.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use uuid::Uuid;

use crate::vclib::{MoRef, VmFacts};

const SCHEME: &str = "vsphere://";

/// A VM's BIOS UUID, in whichever byte order it was reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BiosUuid(Uuid);

impl BiosUuid {
    /// Reads a UUID in any case, or the serial number that VMware's firmware makes of it.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let digits = text.strip_prefix("VMware-").unwrap_or(text).replace([' ', '-'], "");
        // Firmware reports all zeros or all ones when it has no UUID.
        Uuid::try_parse(&digits).ok().filter(|uuid| !uuid.is_nil() && !uuid.is_max()).map(Self)
    }

    pub fn of(facts: &VmFacts) -> Option<Self> {
        Self::parse(facts.uuid.as_deref()?)
    }

    /// From hardware version 13 on, a guest reads the first three groups with their bytes reversed.
    pub fn both_orders(self) -> [Self; 2] {
        [self, Self(Uuid::from_bytes_le(self.0.into_bytes()))]
    }

    pub fn provider_id(self) -> String {
        format!("{SCHEME}{self}")
    }
}

impl fmt::Display for BiosUuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProviderId {
    Vsphere(BiosUuid),
    /// A UUID with no scheme. It finds a VM, but does not prove that the Node is ours to delete.
    Bare(BiosUuid),
    /// Another provider's, or malformed.
    Foreign(String),
}

impl ProviderId {
    pub fn parse(text: &str) -> Self {
        let parsed = match text.trim().strip_prefix(SCHEME) {
            Some(rest) => BiosUuid::parse(rest.trim_start_matches('/')).map(Self::Vsphere),
            None => BiosUuid::parse(text).map(Self::Bare),
        };
        parsed.unwrap_or_else(|| Self::Foreign(text.to_owned()))
    }

    pub fn uuid(&self) -> Option<BiosUuid> {
        match self {
            Self::Vsphere(uuid) | Self::Bare(uuid) => Some(*uuid),
            Self::Foreign(_) => None,
        }
    }
}

/// Something to search for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// In either byte order.
    Uuid(BiosUuid),
    /// A guest's host name, in lower case.
    HostName(String),
    Address(IpAddr),
}

impl Key {
    /// A Node is named after its guest, or after its address.
    pub fn for_name(name: &str) -> Vec<Self> {
        let address = name.parse().ok().map(Self::Address);
        [Self::HostName(name.to_lowercase())].into_iter().chain(address).collect()
    }

    pub fn describes(&self, facts: &VmFacts) -> bool {
        match self {
            Self::Uuid(uuid) => BiosUuid::of(facts).is_some_and(|own| uuid.both_orders().contains(&own)),
            Self::HostName(name) => {
                facts.guest.host_name.as_ref().is_some_and(|own| own.to_lowercase() == *name)
            }
            Self::Address(address) => {
                facts.guest.interfaces().flat_map(|nic| &nic.addresses).any(|own| own.parse() == Ok(*address))
            }
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uuid(uuid) => write!(f, "BIOS UUID {uuid}"),
            Self::HostName(name) => write!(f, "guest host name {name}"),
            Self::Address(address) => write!(f, "guest address {address}"),
        }
    }
}

/// An object and its vCenter, since references collide between vCenters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub vcenter: Arc<str>,
    pub reference: MoRef,
}

impl ObjectId {
    /// Reads what `Display` wrote for a VM. This is the stored format of our Node annotation.
    pub fn parse_vm(text: &str) -> Option<Self> {
        let (vcenter, value) = text.rsplit_once('/')?;
        (is_plain_reference(value) && !vcenter.is_empty())
            .then(|| Self { vcenter: vcenter.into(), reference: MoRef::vm(value) })
    }
}

/// A kubelet can write our annotations, and one unsendable reference would fail a whole batch.
pub(super) fn is_plain_reference(value: &str) -> bool {
    (1..=80).contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_graphic())
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.vcenter, self.reference)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UUID: &str = "4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4";

    #[test]
    fn every_spelling_and_byte_order_describes_the_vm() {
        let facts = VmFacts { uuid: Some(UUID.into()), ..VmFacts::default() };
        for reported in [
            "C3A91742-E15B-407D-9F26-0C81D3E5B7A4",
            "4217A9C3-5BE1-7D40-9F26-0C81D3E5B7A4\n",
            "VMware-42 17 a9 c3 5b e1 7d 40-9f 26 0c 81 d3 e5 b7 a4",
        ] {
            assert!(Key::Uuid(BiosUuid::parse(reported).unwrap()).describes(&facts), "{reported}");
        }
        assert_eq!(BiosUuid::of(&facts).unwrap().provider_id(), format!("vsphere://{UUID}"));
    }

    #[test]
    fn what_is_no_uuid_is_not_searched_as_one() {
        for reported in
            ["", "RACK7SRV", "VMware-", "00000000-0000-0000-0000-000000000000", "éééééééééééééééé"]
        {
            assert_eq!(BiosUuid::parse(reported), None, "{reported}");
        }
    }

    #[test]
    fn only_a_uuid_makes_a_provider_id_ours() {
        let uuid = BiosUuid::parse(UUID).unwrap();
        assert_eq!(
            ProviderId::parse(&format!("vsphere://{} ", UUID.to_uppercase())),
            ProviderId::Vsphere(uuid)
        );
        assert_eq!(ProviderId::parse(UUID), ProviderId::Bare(uuid));
        for foreign in ["metal://shelf-4", "vsphere://", "vsphere://wrk-1", &format!("openstack:///{UUID}")] {
            assert_eq!(ProviderId::parse(foreign).uuid(), None, "{foreign}");
        }
    }

    #[test]
    fn the_annotation_keeps_its_format() {
        let id = ObjectId::parse_vm("east/main/vm-42").unwrap();
        assert_eq!((&*id.vcenter, &id.reference), ("east/main", &MoRef::vm("vm-42")));
        assert_eq!(id.to_string(), "east/main/vm-42");
        for broken in ["", "vm-42", "main/", "/vm-42", "main/vm\u{1}"] {
            assert_eq!(ObjectId::parse_vm(broken), None, "{broken}");
        }
    }
}
