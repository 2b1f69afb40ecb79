//! Makes a disk under a storage policy, which vSphere applies only to the disk of a VM.
//!
//! A carrier VM is created with the disk, gives it up, and is destroyed. Destroying a VM deletes its disks, so
//! [`destroy_if_spent`] is the only place that does so, and only on a fresh read.

use std::collections::HashSet;
use std::sync::Arc;

use crate::actors::vcenter::cache::{CarrierFolder, CarrierPool, Freshness};
use crate::actors::volume_map::ClaimSweep;
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::STRUCTURE_LIFE;
use crate::vclib::{Carrier, DiskSpec, FaultKind, Hardware, MoRef, Profile};
use crate::volume::identity::Identity;
use crate::volume::naming::{carrier_mark, carrier_name, is_carrier_name, volume_name_in};
use crate::volume::orphan::{Orphan, OrphanKind, Orphans, Target};
use crate::volume::path::DiskPath;
use crate::volume::placement::StorageTopology;
use crate::volume::plan::carrier::{is_our_carrier, may_destroy};
use crate::volume::plan::reconfigure::{DesiredState, DiskChange};
use crate::volume::store::Store;

/// What has become of the VM that has a carrier's name.
pub enum Namesake {
    Gone,
    /// It still had its disk, whose path has therefore never been given to anyone.
    Unloaded,
    Foreign,
}

impl Storage {
    /// The workspace's folder if the datastore is in its datacenter, and else that datacenter's root.
    pub async fn carrier_folder(&self, store: &Store) -> Result<MoRef, Error> {
        let configured =
            self.vcenters.config().storage.folder.clone().filter(|_| self.is_in_workspace(store));
        let query = CarrierFolder { datacenter: store.datastore.datacenter.clone(), configured };
        self.vcenters.get(&store.vcenter)?.inventory.recall(query, Freshness::within(STRUCTURE_LIFE)).await
    }

    /// The workspace's resource pool if it is on the host's cluster, and else that cluster's root pool.
    pub async fn carrier_pool(&self, store: &Store, host: &MoRef) -> Result<MoRef, Error> {
        let configured =
            self.vcenters.config().storage.resource_pool.clone().filter(|_| self.is_in_workspace(store));
        let query = CarrierPool {
            datacenter: store.datastore.datacenter.reference.clone(),
            host: host.clone(),
            configured,
        };
        self.vcenters.get(&store.vcenter)?.inventory.recall(query, Freshness::within(STRUCTURE_LIFE)).await
    }
}

fn name_for(path: &str) -> String {
    carrier_name(path.rsplit('/').next().unwrap_or(path))
}

pub async fn make_disk(
    storage: &Storage,
    store: &Store,
    path: &str,
    DiskSpec { bytes, format, .. }: DiskSpec<'_>,
    profile: &Profile,
    topology: &StorageTopology,
) -> Result<(), Error> {
    let api = storage.vcenters.api(&store.vcenter)?;
    let (store, host) =
        topology.home_for(store).ok_or_else(|| Error::Unknown(format!("no Node's host mounts {store}")))?;
    let (folder, pool) = (&storage.carrier_folder(store).await?, &storage.carrier_pool(store, host).await?);
    if let Err(error) = sweep_if_due(storage, store, folder).await {
        tracing::warn!("cannot look for temporary VMs: {error}");
    }

    let (name, annotation) = (&name_for(path), &carrier_mark(&storage.cluster_id.get().await?));
    let carrier = &Carrier { name, annotation, datastore: &store.datastore, path, bytes, format, profile };
    let created =
        api.run_task(|client| async move { client.start_carrier(carrier, folder, pool, host).await }).await;
    match created.and_then(|result| result.reference()) {
        Ok(reference) => {
            let vm = ObjectId { vcenter: store.vcenter.clone(), reference };
            unload(storage, &vm, name, &store.datastore.path_of(path)).await
        }
        Err(error) if error.is(FaultKind::DuplicateName) || error.is(FaultKind::FileAlreadyExists) => {
            Err(match dismiss(storage, store, path).await.map_err(Error::unknown)? {
                Namesake::Foreign => {
                    Error::Blocked(format!("a VM called {name} is in the way, and is not ours; rename it"))
                }
                Namesake::Gone | Namesake::Unloaded => {
                    Error::Unknown(format!("the VM {name} of an earlier try was in the way"))
                }
            })
        }
        Err(error) => Err(api.explain(error)),
    }
}

/// Takes the disk off its carrier, if an interrupted try has left one.
pub async fn dismiss(storage: &Storage, store: &Store, path: &str) -> Result<Namesake, Error> {
    let vms = vms_in(storage, store, &storage.carrier_folder(store).await?).await?;
    let Some((vm, name)) = vms.into_iter().find(|(_, name)| *name == name_for(path)) else {
        return Ok(Namesake::Gone);
    };
    let hardware = storage.read_hardware(&vm).await?;
    if !is_our_carrier(&name, &hardware, &storage.cluster_id.get().await?) {
        return Ok(Namesake::Foreign);
    }
    // Its disk may be on another datastore, if that try chose differently.
    let own = own_disk(&hardware, &name);
    unload(storage, &vm, &name, own.unwrap_or(&store.datastore.path_of(path))).await?;
    Ok(if own.is_some() { Namesake::Unloaded } else { Namesake::Gone })
}

/// This cluster's carriers, in the folders that they are made in for these datastores.
pub async fn find_all(storage: &Storage, stores: &[&Store], cluster_id: &str, orphans: &mut Orphans) {
    let mut datacenters = HashSet::new();
    for store in
        stores.iter().filter(|it| datacenters.insert((&it.vcenter, &it.datastore.datacenter.reference)))
    {
        match find_near(storage, store, cluster_id).await {
            Ok(found) => orphans.found.extend(found),
            Err(error) => orphans
                .gaps
                .push(format!("the carrier VMs of {}: {error}", store.datastore.datacenter.path())),
        }
    }
}

async fn find_near(storage: &Storage, store: &Store, cluster_id: &str) -> Result<Vec<Orphan>, Error> {
    let (api, mut found) = (storage.vcenters.api(&store.vcenter)?, Vec::new());
    let vms = vms_in(storage, store, &storage.carrier_folder(store).await?).await?;
    for (vm, name) in vms.into_iter().filter(|(_, name)| is_carrier_name(name)) {
        let (hardware, reference) = (storage.read_hardware(&vm).await?, &vm.reference);
        if is_our_carrier(&name, &hardware, cluster_id) {
            let own = own_disk(&hardware, &name).and_then(|file| DiskPath::parse(file).ok());
            let is_plain = hardware.is_powered_off && hardware.disks.len() == own.iter().count();
            found.push(Orphan {
                kind: OrphanKind::Carrier,
                datastore: own.as_ref().map(|path| path.datastore.name.clone()),
                bytes: Some(hardware.disks.iter().map(|disk| disk.bytes).sum()),
                since: api.call(|client| async move { client.creation_time(reference).await }).await?,
                doubt: (!is_plain).then(|| "someone has started it, or given it another disk".into()),
                request: own
                    .as_ref()
                    .map(DiskPath::file_name)
                    .and_then(|file| Some((volume_name_in(file)?.into(), file.into()))),
                target: Target::Carrier(vm),
                name,
            });
        }
    }
    Ok(found)
}

/// Its disk stays, as an orphan of its own.
pub async fn remove(storage: &Storage, vm: &ObjectId, name: &str) -> Result<(), Error> {
    let (mut hardware, cluster_id) = (storage.read_hardware(vm).await?, storage.cluster_id.get().await?);
    if let Some(file) = own_disk(&hardware, name).filter(|_| is_our_carrier(name, &hardware, &cluster_id)) {
        hardware = Hardware::clone(&*take_off(storage, vm, file).await?);
    }
    if !may_destroy(name, &hardware, &cluster_id) {
        return Err(Error::Blocked(format!("VM {name} is no longer an idle carrier of this cluster")));
    }
    destroy_if_spent(storage, vm, name, &hardware).await
}

/// The file of the disk that the carrier was made for.
fn own_disk<'a>(hardware: &'a Hardware, name: &str) -> Option<&'a String> {
    hardware.disks.iter().filter_map(|disk| disk.files.last()).find(|file| name_for(file) == name)
}

async fn take_off(storage: &Storage, vm: &ObjectId, file: &str) -> Result<Arc<Hardware>, Error> {
    let change = DiskChange { volume: Identity::of(DiskPath::parse(file)?), desired: DesiredState::Detached };
    storage.reconfigure(vm, change).await
}

/// Only a failure to take the disk off is an error. An empty carrier does no harm, and is swept later.
async fn unload(storage: &Storage, vm: &ObjectId, name: &str, file: &str) -> Result<(), Error> {
    // The disk exists by now, so whatever went wrong, the caller must come back for it.
    let hardware = take_off(storage, vm, file).await.map_err(Error::unknown)?;
    if let Some(left) = hardware.disks.first() {
        return Err(Error::Unknown(format!(
            "the temporary VM {vm} still has the disk {}",
            left.files.join(", ")
        )));
    }
    if let Err(error) = destroy_if_spent(storage, vm, name, &hardware).await {
        tracing::warn!("cannot remove the temporary VM {vm}: {error}");
    }
    Ok(())
}

async fn destroy_if_spent(
    storage: &Storage,
    vm: &ObjectId,
    name: &str,
    hardware: &Hardware,
) -> Result<(), Error> {
    if may_destroy(name, hardware, &storage.cluster_id.get().await?) {
        let api = storage.vcenters.api(&vm.vcenter)?;
        let destruction = api.run_task(|client| async move { client.start_destruction(&vm.reference).await });
        destruction.await.map_err(|error| api.explain(error))?;
    }
    Ok(())
}

/// Only requests for a policy lead here, so a cluster that makes none pays nothing.
async fn sweep_if_due(storage: &Storage, store: &Store, folder: &MoRef) -> Result<(), Error> {
    let id = ObjectId { vcenter: store.vcenter.clone(), reference: folder.clone() };
    if !storage.volume_map.ask(ClaimSweep(id)).await? {
        return Ok(());
    }
    for (vm, name) in vms_in(storage, store, folder).await?.iter().filter(|(_, name)| is_carrier_name(name)) {
        let swept = async { destroy_if_spent(storage, vm, name, &storage.read_hardware(vm).await?).await };
        if let Err(error) = swept.await {
            tracing::warn!("cannot remove the temporary VM {name}: {error}");
        }
    }
    Ok(())
}

/// Each with its name. The folder is in the datastore's vCenter.
async fn vms_in(storage: &Storage, store: &Store, folder: &MoRef) -> Result<Vec<(ObjectId, String)>, Error> {
    let vms = storage
        .vcenters
        .api(&store.vcenter)?
        .call(|client| async move { client.vms_in(folder).await })
        .await?;
    Ok(vms
        .into_iter()
        .map(|(reference, name)| (ObjectId { vcenter: store.vcenter.clone(), reference }, name))
        .collect())
}
