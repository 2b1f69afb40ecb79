//! Asks each vCenter whether the account has its privileges on the objects that it will work with.

mod cns;
mod demand;
mod grants;
mod questions;

use std::collections::BTreeSet;

use self::grants::*;
use self::questions::{Missing, Objects, PrivilegeCheck};
use super::cns_catalogue::CnsCatalogue;
use super::datastores::VisibleStorage;
use super::report::{Outcome, Report, Subject, Topic};
use super::storage_use::StorageUse;
use super::vcenters::ConnectedVCenter;
use crate::error::Error;
use crate::node::view::NodeView;
use crate::services::Services;
use crate::vclib::{Client, Located, MoRef};
use crate::volume::naming::FOLDER;
use crate::volume::placement::StorageTopology;
use crate::volume::store::Store;

pub async fn check(
    report: &mut Report,
    services: &Services,
    connected: &[ConnectedVCenter],
    views: &[NodeView],
    visible: Option<&VisibleStorage>,
    storage: &StorageUse,
    cns: &CnsCatalogue,
) {
    for vcenter in connected {
        let mut privileges = PrivilegeCheck { services, vcenter, lacks: Report::default(), held: Vec::new() };
        let vms = privileges.node_work(views).await;
        if let Some((visible, severity)) = visible.zip(storage.severity).filter(|_| storage.uses_cns()) {
            cns::check(&mut privileges, &vms, &visible.topology, storage, cns, severity).await;
        }
        if let Some((visible, severity)) = visible.zip(storage.severity).filter(|_| storage.uses_paths()) {
            let mut stores = visible.topology.in_use();
            stores.retain(|store| *store.vcenter == *vcenter.name && store.datastore.is_accessible);
            privileges.volume_work(&vms, &stores, severity).await;
            privileges.datastore_work(&visible.topology, storage, severity).await;
            let if_used = |is_used| if is_used { severity } else { Outcome::Warning };
            let has_named_policies = storage.classes.iter().any(|(_, class)| class.policy.is_some())
                || storage.live_volumes().any(|volume| volume.has_policy);
            privileges.named_policies(&vms, if_used(has_named_policies)).await;
            privileges.carrier_work(&visible.topology, &stores, if_used(storage.has_policies())).await;
        }
        privileges.finish(report);
    }
}

impl PrivilegeCheck<'_> {
    /// Returns the Nodes' VMs.
    async fn node_work(&mut self, views: &[NodeView]) -> Objects {
        self.ask(READ_DATACENTERS, &self.datacenters(), Outcome::Failed).await;

        let (mut vms, mut hosts, mut hidden_hosts) = (Objects::new(), Objects::new(), Objects::new());
        for view in views {
            let Some(vm) = view.found().filter(|vm| *vm.id.vcenter == *self.vcenter.name) else { continue };
            vms.insert(vm.id.reference.clone(), view.node.name.to_string());
            match (vm.facts.host.clone(), &vm.host_name) {
                (Some(host), Some(name)) => hosts.insert(host, name.to_string()),
                (Some(host), None) => hidden_hosts.insert(host.clone(), host.to_string()),
                (None, _) => None,
            };
        }
        if vms.is_empty() {
            self.skip("no Node's VM is known in it, so VMs, hosts and storage were not asked about");
        }
        self.ask(READ_VMS, &vms, Outcome::Failed).await;
        let severity =
            if self.services.config().zones.is_some() { Outcome::Failed } else { Outcome::Warning };
        self.ask(READ_HOSTS, &hosts, severity).await;
        // Asking about a host that the account cannot see would fail the question for all of them.
        hidden_hosts
            .values()
            .for_each(|host| self.lack(READ_HOSTS, READ_HOSTS.privileges, Subject::named(host), severity));
        vms
    }

    async fn volume_work(&mut self, vms: &Objects, stores: &[&Store], severity: Outcome) {
        self.ask(FOLLOW_TASKS, &self.root().await, severity).await;
        self.ask(ATTACH, vms, severity).await;
        self.ask(GROW, vms, Outcome::Warning).await;
        self.ask(READ_DESCRIPTORS, &self.datacenters(), Outcome::Warning).await;
        if stores.is_empty() && !vms.is_empty() {
            self.held.push((KEEP_FILES.purpose, false));
            self.skip(
                "no datastore is known that the Nodes share, so no datastore, folder or pool was asked about",
            );
        }
    }

    /// Every datastore that lacks a privilege is named, but only one that is needed can fail the check.
    async fn datastore_work(&mut self, topology: &StorageTopology, storage: &StorageUse, severity: Outcome) {
        let of_volumes = demand::of_volumes(storage, topology);
        let stores = topology.distinct(|store| {
            *store.vcenter == *self.vcenter.name
                && store.datastore.is_accessible
                && (of_volumes.contains_key(&store.datastore.url) || topology.is_mounted_by_any_node(store))
        });
        let object = |store: &&Store| (store.datastore.reference.clone(), store.datastore.name.clone());
        let mut bare = Objects::new();
        for store in stores.iter().filter(|store| store.datastore.has_namespaces) {
            let folder =
                |client: Client| async move { client.namespace_uuid(&store.datastore, FOLDER).await };
            if !matches!(self.vcenter.api.call(folder).await, Ok(Some(_))) {
                bare.extend([object(store)]);
            }
        }
        let for_files = self.missing(KEEP_FILES, &stores.iter().map(object).collect(), severity).await;
        let for_folder = self.missing(MAKE_NAMESPACE, &bare, severity).await;

        let lacks = |missing: &Missing, store: &Store| missing.contains_key(&store.datastore.reference);
        let denied = stores.iter().filter(|store| lacks(&for_files, store) || lacks(&for_folder, store));
        let denied = BTreeSet::from_iter(denied.map(|store| store.datastore.url.as_str()));
        let of_classes = demand::of_classes(self.services, self.vcenter, storage, topology, &denied).await;
        for Store { datastore, .. } in stores {
            let (volume, class) = (of_volumes.get(&datastore.url), of_classes.get(&datastore.url));
            // Only a new disk needs the folder.
            for (grant, missing, user) in
                [(KEEP_FILES, &for_files, volume.or(class)), (MAKE_NAMESPACE, &for_folder, class)]
            {
                let Some(privileges) = missing.get(&datastore.reference) else { continue };
                match user {
                    Some(user) => {
                        let subject = Subject {
                            name: datastore.name.clone(),
                            detail: Some(format!("needed by {user}")),
                        };
                        self.lack(grant, privileges, subject, severity);
                    }
                    None => self.lack_where_unneeded(privileges, &datastore.name),
                }
            }
        }
    }

    async fn named_policies(&mut self, vms: &Objects, severity: Outcome) {
        let login = self.vcenter.api.session.login(None).await;
        if login.is_ok_and(|login| login.client.service().is_vcenter) {
            self.ask(VIEW_POLICIES, &self.root().await, severity).await;
            self.ask(ATTACH_UNDER_POLICY, vms, severity).await;
        }
    }

    async fn carrier_work(&mut self, topology: &StorageTopology, stores: &[&Store], severity: Outcome) {
        match self.carrier_places(topology, stores).await {
            Ok([folders, pools]) => {
                self.held.push((MAKE_CARRIERS.purpose, !folders.is_empty()));
                self.ask(MAKE_CARRIERS, &folders, severity).await;
                self.ask(PLACE_CARRIERS, &pools, severity).await;
            }
            Err(error) => {
                self.held.push((MAKE_CARRIERS.purpose, false));
                let message = format!("storage policies have no place for their temporary VMs: {error}");
                self.lacks.add(Topic::Privileges, severity, message);
            }
        }
    }

    /// The folders and the resource pools in which carrier VMs would be made.
    async fn carrier_places(
        &self,
        topology: &StorageTopology,
        stores: &[&Store],
    ) -> Result<[Objects; 2], Error> {
        let (mut folders, mut pools) = (Vec::new(), Vec::new());
        for (store, host) in stores.iter().filter_map(|store| topology.home_for(store)) {
            folders.push(self.services.volumes.storage().carrier_folder(store).await?);
            pools.push(self.services.volumes.storage().carrier_pool(store, host).await?);
        }
        let all = &[&folders[..], &pools].concat();
        let tree = self.vcenter.api.call(|client| async move { client.tree(all).await }).await?;
        let with_path = |reference: MoRef| {
            let located = Located { path: tree.path(&reference), reference };
            let name = if located.path.is_empty() {
                located.reference.to_string()
            } else {
                format!("/{}", located.path())
            };
            (located.reference, name)
        };
        Ok([folders, pools].map(|places| places.into_iter().map(with_path).collect()))
    }
}
