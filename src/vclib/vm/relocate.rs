//! Storage vMotion of one of a VM's disks.

use super::hardware::Hardware;
use crate::vclib::client::Client;
use crate::vclib::storage::Profile;
use crate::vclib::wire::{MoRef, Result, Xml};

impl Client {
    /// Moves the disk with this key into the VM's folder on `to`, where vSphere gives it a new name.
    ///
    /// A disk that a spec leaves out follows the VM's own files, so each of the others is told to stay where it is.
    pub async fn start_disk_relocation(
        &self,
        (vm, hardware): (&MoRef, &Hardware),
        key: i32,
        to: &MoRef,
        profile: Option<&Profile>,
    ) -> Result<MoRef> {
        let locator =
            |key: i32, datastore: &MoRef| Xml::new().text("diskId", key).reference("datastore", datastore);
        let others = hardware.disks.iter().filter(|disk| disk.key != key);
        let staying = others
            .filter_map(|disk| Some(locator(disk.key, &hardware.descriptions.get(&disk.key)?.datastore()?)));
        let moving = locator(key, to).then(Profile::optional(profile));
        let spec = Xml::new().each([moving].into_iter().chain(staying), |xml, disk| xml.nest("disk", disk));
        self.start("RelocateVM_Task", vm, Xml::new().nest("spec", spec)).await
    }
}
