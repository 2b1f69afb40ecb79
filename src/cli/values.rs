//! Parsers for the values of flags.

use std::time::Duration;

use crate::config::TopologyKeys;
use crate::node::labels;

/// A longer one can only be a mistake, and would overflow timers.
const LONGEST_DURATION: Duration = Duration::from_secs(30 * 24 * 3600);
const LONGEST_OBJECT_NAME: usize = 253;

/// Charts write an empty value when they have no labels.
pub fn label(text: &str) -> Result<Option<(String, String)>, String> {
    if text.trim().is_empty() {
        return Ok(None);
    }
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    let (key, value) = (key.trim(), value.trim());
    if !labels::is_valid_key(key) || !labels::is_valid_value(value) {
        return Err("a label's name and value take up to 63 letters, digits, '-', '_' and '.', \
                    and start and end with a letter or digit"
            .into());
    }
    Ok(Some((key.to_owned(), value.to_owned())))
}

/// Charts write an empty value when they have no keys.
pub fn label_key(text: &str) -> Result<Option<String>, &'static str> {
    match text.trim() {
        "" => Ok(None),
        key if labels::is_valid_key(key) => Ok(Some(key.to_owned())),
        _ => Err("it is not the key of a label, such as topology.csi.vmware.com/k8s-zone"),
    }
}

pub fn topology_keys(text: &str) -> Result<TopologyKeys, &'static str> {
    match text {
        "standard" => Ok(TopologyKeys::Standard),
        "vmware" => Ok(TopologyKeys::Vmware),
        _ => Err("write standard or vmware"),
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let duration =
        humantime::parse_duration(text).map_err(|error| format!("{error}; write it like 90s or 1m30s"))?;
    if duration > LONGEST_DURATION { Err("it must be at most 30 days".into()) } else { Ok(duration) }
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "it must be more than zero".into())
}

/// The spellings that Go takes.
pub fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("write true or false"),
    }
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    if text.len() <= LONGEST_OBJECT_NAME && text.split('.').all(is_label) {
        Ok(text.to_owned())
    } else {
        Err("it is not a Kubernetes name; use lower-case letters, digits, '-' and '.'")
    }
}

/// To a Go program, an empty value is the same as no flag.
pub fn given<T: for<'a> From<&'a str>>(flag: &Option<String>) -> Option<T> {
    flag.as_deref().filter(|value| !value.is_empty()).map(T::from)
}
