//! The walk over a request's elements.

use roxmltree::Node;

use super::paths;
use super::tables::{Field, Kind, TABLES, Version};
use crate::xml;

const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";
const XSD: &str = "http://www.w3.org/2001/XMLSchema";

pub struct Checker<'a> {
    pub version: &'a Version,
    pub namespace: &'a str,
}

impl Checker<'_> {
    pub fn children(&self, parent: Node, fields: &[&Field]) -> Result<(), String> {
        let mut previous: Option<usize> = None;
        for child in xml::elements(parent) {
            let Some(position) = fields.iter().position(|field| field.name == xml::name(child)) else {
                return Err(at(child, "is not a field here; is its parent's xsi:type missing?"));
            };
            let field = fields[position];
            if let Some(previous) = previous.filter(|previous| *previous > position) {
                return Err(at(child, &format!("must come before {}", fields[previous].name)));
            }
            if previous == Some(position) && !field.repeated {
                return Err(at(child, "may occur only once"));
            }
            previous = Some(position);
            self.field(child, field)?;
        }

        let required =
            fields.iter().filter(|field| !field.optional && self.version.has(field.since.as_ref()));
        for field in required {
            xml::child_text(parent, &field.name)
                .ok_or_else(|| at(parent, &format!("lacks {}", field.name)))?;
        }
        Ok(())
    }

    fn field(&self, element: Node, field: &Field) -> Result<(), String> {
        if ![Some(self.namespace), Some("urn:vim25")].contains(&element.tag_name().namespace()) {
            return Err(at(element, &format!("is not in namespace {}", self.namespace)));
        }
        if !self.version.has(field.since.as_ref()) {
            return Err(at(element, "is newer than the SOAPAction"));
        }
        let type_name = actual_type(element, &field.type_name)?;
        let Some(definition) = TABLES.types.get(type_name) else {
            return primitive(element, type_name);
        };
        match definition.kind {
            Kind::Managed => reference(element, type_name),
            Kind::Enum if definition.values.iter().any(|value| value == xml::text(element)) => Ok(()),
            Kind::Enum => Err(at(element, &format!("is not a {type_name}"))),
            Kind::Data if !self.version.has(definition.since.as_ref()) => {
                Err(at(element, &format!("is a {type_name}, which is newer than the SOAPAction")))
            }
            Kind::Data => {
                self.children(element, &TABLES.fields_of(type_name))?;
                paths::check_spec(element, type_name, self.version).map_err(|problem| at(element, &problem))
            }
        }
    }
}

fn actual_type<'a>(element: Node<'a, '_>, declared: &'a str) -> Result<&'a str, String> {
    let Some(qualified) = element.attribute((XSI, "type")) else {
        return if declared == "anyType" { Err(at(element, "needs an xsi:type")) } else { Ok(declared) };
    };
    let (prefix, actual) = qualified.split_once(':').map_or((None, qualified), |(p, name)| (Some(p), name));
    let is_defined = match element.lookup_namespace_uri(prefix) {
        Some(XSD) => !TABLES.types.contains_key(actual),
        Some("urn:vim25" | "urn:pbm" | "urn:vsan" | "urn:vslm") => TABLES.types.contains_key(actual),
        _ => false,
    };
    if !is_defined {
        Err(at(element, &format!("has the undefined xsi:type {qualified}")))
    } else if actual == "ManagedObjectReference" && TABLES.is_a(declared, actual) {
        Ok(declared)
    } else if declared == "anyType" || TABLES.is_a(actual, declared) {
        Ok(actual)
    } else {
        Err(at(element, &format!("has the xsi:type {actual}, which is not a {declared}")))
    }
}

fn reference(element: Node, declared: &str) -> Result<(), String> {
    let plain_type = element.attributes().find(|found| found.name() == "type" && found.namespace().is_none());
    match plain_type.map(|found| found.value()) {
        None => Err(at(element, "needs a type attribute")),
        Some(kind) if !TABLES.is_a(kind, declared) => {
            Err(at(element, &format!("is a {kind}, not a {declared}")))
        }
        Some(_) if xml::text(element).is_empty() => Err(at(element, "names no object")),
        Some(_) => Ok(()),
    }
}

fn primitive(element: Node, type_name: &str) -> Result<(), String> {
    let text = xml::text(element);
    let is_valid = match type_name {
        "boolean" => ["true", "false", "1", "0"].contains(&text),
        "int" => text.parse::<i32>().is_ok(),
        "long" => text.parse::<i64>().is_ok(),
        "TypeName" => TABLES.types.contains_key(text),
        _ => true,
    };
    if is_valid && xml::elements(element).next().is_none() {
        Ok(())
    } else {
        Err(at(element, &format!("is not a valid {type_name}")))
    }
}

/// Prefixes a problem with the element's path from the method down.
fn at(element: Node, problem: &str) -> String {
    const ENVELOPE_AND_BODY: usize = 2;
    let mut path: Vec<_> = element.ancestors().filter(Node::is_element).map(xml::name).collect();
    path.reverse();
    format!("{} {problem}", path[ENVELOPE_AND_BODY..].join("/"))
}
