//! Defaults, inheritance and validation: from a [`Document`] to a [`Config`].

mod credentials;
mod form;
mod storage;
mod vcenters;

pub(super) use form::Form;

use super::diagnostics::{Warning, Warnings};
use super::document::{Document, Setting, Settings};
use super::environment::Environment;
use super::error::Mistake;
use super::keys::{self, Key, Section, Syntax};
use super::model::{AddressRules, Config, SideRules, Unserved, ZoneCategories};
use super::values;

pub(super) fn config(
    document: &Document,
    form: Form,
    environment: &Environment,
    warnings: &mut Warnings,
) -> Result<Config, Mistake> {
    let vcenters = vcenters::resolve(document, form, environment, warnings)?;
    Ok(Config {
        addresses: address_rules(document)?,
        zones: zone_categories(document, warnings),
        storage: storage::resolve(document, form, &vcenters, warnings),
        vm_uuid: document.global().text(keys::VM_UUID),
        unserved: unserved(document),
        warnings: Vec::new(),
        vcenters,
    })
}

fn address_rules(document: &Document) -> Result<AddressRules, Mistake> {
    let nodes = document.section(Section::Nodes);
    let subnets = |key| nodes.get(key).map_or(Ok(Vec::new()), values::subnets);
    Ok(AddressRules {
        internal: SideRules {
            subnets: subnets(keys::INTERNAL_SUBNETS)?,
            excluded: subnets(keys::INTERNAL_EXCLUDED)?,
            network: nodes.text(keys::INTERNAL_NETWORK),
        },
        external: SideRules {
            subnets: subnets(keys::EXTERNAL_SUBNETS)?,
            excluded: subnets(keys::EXTERNAL_EXCLUDED)?,
            network: nodes.text(keys::EXTERNAL_NETWORK),
        },
        public_network: document.section(Section::Network).text(keys::PUBLIC_NETWORK),
    })
}

fn zone_categories(document: &Document, warnings: &mut Warnings) -> Option<ZoneCategories> {
    let labels = document.section(Section::Labels);
    let [zone, region] = pair(labels, [keys::ZONE, keys::REGION], document.syntax, warnings)?;
    Some(ZoneCategories { zone: zone.text.clone(), region: region.text.clone() })
}

fn unserved(document: &Document) -> Vec<Unserved> {
    let load_balancer = document.has_load_balancer.then_some(Unserved::LoadBalancer);
    let routes = document.section(Section::Route).has(keys::ROUTER_PATH).then_some(Unserved::Routes);
    load_balancer.into_iter().chain(routes).collect()
}

/// Two keys that count only together. One alone draws a warning.
fn pair<'a>(
    settings: &'a Settings,
    [first, second]: [Key; 2],
    syntax: Syntax,
    warnings: &mut Warnings,
) -> Option<[&'a Setting; 2]> {
    let (present, missing) = match (settings.get(first), settings.get(second)) {
        (Some(first), Some(second)) => return Some([first, second]),
        (None, None) => return None,
        (Some(present), None) => (present, second),
        (None, Some(present)) => (present, first),
    };
    warnings.add(
        present.origin.clone(),
        Warning::HalfPair { present: present.name, missing: missing.name(syntax) },
    );
    None
}

/// Turns a mistake in a setting that upstream never looks at into a warning.
fn tolerate<T>(value: Result<T, Mistake>, warnings: &mut Warnings) -> Option<T> {
    value.map_err(|mistake| warnings.add(mistake.origin, Warning::Tolerated(mistake.problem))).ok()
}
