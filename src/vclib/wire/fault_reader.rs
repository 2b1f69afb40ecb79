//! Reads a fault out of a reply, and tells its kind from its type.

use super::fault::{Fault, FaultKind};
use super::xml::Element;

const MAX_MESSAGE_CHARS: usize = 300;
/// Faults about the request itself, which vSphere raises before it changes anything.
const REJECTIONS: &[&str] = &[
    "DeviceHotPlugNotSupported",
    "DeviceUnsupportedForVmVersion",
    "FileNameTooLong",
    "FileTooLarge",
    "InvalidArgument",
    "InvalidController",
    "InvalidDatastore",
    "InvalidDeviceBacking",
    "InvalidDeviceOperation",
    "InvalidDeviceSpec",
    "InvalidDiskFormat",
    "InvalidName",
    "InvalidProperty",
    "InvalidRequest",
    "InvalidType",
    "InvalidVmConfig",
    "MethodDisabled",
    "MethodNotFound",
    "NotSupported",
    "RestrictedVersion",
    "TooManyDevices",
    "UnsupportedDatastore",
];

impl Fault {
    /// Reads the `Fault` element of an HTTP 500.
    pub(super) fn from_soap(fault: &Element) -> Self {
        let detail = fault.child("detail").and_then(|detail| detail.children.first());
        Self::from_detail(detail, fault.text_of("faultstring"))
    }

    /// Reads a `LocalizedMethodFault`, which is how a fault travels inside an HTTP 200.
    pub(in crate::vclib) fn from_localized(wrapper: &Element) -> Self {
        Self::from_detail(wrapper.child("fault"), wrapper.text_of("localizedMessage"))
    }

    fn from_detail(detail: Option<&Element>, message: Option<&str>) -> Self {
        let type_name = detail.map_or("ServerFault", |detail| {
            detail.xsi_type.as_deref().unwrap_or_else(|| detail.name.trim_end_matches("Fault"))
        });
        let kind = match type_name {
            "NotAuthenticated" => FaultKind::NotAuthenticated,
            "InvalidLogin" | "PasswordExpired" | "InvalidClientCertificate" => FaultKind::InvalidLogin,
            "NoPermission" => FaultKind::NoPermission,
            "ManagedObjectNotFound" => FaultKind::ManagedObjectNotFound,
            "FileNotFound" => FaultKind::FileNotFound,
            "FileAlreadyExists" => FaultKind::FileAlreadyExists,
            "FileLocked" => FaultKind::FileLocked,
            "InvalidDatastorePath" => FaultKind::InvalidDatastorePath,
            "NoDiskSpace" | "InsufficientStorageSpace" => FaultKind::NoDiskSpace,
            "AlreadyExists" => FaultKind::AlreadyExists,
            "NotFound" => FaultKind::NotFound,
            "NotImplemented" => FaultKind::NotImplemented,
            "DuplicateName" => FaultKind::DuplicateName,
            "ConcurrentAccess" | "TaskInProgress" | "VAppTaskInProgress" => FaultKind::Contended,
            "InaccessibleDatastore" | "HostCommunication" | "HostNotConnected" | "HostNotReachable" => {
                FaultKind::OutOfReach
            }
            _ if REJECTIONS.contains(&type_name) => FaultKind::Rejected,
            _ => FaultKind::Other,
        };
        let privilege = detail.filter(|_| kind == FaultKind::NoPermission).and_then(|detail| {
            detail
                .text_of("privilegeId")
                .or_else(|| detail.child("missingPrivileges")?.text_of("privilegeIds"))
        });
        Self {
            kind,
            type_name: type_name.to_owned(),
            message: message.unwrap_or_default().trim().chars().take(MAX_MESSAGE_CHARS).collect(),
            privilege: privilege.map(str::to_owned),
            file: detail.and_then(|detail| detail.text_of("file")).map(str::to_owned),
            name: detail.and_then(|detail| detail.text_of("name")).map(str::to_owned),
            device_index: detail.and_then(|detail| detail.child("deviceIndex")?.value()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vclib::wire::xml::XSI;

    fn soap_fault(detail: &str) -> Fault {
        let document = format!(
            r#"<Fault xmlns:xsi="{XSI}"><faultstring>Zugriff</faultstring><detail>{detail}</detail></Fault>"#
        );
        Fault::from_soap(&Element::parse(document.as_bytes()).unwrap())
    }

    #[test]
    fn the_type_decides_and_the_element_name_stands_in_for_it() {
        assert_eq!(
            soap_fault(r#"<NoPermissionFault xsi:type="NotAuthenticated"/>"#).kind,
            FaultKind::NotAuthenticated
        );
        assert_eq!(soap_fault("<InvalidLoginFault/>").kind, FaultKind::InvalidLogin);
        assert_eq!(soap_fault("").kind, FaultKind::Other);
    }

    #[test]
    fn a_missing_privilege_is_named_in_either_spelling() {
        for field in [
            "<privilegeId>System.Read</privilegeId>",
            "<missingPrivileges><privilegeIds>System.Read</privilegeIds></missingPrivileges>",
        ] {
            let fault = soap_fault(&format!(r#"<F xsi:type="NoPermission">{field}</F>"#));
            assert_eq!(
                fault.to_string(),
                "NoPermission (Zugriff); grant the account the privilege System.Read"
            );
        }
    }
}
