//! How the trial of one line ends.

use super::privileges;
use crate::error::Error;
use crate::vclib;

/// `Ok` confirms the line.
pub type Verdict = Result<(), Unconfirmed>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unconfirmed {
    /// With what vCenter did instead.
    #[error("{0}")]
    Contradicted(String),
    /// The line does not apply here, or cannot be tried safely.
    #[error("{0}")]
    Skipped(String),
    #[error("the account lacks {0}")]
    Lacks(String),
    /// A step on the way has failed, so the line itself was not tried.
    #[error("it could not be tried: {0}")]
    Failed(String),
}

impl Unconfirmed {
    pub fn skipped(why: &str) -> Self {
        Self::Skipped(why.into())
    }

    fn from_failure(error: String) -> Self {
        privileges::named_in(&error)
            .map(|privilege| Self::Lacks(privilege.into()))
            .unwrap_or(Self::Failed(error))
    }
}

impl From<Error> for Unconfirmed {
    fn from(error: Error) -> Self {
        Self::from_failure(error.to_string())
    }
}

impl From<vclib::Error> for Unconfirmed {
    fn from(error: vclib::Error) -> Self {
        match error {
            vclib::Error::Unsupported(why) => Self::Skipped(format!("vCenter: {why}")),
            error => Self::from_failure(format!("vCenter: {error}")),
        }
    }
}

/// For the step that the line is about, whose failure contradicts it unless a privilege is missing.
pub fn under_test<T>(step: Result<T, impl Into<Unconfirmed>>) -> Result<T, Unconfirmed> {
    step.map_err(|error| match error.into() {
        Unconfirmed::Failed(why) => Unconfirmed::Contradicted(why),
        other => other,
    })
}

pub fn expect(holds: bool, otherwise: impl Into<String>) -> Verdict {
    if holds { Ok(()) } else { Err(Unconfirmed::Contradicted(otherwise.into())) }
}
