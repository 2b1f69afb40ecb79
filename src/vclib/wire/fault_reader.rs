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
        // A plain CnsFault often says only "VSLM task failed", and keeps the real fault as its cause.
        if let Some(cause) = detail.filter(|_| type_name == "CnsFault").and_then(|it| it.child("faultCause"))
        {
            let cause = Self::from_localized(cause);
            let message = Some(cause.message).filter(|it| !it.is_empty());
            return Self { message: message.unwrap_or_else(|| explanation(detail, None)), ..cause };
        }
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
            "AlreadyExists" | "CnsAlreadyRegisteredFault" | "CnsVolumeAlreadyExistsFault" => {
                FaultKind::AlreadyExists
            }
            "NotFound" | "CnsVolumeNotFoundFault" | "CnsNotRegisteredFault" | "CnsSnapshotNotFoundFault" => {
                FaultKind::NotFound
            }
            "ResourceInUse" => FaultKind::InUse,
            "CnsMissingControllerFault" => FaultKind::NoFreeSlot,
            "CnsSnapshotCreatedFault" => FaultKind::SnapshotNotRecorded,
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
            message: explanation(detail, message),
            privilege: privilege.map(str::to_owned),
            file: detail.and_then(|detail| detail.text_of("file")).map(str::to_owned),
            name: detail
                .and_then(|it| it.text_of("name").or_else(|| it.child("volumeId")?.text_of("id")))
                .map(str::to_owned),
            device_index: detail.and_then(|detail| detail.child("deviceIndex")?.value()),
        }
    }
}

/// The text of a fault of CNS is spread over several fields.
fn explanation(detail: Option<&Element>, message: Option<&str>) -> String {
    let mut text = message.unwrap_or_default().trim().to_owned();
    if let Some(detail) =
        detail.filter(|it| it.xsi_type.as_deref().is_some_and(|name| name.starts_with("Cns")))
    {
        let further = detail.all("faultMessage").filter_map(|it| it.text_of("message"));
        for part in detail.text_of("reason").into_iter().chain(further).map(str::trim) {
            if !text.contains(part) {
                text.extend([if text.is_empty() { "" } else { "; " }, part]);
            }
        }
    }
    text.chars().take(MAX_MESSAGE_CHARS).collect()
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
    fn a_fault_of_cns_is_told_by_its_cause_and_one_without_a_cause_proves_nothing() {
        let cause = r#"<faultCause><fault xsi:type="NoDiskSpace"/></faultCause>"#;
        let fault =
            |cause| soap_fault(&format!(r#"<F xsi:type="CnsFault">{cause}<reason>VSLM</reason></F>"#));
        assert_eq!(
            (fault(cause).kind, fault(cause).to_string()),
            (FaultKind::NoDiskSpace, "NoDiskSpace (VSLM)".into())
        );
        assert_eq!(
            (fault("").kind, fault("").to_string()),
            (FaultKind::Other, "CnsFault (Zugriff; VSLM)".into())
        );
        let registered =
            soap_fault(r#"<F xsi:type="CnsAlreadyRegisteredFault"><volumeId><id>7</id></volumeId></F>"#);
        assert_eq!((registered.kind, registered.name), (FaultKind::AlreadyExists, Some("7".into())));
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
