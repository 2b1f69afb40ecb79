//! Decides whether a First Class Disk may go on a VM, whom it must first be taken from, and by which route.

use std::sync::Arc;

use crate::node::matching::Vm;
use crate::vclib::{Disk, Hardware};
use crate::volume::holder::Holder;
use crate::volume::located::LocatedDisk;
use crate::volume::plan::reconfigure::Route;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

pub struct AttachFacts<'a> {
    pub vm: &'a Vm,
    pub disk: &'a LocatedDisk,
    /// The disk's storage as the VM's host sees it, if that can write to it.
    pub mount: Option<&'a Store>,
    pub holders: &'a [Holder],
    /// The Nodes that the disk may be taken from.
    pub abandoned_on: &'a [Arc<str>],
    /// A flag asks for it, or this vCenter has lately lost a disk's id in a reconfigure.
    pub needs_cns: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AttachPlan {
    AlreadyAttached,
    Attach { release_from: Vec<Holder>, store: Store, route: Route },
}

pub fn plan(facts: &AttachFacts<'_>) -> Result<AttachPlan, Refusal> {
    let AttachFacts { vm, disk, mount, holders, abandoned_on, needs_cns } = facts;
    if holders.iter().any(|holder| holder.vm == vm.id) {
        return Ok(AttachPlan::AlreadyAttached);
    }
    let store = mount.cloned().ok_or_else(|| Refusal::NotMounted {
        vm: vm.to_string(),
        host: vm.host_name.as_deref().unwrap_or_default().to_owned(),
        datastore: disk.store.datastore.name.clone(),
    })?;
    if let Some(holder) = holders.iter().find(|it| !it.node().is_some_and(|node| abandoned_on.contains(node)))
    {
        return Err(holder.refusal(&disk.identity, ""));
    }
    // Only CNS knows the disk's policy, and vSAN gives its default policy to a disk that is attached without one.
    let lacks_policy = store.datastore.is_vsan && !disk.is_registered()?;
    let entry = &disk.entry;
    let is_special = lacks_policy || !entry.parents.is_empty() || entry.tracks_changes || entry.has_filters;
    // The holder is hidden from the account, or vCenter's record is stale. Either way CNS can tell.
    let has_unseen_holder = entry.is_consumed && holders.is_empty();
    let route = if *needs_cns || is_special || has_unseen_holder { Route::Cns } else { Route::Reconfigure };
    Ok(AttachPlan::Attach { release_from: holders.to_vec(), store, route })
}

/// The route that a detach tries first. The disks of an encrypted or a tracked VM may be so too.
pub fn detach_route(disk: &Disk, hardware: &Hardware, needs_cns: bool) -> Route {
    let is_special = disk.files.len() > 1 || hardware.tracks_changes || hardware.is_encrypted;
    // CNS can take off only a disk that it recognises.
    if disk.first_class_id.is_some() && (needs_cns || is_special) { Route::Cns } else { Route::Reconfigure }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;
    use crate::node::fixtures::vm;
    use crate::volume::fixtures::*;
    use crate::volume::holder::Owner;
    use crate::volume::presence::Presence;

    fn attach(
        disk: &LocatedDisk,
        holders: &[Holder],
        abandoned_on: &[Arc<str>],
    ) -> Result<AttachPlan, Refusal> {
        let vm = &vm("vc/vm-1", |_| ());
        plan(&AttachFacts { vm, disk, mount: Some(&disk.store), holders, abandoned_on, needs_cns: false })
    }

    #[test]
    fn only_a_plain_disk_that_nobody_has_shares_the_vms_task() {
        let route = |change: fn(&mut LocatedDisk)| {
            let mut disk = fcd();
            change(&mut disk);
            match attach(&disk, &[], &[]) {
                Ok(AttachPlan::Attach { route, .. }) => Some(route),
                _ => None,
            }
        };
        assert_eq!(route(|_| ()), Some(Route::Reconfigure));
        assert_eq!(route(|disk| disk.entry.parents.push(PATH.into())), Some(Route::Cns));
        assert_eq!(route(|disk| disk.entry.tracks_changes = true), Some(Route::Cns));
        assert_eq!(route(|disk| disk.entry.has_filters = true), Some(Route::Cns));
        assert_eq!(route(|disk| disk.entry.is_consumed = true), Some(Route::Cns));
        assert_eq!(
            route(|disk| (disk.store, disk.cns) = (store("vsan", 1, &[]), Presence::Absent)),
            Some(Route::Cns)
        );
    }

    #[test]
    fn while_cns_is_down_only_a_disk_on_vsan_waits() {
        let mut disk =
            LocatedDisk { cns: Presence::Unknown(Refusal::Unread(Error::unknown("HTTP 503"))), ..fcd() };
        assert!(attach(&disk, &[], &[]).is_ok());
        disk.store = store("vsan", 1, &[]);
        assert!(matches!(attach(&disk, &[], &[]), Err(Refusal::Unread(_))));
    }

    #[test]
    fn a_disk_is_taken_only_from_a_node_that_has_abandoned_it() {
        let (here, there, abandoned) =
            ([holder(1, attached_fcd())], [holder(2, attached_fcd())], ["wrk-2".into()]);
        let stranger = [Holder { owner: Owner::OtherVm("VM x".into()), ..there[0].clone() }];
        assert_eq!(attach(&fcd(), &here, &[]), Ok(AttachPlan::AlreadyAttached));
        assert!(matches!(attach(&fcd(), &there, &[]), Err(Refusal::Attached { .. })));
        assert!(matches!(attach(&fcd(), &stranger, &abandoned), Err(Refusal::Attached { .. })));
        assert!(
            matches!(attach(&fcd(), &there, &abandoned), Ok(AttachPlan::Attach { release_from, .. }) if release_from == there)
        );
    }
}
