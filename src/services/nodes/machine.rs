//! The machine that this process runs on, as seen from inside. It needs no config and no vCenter.

use std::collections::HashSet;
use std::net::IpAddr;
use std::path::Path;

use nix::ifaddrs::getifaddrs;
use serde::Serialize;

use crate::error::Error;
use crate::node::addresses::{Address, AddressKind};
use crate::node::identity::BiosUuid;

const SERIAL_FILE: &str = "/sys/class/dmi/id/product_serial";
const VMWARE_MAC_PREFIXES: [[u8; 3]; 4] =
    [[0x00, 0x05, 0x69], [0x00, 0x0c, 0x29], [0x00, 0x1c, 0x14], [0x00, 0x50, 0x56]];

/// A vSphere VM's own view of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Machine {
    /// The kernel's host name, which a kubelet takes for the Node's name.
    pub host_name: String,
    /// The BIOS UUID, in vCenter's byte order.
    pub uuid: String,
    /// `vsphere://` and the UUID.
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// Each address on a VMware NIC, as external and as internal, then the host name.
    pub addresses: Vec<Address>,
}

impl Machine {
    /// Reads this machine. The UUID comes from the firmware, which only root may read.
    pub fn inspect() -> Result<Self, Error> {
        Self::inspect_with(None)
    }

    pub(crate) fn inspect_with(uuid: Option<&str>) -> Result<Self, Error> {
        let uuid = match uuid {
            Some(text) => {
                BiosUuid::parse(text).ok_or_else(|| Error::Invalid("vm-uuid is not a UUID".into()))?
            }
            None => firmware_uuid(Path::new(SERIAL_FILE))?,
        };
        let unreadable = |what, error| Error::Unknown(format!("cannot read this machine's {what}: {error}"));
        let host_name = nix::unistd::gethostname().map_err(|error| unreadable("host name", error))?;
        let host_name = host_name.to_string_lossy().into_owned();
        let ips = vmware_ips().map_err(|error| unreadable("interfaces", error))?;
        let both_kinds = |ip: IpAddr| {
            [AddressKind::ExternalIp, AddressKind::InternalIp]
                .map(|kind| Address { kind, address: ip.to_string() })
        };
        let name = Address { kind: AddressKind::Hostname, address: host_name.clone() };
        let addresses = ips.into_iter().flat_map(both_kinds).chain([name]).collect();
        Ok(Self { host_name, uuid: uuid.to_string(), provider_id: uuid.provider_id(), addresses })
    }
}

/// The serial number has vCenter's byte order, which `product_uuid` may not.
fn firmware_uuid(file: &Path) -> Result<BiosUuid, Error> {
    let serial = std::fs::read_to_string(file).map_err(|error| {
        Error::Unknown(format!("cannot read {}: {error}; run this as root, on a vSphere VM", file.display()))
    })?;
    BiosUuid::parse(&serial).filter(|_| serial.trim().starts_with("VMware-")).ok_or_else(|| {
        Error::NotFound(format!(
            "the serial number {:?} is not VMware's, so this is no vSphere VM",
            serial.trim()
        ))
    })
}

fn vmware_ips() -> nix::Result<Vec<IpAddr>> {
    let entries: Vec<_> =
        getifaddrs()?.filter_map(|entry| Some((entry.interface_name, entry.address?))).collect();
    let is_vmware = |mac: [u8; 6]| VMWARE_MAC_PREFIXES.iter().any(|prefix| mac.starts_with(prefix));
    let nics = entries
        .iter()
        .filter(|(_, address)| address.as_link_addr().and_then(|link| link.addr()).is_some_and(is_vmware));
    let nics: HashSet<&str> = nics.map(|(name, _)| name.as_str()).collect();
    // An alias such as eth0:1 belongs to eth0.
    let on_nics =
        entries.iter().filter(|(name, _)| name.split(':').next().is_some_and(|name| nics.contains(name)));
    let ips = on_nics.filter_map(|(_, address)| {
        let v4 = address.as_sockaddr_in().map(|it| it.ip()).filter(|ip| !ip.is_link_local());
        let v6 = address.as_sockaddr_in6().map(|it| it.ip()).filter(|ip| !ip.is_unicast_link_local());
        v4.map(IpAddr::from).or(v6.map(IpAddr::from))
    });
    Ok(ips.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(serial: &str) -> Result<String, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, serial).unwrap();
        firmware_uuid(file.path()).map(BiosUuid::provider_id)
    }

    #[test]
    fn only_vmwares_serial_number_gives_a_provider_id() {
        let serial = "VMware-42 17 a9 c3 5b e1 7d 40-9f 26 0c 81 d3 e5 b7 a4\n";
        assert_eq!(read(serial).unwrap(), "vsphere://4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4");
        for other in ["", "RACK7SRV\n", "4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4"] {
            assert!(matches!(read(other), Err(Error::NotFound(_))), "{other}");
        }
    }
}
