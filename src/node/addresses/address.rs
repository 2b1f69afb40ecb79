//! An address of a Node, as Kubernetes has it.

use std::net::IpAddr;

use serde::Serialize;

/// One entry of a Node's `status.addresses`. It serialises as Kubernetes spells it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Address {
    /// What the address is for.
    #[serde(rename = "type")]
    pub kind: AddressKind,
    /// A host name, or an IP address in its canonical form.
    pub address: String,
}

/// The `type` of an [`Address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum AddressKind {
    /// The host name that the guest reports.
    Hostname,
    /// Where the rest of the cluster reaches the Node.
    #[serde(rename = "InternalIP")]
    InternalIp,
    /// Where clients outside the cluster reach the Node.
    #[serde(rename = "ExternalIP")]
    ExternalIp,
}

impl AddressKind {
    /// The name that Kubernetes uses: `Hostname`, `InternalIP` or `ExternalIP`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Hostname => "Hostname",
            Self::InternalIp => "InternalIP",
            Self::ExternalIp => "ExternalIP",
        }
    }

    pub(super) fn at(self, ip: IpAddr) -> Address {
        Address { kind: self, address: ip.to_string() }
    }
}
