//! Asks each vCenter whether the account has its privileges on the objects that it will work with.

mod grants;

use std::collections::BTreeMap;

use self::grants::*;
use super::datastores::VisibleStorage;
use super::report::{Outcome, Report, Subject, Topic};
use super::storage_use::StorageUse;
use super::vcenters::{ConnectedVCenter, with_remedy};
use crate::error::Error;
use crate::node::view::NodeView;
use crate::services::Services;
use crate::vclib::{Client, FaultKind, Located, MoRef};
use crate::volume::naming::FOLDER;
use crate::volume::placement::StorageTopology;
use crate::volume::store::Store;

/// Each with the name that an operator knows it by.
type Objects = BTreeMap<MoRef, String>;

pub async fn check(
    report: &mut Report,
    services: &Services,
    connected: &[ConnectedVCenter],
    views: &[NodeView],
    visible: Option<&VisibleStorage>,
    storage: &StorageUse,
) {
    for vcenter in connected {
        let mut privileges = PrivilegeCheck { services, vcenter, lacks: Report::default(), held: Vec::new() };
        let vms = privileges.node_work(views).await;
        if let (Some(visible), Some(severity)) = (visible, storage.severity) {
            let mut stores = visible.topology.in_use();
            stores.retain(|store| *store.vcenter == *vcenter.name && store.datastore.is_accessible);
            privileges.volume_work(&vms, &stores, severity).await;
            let severity = if storage.has_policies { severity } else { Outcome::Warning };
            privileges.policy_work(&visible.topology, &stores, severity).await;
        }
        privileges.finish(report);
    }
}

/// The questions to one vCenter.
struct PrivilegeCheck<'a> {
    services: &'a Services,
    vcenter: &'a ConnectedVCenter,
    lacks: Report,
    /// The purpose of each grant that was asked about, and whether it is held everywhere.
    held: Vec<(&'static str, bool)>,
}

impl PrivilegeCheck<'_> {
    /// Returns the Nodes' VMs.
    async fn node_work(&mut self, views: &[NodeView]) -> Objects {
        let datacenters =
            self.vcenter.datacenters.iter().map(|it| (it.reference.clone(), format!("/{}", it.path())));
        self.ask(READ_DATACENTERS, &datacenters.collect(), Outcome::Failed).await;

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
        hidden_hosts.values().for_each(|host| self.lack(READ_HOSTS, READ_HOSTS.privileges, host, severity));
        vms
    }

    async fn volume_work(&mut self, vms: &Objects, stores: &[&Store], severity: Outcome) {
        self.ask(ATTACH, vms, severity).await;
        self.ask(GROW, vms, Outcome::Warning).await;
        if stores.is_empty() && !vms.is_empty() {
            self.held.push((KEEP_FILES.purpose, false));
            self.skip(
                "no datastore is known that the Nodes share, so no datastore, folder or pool was asked about",
            );
        }
        let object = |store: &&Store| (store.datastore.reference.clone(), store.datastore.name.clone());
        self.ask(KEEP_FILES, &stores.iter().map(object).collect(), severity).await;
        let mut bare = Objects::new();
        for store in stores.iter().filter(|store| store.datastore.has_namespaces) {
            let folder =
                |client: Client| async move { client.namespace_uuid(&store.datastore, FOLDER).await };
            if !matches!(self.vcenter.api.call(folder).await, Ok(Some(_))) {
                bare.extend([object(store)]);
            }
        }
        self.ask(MAKE_NAMESPACE, &bare, severity).await;
    }

    async fn policy_work(&mut self, topology: &StorageTopology, stores: &[&Store], severity: Outcome) {
        let Ok(login) = self.vcenter.api.session.login(None).await else { return };
        let service = login.client.service();
        if service.is_vcenter {
            let root = Objects::from([(service.root_folder.clone(), self.vcenter.name.clone())]);
            self.ask(VIEW_POLICIES, &root, severity).await;
        }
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

    async fn ask(&mut self, grant: Grant, objects: &Objects, severity: Outcome) {
        if objects.is_empty() {
            return;
        }
        let entities = &Vec::from_iter(objects.keys().cloned());
        let question =
            |client: Client| async move { client.missing_privileges(entities, grant.privileges).await };
        let answer = self.vcenter.api.session.call(question).await;
        self.held.push((grant.purpose, answer.is_ok()));
        match answer {
            Ok(missing) => {
                for (object, name) in objects {
                    if let Some(privileges) = missing.get(object) {
                        self.lack(grant, privileges, name, severity);
                    }
                }
            }
            Err(error) if error.is(FaultKind::NoPermission) => {
                let Grant { purpose, on, privileges } = grant;
                let message = format!(
                    "vCenter {}: for {purpose}, the account needs {} on these {on}, and cannot even read them all; \
                     give it a role on each",
                    self.vcenter.name,
                    privileges.join(", ")
                );
                for name in objects.values() {
                    self.lacks.add_about(Topic::Privileges, severity, &message, Subject::named(name));
                }
            }
            Err(error) => self.skip(&with_remedy(&error)),
        }
    }

    fn lack(
        &mut self,
        Grant { purpose, on, .. }: Grant,
        privileges: &[&str],
        object: &str,
        severity: Outcome,
    ) {
        let (vcenter, privileges) = (&self.vcenter.name, privileges.join(", "));
        let message =
            format!("vCenter {vcenter}: for {purpose}, grant the account {privileges} on these {on}");
        self.held.push((purpose, false));
        self.lacks.add_about(Topic::Privileges, severity, &message, Subject::named(object));
    }

    fn skip(&mut self, why: &str) {
        self.lacks.skip(Topic::Privileges, format!("vCenter {}: {why}", self.vcenter.name));
    }

    fn finish(self, report: &mut Report) {
        let mut served = Vec::new();
        for (purpose, _) in self.held.iter().filter(|(_, is_held)| *is_held) {
            if !self.held.contains(&(purpose, false)) && !served.contains(purpose) {
                served.push(*purpose);
            }
        }
        if !served.is_empty() {
            report.pass(
                Topic::Privileges,
                format!("vCenter {}: granted for {}", self.vcenter.name, served.join(", ")),
            );
        }
        report.absorb(self.lacks);
    }
}
