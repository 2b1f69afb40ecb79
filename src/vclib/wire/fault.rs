//! vSphere faults. They are told apart by type, since their text is localised and may be empty.

use std::fmt;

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
    /// CNS, or the catalogue of First Class Disks, has no such entry.
    NotFound,
    /// A VM has the disk.
    InUse,
    NoFreeSlot,
    /// The disk has the new snapshot, but CNS has failed to record it.
    SnapshotNotRecorded,
    NotImplemented,
    /// The request can never succeed as it stands.
    Rejected,
    /// The VM was changed or is being changed by someone else.
    Contended,
    /// vCenter has lost touch with the host or the datastore, perhaps halfway through.
    OutOfReach,
    /// Any fault that we do not know, such as `SystemError`. It does not show that nothing was done.
    Other,
}

impl FaultKind {
    /// Whether the same request may well succeed later, with nothing put right by the caller.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::NotAuthenticated | Self::Contended | Self::OutOfReach | Self::Other)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub(super) type_name: String,
    pub(super) message: String,
    pub(super) privilege: Option<String>,
    /// The file that it is about.
    pub file: Option<String>,
    /// What exists already, by its name or its id.
    pub name: Option<String>,
    /// The position, in a reconfigure, of the change that it is about.
    pub device_index: Option<usize>,
}

impl Fault {
    /// For the REST API, which has HTTP statuses where SOAP has faults.
    pub(in crate::vclib) fn of_kind(kind: FaultKind) -> Self {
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

    /// VMware's support asks for the operation's id, which finds it in the logs of CNS.
    pub(in crate::vclib) fn in_operation(self, id: Option<&str>) -> Self {
        let parts = Some(self.message).filter(|it| !it.is_empty()).into_iter();
        let message = Vec::from_iter(parts.chain(id.map(|id| format!("operation {id}")))).join("; ");
        Self { message, ..self }
    }

    /// For the reply to a request that carried a secret, which the server's text may quote.
    pub(in crate::vclib) fn without_message(self) -> Self {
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
