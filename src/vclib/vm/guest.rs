//! What VMware Tools reports from inside a VM.

use crate::vclib::wire::Secret;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guest {
    /// Never empty.
    pub host_name: Option<String>,
    /// `guest.net`.
    pub nics: Vec<GuestNic>,
    /// `guest.ipAddress`, as a virtual NIC on no known network.
    pub primary: Option<GuestNic>,
    /// `guestinfo.metadata`, the cloud-init document. It may hold secrets.
    pub metadata: Option<Secret>,
    /// `guestinfo.metadata.encoding`.
    pub metadata_encoding: Option<String>,
}

impl Guest {
    /// The listed interfaces, and the primary address if it has to stand in for them.
    pub fn interfaces(&self) -> impl Iterator<Item = &GuestNic> {
        self.nics.iter().chain(self.stand_in())
    }

    /// Some guests give their primary address, but list no virtual NIC that has any.
    pub fn stand_in(&self) -> Option<&GuestNic> {
        let primary = self.primary.as_ref()?;
        let is_covered = |nic: &GuestNic| {
            nic.addresses.iter().any(|address| nic.is_virtual_device || primary.addresses.contains(address))
        };
        (!self.nics.iter().any(is_covered)).then_some(primary)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuestNic {
    /// The port group's name, unescaped.
    pub network: Option<String>,
    /// False for bridges and tunnels, which no virtual NIC backs.
    pub is_virtual_device: bool,
    /// As the guest spells them, which may be anything.
    pub addresses: Vec<String>,
}
