//! Asks one vCenter about privileges, and words what is missing.

use std::collections::BTreeMap;

use super::grants::Grant;
use crate::check::report::{Outcome, Report, Subject, Topic};
use crate::check::vcenters::{ConnectedVCenter, with_remedy};
use crate::services::Services;
use crate::vclib::{Client, FaultKind, MoRef};

/// Each with the name that an operator knows it by.
pub type Objects = BTreeMap<MoRef, String>;
/// The privileges that each object lacks, if it lacks any.
pub type Missing = BTreeMap<MoRef, Vec<&'static str>>;

/// The questions to one vCenter.
pub struct PrivilegeCheck<'a> {
    pub services: &'a Services,
    pub vcenter: &'a ConnectedVCenter,
    pub lacks: Report,
    /// The purpose of each grant that was asked about, and whether it is held everywhere.
    pub held: Vec<(&'static str, bool)>,
}

impl PrivilegeCheck<'_> {
    pub fn datacenters(&self) -> Objects {
        self.vcenter.datacenters.iter().map(|it| (it.reference.clone(), format!("/{}", it.path()))).collect()
    }

    /// Without a login there is none, and the other questions report that.
    pub async fn root(&self) -> Objects {
        let login = self.vcenter.api.session.login(None).await;
        login
            .iter()
            .map(|login| (login.client.service().root_folder.clone(), self.vcenter.name.clone()))
            .collect()
    }

    pub async fn ask(&mut self, grant: Grant, objects: &Objects, severity: Outcome) {
        let missing = self.missing(grant, objects, severity).await;
        for (object, name) in objects {
            if let Some(privileges) = missing.get(object) {
                self.lack(grant, privileges, Subject::named(name), severity);
            }
        }
    }

    /// A question that gets no answer is reported here, and gives nothing.
    pub async fn missing(&mut self, grant: Grant, objects: &Objects, severity: Outcome) -> Missing {
        if objects.is_empty() {
            return Missing::new();
        }
        let entities = &Vec::from_iter(objects.keys().cloned());
        let question =
            |client: Client| async move { client.missing_privileges(entities, grant.privileges).await };
        let answer = self.vcenter.api.session.call(question).await;
        self.held.push((grant.purpose, answer.is_ok()));
        match answer {
            Ok(missing) => return missing,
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
        Missing::new()
    }

    pub fn lack(
        &mut self,
        Grant { purpose, on, .. }: Grant,
        privileges: &[&str],
        object: Subject,
        severity: Outcome,
    ) {
        let (vcenter, privileges) = (&self.vcenter.name, privileges.join(", "));
        let message =
            format!("vCenter {vcenter}: for {purpose}, grant the account {privileges} on these {on}");
        self.held.push((purpose, false));
        self.lacks.add_about(Topic::Privileges, severity, &message, object);
    }

    pub fn lack_where_unneeded(&mut self, privileges: &[&str], datastore: &str) {
        let message = format!(
            "vCenter {}: the account lacks {} on these datastores, which no volume or class needs; grant that \
             to use them, or give the account no role on them",
            self.vcenter.name,
            privileges.join(", ")
        );
        self.lacks.add_about(Topic::Privileges, Outcome::Warning, &message, Subject::named(datastore));
    }

    pub fn skip(&mut self, why: &str) {
        self.lacks.skip(Topic::Privileges, format!("vCenter {}: {why}", self.vcenter.name));
    }

    pub fn finish(self, report: &mut Report) {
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
