//! Protobuf's fields, where a missing string is empty and a size is signed.

use crate::error::Error;

pub fn required<'a>(field: &str, value: &'a str) -> Result<&'a str, Error> {
    Some(value).filter(|value| !value.is_empty()).ok_or_else(|| missing(field))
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
