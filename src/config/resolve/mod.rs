//! Defaults, inheritance and validation: from a [`Document`] to a [`Config`].

mod cns;
mod credentials;
mod form;
mod scope;
mod storage;
mod vcenters;

pub(super) use form::Form;

use super::cns::TopologyKeys;
use super::document::Document;
use super::environment::Environment;
use super::error::Mistake;
use super::keys::{self, Section};
use super::model::{AddressRules, Config, SideRules, Unserved, ZoneCategories};
use super::values;
use super::warnings::Warnings;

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
        cns: cns::resolve(document, warnings),
        topology_keys: TopologyKeys::default(),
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
    let [zone, region] = labels.pair([keys::ZONE, keys::REGION], document.syntax, warnings)?;
    Some(ZoneCategories { zone: zone.text.clone(), region: region.text.clone() })
}

fn unserved(document: &Document) -> Vec<Unserved> {
    let load_balancer = document.has_load_balancer.then_some(Unserved::LoadBalancer);
    let routes = document.section(Section::Route).has(keys::ROUTER_PATH).then_some(Unserved::Routes);
    load_balancer.into_iter().chain(routes).collect()
}
