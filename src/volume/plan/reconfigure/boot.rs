//! Tells the disks that a VM may boot from apart from its volumes.
//!
//! Firmware tries the boot order, and then the disks of each kind of controller from the first on. Volumes
//! are only ever on SCSI. Path volumes are independent, but other drivers have attached dependent ones. Where the facts
//! leave a doubt, the disk counts as a boot disk.

use crate::vclib::{Disk, Hardware};

pub fn may_boot_from(disk: &Disk, hardware: &Hardware) -> bool {
    let Hardware { disks, boot, .. } = hardware;
    if boot.in_boot_order.contains(&disk.key) || boot.outside_scsi.contains(&disk.key) {
        return true;
    }
    let vmx = boot.vmx_file.as_deref().and_then(|file| file.strip_suffix(".vmx"));
    // An independent disk or a First Class Disk can be the system's only under the name that vSphere gives a
    // VM's first disk.
    let may_be_system = |disk: &Disk| {
        !(disk.is_independent() || disk.first_class_id.is_some())
            || vmx.is_some_and(|vmx| disk.files.iter().any(|file| file.strip_suffix(".vmdk") == Some(vmx)))
    };
    let on_scsi = disks.iter().filter(|disk| !boot.outside_scsi.contains(&disk.key));
    if on_scsi.filter(|disk| may_be_system(disk)).map(|disk| disk.key).min() != Some(disk.key) {
        return false;
    }
    // This is the first on SCSI. It is a volume only if the VM has a system elsewhere, and this is not its own.
    let Some(vmx) = vmx else { return true };
    let has_system_elsewhere = !boot.in_boot_order.is_empty()
        || disks.iter().any(|other| boot.outside_scsi.contains(&other.key) && is_own(other, vmx));
    !has_system_elsewhere || is_own(disk, vmx)
}

/// Whether the disk is in the VM's folder or named after it, on any datastore. `vmx` has no extension.
fn is_own(disk: &Disk, vmx: &str) -> bool {
    let (home, vm_name) = folder_and_name(vmx);
    disk.files
        .iter()
        .map(|file| folder_and_name(file))
        .any(|(folder, name)| folder == home || name.starts_with(vm_name))
}

fn folder_and_name(file: &str) -> (&str, &str) {
    let inside = file.split_once("] ").map_or(file, |(_, inside)| inside);
    inside.rsplit_once('/').unwrap_or(("", inside))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::fixtures::disk;

    const SYSTEM: &str = "[ds] wrk-1/wrk-1.vmdk";
    const VOLUME: &str = "[ds] fcd/5d1f.vmdk";
    const SATA: i32 = 16000;

    fn dependent(key: i32, file: &str) -> Disk {
        Disk { mode: "persistent".into(), ..independent(key, file) }
    }

    fn independent(key: i32, file: &str) -> Disk {
        Disk { key, ..disk(0, &[file]) }
    }

    fn boot_disks(disks: &[Disk], in_boot_order: &[i32]) -> Vec<i32> {
        let mut hardware = Hardware { disks: disks.into(), ..Hardware::default() };
        hardware.boot.in_boot_order = in_boot_order.into();
        hardware.boot.outside_scsi = vec![SATA];
        hardware.boot.vmx_file = Some("[ds] wrk-1/wrk-1.vmx".into());
        disks.iter().filter(|disk| may_boot_from(disk, &hardware)).map(|disk| disk.key).collect()
    }

    #[test]
    fn on_scsi_the_first_disk_that_could_be_the_systems_is_taken_for_it() {
        assert_eq!(boot_disks(&[dependent(2000, SYSTEM), dependent(2001, VOLUME)], &[]), [2000]);
        assert_eq!(boot_disks(&[independent(2000, SYSTEM), dependent(2001, VOLUME)], &[]), [2000]);
        assert_eq!(boot_disks(&[independent(2000, VOLUME), dependent(2016, SYSTEM)], &[]), [2016]);
        assert_eq!(boot_disks(&[dependent(2000, "[ds] images/os.vmdk")], &[]), [2000]);
        assert!(boot_disks(&[independent(2000, VOLUME)], &[]).is_empty());
    }

    #[test]
    fn the_first_disk_on_scsi_is_a_volume_if_the_system_is_plainly_elsewhere() {
        assert_eq!(boot_disks(&[dependent(2000, VOLUME), dependent(SATA, SYSTEM)], &[]), [SATA]);
        assert_eq!(boot_disks(&[dependent(2000, VOLUME), dependent(2001, SYSTEM)], &[2001]), [2001]);
    }

    #[test]
    fn in_doubt_both_disks_are_left_alone() {
        for (on_scsi, on_sata) in [
            (SYSTEM, "[ds] wrk-1/wrk-1_1.vmdk"),
            ("[vsan] 7d3c9a61/wrk-1.vmdk", "[ds] wrk-1/wrk-1_1.vmdk"),
            ("[ds] images/os.vmdk", "[ds] images/data.vmdk"),
        ] {
            assert_eq!(boot_disks(&[dependent(2000, on_scsi), dependent(SATA, on_sata)], &[]), [2000, SATA]);
        }
    }
}
