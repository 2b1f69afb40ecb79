//! Checks SOAP requests against VMware's schema. A real vCenter refuses what vcsim lets through.

mod elements;
mod paths;
mod tables;
#[cfg(test)]
mod tests;

use roxmltree::Document;

use crate::xml;
use elements::Checker;
use tables::{TABLES, Version};

/// Reads the tables now, so that a missing file fails the test and not a task of the relay.
pub(crate) fn load() {
    std::sync::LazyLock::force(&TABLES);
}

/// The first way in which a server of `server_version` would find the request wrong.
pub(crate) fn check(soap_action: Option<&str>, body: &str, server_version: &str) -> Result<(), String> {
    let action = soap_action.ok_or("the SOAPAction header is missing")?.trim_matches('"');
    let version = version_of(action, server_version)?;
    let document = Document::parse(body).map_err(|error| format!("the body is not XML: {error}"))?;
    let [call] = xml::soap_body(&document)[..] else {
        return Err("the body is not a SOAP 1.1 envelope around one element".into());
    };

    let namespace = call.tag_name().namespace().unwrap_or_default();
    let name = format!("{namespace}/{}", xml::name(call));
    let method = TABLES.methods.get(&name).ok_or_else(|| format!("there is no method {name}"))?;
    if !version.has(method.since.as_ref()) {
        return Err(format!("{name} is newer than {action}"));
    }
    Checker { version, namespace }.children(call, &method.fields.iter().collect::<Vec<_>>())
}

fn version_of(action: &str, server_version: &str) -> Result<&'static Version, String> {
    // govmomi sends the catalogue of disks the vim API's version, although the tables have none for 8.0.
    let is_catalogue = action.strip_prefix("urn:vslm/") == Some(server_version);
    let action =
        if is_catalogue && !TABLES.versions.contains_key(action) { "urn:vslm/7.0.2.0" } else { action };
    let version = TABLES.versions.get(action).ok_or_else(|| format!("{action:?} names no API version"))?;
    let served = TABLES.versions.get(&format!("urn:vim25/{server_version}"));
    if action.starts_with("urn:vim25/") && served.is_some_and(|served| !served.includes(version)) {
        return Err(format!("{action} is newer than the server's {server_version}"));
    }
    Ok(version)
}
