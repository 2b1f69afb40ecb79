//! Decides whether a carrier VM may be destroyed. Destroying a VM deletes every disk that it has.

use crate::vclib::Hardware;
use crate::volume::naming::{carrier_mark, is_carrier_name};

pub fn is_our_carrier(name: &str, hardware: &Hardware, cluster_id: &str) -> bool {
    is_carrier_name(name) && hardware.annotation == carrier_mark(cluster_id)
}

/// `hardware` must be fresh from a read.
pub fn may_destroy(name: &str, hardware: &Hardware, cluster_id: &str) -> bool {
    is_our_carrier(name, hardware, cluster_id) && hardware.is_powered_off && hardware.disks.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::fixtures::{PATH, disk};

    #[test]
    fn only_our_own_stopped_and_empty_carrier_is_destroyed() {
        let spent =
            || Hardware { annotation: carrier_mark("c1"), is_powered_off: true, ..Hardware::default() };
        assert!(may_destroy("vsphere-k8s-7", &spent(), "c1"));
        for (name, hardware) in [
            ("vsphere-k8s-master", spent()),
            ("vsphere-k8s-7", Hardware { annotation: carrier_mark("c2"), ..spent() }),
            ("vsphere-k8s-7", Hardware { is_powered_off: false, ..spent() }),
            ("vsphere-k8s-7", Hardware { disks: vec![disk(0, &[PATH])], ..spent() }),
        ] {
            assert!(!may_destroy(name, &hardware, "c1"), "{name} {hardware:?}");
        }
    }
}
