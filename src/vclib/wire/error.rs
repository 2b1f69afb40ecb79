//! What can go wrong on the way to vCenter and back. One failure often answers many callers, so
//! errors can be cloned, and carry their cause as text.

use std::time::Duration;

use super::fault::{Fault, FaultKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot connect: {0}; check the server, the port and the proxy variables")]
    Unreachable(String),
    #[error("the connection broke: {0}")]
    Interrupted(String),
    #[error("{0}")]
    Tls(String),
    #[error("no reply within {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("it answered HTTP {0}; its services may be starting or overloaded, or this is not a vCenter")]
    Http(u16),
    #[error("its reply is larger than {0} MiB")]
    TooLarge(usize),
    #[error("its reply cannot be read: {0}")]
    Malformed(String),
    #[error("it answered {0}")]
    Fault(Box<Fault>),
    #[error("the {0} holds a control character, which XML cannot carry; remove it")]
    Unsendable(&'static str),
    #[error("{0}")]
    Inventory(String),
    #[error("{0}")]
    Credentials(String),
    /// We have not tried the credentials, because one more refusal might lock the account.
    #[error("no login was tried, because {0}")]
    LoginWithheld(String),
    /// The server is too old for the request, or is no vCenter.
    #[error("{0}")]
    Unsupported(String),
    #[error(
        "{file} is the base of the First Class Disk {id}, and a change to it would ruin that disk's snapshots; \
         name the volume by that id, or delete its snapshots"
    )]
    SnapshotBase { file: String, id: String },
    #[error(
        "it takes {file} for the First Class Disk at {original}, of which it is a copy; remove ddb.fcd.uuid from the \
         copy's descriptor"
    )]
    CopyOfFirstClassDisk { file: String, original: String },
}

impl Error {
    pub(in crate::vclib) fn malformed(why: impl Into<String>) -> Self {
        Self::Malformed(why.into())
    }

    pub fn is(&self, kind: FaultKind) -> bool {
        matches!(self, Self::Fault(fault) if fault.kind == kind)
    }

    pub fn is_cancellation(&self) -> bool {
        matches!(self, Self::Fault(fault) if fault.type_name == "RequestCanceled")
    }

    /// Whether vCenter has said no, and would again until an administrator changes something.
    pub fn is_refusal(&self) -> bool {
        use FaultKind::{AlreadyExists, InvalidDatastorePath, NoPermission, NotImplemented, Rejected};
        matches!(self, Self::CopyOfFirstClassDisk { .. })
            || [NoPermission, NotImplemented, Rejected, AlreadyExists, InvalidDatastorePath]
                .into_iter()
                .any(|it| self.is(it))
    }

    /// Whether the request may be on its way still, in a proxy or a queue, although we have given up on it.
    pub fn may_yet_arrive(&self) -> bool {
        matches!(self, Self::Interrupted(_) | Self::TimedOut(_) | Self::Http(_))
    }

    /// Whether the server will not give a file out. Statuses from 502 on are the proxy's, and will pass.
    pub fn is_withheld_file(&self) -> bool {
        matches!(self, Self::Http(..502) | Self::TooLarge(_))
    }

    /// A metric label, from a closed set.
    pub(super) fn outcome(&self) -> &'static str {
        match self {
            Self::Fault(_) => "fault",
            Self::TimedOut(_) => "timeout",
            Self::Unreachable(_) | Self::Interrupted(_) => "network_error",
            Self::Tls(_) => "tls_error",
            Self::Http(_) => "http_error",
            Self::TooLarge(_) | Self::Malformed(_) => "bad_reply",
            Self::Unsendable(_)
            | Self::Inventory(_)
            | Self::Credentials(_)
            | Self::LoginWithheld(_)
            | Self::Unsupported(_)
            | Self::SnapshotBase { .. }
            | Self::CopyOfFirstClassDisk { .. } => "bad_request",
        }
    }
}

/// Turns one kind of fault into `None`.
pub fn unless<T>(kind: FaultKind, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is(kind) => Ok(None),
        other => other.map(Some),
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Fault(Box::new(fault))
    }
}
