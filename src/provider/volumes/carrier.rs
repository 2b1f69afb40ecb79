//! Makes a disk under a storage policy, which vSphere applies only to the disk of a VM.
//!
//! A carrier VM is created with the disk, gives it up, and is destroyed. Destroying a VM deletes its
//! disks, so [`Provider::destroy_if_spent`] is the only place that does so, and only on a fresh read.

use std::time::Duration;

use super::estate::STRUCTURE_LIFE;
use crate::actors::Site;
use crate::actors::cache::Freshness;
use crate::node::identity::ObjectId;
use crate::provider::{Error, Provider};
use crate::vclib::{self, Carrier, Client, FaultKind, Hardware, Located, MoRef, Profile};
use crate::volume::changes::{Goal, Order};
use crate::volume::identity::Identity;
use crate::volume::naming::{carrier_mark, carrier_name, is_carrier_name};
use crate::volume::path::DiskPath;
use crate::volume::placement::{Demand, Estate, Store};

const SWEEP_INTERVAL: Duration = Duration::from_secs(300);

/// What has become of the VM that has a carrier's name.
pub(super) enum Namesake {
    Gone,
    Foreign,
}

fn name_for(path: &str) -> String {
    carrier_name(path.rsplit('/').next().unwrap_or(path))
}

impl Provider {
    pub(super) async fn make_by_carrier(
        &self,
        store: &Store,
        path: &str,
        profile: &Profile,
        estate: &Estate,
        demand: &Demand<'_>,
    ) -> Result<(), Error> {
        let site = self.site(&store.vcenter)?;
        let (store, host) =
            estate.home_for(store).ok_or_else(|| Error::Unknown(format!("no Node's host mounts {store}")))?;
        let (folder, pool) = (&self.carrier_folder(store).await?, &self.carrier_pool(store, host).await?);
        self.sweep_now_and_then(&site, folder).await;

        let (name, annotation) = (&name_for(path), &carrier_mark(&self.cluster_id().await?));
        let (datastore, bytes, format) = (&*store.datastore, demand.bytes, demand.parameters.format);
        let carrier = &Carrier { name, annotation, datastore, path, bytes, format, profile };
        let created = site
            .run_task(|client| async move { client.start_carrier(carrier, folder, pool, host).await })
            .await;
        match created.and_then(|result| result.reference()) {
            Ok(vm) => self.unload(&site, vm, &datastore.path_of(path)).await,
            Err(error) if error.is(FaultKind::DuplicateName) || error.is(FaultKind::FileAlreadyExists) => {
                Err(match self.dismiss_carrier(store, path).await.map_err(Error::unknown)? {
                    Namesake::Foreign => Error::Blocked(format!(
                        "a VM called {name} is in the way, and is not ours; rename it"
                    )),
                    Namesake::Gone => {
                        Error::Unknown(format!("the VM {name} of an earlier try was in the way"))
                    }
                })
            }
            Err(error) => Err(site.explain(error)),
        }
    }

    /// Takes the disk off its carrier, if an interrupted try has left one.
    pub(super) async fn dismiss_carrier(&self, store: &Store, path: &str) -> Result<Namesake, Error> {
        let (site, folder) = (self.site(&store.vcenter)?, &self.carrier_folder(store).await?);
        let vms = site.call(|client| async move { client.vms_in(folder).await }).await?;
        let Some((vm, name)) = vms.into_iter().find(|(_, name)| *name == name_for(path)) else {
            return Ok(Namesake::Gone);
        };
        let hardware = read_hardware(&site, &vm).await?;
        if hardware.annotation != carrier_mark(&self.cluster_id().await?) {
            return Ok(Namesake::Foreign);
        }
        // Its disk may be on another datastore, if that try chose differently.
        let own =
            hardware.disks.iter().filter_map(|disk| disk.files.last()).find(|file| name_for(file) == name);
        self.unload(&site, vm, own.unwrap_or(&store.datastore.path_of(path))).await.map(|()| Namesake::Gone)
    }

    /// Only a failure to take the disk off is an error. An empty carrier does no harm, and is swept later.
    async fn unload(&self, site: &Site, vm: MoRef, file: &str) -> Result<(), Error> {
        let id = ObjectId { vcenter: site.session.name.clone(), reference: vm };
        let order = Order { volume: Identity::of(DiskPath::parse(file)?), goal: Goal::Detached };
        // The disk exists by now, so whatever went wrong, the caller must come back for it.
        let hardware = self.submit(&id, order).await.map_err(Error::unknown)?;
        if let Some(left) = hardware.disks.first() {
            return Err(Error::Unknown(format!(
                "the temporary VM {id} still has the disk {}",
                left.files.join(", ")
            )));
        }
        if let Err(error) = self.destroy_if_spent(site, &id.reference, &hardware).await {
            tracing::warn!("cannot remove the temporary VM {id}: {error}");
        }
        Ok(())
    }

    /// The caller has checked the VM's name.
    async fn destroy_if_spent(&self, site: &Site, vm: &MoRef, hardware: &Hardware) -> Result<(), Error> {
        let is_ours = hardware.annotation == carrier_mark(&self.cluster_id().await?);
        if is_ours && hardware.is_powered_off && hardware.disks.is_empty() {
            site.run_task(|client| async move { client.start_destruction(vm).await })
                .await
                .map_err(|error| site.explain(error))?;
        }
        Ok(())
    }

    /// Rides on requests for a policy, so that a cluster which makes none pays nothing.
    async fn sweep_now_and_then(&self, site: &Site, folder: &MoRef) {
        let (this, sweeper, folder) = (self.clone(), site.clone(), folder.clone());
        let sweep = site.listings.recall(folder.to_string(), Freshness::within(SWEEP_INTERVAL), async move {
            let folder = &folder;
            for (vm, name) in sweeper.call(|client| async move { client.vms_in(folder).await }).await? {
                let swept = async {
                    this.destroy_if_spent(&sweeper, &vm, &read_hardware(&sweeper, &vm).await?).await
                };
                if is_carrier_name(&name)
                    && let Err(error) = swept.await
                {
                    tracing::warn!("cannot remove the temporary VM {name}: {error}");
                }
            }
            Ok(())
        });
        if let Err(error) = sweep.await {
            tracing::warn!("cannot look for temporary VMs: {error}");
        }
    }

    /// The workspace's folder if the datastore is in its datacenter, and else that datacenter's root.
    pub(crate) async fn carrier_folder(&self, store: &Store) -> Result<MoRef, Error> {
        let wanted = self.config().storage.folder.clone().filter(|_| self.is_in_workspace(store));
        let datacenter = store.datastore.datacenter.clone();
        let key = format!("folder {wanted:?} of {}", datacenter.reference);
        self.structure(store, key, move |client| {
            let (wanted, datacenter) = (wanted.clone(), datacenter.clone());
            async move {
                let root = client.vm_folder(&datacenter).await?;
                let Some(wanted) = wanted.filter(|wanted| !wanted.trim_matches(['/', '.']).is_empty()) else {
                    return Ok(root);
                };
                let mut folders = client.locate_all(&root, "Folder").await?;
                folders.retain(|folder| folder.reference != root);
                folders
                    .push(Located { reference: root, path: [datacenter.path, vec!["vm".into()]].concat() });
                Ok(Located::select(&folders, "the workspace's folder", &wanted)?.reference.clone())
            }
        })
        .await
    }

    /// The workspace's resource pool if it is on the host's cluster, and else that cluster's root pool.
    pub(crate) async fn carrier_pool(&self, store: &Store, host: &MoRef) -> Result<MoRef, Error> {
        let wanted = self.config().storage.resource_pool.clone().filter(|_| self.is_in_workspace(store));
        let (host, datacenter) = (host.clone(), store.datastore.datacenter.reference.clone());
        self.structure(store, format!("pool {wanted:?} of {host}"), move |client| {
            let (wanted, host, datacenter) = (wanted.clone(), host.clone(), datacenter.clone());
            async move {
                let cluster = client.link(&host, "parent").await?;
                if let Some(wanted) = wanted {
                    let pools = client.locate_all(&datacenter, "ResourcePool").await?;
                    let pool =
                        Located::select(&pools, "the workspace's resource pool", &wanted)?.reference.clone();
                    if client.link(&pool, "owner").await? == cluster {
                        return Ok(pool);
                    }
                }
                client.link(&cluster, "resourcePool").await
            }
        })
        .await
    }

    async fn structure<F>(
        &self,
        store: &Store,
        key: String,
        find: impl Fn(Client) -> F + Send + Sync + 'static,
    ) -> Result<MoRef, Error>
    where
        F: Future<Output = vclib::Result<MoRef>> + Send,
    {
        let site = self.site(&store.vcenter)?;
        let reader = site.clone();
        site.inventory
            .recall(key, Freshness::within(STRUCTURE_LIFE), async move { reader.call(find).await })
            .await
    }
}

async fn read_hardware(site: &Site, vm: &MoRef) -> Result<Hardware, Error> {
    site.call(|client| async move { client.hardware(vm).await }).await
}
