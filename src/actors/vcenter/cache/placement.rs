//! The look-ups by which administrators steer CNS volumes. Each covers a whole vCenter, so volumes share them.

use std::collections::HashMap;
use std::sync::Arc;

use super::entry::Entry;
use super::queries::{Query, Tables};
use crate::actors::mailbox::Mailbox;
use crate::actors::vcenter::VCenterApi;
use crate::actors::vcenter::zones::{ReadCategories, ZoneActor};
use crate::config::TopologyLabel;
use crate::error::Error;
use crate::node::topology::TagsForPlacement;
use crate::vclib::MoRef;

/// VMware's driver places only where it has both, so administrators withhold them to fence a datastore off.
const PLACEMENT_PRIVILEGES: [&str; 2] = ["Datastore.FileManagement", "System.Read"];
const PREFERENCE_CATEGORY: &str = "cns.vmware.topology-preferred-datastores";

/// For each of these datastores, the privileges for new volumes that the account lacks. An answer that was
/// remembered may be about other datastores.
#[derive(Clone)]
pub struct MissingPrivileges(pub Arc<[MoRef]>);

impl Query for MissingPrivileges {
    type Answer = Arc<HashMap<MoRef, Vec<&'static str>>>;

    fn subject(&self) -> String {
        "the account's privileges on its datastores".into()
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        &mut tables.missing_privileges
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        let mut missing = api
            .call(|client| async move { client.missing_privileges(&self.0, &PLACEMENT_PRIVILEGES).await })
            .await?;
        Ok(Arc::new(self.0.iter().map(|it| (it.clone(), missing.remove(it).unwrap_or_default())).collect()))
    }
}

/// The preferred ones of these datastores, and the segment of each host if there are labels.
#[derive(Clone)]
pub struct PlacementTags {
    pub reader: Mailbox<ZoneActor>,
    pub labels: Vec<TopologyLabel>,
    pub datacenters: Vec<String>,
    pub datastores: Arc<[MoRef]>,
}

impl Query for PlacementTags {
    type Answer = Arc<TagsForPlacement>;

    fn subject(&self) -> String {
        "the tags on its hosts and datastores".into()
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        tables.placement_tags.entry(self.labels.clone()).or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        let read = async |categories, objects| {
            let question = ReadCategories { categories, objects, rereads_names: false };
            self.reader.ask(question).await?.map_err(|error| api.explain(error))
        };
        let tagged =
            read(vec![PREFERENCE_CATEGORY.into()], self.datastores.iter().cloned().collect()).await?;
        let preferred = tagged.tags.into_iter();
        let preferred =
            preferred.filter_map(|(it, mut tags)| Some((it, tags.names.remove(PREFERENCE_CATEGORY)?)));
        let mut answer = TagsForPlacement { hosts: Vec::new(), preferred: preferred.collect() };
        if !self.labels.is_empty() {
            let hosts = api.call(|client| async move { client.hosts(&self.datacenters).await }).await?;
            let tagged =
                read(self.labels.iter().map(|it| it.category.clone()).collect(), hosts.clone()).await?;
            let with_segment = |host: MoRef| tagged.segment_of(&host, &self.labels).ok().map(|it| (host, it));
            answer.hosts = hosts.into_iter().filter_map(with_segment).collect();
            answer.hosts.sort();
        }
        Ok(Arc::new(answer))
    }
}
