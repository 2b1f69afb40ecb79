//! Changes a volume that CNS has.

use crate::vclib::client::Client;
use crate::vclib::storage::profile::Profile;
use crate::vclib::storage::volume_id::VolumeId;
use crate::vclib::wire::{MoRef, Result, Xml};

impl Client {
    /// Deletes the data too.
    pub async fn start_cns_deletion(&self, id: &VolumeId) -> Result<MoRef> {
        self.start_cns("CnsDeleteVolume", id.named("volumeIds").text("deleteDisk", true)).await
    }

    /// It adds a controller if the VM needs one.
    pub async fn start_cns_attachment(&self, id: &VolumeId, vm: &MoRef) -> Result<MoRef> {
        self.start_cns(
            "CnsAttachVolume",
            Xml::new().nest("attachSpecs", id.named("volumeId").reference("vm", vm)),
        )
        .await
    }

    /// Releases differ in their answer for a disk that is not on the VM, so only the VM's devices tell.
    pub async fn start_cns_detachment(&self, id: &VolumeId, vm: &MoRef) -> Result<MoRef> {
        self.start_cns(
            "CnsDetachVolume",
            Xml::new().nest("detachSpecs", id.named("volumeId").reference("vm", vm)),
        )
        .await
    }

    /// `bytes` is the new size.
    pub async fn start_cns_growth(&self, id: &VolumeId, bytes: u64) -> Result<MoRef> {
        let spec = id.named("volumeId").text("capacityInMb", bytes >> 20);
        self.start_cns("CnsExtendVolume", Xml::new().nest("extendSpecs", spec)).await
    }

    pub async fn start_cns_relocation(
        &self,
        id: &VolumeId,
        to: &MoRef,
        profile: Option<&Profile>,
    ) -> Result<MoRef> {
        let spec = id.named("volumeId").reference("datastore", to).then(Profile::optional(profile));
        self.start_cns(
            "CnsRelocateVolume",
            Xml::new().typed("relocateSpecs", "CnsBlockVolumeRelocateSpec", spec),
        )
        .await
    }
}
