//! Finds and removes what a run has made, from vCenter alone, so that it works the same after a kill.
//!
//! A VM must have both the run's name and its mark, and is destroyed only when it has no disk. A disk must have the
//! run's id in its name. The run's first VM goes last, and only if all else has gone, since it leads to the rest.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::run_id::RunId;
use crate::actors::vcenter::VCenterApi;
use crate::error::Error;
use crate::vclib::{
    self, Client, CnsFilter, CnsVolume, Datastore, DeviceChange, FaultKind, FirstClassDisk, MoRef, unless,
};
use crate::volume::naming::{FOLDER, is_carrier_name};
use crate::volume::path::DiskPath;
use crate::volume::plan::carrier::is_our_carrier;
use crate::volume::store::Store;

const LONGEST_WAIT_FOR_TASKS: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(500);

/// One reading of the vCenter's VMs.
pub struct Sweep<'a> {
    api: &'a VCenterApi,
    client: Client,
    vms: Vec<(MoRef, String)>,
}

impl<'a> Sweep<'a> {
    pub async fn look(api: &'a VCenterApi) -> Result<Self, Error> {
        let scan = |client: Client| async move {
            let mut vms = Vec::new();
            client.scan_vms(None, |vm| vms.push((vm.reference, vm.name))).await?;
            vms.sort();
            Ok(Self { api, client, vms })
        };
        api.call(scan).await
    }

    /// Waits for the tasks that the account has running now. One of a run that was killed may yet make a disk.
    pub async fn await_tasks(api: &VCenterApi) -> Result<(), Error> {
        let waiting = api.call(|client| async move {
            for (task, _) in client.unfinished_tasks(None).await? {
                while client.is_running(&task).await? {
                    sleep(POLL).await;
                }
            }
            Ok(())
        });
        let unfinished =
            |_| Error::unknown("the account still has tasks running, which may be the self-test's");
        timeout(LONGEST_WAIT_FOR_TASKS, waiting).await.map_err(unfinished)?
    }

    /// Each run that has a first VM, with the references of its datastores.
    pub async fn runs(&self) -> Vec<(RunId, Vec<String>)> {
        let mut runs = Vec::new();
        for (vm, run) in self.vms.iter().filter_map(|(vm, name)| Some((vm, RunId::parse(name)?))) {
            // One that cannot be read may just have been destroyed by its own run.
            let annotation = self.client.hardware(vm).await.map(|it| it.annotation).unwrap_or_default();
            let datastores = annotation.strip_prefix(&run.mark());
            runs.extend(datastores.map(|lines| (run, lines.trim().lines().map(str::to_owned).collect())));
        }
        runs
    }

    /// The error is the first of them. Whatever does not depend on that step is still removed.
    pub async fn remove(&self, run: RunId, stores: &[&Store]) -> Result<(), Error> {
        let (mut vms, mut files, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for (vm, name) in self.vms.iter().filter(|(_, name)| run.owns(name) || is_carrier_name(name)) {
            match self.is_of(run, vm, name).await {
                Ok(true) => vms.push((vm, name)),
                Err(error) if run.owns(name) => steps.push(Err(error)),
                // Other clusters' carriers come and go, and may be closed to this account.
                Ok(false) | Err(_) => {}
            }
        }
        for (vm, _) in &vms {
            steps.push(self.unload(vm).await.map(|unloaded| files.extend(unloaded)));
        }
        // vSphere deletes the file of a disk that a stopped VM still has, and leaves that VM broken.
        if steps.iter().all(Result::is_ok) {
            steps.extend(self.remove_cns_volumes(run, stores).await);
            for Store { datastore, .. } in stores {
                steps.extend(self.remove_first_class_disks(run, datastore).await);
                steps.push(self.remove_files(run, datastore, &files).await);
                steps.push(self.remove_folder(run, datastore).await);
            }
        }
        let (first, others): (Vec<_>, Vec<_>) =
            vms.into_iter().partition(|(_, name)| RunId::parse(name).is_some());
        for (vm, _) in others {
            steps.push(self.destroy(vm).await);
        }
        steps.into_iter().collect::<vclib::Result<()>>().map_err(|error| self.api.explain(error))?;
        for (vm, _) in first {
            self.destroy(vm).await.map_err(|error| self.api.explain(error))?;
        }
        Ok(())
    }

    async fn task(&self, start: impl Future<Output = vclib::Result<MoRef>>) -> vclib::Result<()> {
        self.api.await_task(start.await?).await.map(drop)
    }

    async fn cns_task(&self, start: impl Future<Output = vclib::Result<MoRef>>) -> vclib::Result<()> {
        self.api.await_cns_task(start.await?).await?.confirmed_by_cns()
    }

    async fn is_of(&self, run: RunId, vm: &MoRef, name: &str) -> vclib::Result<bool> {
        let hardware = unless(FaultKind::ManagedObjectNotFound, self.client.hardware(vm).await)?;
        Ok(hardware.is_some_and(|hardware| match run.owns(name) {
            true => hardware.annotation.starts_with(&run.mark()),
            false => is_our_carrier(name, &hardware, &run.to_string()),
        }))
    }

    /// Stops the VM and takes every disk off it, which deletes none. Returns their files.
    async fn unload(&self, vm: &MoRef) -> vclib::Result<Vec<DiskPath>> {
        let hardware = self.client.hardware(vm).await?;
        if !hardware.is_powered_off {
            self.task(self.client.start_power_off(vm)).await?;
        }
        if hardware.snapshot.is_some() {
            self.task(self.client.start_vm_snapshots_removal(vm)).await?;
        }
        let disks = self.client.hardware(vm).await?.disks;
        let files = disks.iter().filter_map(|disk| DiskPath::parse(disk.files.last()?).ok()).collect();
        if !disks.is_empty() {
            let removals = Vec::from_iter(disks.into_iter().map(DeviceChange::Detach));
            self.task(self.client.start_reconfigure(vm, None, &removals)).await?;
        }
        Ok(files)
    }

    async fn destroy(&self, vm: &MoRef) -> vclib::Result<()> {
        if !self.client.hardware(vm).await?.disks.is_empty() {
            return Err(vclib::Error::Inventory(format!("VM {vm} still has a disk")));
        }
        self.task(self.client.start_destruction(vm)).await
    }

    async fn remove_cns_volumes(&self, run: RunId, stores: &[&Store]) -> Vec<vclib::Result<()>> {
        let volumes = match self.client.cns_volumes(CnsFilter::Cluster(&run.to_string())).await {
            Ok(volumes) => volumes,
            // A run that cannot ask this makes no CNS volume.
            Err(vclib::Error::Unsupported(_)) => Vec::new(),
            Err(error) if error.is(FaultKind::NoPermission) => Vec::new(),
            Err(error) => return vec![Err(error)],
        };
        let mut steps = Vec::new();
        for volume in volumes.iter().filter(|volume| run.owns(&volume.name)) {
            steps.push(self.remove_cns_volume(volume, stores).await);
        }
        steps
    }

    async fn remove_cns_volume(&self, volume: &CnsVolume, stores: &[&Store]) -> vclib::Result<()> {
        // CNS may be out of date about a disk's datastore.
        for Store { datastore, .. } in stores.iter().filter(|_| !volume.is_share) {
            if self.client.entry(datastore, &volume.id).await?.is_some() {
                for snapshot in self.client.disk_snapshots(datastore, &volume.id).await? {
                    let deletion = self.cns_task(self.client.start_cns_snapshot_deletion(&snapshot)).await;
                    if unless(FaultKind::NotFound, deletion)?.is_none() {
                        self.task(self.client.start_snapshot_deletion(datastore, &snapshot)).await?;
                    }
                }
            }
        }
        unless(FaultKind::NotFound, self.cns_task(self.client.start_cns_deletion(&volume.id)).await).map(drop)
    }

    /// A disk keeps the name that it was registered under, wherever its file has moved.
    async fn remove_first_class_disks(&self, run: RunId, datastore: &Datastore) -> Vec<vclib::Result<()>> {
        let mut disks = match self.client.catalogue(datastore).await {
            Ok(disks) => disks,
            Err(error) => return vec![Err(error)],
        };
        disks.retain(|disk| run.owns(&disk.name));
        disks.sort_by_key(|disk| disk.name.clone());
        let mut steps = Vec::new();
        for disk in &disks {
            steps.push(self.remove_first_class_disk(datastore, disk).await);
        }
        steps
    }

    async fn remove_first_class_disk(
        &self,
        datastore: &Datastore,
        disk: &FirstClassDisk,
    ) -> vclib::Result<()> {
        if !disk.parents.is_empty() {
            for snapshot in self.client.disk_snapshots(datastore, &disk.id).await? {
                self.task(self.client.start_snapshot_deletion(datastore, &snapshot)).await?;
            }
        }
        let deletion = self.task(self.client.start_first_class_deletion(datastore, &disk.id)).await;
        unless(FaultKind::FileNotFound, unless(FaultKind::NotFound, deletion)).map(drop)
    }

    /// `unloaded` are the files that the run's VMs had. Storage vMotion names those after their VM.
    async fn remove_files(
        &self,
        run: RunId,
        datastore: &Datastore,
        unloaded: &[DiskPath],
    ) -> vclib::Result<()> {
        let own = unloaded
            .iter()
            .filter(|path| path.datastore.name == datastore.name && run.owns(path.file_name()));
        let mut files = Vec::from_iter(own.map(|path| path.file.clone()));
        let folder = match datastore.has_namespaces {
            true => self.namespace(datastore, FOLDER).await?,
            false => Some(FOLDER.to_owned()),
        };
        if let Some(folder) = folder {
            let search = async {
                self.api
                    .await_task(self.client.start_disk_search(datastore, &folder, &format!("{run}-*")).await?)
                    .await
            };
            let found = unless(FaultKind::FileNotFound, search.await)?.unwrap_or_default().disk_files();
            files.extend(
                found.iter().filter(|it| run.owns(&it.name)).map(|it| format!("{folder}/{}", it.name)),
            );
        }
        for file in files {
            if self.client.disk_uuid(datastore, &file).await?.is_some() {
                self.task(self.client.start_disk_deletion(datastore, &file)).await?;
            }
        }
        Ok(())
    }

    async fn remove_folder(&self, run: RunId, datastore: &Datastore) -> vclib::Result<()> {
        if datastore.has_namespaces
            && let Some(uuid) = self.namespace(datastore, &run.folder()).await?
        {
            self.client.delete_namespace(datastore, &uuid).await?;
        }
        Ok(())
    }

    /// Which fault means a missing folder is one of the things under test, so any will do here.
    async fn namespace(&self, datastore: &Datastore, name: &str) -> vclib::Result<Option<String>> {
        match self.client.namespace_uuid(datastore, name).await {
            Err(vclib::Error::Fault(fault)) if fault.kind != FaultKind::OutOfReach => Ok(None),
            uuid => uuid,
        }
    }
}
