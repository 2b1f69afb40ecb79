//! Each rule of strict storage, met and broken.

mod cns;
mod datastores;
mod disks;
mod first_class;
mod policies;
mod privileges;
mod reconfigure;
mod soap;
mod specs;
mod tasks;
mod vms;

use testbed::{Datastore, DatastoreSpec, GIB, ScsiKind, VCenter, VCenterOptions, Vm, VmSpec};

use soap::Session;

const DISK: &str = "[ds] kubevols/a.vmdk";
const OTHER_DISK: &str = "[ds] kubevols/b.vmdk";

/// A datastore `ds` with 10 GiB free and a 1 GiB [`DISK`], and a running VM with one empty controller.
struct Site {
    vcenter: VCenter,
    session: Session,
    datastore: Datastore,
    vm: Vm,
}

impl Site {
    async fn start() -> Self {
        Self::start_with(VCenterOptions::default()).await
    }

    /// Once on vCenter and once on ESXi.
    async fn both() -> [Self; 2] {
        tokio::join!(Self::start(), Self::start_with(VCenterOptions { esxi: true, ..Default::default() }))
            .into()
    }

    async fn start_with(options: VCenterOptions) -> Self {
        let vcenter = VCenter::start_with(options).await;
        let datastore = vcenter.create_datastore(DatastoreSpec::named("ds").free_bytes(10 * GIB)).await;
        vcenter.create_disk(DISK, GIB).await;
        let vm = vm_with_controller(&vcenter, "worker").await;
        Self { session: Session::open(&vcenter).await, vcenter, datastore, vm }
    }
}

async fn vm_with_controller(vcenter: &VCenter, name: &str) -> Vm {
    let vm = vcenter.create_vm(VmSpec::named(name)).await;
    vcenter.add_controller(&vm, ScsiKind::Pvscsi).await;
    vm
}
