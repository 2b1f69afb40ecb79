//! Parsers for the values that the `volume` commands take.

use std::collections::BTreeMap;

use crate::cli::values::object_name;
use crate::k8s::claims::ClaimName;
use crate::volume::parameters::Parameters;
use crate::volume::path::DatastoreName;

const SMALLEST_DISK: u64 = 1 << 20;

pub fn claim_name(text: &str) -> Result<ClaimName, &'static str> {
    let claim = ClaimName::parse(text).ok_or("write a claim as NAMESPACE/NAME")?;
    object_name(&claim.namespace).and(object_name(&claim.name)).map(|_| claim)
}

pub fn datastore_name(text: &str) -> Result<DatastoreName, &'static str> {
    DatastoreName::parse(text).ok_or("write a datastore's name")
}

pub fn parameter(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

pub fn parameters(pairs: Vec<(String, String)>) -> anyhow::Result<Parameters> {
    let mut parameters = BTreeMap::new();
    for (key, value) in pairs {
        anyhow::ensure!(!parameters.contains_key(&key), "the parameter {key} is given twice");
        parameters.insert(key, value);
    }
    Ok(Parameters::parse(&parameters)?)
}

pub fn quantity(text: &str) -> Result<u64, &'static str> {
    let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let power = |suffixes: [&str; 5]| suffixes.iter().position(|it| *it == suffix).map(|power| power as i32);
    let unit = power(["", "Ki", "Mi", "Gi", "Ti"]).map(|it| 1024_f64.powi(it));
    let unit = unit.or(power(["", "k", "M", "G", "T"]).map(|it| 1000_f64.powi(it)));
    let bytes = number.parse::<f64>().ok().zip(unit).map(|(number, unit)| (number * unit).ceil() as u64);
    match bytes {
        None | Some(0) => Err("write a size above zero, like 10Gi or 500M"),
        Some(..SMALLEST_DISK) if suffix.is_empty() => {
            Err("a bare number counts bytes, and no disk is under 1Mi; add a unit, as in 20Gi")
        }
        Some(bytes) => Ok(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_in_a_claim() {
        assert_eq!(
            ["10Gi", "1.5Mi", "500M", "1048576"].map(quantity),
            [10 << 30, 3 << 19, 500_000_000, 1 << 20].map(Ok)
        );
        assert!(["", "0", "20", "1048575", "-1Gi", "10GB", "Gi"].map(quantity).iter().all(Result::is_err));
    }
}
