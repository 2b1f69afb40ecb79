//! The answer to a look-up, where "cannot tell" must never pass for "not there".

use super::refusal::Refusal;
use crate::error::Error;

#[derive(Clone, Debug, PartialEq)]
pub enum Presence<T> {
    Present(T),
    /// Every place where it could be has answered, and none has it.
    Absent,
    Unknown(Refusal),
}

impl<T> Presence<T> {
    /// `None` only for a proven absence.
    pub fn known(self) -> Result<Option<T>, Refusal> {
        match self {
            Self::Present(found) => Ok(Some(found)),
            Self::Absent => Ok(None),
            Self::Unknown(why) => Err(why),
        }
    }
}

impl<T> From<Result<Option<T>, Error>> for Presence<T> {
    fn from(read: Result<Option<T>, Error>) -> Self {
        match read {
            Ok(Some(found)) => Self::Present(found),
            Ok(None) => Self::Absent,
            Err(error) => Self::Unknown(Refusal::Unread(error)),
        }
    }
}
