//! vSphere faults. They are told apart by type, since their text is localised and may be empty.

use std::fmt;

use super::xml::Element;

const MAX_MESSAGE_CHARS: usize = 300;

/// The faults that change what we do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    NotAuthenticated,
    InvalidLogin,
    NoPermission,
    ManagedObjectNotFound,
    FileNotFound,
    FileAlreadyExists,
    FileLocked,
    InvalidDatastorePath,
    NoDiskSpace,
    DuplicateName,
    AlreadyExists,
    NotImplemented,
    /// The VM was changed or is being changed by someone else.
    Contended,
    /// vCenter has lost touch with the host or the datastore, perhaps halfway through.
    OutOfReach,
    Other,
}

impl FaultKind {
    /// Whether the same request may well succeed later, with nothing put right by the caller.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::NotAuthenticated | Self::Contended | Self::OutOfReach)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    type_name: String,
    message: String,
    privilege: Option<String>,
    /// The file that it is about.
    pub file: Option<String>,
    /// What exists already.
    pub name: Option<String>,
    /// The position, in a reconfigure, of the change that it is about.
    pub device_index: Option<usize>,
}

impl Fault {
    /// Reads the `Fault` element of an HTTP 500.
    pub(super) fn from_soap(fault: &Element) -> Self {
        let detail = fault.child("detail").and_then(|detail| detail.children.first());
        Self::new(detail, fault.text_of("faultstring"))
    }

    /// Reads a `LocalizedMethodFault`, which is how a fault travels inside an HTTP 200.
    pub(super) fn from_localized(wrapper: &Element) -> Self {
        Self::new(wrapper.child("fault"), wrapper.text_of("localizedMessage"))
    }

    /// For the REST API, which has HTTP statuses where SOAP has faults.
    pub(super) fn of_kind(kind: FaultKind) -> Self {
        Self {
            kind,
            type_name: format!("{kind:?}"),
            message: String::new(),
            privilege: None,
            file: None,
            name: None,
            device_index: None,
        }
    }

    fn new(detail: Option<&Element>, message: Option<&str>) -> Self {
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
            "NotImplemented" => FaultKind::NotImplemented,
            "DuplicateName" => FaultKind::DuplicateName,
            "ConcurrentAccess" | "TaskInProgress" | "VAppTaskInProgress" => FaultKind::Contended,
            "InaccessibleDatastore" | "HostCommunication" | "HostNotConnected" | "HostNotReachable" => {
                FaultKind::OutOfReach
            }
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

    /// For the reply to a request that carried a secret, which the server's text may quote.
    pub(super) fn without_message(self) -> Self {
        Self { message: String::new(), ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.type_name)?;
        if !self.message.is_empty() {
            write!(f, " ({})", self.message)?;
        }
        match &self.privilege {
            Some(privilege) => write!(f, "; grant the account the privilege {privilege}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::xml::XSI;
    use super::*;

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
