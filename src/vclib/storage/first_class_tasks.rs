//! The tasks that make, change and delete First Class Disks. CNS learns of a new one only when it is registered.

use super::datastore::Datastore;
use super::disk::{DiskFormat, DiskSpec};
use super::first_class::{FirstClassDisk, MANAGER};
use super::profile::Profile;
use super::volume_id::VolumeId;
use crate::vclib::client::Client;
use crate::vclib::property::TaskResult;
use crate::vclib::wire::{MoRef, Result, Xml};

impl TaskResult {
    /// The result of a task that has made a First Class Disk.
    pub fn first_class_disk(&self) -> Result<FirstClassDisk> {
        FirstClassDisk::read(&self.0)
    }
}

impl Client {
    pub async fn start_first_class_creation(
        &self,
        datastore: &Datastore,
        name: &str,
        spec: DiskSpec<'_>,
    ) -> Result<MoRef> {
        let fields = Xml::new()
            .text("name", name)
            .text("keepAfterDeleteVm", true)
            .then(backing(datastore, spec.format))
            .text("capacityInMB", spec.bytes >> 20)
            .then(Profile::optional(spec.profile));
        self.start_in_catalogue("CreateDisk_Task", Xml::new().nest("spec", fields)).await
    }

    /// For a disk that is on no VM. The copy has the size of its original, whatever `spec` says.
    pub async fn start_first_class_copy(
        &self,
        (from, id): (&Datastore, &VolumeId),
        (to, name): (&Datastore, &str),
        spec: DiskSpec<'_>,
    ) -> Result<MoRef> {
        let fields = backing(to, spec.format)
            .then(Profile::optional(spec.profile))
            .text("name", name)
            .text("keepAfterDeleteVm", true);
        self.start_in_catalogue("CloneVStorageObject_Task", id.on(from).nest("spec", fields)).await
    }

    /// For a disk that is on no VM. It keeps its id, its name and its format, and vSphere chooses its new path.
    pub async fn start_first_class_relocation(
        &self,
        (from, id): (&Datastore, &VolumeId),
        to: &Datastore,
        profile: Option<&Profile>,
    ) -> Result<MoRef> {
        let target = Xml::new().reference("datastore", &to.reference);
        let spec = Xml::new()
            .typed("backingSpec", "VslmCreateSpecDiskFileBackingSpec", target)
            .then(Profile::optional(profile));
        self.start_in_catalogue("RelocateVStorageObject_Task", id.on(from).nest("spec", spec)).await
    }

    pub async fn start_policy_change(
        &self,
        datastore: &Datastore,
        id: &VolumeId,
        profile: &Profile,
    ) -> Result<MoRef> {
        self.start_in_catalogue("UpdateVStorageObjectPolicy_Task", id.on(datastore).then(profile.spec()))
            .await
    }

    pub async fn start_first_class_deletion(&self, datastore: &Datastore, id: &VolumeId) -> Result<MoRef> {
        self.start_in_catalogue("DeleteVStorageObject_Task", id.on(datastore)).await
    }

    pub(super) async fn start_in_catalogue(&self, method: &'static str, arguments: Xml) -> Result<MoRef> {
        self.start(method, &self.service.manager(MANAGER)?, arguments).await
    }
}

fn backing(datastore: &Datastore, format: DiskFormat) -> Xml {
    let provisioning = match format {
        DiskFormat::Thin => "thin",
        DiskFormat::ZeroedThick => "lazyZeroedThick",
        DiskFormat::EagerZeroedThick => "eagerZeroedThick",
    };
    let fields =
        Xml::new().reference("datastore", &datastore.reference).text("provisioningType", provisioning);
    Xml::new().typed("backingSpec", "VslmCreateSpecDiskFileBackingSpec", fields)
}
