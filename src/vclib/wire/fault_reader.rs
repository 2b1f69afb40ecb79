//! Reads a fault out of a reply, and tells its kind from its type.

use std::iter::successors;

use super::fault::{Fault, FaultKind};
use super::xml::Element;

const MAX_MESSAGE_CHARS: usize = 500;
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
            // The element is named after the type, with one more "Fault", as in `CnsFaultFault`.
            detail.xsi_type.as_deref().or(detail.name.strip_suffix("Fault")).unwrap_or(&detail.name)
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

/// A fault's summary is often only "Invalid configuration for device '0'", and the cause is spread over its
/// fields. They are joined on one line, since some are dumps of several lines.
fn explanation(detail: Option<&Element>, summary: Option<&str>) -> String {
    let causes = successors(detail, |fault| fault.child("faultCause")?.child("fault"));
    let mut text = String::new();
    for part in summary.into_iter().chain(causes.flat_map(texts_of)) {
        let part = Vec::from_iter(part.split_whitespace()).join(" ");
        if !text.contains(&part) {
            text.extend([if text.is_empty() { "" } else { "; " }, &part]);
        }
        if let Some((end, _)) = text.char_indices().nth(MAX_MESSAGE_CHARS) {
            text.truncate(end);
            break;
        }
    }
    text
}

fn texts_of(fault: &Element) -> impl Iterator<Item = &str> {
    let fields = ["reason", "property", "invalidProperty"].into_iter().filter_map(|name| fault.text_of(name));
    fields
        .chain(fault.all("faultMessage").filter_map(|it| it.text_of("message")))
        .chain(fault.child("faultCause").and_then(|cause| cause.text_of("localizedMessage")))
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
        assert_eq!(soap_fault("<CnsVolumeNotFoundFaultFault/>").kind, FaultKind::NotFound);
        assert_eq!(soap_fault("").kind, FaultKind::Other);
    }

    #[test]
    fn every_fault_gives_the_cause_that_its_summary_leaves_out() {
        let step = |text: &str| format!("<faultMessage><key>k</key><message>{text}</message></faultMessage>");
        let cause = format!(
            "<faultCause><fault>{}</fault><localizedMessage>in use</localizedMessage></faultCause>",
            step("by wrk-2")
        );
        for (fields, expected) in [
            (step("no disk") + &step("no lock") + &step("no disk"), "Zugriff; no disk; no lock"),
            ("<property>device.unitNumber</property>".into(), "Zugriff; device.unitNumber"),
            ("<invalidProperty>path</invalidProperty>".into(), "Zugriff; path"),
            (cause, "Zugriff; in use; by wrk-2"),
            ("<reason>gone {\n   id = 7\n}\n</reason>".into(), "Zugriff; gone { id = 7 }"),
            ("<reason>\n<file>a</file></reason><faultMessage><key>k</key></faultMessage>".into(), "Zugriff"),
        ] {
            assert_eq!(soap_fault(&format!(r#"<F xsi:type="SystemError">{fields}</F>"#)).message, expected);
        }
        let long = soap_fault(&format!("<F>{}</F>", step(&"ü".repeat(2 * MAX_MESSAGE_CHARS))));
        assert_eq!(long.message.chars().count(), MAX_MESSAGE_CHARS);
    }

    #[test]
    fn the_policy_service_puts_prefixes_on_elements_and_types() {
        let document = format!(
            r#"<error xmlns:xsi="{XSI}" xmlns:v="urn:vim25" xmlns:p="urn:pbm"><v:fault xsi:type="p:PbmFault"/>
               <v:localizedMessage>It lacks a tag.</v:localizedMessage></error>"#
        );
        let fault = Fault::from_localized(&Element::parse(document.as_bytes()).unwrap());
        assert_eq!(fault.to_string(), "PbmFault (It lacks a tag.)");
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
