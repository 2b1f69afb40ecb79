//! What a cache can be asked, and how each answer is fetched.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::entry::Entry;
use crate::actors::vcenter::VCenterApi;
use crate::config::TopologyLabel;
use crate::error::Error;
use crate::node::topology::TagsForPlacement;
use crate::vclib::{self, Client, Datacenter, Datastore, FirstClassDisk, Located, MoRef, Policies, VolumeId};

pub trait Query: Clone + Send + Sync + Unpin + 'static {
    type Answer: Clone + Send + 'static;

    /// What is asked for, in words that complete "vCenter did not show".
    fn subject(&self) -> String;

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer>;

    fn fetch(&self, api: &VCenterApi) -> impl Future<Output = Result<Self::Answer, Error>> + Send;

    fn remember(&self, tables: &mut Tables, fetch_began: Instant, answer: Self::Answer) {
        self.entry(tables).set(fetch_began, answer);
    }
}

/// A datastore's URL, and the name of a folder on it.
type FolderKey = (String, String);

#[derive(Default)]
pub struct Tables {
    datacenters: HashMap<Vec<String>, Entry<Arc<[Datacenter]>>>,
    datastores: HashMap<Vec<MoRef>, Entry<Vec<Arc<Datastore>>>>,
    folder_uuids: HashMap<FolderKey, Entry<Option<String>>>,
    made_folders: HashMap<FolderKey, Entry<String>>,
    policies: Entry<Arc<Policies>>,
    carrier_folders: HashMap<(MoRef, Option<String>), Entry<MoRef>>,
    carrier_pools: HashMap<(MoRef, Option<String>), Entry<MoRef>>,
    catalogues: HashMap<MoRef, Entry<Arc<[FirstClassDisk]>>>,
    disk_sizes: HashMap<(FolderKey, String), Entry<NamedSizes>>,
    pub(super) missing_privileges: Entry<Arc<HashMap<MoRef, Vec<&'static str>>>>,
    pub(super) placement_tags: HashMap<Vec<TopologyLabel>, Entry<Arc<TagsForPlacement>>>,
    pub(super) cluster_volumes: HashMap<String, Entry<Arc<[VolumeId]>>>,
    pub(super) file_services: HashMap<MoRef, Entry<bool>>,
}

/// The datacenters of these names, or all if there are no names.
#[derive(Clone)]
pub struct Datacenters(pub Vec<String>);

impl Query for Datacenters {
    type Answer = Arc<[Datacenter]>;

    fn subject(&self) -> String {
        "its datacenters".into()
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        tables.datacenters.entry(self.0.clone()).or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        api.call(|client| async move { client.datacenters(&self.0).await?.into_iter().collect() }).await
    }
}

/// The datastores of these datacenters.
#[derive(Clone)]
pub struct Datastores(pub Arc<[Datacenter]>);

impl Query for Datastores {
    type Answer = Vec<Arc<Datastore>>;

    fn subject(&self) -> String {
        "its datastores".into()
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        let key = self.0.iter().map(|datacenter| datacenter.reference.clone()).collect();
        tables.datastores.entry(key).or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        let datastores = api.call(|client| async move { client.datastores(&self.0).await }).await?;
        Ok(datastores.into_iter().map(Arc::new).collect())
    }
}

/// The UUID behind a top-level folder's name on vSAN or vVols, or `None` if there is no such folder.
#[derive(Clone)]
pub struct FolderUuid {
    pub datastore: Arc<Datastore>,
    pub name: String,
}

impl Query for FolderUuid {
    type Answer = Option<String>;

    fn subject(&self) -> String {
        format!("the folder {}", self.datastore.path_of(&self.name))
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        tables.folder_uuids.entry((self.datastore.url.clone(), self.name.clone())).or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        api.call(|client| async move { client.namespace_uuid(&self.datastore, &self.name).await }).await
    }
}

/// Makes a top-level folder unless it exists. The answer is the name by which VMs refer to it.
#[derive(Clone)]
pub struct MakeFolder(pub FolderUuid);

impl Query for MakeFolder {
    type Answer = String;

    fn subject(&self) -> String {
        self.0.subject()
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        tables.made_folders.entry((self.0.datastore.url.clone(), self.0.name.clone())).or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        api.call(|client| async move { client.make_folder(&self.0.datastore, &self.0.name).await }).await
    }

    /// A folder that was deleted and made again has a new UUID, which look-ups must use from now on.
    fn remember(&self, tables: &mut Tables, fetch_began: Instant, folder: Self::Answer) {
        self.0.remember(tables, fetch_began, Some(folder.clone()));
        self.entry(tables).set(fetch_began, folder);
    }
}

#[derive(Clone)]
pub struct StoragePolicies;

impl Query for StoragePolicies {
    type Answer = Arc<Policies>;

    fn subject(&self) -> String {
        "its storage policies".into()
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        &mut tables.policies
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        api.call(|client| async move { client.policies().await }).await.map(Arc::new)
    }
}

/// The VM folder that the config names, or else the datacenter's topmost one.
#[derive(Clone)]
pub struct CarrierFolder {
    pub datacenter: Datacenter,
    pub configured: Option<String>,
}

impl CarrierFolder {
    async fn find(&self, client: Client) -> vclib::Result<MoRef> {
        let root = client.vm_folder(&self.datacenter).await?;
        let Some(wanted) = self.configured.as_ref().filter(|path| !path.trim_matches(['/', '.']).is_empty())
        else {
            return Ok(root);
        };
        let mut folders = client.locate_all(&root, "Folder").await?;
        folders.retain(|folder| folder.reference != root);
        folders.push(Located {
            reference: root,
            path: [self.datacenter.path.clone(), vec!["vm".into()]].concat(),
        });
        Ok(Located::select(&folders, "the workspace's folder", wanted)?.reference.clone())
    }
}

impl Query for CarrierFolder {
    type Answer = MoRef;

    fn subject(&self) -> String {
        format!("the VM folders of {}", self.datacenter.path())
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        tables
            .carrier_folders
            .entry((self.datacenter.reference.clone(), self.configured.clone()))
            .or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        api.call(|client| self.find(client)).await
    }
}

/// The resource pool that the config names if it is on the host's cluster, or else that cluster's root pool.
#[derive(Clone)]
pub struct CarrierPool {
    pub datacenter: MoRef,
    pub host: MoRef,
    pub configured: Option<String>,
}

impl CarrierPool {
    async fn find(&self, client: Client) -> vclib::Result<MoRef> {
        let cluster = client.link(&self.host, "parent").await?;
        if let Some(wanted) = &self.configured {
            let pools = client.locate_all(&self.datacenter, "ResourcePool").await?;
            let pool = Located::select(&pools, "the workspace's resource pool", wanted)?.reference.clone();
            if client.link(&pool, "owner").await? == cluster {
                return Ok(pool);
            }
        }
        client.link(&cluster, "resourcePool").await
    }
}

impl Query for CarrierPool {
    type Answer = MoRef;

    fn subject(&self) -> String {
        format!("the resource pools of host {}", self.host)
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        tables.carrier_pools.entry((self.host.clone(), self.configured.clone())).or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        api.call(|client| self.find(client)).await
    }
}

/// Each disk's file name, and its size in bytes.
type NamedSizes = Arc<[(String, u64)]>;

/// The disks in one folder whose names fit a pattern.
#[derive(Clone)]
pub struct DiskSizes {
    pub datastore: Arc<Datastore>,
    pub folder: String,
    pub pattern: String,
}

impl Query for DiskSizes {
    type Answer = NamedSizes;

    fn subject(&self) -> String {
        format!("the files in {}", self.datastore.path_of(&self.folder))
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        let folder = (self.datastore.url.clone(), self.folder.clone());
        tables.disk_sizes.entry((folder, self.pattern.clone())).or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        Ok(api.disk_sizes(&self.datastore, &self.folder, &self.pattern).await?.into())
    }
}

/// The First Class Disks of one datastore.
#[derive(Clone)]
pub struct Catalogue(pub Arc<Datastore>);

impl Query for Catalogue {
    type Answer = Arc<[FirstClassDisk]>;

    fn subject(&self) -> String {
        format!("the First Class Disks of {}", self.0.name)
    }

    fn entry<'a>(&self, tables: &'a mut Tables) -> &'a mut Entry<Self::Answer> {
        tables.catalogues.entry(self.0.reference.clone()).or_default()
    }

    async fn fetch(&self, api: &VCenterApi) -> Result<Self::Answer, Error> {
        Ok(api.call(|client| async move { client.catalogue(&self.0).await }).await?.into())
    }
}
