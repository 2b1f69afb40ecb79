//! The library's operations on volumes.

use std::collections::BTreeMap;

use super::connection::Provider;
use super::instances::Instance;
use crate::error::Error;
use crate::node::labels::{REGION, ZONE};
use crate::node::zones::Zone;
use crate::services::nodes::NodeRef;
use crate::services::volumes::{AttachOptions, ContentSource, Form, NewVolume};
use crate::volume::handle::VolumeHandle;
use crate::volume::node_affinity::ZONE_SEPARATOR;
use crate::volume::outcome::{Attachment, Volume, VolumeListing};
use crate::volume::parameters::{Parameters, SizeRange};
use crate::volume::plan::create::Accessibility;
use crate::volume::plan::guard::Caller;

/// What to create. Start from [`VolumeRequest::new`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VolumeRequest {
    /// The same name always gives the same disk.
    pub name: String,
    /// Rounded up to whole MiB. Zero means 10 GiB.
    pub bytes: u64,
    /// A StorageClass's parameters.
    pub parameters: BTreeMap<String, String>,
    /// Zones whose Nodes must all reach the disk. Without any, every Node must.
    pub zones: Vec<String>,
    /// The Node that will use it. Its zone serves unless `zones` names more than one.
    pub selected_node: Option<String>,
    /// The path of a detached volume, or the id of a CNS volume, to start as a copy of.
    pub source: Option<String>,
}

impl VolumeRequest {
    /// A thin disk on the default datastore.
    pub fn new(name: impl Into<String>, bytes: u64) -> Self {
        Self { name: name.into(), bytes, ..Self::default() }
    }
}

impl Provider {
    /// Creates a disk, or finds the one that an earlier call with that name created.
    ///
    /// # Errors
    ///
    /// [`Error::Exhausted`] says why each datastore was passed over. After [`Error::Unknown`] the disk may
    /// yet come to exist: call again with the same name.
    pub async fn create_volume(&self, request: VolumeRequest) -> Result<Volume, Error> {
        let VolumeRequest { name, bytes, parameters, zones, selected_node, source } = request;
        let request = NewVolume {
            name,
            size: SizeRange { least: bytes, most: 0 },
            parameters: Parameters::parse(&parameters)?,
            accessibility: Accessibility::AllOf { zones, selected_node },
            source: source.as_deref().map(VolumeHandle::parse).transpose()?.map(ContentSource::Volume),
            form: Form::Path,
            claim: None,
        };
        Ok(self.services.volumes.create(request).await?.volume)
    }

    /// Deletes the disk at `path` for good. A disk that is gone already is no error.
    ///
    /// # Errors
    ///
    /// [`Error::Blocked`] if any VM has it, a claim or a pod uses it, or another cluster made it.
    /// [`Error::Ambiguous`] if several datastores have that name, [`Error::NotFound`] if `path` is no path at
    /// all, and [`Error::Unknown`] if its datastore, or a VM that may have it, cannot be read.
    pub async fn delete_volume(&self, path: &str) -> Result<(), Error> {
        self.services.volumes.delete(VolumeHandle::parse(path)?, Caller::Person).await.map(drop)
    }

    /// Attaches the disk at `path`, under a storage policy if one is named. Attaching twice is fine.
    /// It first [protects](Provider::protect_volume) the disk, unless this provider created it unprotected.
    ///
    /// # Errors
    ///
    /// [`Error::Blocked`] if another Node has it, and [`Error::Exhausted`] if the VM has no free slot.
    pub async fn attach_disk(
        &self,
        path: &str,
        instance: Instance<'_>,
        policy: Option<&str>,
    ) -> Result<Attachment, Error> {
        let options = AttachOptions { policy: policy.map(str::to_owned), ..AttachOptions::default() };
        self.services.volumes.attach(VolumeHandle::parse(path)?, instance.node(), options).await
    }

    /// Takes the disk off the VM and keeps its file. It succeeds exactly when the disk is surely not on
    /// that VM afterwards, which includes a VM that is gone.
    ///
    /// # Errors
    ///
    /// [`Error::Blocked`] if a pod uses it there, or another cluster made it.
    pub async fn detach_disk(&self, path: &str, instance: Instance<'_>) -> Result<(), Error> {
        let Some(volume) = VolumeHandle::parse_if_any(path)? else { return Ok(()) };
        self.services.volumes.detach(volume, Some(instance.node()), Caller::Person).await.map(drop)
    }

    /// Whether the disk is on the VM now. It is false for a VM that is gone.
    pub async fn disk_is_attached(&self, path: &str, instance: Instance<'_>) -> Result<bool, Error> {
        let check = async {
            let Some(volume) = VolumeHandle::parse_if_any(path)? else { return Ok(false) };
            self.services.volumes.is_attached(&volume, &instance.node()).await
        };
        self.services.metrics.operations.time("DiskIsAttachedOperation", check).await
    }

    /// [`Provider::disk_is_attached`] for the paths of many Nodes, from one read in each vCenter.
    ///
    /// Every Node and path has an answer, under the caller's spelling, or the whole call fails.
    pub async fn disks_are_attached(
        &self,
        paths_by_node: &BTreeMap<String, Vec<String>>,
    ) -> Result<BTreeMap<String, BTreeMap<String, bool>>, Error> {
        let check = async {
            let nodes = Vec::from_iter(paths_by_node.keys().cloned().map(NodeRef::Named));
            let check = self.services.volumes.check_attachments(&nodes).await?;
            let mut answers = BTreeMap::new();
            for ((name, paths), node) in paths_by_node.iter().zip(&nodes) {
                let own: &mut BTreeMap<String, bool> = answers.entry(name.clone()).or_default();
                for path in paths {
                    let is_attached = match VolumeHandle::parse_if_any(path)? {
                        Some(volume) => check.is_attached(&volume, node).await?,
                        None => false,
                    };
                    own.insert(path.clone(), is_attached);
                }
            }
            Ok(answers)
        };
        self.services.metrics.operations.time("DisksAreAttachedOperation", check).await
    }

    /// Makes the disk at least this large, and returns its size. It never shrinks one, and leaves the
    /// filesystem on it as it is.
    pub async fn grow_volume(&self, path: &str, bytes: u64) -> Result<u64, Error> {
        let (volume, bytes) =
            (VolumeHandle::parse(path)?, SizeRange { least: bytes.max(1), most: 0 }.pick()?);
        self.services.volumes.grow(volume, bytes).await
    }

    /// Makes the disk a First Class Disk that outlives any VM. This cannot be undone, and may be repeated.
    pub async fn protect_volume(&self, path: &str) -> Result<(), Error> {
        self.services.volumes.protect(VolumeHandle::parse(path)?).await
    }

    /// Every volume that Kubernetes names, and every disk that this cluster has made. It deletes nothing.
    pub async fn volumes(&self) -> Result<Vec<VolumeListing>, Error> {
        self.services.volumes.list().await
    }

    /// The zones in which every host, with or without Nodes, mounts the volume's datastore.
    pub async fn volume_zones(&self, path: &str) -> Result<Vec<Zone>, Error> {
        self.services.volumes.zones(&VolumeHandle::parse(path)?).await
    }

    /// The zone and region labels of an in-tree PersistentVolume, under both their old and new keys.
    ///
    /// A label has room for one region, so this is the first in order. It is empty when zones are off.
    pub async fn volume_labels(&self, path: &str) -> Result<BTreeMap<String, String>, Error> {
        let zones =
            if self.services.config().zones.is_some() { self.volume_zones(path).await? } else { Vec::new() };
        let Some(Zone { region, .. }) = zones.first() else { return Ok(BTreeMap::new()) };
        let names =
            Vec::from_iter(zones.iter().filter(|zone| zone.region == *region).map(|zone| zone.zone.as_str()));
        Ok(ZONE.both(&names.join(ZONE_SEPARATOR)).into_iter().chain(REGION.both(region)).collect())
    }
}
