//! Property paths, such as `guest.net` and `config.extraConfig["a.b"].value`.

use roxmltree::Node;

use super::tables::{Kind, TABLES, Version};
use crate::xml;

/// Checks the paths in a PropertySpec or TraversalSpec. Other types have none.
pub fn check_spec(spec: Node, spec_type: &str, version: &Version) -> Result<(), String> {
    let path_field = match spec_type {
        "PropertySpec" => "pathSet",
        "TraversalSpec" => "path",
        _ => return Ok(()),
    };
    let owner = xml::child_text(spec, "type").unwrap_or_default();
    if TABLES.kind_of(owner) != Some(Kind::Managed) {
        return Err(format!("names {owner}, which is not a managed object type"));
    }
    for path in xml::elements(spec).filter(|child| xml::name(*child) == path_field).map(xml::text) {
        let target =
            resolve(owner, path, version).map_err(|why| format!("has the bad path {path}: {why}"))?;
        if spec_type == "TraversalSpec" && TABLES.kind_of(target) != Some(Kind::Managed) {
            return Err(format!("traverses {path}, which holds no references"));
        }
    }
    Ok(())
}

/// The type at the end of the path.
fn resolve(owner: &str, path: &str, version: &Version) -> Result<&'static str, String> {
    let (name, after_name) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
    let field = TABLES.fields_of(owner).into_iter().find(|field| field.name == name);
    let field = field.ok_or_else(|| format!("{owner} has no property {name:?}"))?;
    if !version.has(field.since.as_ref()) {
        return Err(format!("{name} is newer than the SOAPAction"));
    }

    let is_keyed = after_name.starts_with('[');
    if is_keyed
        && !(field.repeated && TABLES.fields_of(&field.type_name).iter().any(|each| each.name == "key"))
    {
        return Err(format!("{name} is not an array with keys"));
    }
    let rest = if is_keyed { skip_key(after_name).ok_or("the key is malformed")? } else { after_name };
    match rest.strip_prefix('.') {
        None if rest.is_empty() => Ok(&field.type_name),
        None => Err(format!("{rest} follows a key")),
        Some(_) if field.repeated && !is_keyed => Err(format!("{name} is an array")),
        Some(_) if TABLES.kind_of(&field.type_name) != Some(Kind::Data) => {
            Err(format!("{name} has no parts"))
        }
        Some(nested) => resolve(&field.type_name, nested, version),
    }
}

/// What follows a leading `["text"]` or `[number]`.
fn skip_key(keyed: &str) -> Option<&str> {
    match keyed.strip_prefix("[\"") {
        Some(quoted) => Some(quoted.split_once("\"]")?.1),
        None => {
            keyed[1..].split_once(']').filter(|(key, _)| key.parse::<i32>().is_ok()).map(|(_, rest)| rest)
        }
    }
}
