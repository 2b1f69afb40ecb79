//! Gathers what the choice of a datastore depends on, beside the datastores and the Nodes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use super::request::Form;
use super::storage::Storage;
use crate::actors::vcenter::cache::{Freshness, MissingPrivileges, PlacementTags};
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::node::topology::TagsForPlacement;
use crate::vclib::MoRef;
use crate::volume::parameters::Parameters;
use crate::volume::placement::{CnsRules, PlacementRequest, SegmentKeys, StorageTopology};
use crate::volume::plan::create::Accessibility;

pub async fn for_form<'a>(
    storage: &Storage,
    form: Form,
    parameters: &'a Parameters,
    accessibility: &Accessibility,
    bytes: u64,
    topology: &StorageTopology,
) -> Result<PlacementRequest<'a>, Error> {
    match form {
        Form::CnsDisk => for_cns(storage, parameters, accessibility, bytes, topology).await,
        Form::Path | Form::RegisteredPath | Form::Share => {
            for_path(storage, parameters, accessibility, bytes, topology).await
        }
    }
}

pub async fn for_path<'a>(
    storage: &Storage,
    parameters: &'a Parameters,
    accessibility: &Accessibility,
    bytes: u64,
    topology: &StorageTopology,
) -> Result<PlacementRequest<'a>, Error> {
    let config = storage.vcenters.config();
    let keys = SegmentKeys::of(&config);
    let mut request = PlacementRequest {
        migration_urls: config.vcenters.iter().filter_map(|it| it.migration_datastore_url.clone()).collect(),
        alternatives: topology.with_parts(accessibility.alternatives(topology)?, &keys),
        keys,
        ..PlacementRequest::configured(parameters, bytes, &config, &topology.stores)
    }
    .with_members(&topology.stores);
    if let Some(policy) = &parameters.policy {
        let mut stores = topology.candidates(&request);
        stores.retain(|store| topology.unread.iter().all(|vcenter| vcenter.name != store.vcenter));
        (request.verdicts, request.unusable) = storage.policy_verdicts(policy, &stores).await?;
    }
    Ok(request)
}

/// For a block volume in CNS. A vCenter whose privileges or tags cannot be read takes only its own datastores
/// out of the choice.
pub async fn for_cns<'a>(
    storage: &Storage,
    parameters: &'a Parameters,
    accessibility: &Accessibility,
    bytes: u64,
    topology: &StorageTopology,
) -> Result<PlacementRequest<'a>, Error> {
    let mut request = for_path(storage, parameters, accessibility, bytes, topology).await?;
    let privilege_life = storage.vcenters.config().cns.privilege_life;
    let mut faults = add_cns_rules(storage, &mut request, topology, privilege_life).await;
    // A refusal never rests on a remembered answer, since the privilege may just have been granted.
    if request.cns.as_ref().is_some_and(|it| !it.fenced.is_empty()) && topology.choose(&request).is_err() {
        faults = add_cns_rules(storage, &mut request, topology, Duration::ZERO).await;
    }
    match faults.into_iter().next() {
        Some(fault) if topology.choose(&request).is_err() => Err(fault),
        _ => Ok(request),
    }
}

/// Returns why some vCenters' rules are not known.
async fn add_cns_rules(
    storage: &Storage,
    request: &mut PlacementRequest<'_>,
    topology: &StorageTopology,
    privilege_life: Duration,
) -> Vec<Error> {
    let views = topology.candidates(request).into_iter().flat_map(|store| topology.views_of(store));
    let vcenters = BTreeSet::from_iter(views.filter(|it| it.datastore.is_accessible).map(|it| &it.vcenter));
    let stores_of = |vcenter: &'_ Arc<str>| {
        Vec::from_iter(
            topology.stores.iter().filter(|it| it.vcenter == *vcenter && it.datastore.is_accessible),
        )
    };
    let reads_tags = request.keys != SegmentKeys::None && !request.alternatives.is_empty();
    let reads = Vec::from_iter(vcenters.iter().map(|vcenter| {
        let datastores = stores_of(vcenter).iter().map(|it| it.datastore.reference.clone()).collect();
        read_rules(storage, vcenter, datastores, privilege_life, reads_tags)
    }));
    let (mut rules, mut faults) = (CnsRules::default(), Vec::new());
    for (vcenter, read) in vcenters.iter().zip(join_all(reads).await) {
        let stores = stores_of(vcenter);
        let (missing, tags) = match read {
            Ok(read) => read,
            Err(fault) => {
                request
                    .unusable
                    .extend(stores.iter().map(|it| (it.datastore.url.clone(), fault.to_string())));
                faults.push(fault);
                continue;
            }
        };
        for store in stores {
            let lacking = missing.get(&store.datastore.reference).filter(|lacking| !lacking.is_empty());
            rules.fenced.extend(lacking.map(|lacking| (store.id(), lacking.clone())));
            if let Some(values) = tags.preferred.get(&store.datastore.reference) {
                rules
                    .preferred
                    .entry(store.datastore.url.clone())
                    .or_default()
                    .extend(values.iter().cloned());
            }
        }
        let id = |host: &MoRef| ObjectId { vcenter: Arc::clone(vcenter), reference: host.clone() };
        rules.hosts.extend(tags.hosts.iter().map(|(host, segment)| (id(host), segment.clone())));
    }
    request.cns = Some(rules);
    faults
}

/// Both change seldom, so the last answer stands in for one that cannot be had.
async fn read_rules(
    storage: &Storage,
    vcenter: &str,
    datastores: Arc<[MoRef]>,
    privilege_life: Duration,
    reads_tags: bool,
) -> Result<(Arc<HashMap<MoRef, Vec<&'static str>>>, Arc<TagsForPlacement>), Error> {
    let (handle, config) = (storage.vcenters.get(vcenter)?, storage.vcenters.config());
    let cache = &handle.inventory;
    let privileges = async {
        let query = MissingPrivileges(datastores.clone());
        let covers_all = |answer: &Arc<HashMap<_, _>>| datastores.iter().all(|it| answer.contains_key(it));
        let last = cache.peek(query.clone()).await.filter(covers_all);
        let life = if last.is_some() { privilege_life } else { Duration::ZERO };
        let read = cache.recall(query, Freshness::within(life)).await;
        or_last(read, last, "which datastores are fenced off by privilege")
    };
    let tags = async {
        if !reads_tags {
            return Ok(Arc::default());
        }
        let query = PlacementTags {
            reader: handle.zones.clone(),
            labels: config.vmware_topology().unwrap_or_default().to_vec(),
            datacenters: config.vcenter(vcenter).map(|it| it.datacenters.clone()).unwrap_or_default(),
            datastores: datastores.clone(),
        };
        let last = cache.peek(query.clone()).await;
        let read = cache.recall(query, Freshness::within(config.cns.tag_life)).await;
        or_last(read, last, "which hosts and preferred datastores the tags give each zone")
    };
    tokio::try_join!(privileges, tags)
}

/// `what` completes "cannot tell".
fn or_last<T>(read: Result<T, Error>, last: Option<T>, what: &str) -> Result<T, Error> {
    read.or_else(|error| {
        let why = format!("cannot tell {what}: {error}");
        let last = last.ok_or_else(|| Error::unknown(&why))?;
        tracing::warn!("{why}; going by the last answer");
        Ok(last)
    })
}
