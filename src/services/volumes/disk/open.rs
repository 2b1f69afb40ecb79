//! From an id to the disk that it names, wherever that is, and to the VMs that have it.

use std::sync::Arc;

use crate::actors::operations::Operation;
use crate::actors::volume_map::GetSnapshot;
use crate::error::Error;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::storage::Storage;
use crate::vclib::{self, CnsVolume, FirstClassDisk, VolumeId};
use crate::volume::handle::DiskName;
use crate::volume::holder::Holder;
use crate::volume::located::LocatedDisk;
use crate::volume::plan::cns::locate::Sighting;
use crate::volume::plan::detach::base_file;
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

type Entry = Option<(Store, FirstClassDisk)>;

impl Storage {
    /// Several vCenters may show one datastore, and then the one whose CNS has the disk is its home.
    pub async fn find_disk(&self, name: &DiskName) -> Presence<LocatedDisk> {
        let search = |vcenter: Arc<str>| async move { self.find_disk_in(&vcenter, name).await };
        self.in_any_vcenter(search, |disk: &LocatedDisk| matches!(disk.cns, Presence::Present(_))).await
    }

    pub(in crate::services::volumes) async fn existing_disk(
        &self,
        name: &DiskName,
    ) -> Result<LocatedDisk, Error> {
        Ok(self.find_disk(name).await.known()?.ok_or_else(|| Refusal::NoDisk(name.to_string()))?)
    }

    /// Takes the disk's lock first, so that what it finds stays true for the rest of the operation.
    pub(in crate::services::volumes) async fn lock_and_find(
        &self,
        operation: &Operation,
        name: &DiskName,
    ) -> Result<Option<LocatedDisk>, Error> {
        operation.lock(name.key()).await?;
        Ok(self.find_disk(name).await.known()?)
    }

    pub(super) async fn find_disk_in(&self, vcenter: &Arc<str>, name: &DiskName) -> Sighting<LocatedDisk> {
        let cns = match self.ask_cns(vcenter, &name.id).await {
            Sighting::Found(volume) => Presence::Present(volume),
            Sighting::Absent => Presence::Absent,
            Sighting::NoCns(why) => return self.rule_out(vcenter, &name.id, why).await,
            Sighting::Unknown(refusal) if refusal.is_final() => return Sighting::Unknown(refusal),
            Sighting::Unknown(why) => Presence::Unknown(Refusal::Unread(why)),
        };
        let located = async {
            match (self.find_entry(vcenter, &name.id, &cns).await?, cns) {
                (Some((store, entry)), cns) => {
                    LocatedDisk::new(name.clone(), store, entry, cns).map(Sighting::Found)
                }
                (None, Presence::Absent) => Ok(Sighting::Absent),
                (None, Presence::Present(volume)) => {
                    Err(Refusal::OnlyInCns { id: name.to_string(), url: volume.datastore_url }.into())
                }
                (None, Presence::Unknown(why)) => Err(why.into()),
            }
        };
        located.await.unwrap_or_else(Sighting::Unknown)
    }

    /// A vCenter that is too old for us may have the disk all the same.
    async fn rule_out(&self, vcenter: &str, id: &VolumeId, why: Error) -> Sighting<LocatedDisk> {
        let Ok(api) = self.vcenters.api(vcenter) else { return Sighting::NoCns(why) };
        match api.session.call(|client| async move { client.find_first_class(id).await }).await {
            Ok(None) | Err(vclib::Error::Unsupported(_)) => Sighting::NoCns(why),
            Ok(Some(_)) => Sighting::Unknown(why),
            Err(error) => Sighting::Unknown(api.explain(error)),
        }
    }

    /// CNS lags behind a move and may have forgotten the disk, so there are three leads. Each is confirmed by a read.
    async fn find_entry(
        &self,
        vcenter: &Arc<str>,
        id: &VolumeId,
        cns: &Presence<CnsVolume>,
    ) -> Result<Entry, Error> {
        let by_cns = async {
            let Presence::Present(CnsVolume { datastore_url: url, .. }) = cns else { return Ok(None) };
            self.entry_on(vcenter, id, url, |store| store.has_url(url)).await
        };
        let by_devices = async {
            let watched = self.volume_map.ask(GetSnapshot).await?.latest;
            let disks = watched
                .iter()
                .filter(|(vm, _)| vm.vcenter == *vcenter)
                .flat_map(|(_, seen)| seen.disks.iter());
            let shown = disks.filter(|disk| disk.first_class_id.as_ref() == Some(id)).find_map(base_file);
            let Some(name) = shown.map(|file| file.datastore.name) else { return Ok(None) };
            self.entry_on(vcenter, id, &name, |store| store.datastore.name == name).await
        };
        let by_catalogue = async {
            let api = self.vcenters.api(vcenter)?;
            let Some(hint) = api.call(|client| async move { client.find_first_class(id).await }).await?
            else {
                return Ok(None);
            };
            let entry = self
                .entry_on(vcenter, id, &hint.file, |store| store.datastore.reference == hint.datastore)
                .await?;
            entry
                .ok_or_else(|| Error::Unknown(format!("the disk {id} has just left {}", hint.file)))
                .map(Some)
        };
        let first = by_cns.await;
        if matches!(first, Ok(Some(_))) {
            return first;
        }
        let second = by_devices.await;
        if matches!(second, Ok(Some(_))) {
            return second;
        }
        match by_catalogue.await {
            Ok(Some(entry)) => Ok(Some(entry)),
            third => first.and(second).and(third),
        }
    }

    /// `lead` is how the datastore was pointed to.
    async fn entry_on(
        &self,
        vcenter: &Arc<str>,
        id: &VolumeId,
        lead: &str,
        is_meant: impl Fn(&Store) -> bool,
    ) -> Result<Entry, Error> {
        let store = self.store_where(vcenter, is_meant).await?.ok_or_else(|| {
            Error::Unknown(format!(
                "the disk {id} is on {lead}, which is out of reach; check that its datacenter is in the config, and \
                 that the account has a role on the datastore"
            ))
        })?;
        if !store.datastore.is_accessible {
            return Err(Refusal::DatastoreInaccessible(store).into());
        }
        Ok(self.read_entry(&store, id).await?.map(|entry| (store, entry)))
    }

    /// `None` if the disk is not on that datastore.
    pub(in crate::services::volumes) async fn read_entry(
        &self,
        store: &Store,
        id: &VolumeId,
    ) -> Result<Option<FirstClassDisk>, Error> {
        self.vcenters
            .api(&store.vcenter)?
            .call(|client| async move { client.entry(&store.datastore, id).await })
            .await
    }

    pub(in crate::services::volumes) async fn holders_of(
        &self,
        disk: &LocatedDisk,
        scope: Scope,
    ) -> Result<Vec<Holder>, Error> {
        let views = match scope {
            Scope::AllVms => self.views_of(&disk.store).await?,
            Scope::Nodes => Vec::new(),
        };
        self.find_holders(&disk.identity, &Vec::from_iter(&views), scope, self.shared_records()).await
    }
}
