//! From a setting's text to its type. The rules are the same in every syntax.

use std::path::PathBuf;

use ipnet::IpNet;

use super::document::Setting;
use super::error::{Mistake, Problem};
use super::model::{IpFamily, ScsiControllerType};
use crate::vclib::Thumbprint;

/// Takes the words of gcfg, YAML 1.1 and Go's `ParseBool` alike.
pub(super) fn boolean(setting: &Setting) -> Result<bool, Mistake> {
    match setting.text.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err(setting.mistake(Problem::NotABoolean(setting.name))),
    }
}

/// Zero, which tools write for a number that was left out, is no port.
pub(super) fn port(setting: &Setting) -> Result<Option<u16>, Mistake> {
    let text = setting.text.trim();
    let port = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u16::from_str_radix(hex, 16));
    port.map(|port| (port != 0).then_some(port)).map_err(|_| setting.mistake(Problem::NotAPort))
}

pub(super) fn count(setting: &Setting) -> Result<u32, Mistake> {
    setting.text.trim().parse().map_err(|_| setting.mistake(Problem::NotACount(setting.name)))
}

pub(super) fn thumbprint(setting: &Setting) -> Result<Thumbprint, Mistake> {
    setting.text.parse().map_err(|cause| setting.mistake(Problem::Thumbprint(cause)))
}

pub(super) fn paths(setting: &Setting) -> Vec<PathBuf> {
    setting.text.split(':').map(str::trim).filter(|path| !path.is_empty()).map(PathBuf::from).collect()
}

pub(super) fn object_name(setting: &Setting) -> Result<String, Mistake> {
    let name = setting.text.trim();
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'));
    if is_valid { Ok(name.to_owned()) } else { Err(setting.mistake(Problem::NotAnObjectName(setting.name))) }
}

pub(super) fn ip_families(setting: &Setting) -> Result<Vec<IpFamily>, Mistake> {
    let mut families = Vec::new();
    for (item, position) in setting.items().zip(1..) {
        let family = match item.to_ascii_lowercase().as_str() {
            "ipv4" => IpFamily::V4,
            "ipv6" => IpFamily::V6,
            _ => return Err(setting.mistake(Problem::NotAnIpFamily { key: setting.name, position })),
        };
        if !families.contains(&family) {
            families.push(family);
        }
    }
    Ok(families)
}

pub(super) fn subnets(setting: &Setting) -> Result<Vec<IpNet>, Mistake> {
    let subnet = |(item, position): (&str, usize)| match item.parse::<IpNet>() {
        Ok(subnet) => Ok(subnet.trunc()),
        Err(_) => Err(setting.mistake(Problem::NotASubnet { key: setting.name, position })),
    };
    setting.items().zip(1..).map(subnet).collect()
}

pub(super) fn scsi_controller(setting: &Setting) -> Result<ScsiControllerType, Mistake> {
    match setting.text.trim().to_ascii_lowercase().as_str() {
        "pvscsi" => Ok(ScsiControllerType::Paravirtual),
        "lsilogic" => Ok(ScsiControllerType::LsiLogic),
        "lsilogic-sas" => Ok(ScsiControllerType::LsiLogicSas),
        _ => Err(setting.mistake(Problem::NotAScsiController)),
    }
}
