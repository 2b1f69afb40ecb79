//! What VMware Tools reports from inside a VM.

use crate::vclib::wire::Secret;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guest {
    /// Never empty.
    pub host_name: Option<String>,
    pub nics: Vec<GuestNic>,
    /// `guestinfo.metadata`, the cloud-init document. It may hold secrets.
    pub metadata: Option<Secret>,
    /// `guestinfo.metadata.encoding`.
    pub metadata_encoding: Option<String>,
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
