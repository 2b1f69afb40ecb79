//! Protobuf's fields, where a missing string is empty and a size is signed.

use crate::error::Error;

/// The specification allows only 128, but paths can be longer. Names and ids are quoted in the log.
const MAX_BYTES: usize = 4096;

pub fn required<'a>(field: &str, value: &'a str) -> Result<&'a str, Error> {
    match value.len() {
        0 => Err(missing(field)),
        1..=MAX_BYTES => Ok(value),
        _ => {
            Err(Error::Invalid(format!("the request's {field} is longer than {MAX_BYTES} bytes; shorten it")))
        }
    }
}

pub fn missing(field: &str) -> Error {
    Error::Invalid(format!("the request has no {field}"))
}

pub fn unsigned(bytes: i64) -> Result<u64, Error> {
    bytes.try_into().map_err(|_| Error::Invalid("a size is negative".into()))
}

pub fn signed(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
