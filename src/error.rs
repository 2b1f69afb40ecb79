//! Why a [`Provider`](crate::Provider) has no answer.

use crate::vclib::{self, FaultKind};

/// Each text gives the cause and, where there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Every vCenter answered, and none has it.
    #[error("{0}")]
    NotFound(String),
    /// More than one VM or disk matches.
    #[error("{0}")]
    Ambiguous(String),
    /// There is no telling at present. What was asked for may exist, or may yet happen: ask again.
    #[error("{0}")]
    Unknown(String),
    /// The argument is wrong, and a retry will not help.
    #[error("{0}")]
    Invalid(String),
    /// The Kubernetes API cannot be used.
    #[error("{0}")]
    Cluster(String),
    /// A disk of that name exists, and is not what was asked for.
    #[error("{0}")]
    AlreadyExists(String),
    /// Something must change first, such as a disk being detached from another Node.
    #[error("{0}")]
    Blocked(String),
    /// No datastore qualifies, or the VM has no free slot.
    #[error("{0}")]
    Exhausted(String),
    /// No disk can have a size within the bounds.
    #[error("{0}")]
    OutOfRange(String),
    /// Another operation on the volume is still running.
    #[error("{0}")]
    Busy(String),
    /// vCenter refused, and nothing was changed.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) fn unknown(cause: impl ToString) -> Self {
        Self::Unknown(cause.to_string())
    }

    /// For a failure that comes when an earlier step or try may have had an effect, so that the caller must return.
    pub(crate) fn not_final(self) -> Self {
        if self.is_final() { Self::unknown(self) } else { self }
    }

    /// Whether it is sure that the request has had no effect, and will have none.
    pub(crate) fn is_final(&self) -> bool {
        match self {
            Self::Unknown(_) | Self::Cluster(_) | Self::Busy(_) => false,
            Self::NotFound(_)
            | Self::Ambiguous(_)
            | Self::Invalid(_)
            | Self::AlreadyExists(_)
            | Self::Blocked(_)
            | Self::Exhausted(_)
            | Self::OutOfRange(_)
            | Self::Refused(_) => true,
        }
    }

    /// Only a fault is a definite answer. After any other failure the request may have taken effect.
    pub(crate) fn from_vcenter(vcenter: &str, error: &vclib::Error) -> Self {
        let kind = match error {
            vclib::Error::Fault(fault) => match fault.kind {
                kind if kind.is_passing() => Self::Unknown,
                FaultKind::ManagedObjectNotFound | FaultKind::SnapshotNotRecorded => Self::Unknown,
                FaultKind::FileLocked | FaultKind::InUse => Self::Blocked,
                FaultKind::NoDiskSpace | FaultKind::NoFreeSlot => Self::Exhausted,
                FaultKind::FileNotFound => Self::NotFound,
                _ => Self::Refused,
            },
            vclib::Error::Unsendable(_) => Self::Invalid,
            vclib::Error::Unsupported(_)
            | vclib::Error::SnapshotBase { .. }
            | vclib::Error::CopyOfFirstClassDisk { .. } => Self::Blocked,
            _ => Self::Unknown,
        };
        kind(format!("vCenter {vcenter}: {error}"))
    }
}
