//! Disks that change their datastore: on an operator's command, and behind the driver's back.

use super::claims::disk_of;
use crate::soak::environment::Environment;
use crate::soak::kubernetes::NAMESPACE;
use crate::soak::promises::Volume;
use crate::support::datastore_of;

/// Returns whether it was done. The operator gives up if the volume's machine is destroyed meanwhile.
pub async fn by_command(env: &Environment, volume: &Volume) -> bool {
    let from = disk_of(env, volume).await.path;
    let datastores = env.zones[volume.zone].datastores.read().await.clone();
    let to = &datastores.iter().find(|datastore| datastore.name != datastore_of(&from)).unwrap().name;
    let is_machine_gone = || volume.attachment.as_ref().is_some_and(|it| env.machine(&it.node).is_none());
    let line = format!("volume move pvc/{NAMESPACE}/{} --to {to}", volume.claim);
    let Some(output) = env.run_command(&line, is_machine_gone).await else { return false };
    let now = disk_of(env, volume).await.path;
    assert_eq!(datastore_of(&now), to, "a false \"moved\": {output}");
    true
}

/// vSphere names the disk after its VM, so nothing in the new path tells which volume it is.
pub async fn storage_vmotion(env: &Environment, volume: &Volume) {
    let (zone, node) = (&env.zones[volume.zone], &volume.attachment.as_ref().expect("it is attached").node);
    let (datastores, disk) = (zone.datastores.read().await, disk_of(env, volume).await);
    let to = datastores.iter().find(|datastore| datastore.name != datastore_of(&disk.path)).unwrap();
    zone.vcenter.move_fcd(&disk.id, &to.path(&format!("vms/{node}_{}.vmdk", env.serial()))).await;
}
