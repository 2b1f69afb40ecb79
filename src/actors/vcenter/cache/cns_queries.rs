//! What a cache can be asked about CNS.

use std::sync::Arc;

use super::entry::Entry;
use super::queries::{Query, Tables};
use crate::actors::vcenter::VCenterApi;
use crate::error::Error;
use crate::vclib::{CnsFilter, Datastore, VolumeId};

/// The ids of the volumes that CNS has for the cluster with this id.
#[derive(Clone)]
pub struct ClusterVolumes(pub String);

impl Query for ClusterVolumes {
    type Answer = Arc<[VolumeId]>;

    fn subject(&self) -> String {
        "this cluster's container volumes".into()
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        tables.cluster_volumes.entry(self.0.clone()).or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        let volumes =
            api.call(|client| async move { client.cns_volumes(CnsFilter::Cluster(&self.0)).await }).await?;
        Ok(volumes.into_iter().map(|volume| volume.id).collect())
    }
}

/// Whether a cluster that mounts this vSAN datastore has its file service on.
#[derive(Clone)]
pub struct FileService(pub Arc<Datastore>);

impl Query for FileService {
    type Answer = bool;

    fn subject(&self) -> String {
        format!("whether {} has a file service", self.0.name)
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        tables.file_services.entry(self.0.reference.clone()).or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        let read = api.call(|client| async move {
            client.require_cns().await?;
            for cluster in client.clusters_of(self.0.hosts.keys()).await? {
                if client.has_file_service(&cluster).await? {
                    return Ok(true);
                }
            }
            Ok(false)
        });
        read.await
    }
}
