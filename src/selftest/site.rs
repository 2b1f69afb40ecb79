//! Where the scratch objects go. Finding that out changes nothing.

use std::time::Duration;

use super::run_id::RunId;
use crate::actors::vcenter::VCenterApi;
use crate::config::Config;
use crate::error::Error;
use crate::node::snapshot::NodeSnapshot;
use crate::services::Services;
use crate::vclib::MoRef;
use crate::volume::path::DatastoreName;
use crate::volume::store::Store;

const MOST_LISTED: usize = 20;

pub struct Options {
    pub datastore: Option<String>,
    pub second_datastore: Option<String>,
    pub host: Option<String>,
    pub policy: Option<String>,
    /// The names of lines. None means all.
    pub only: Vec<String>,
    /// How long vCenter may take to show a change.
    pub patience: Duration,
}

/// The user's config, cut down to one vCenter, and with the run as the owner of its CNS volumes.
pub fn scratch_config(mut config: Config, vcenter: Option<&str>, run: RunId) -> Result<Config, Error> {
    let names = listed(config.vcenters.iter().map(|it| &*it.name));
    config.vcenters.retain(|it| vcenter.is_none_or(|name| it.name.eq_ignore_ascii_case(name)));
    if config.vcenters.len() != 1 {
        return Err(Error::Invalid(format!("a run tests one vCenter; pass --vcenter with one of {names}")));
    }
    (config.cns.cluster_id, config.cns.cluster_id_fault) = (Some(run.to_string()), None);
    Ok(config)
}

pub struct Site {
    pub first: Store,
    pub second: Option<Store>,
    /// Every datastore in sight, since an earlier run may have used others.
    pub all: Vec<Store>,
    pub host: MoRef,
    pub host_name: String,
    pub folder: MoRef,
    pub pool: MoRef,
}

impl Site {
    pub async fn find(services: &Services, api: &VCenterApi, options: &Options) -> Result<Self, Error> {
        let (storage, config) = (services.volumes.storage(), services.config());
        let (topology, errors) = storage.topology_of(&NodeSnapshot::default()).await;
        if let Some((_, error)) = errors.into_iter().next() {
            return Err(error);
        }
        let all = topology.stores;
        let name = options.datastore.as_ref().or(config.storage.default_datastore.as_ref());
        let first = choose(all.iter(), "--datastore", name.map(String::as_str))?;
        let beside = all.iter().filter(|it| {
            it.datastore.datacenter == first.datastore.datacenter && !it.is_same_storage(&first)
        });
        let second = options.second_datastore.as_deref();
        let second = second.map(|name| choose(beside, "--second-datastore", Some(name))).transpose()?;

        let mut mounting = Vec::from_iter(first.datastore.hosts.keys().cloned());
        mounting.retain(|host| {
            [&first].into_iter().chain(&second).all(|it| it.datastore.hosts.get(host) == Some(&true))
        });
        mounting.sort();
        let mounting = &mounting;
        let hosts = api.call(|client| async move { client.hosts_in_service(mounting).await }).await?;
        let wanted =
            hosts.iter().filter(|(_, name)| options.host.as_ref().is_none_or(|wanted| wanted == name));
        let (host, host_name) = wanted.min().cloned().ok_or_else(|| {
            Error::Invalid(format!(
                "the scratch VM needs a host that is in service and can write to each datastore; those are: {}",
                listed(hosts.iter().map(|(_, name)| name.as_str()))
            ))
        })?;
        let (folder, pool) =
            (storage.carrier_folder(&first).await?, storage.carrier_pool(&first, &host).await?);
        Ok(Self { first, second, all, host, host_name, folder, pool })
    }

    pub fn stores(&self) -> impl Iterator<Item = &Store> {
        [&self.first].into_iter().chain(&self.second)
    }
}

fn choose<'a>(
    stores: impl Iterator<Item = &'a Store>,
    flag: &str,
    name: Option<&str>,
) -> Result<Store, Error> {
    let usable =
        Vec::from_iter(stores.filter(|it| it.datastore.is_accessible && !it.datastore.is_in_maintenance));
    let name = name.and_then(DatastoreName::parse);
    let chosen = usable.iter().find(|store| name.as_ref().is_some_and(|name| store.is_called(name)));
    chosen.map(|store| (*store).clone()).ok_or_else(|| {
        let names = listed(usable.iter().map(|store| store.datastore.name.as_str()));
        Error::Invalid(format!("pass {flag} with a datastore for the scratch disks; these would do: {names}"))
    })
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Some(Vec::from_iter(names.take(MOST_LISTED)).join(", "))
        .filter(|it| !it.is_empty())
        .unwrap_or("none".into())
}
