//! Why a [`Provider`](super::Provider) has no answer.

use crate::actors::Stopped;

/// Each text gives the cause and, where there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Every vCenter answered, and none has it.
    #[error("{0}")]
    NotFound(String),
    /// More than one VM matches.
    #[error("{0}")]
    Ambiguous(String),
    /// There is no telling at present. This says nothing about whether the VM exists.
    #[error("{0}")]
    Unknown(String),
    /// The argument is wrong, and a retry will not help.
    #[error("{0}")]
    Invalid(String),
    /// The Kubernetes API cannot be used.
    #[error("{0}")]
    Cluster(String),
}

impl Error {
    pub(crate) fn unknown(cause: impl ToString) -> Self {
        Self::Unknown(cause.to_string())
    }
}

impl From<Stopped> for Error {
    fn from(stopped: Stopped) -> Self {
        Self::unknown(stopped)
    }
}
