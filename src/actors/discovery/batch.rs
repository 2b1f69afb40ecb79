//! Puts a batch of questions to one vCenter: a search in each datacenter, then one read of all hits.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;

use super::pending::Question;
use super::search_worker::{Hits, Read, Search, SearchWorker};
use crate::actors::mailbox::Mailbox;
use crate::actors::vcenter::Session;
use crate::node::identity::Key;
use crate::node::matching::Findings;
use crate::vclib::{Datacenter, Error, MoRef, Result};

/// Each takes two requests.
const FEWEST_DATACENTERS_SEARCHED_AS_ONE: usize = 3;

/// A datacenter, or the whole vCenter.
#[derive(Clone, Default)]
pub struct Scope {
    datacenter: Option<Datacenter>,
    vm_count: usize,
}

pub struct Batch {
    pub session: Session,
    pub datacenters: Vec<String>,
    /// From the last batch, if that went well.
    pub scopes: Option<Vec<Scope>>,
    /// At least one.
    pub workers: Vec<Mailbox<SearchWorker>>,
    pub questions: Arc<[Question]>,
}

/// The VMs that answer each question so far, and what stood in the way.
#[derive(Clone, Default)]
struct Candidates {
    vms: BTreeSet<MoRef>,
    failures: Vec<String>,
}

impl Batch {
    /// Returns findings in the order of the questions, and the scopes for the next batch.
    pub async fn run(mut self) -> (Vec<Findings>, Option<Vec<Scope>>) {
        let mut candidates = vec![Candidates::default(); self.questions.len()];
        if self.questions.iter().any(|question| question.key().is_some()) {
            let failures = self.search(&mut candidates).await;
            if !failures.is_empty() {
                self.scopes = None;
            }
            candidates.iter_mut().for_each(|candidates| candidates.failures.extend(failures.iter().cloned()));
        }
        let out_of_sight = self.out_of_sight().await;
        for (question, candidates) in self.questions.iter().zip(&mut candidates) {
            *candidates = match question {
                Question::Reference(vm) => {
                    Candidates { vms: [vm.reference.clone()].into(), failures: Vec::new() }
                }
                Question::Sight(object) => {
                    let failures = Vec::from_iter(out_of_sight.get(&object.reference).cloned());
                    Candidates { vms: BTreeSet::new(), failures }
                }
                Question::Search(_) | Question::Proof { .. } => continue,
            };
        }
        (self.read(candidates).await, self.scopes)
    }

    /// The objects that were asked about and are neither readable nor gone, each with the reason.
    async fn out_of_sight(&self) -> HashMap<MoRef, String> {
        let objects = &Vec::from_iter(self.questions.iter().filter_map(|question| match question {
            Question::Sight(object) => Some(object.reference.clone()),
            _ => None,
        }));
        if objects.is_empty() {
            return HashMap::new();
        }
        let explain = |object: MoRef| {
            let why = Error::Inventory(format!(
                "the account can no longer see {} {object}, where the VM was, so the VM may only be hidden; \
                 give it the Read-only role there again, or delete the Node if its machine is gone",
                object.kind()
            ));
            (object, self.describe(None, &why))
        };
        match self.session.call(|client| async move { client.withheld(objects).await }).await {
            Ok(withheld) => withheld.into_iter().map(explain).collect(),
            Err(error) => {
                objects.iter().map(|object| (object.clone(), self.describe(None, &error))).collect()
            }
        }
    }

    /// Returns the failures that concern every question.
    async fn search(&mut self, candidates: &mut [Candidates]) -> Vec<String> {
        let (mut scopes, mut failures) = (self.scopes.take().unwrap_or_default(), Vec::new());
        if scopes.is_empty() {
            for scope in self.resolve_scopes().await {
                match scope {
                    Ok(scope) => scopes.push(scope),
                    Err(error) => failures.push(self.describe(None, &error)),
                }
            }
        }
        if let Some(vms) = self.search_whole_vcenter(&scopes).await {
            candidates.iter_mut().for_each(|candidates| candidates.vms.extend(vms.iter().cloned()));
            self.scopes = Some(scopes);
            return failures;
        }
        let searches = scopes.iter().zip(self.workers.iter().cycle()).map(|(scope, worker)| {
            worker.ask(Search {
                session: self.session.clone(),
                datacenter: scope.datacenter.as_ref().map(|datacenter| datacenter.reference.clone()),
                vm_count: scope.vm_count,
                questions: self.questions.clone(),
            })
        });
        let results = join_all(searches).await;
        for (scope, result) in scopes.iter_mut().zip(results) {
            match result.unwrap_or_else(|stopped| Err(stopped.into())) {
                Ok(hits) => self.note(hits, scope, candidates),
                Err(error) => failures.push(self.describe(scope.datacenter.as_ref(), &error)),
            }
        }
        self.scopes = Some(scopes);
        failures
    }

    /// Finds a joining Node's VM in three requests, however many datacenters there are. It gives only VMs that are
    /// surely all in configured ones, and leaves a miss or a failure to the search of each.
    async fn search_whole_vcenter(&self, scopes: &[Scope]) -> Option<Vec<MoRef>> {
        let [Question::Search(Key::Uuid(uuid))] = &self.questions[..] else { return None };
        if scopes.len() < FEWEST_DATACENTERS_SEARCHED_AS_ONE {
            return None;
        }
        let search = self.session.call(|client| async move {
            let mut vms = Vec::new();
            for spelling in uuid.both_orders() {
                vms.extend(client.find_by_uuid(None, &spelling.to_string()).await?);
            }
            Ok((client.tree(&vms).await?, vms))
        });
        let (tree, vms) = search.await.ok()?;
        let is_configured =
            |object: &MoRef| scopes.iter().flat_map(|it| &it.datacenter).any(|it| it.reference == *object);
        (!vms.is_empty() && vms.iter().all(|vm| tree.lineage(vm).any(is_configured))).then_some(vms)
    }

    fn note(&self, hits: Hits, scope: &mut Scope, candidates: &mut [Candidates]) {
        scope.vm_count = hits.vm_count.unwrap_or(scope.vm_count);
        for (position, vm) in hits.vms {
            candidates[position].vms.insert(vm);
        }
        if let Some(vm) = hits.unreadable {
            let error =
                Error::Inventory(format!("the properties of VM {vm} cannot be read, so it may be the one"));
            let failure = self.describe(scope.datacenter.as_ref(), &error);
            candidates
                .iter_mut()
                .filter(|candidates| candidates.vms.is_empty())
                .for_each(|candidates| candidates.failures.push(failure.clone()));
        }
    }

    async fn resolve_scopes(&self) -> Vec<Result<Scope>> {
        if self.datacenters.is_empty() {
            return vec![Ok(Scope::default())];
        }
        let names = &self.datacenters;
        let datacenters =
            match self.session.call(|client| async move { client.datacenters(names).await }).await {
                Ok(datacenters) => datacenters,
                Err(error) => return vec![Err(error)],
            };
        for error in datacenters.iter().filter_map(|datacenter| datacenter.as_ref().err()) {
            tracing::warn!(vcenter = &*self.session.name, "{error}");
        }
        datacenters
            .into_iter()
            .map(|datacenter| Ok(Scope { datacenter: Some(datacenter?), vm_count: 0 }))
            .collect()
    }

    async fn read(&self, candidates: Vec<Candidates>) -> Vec<Findings> {
        let read = Read {
            session: self.session.clone(),
            vms: candidates.iter().flat_map(|it| it.vms.clone()).collect(),
        };
        let read = match self.workers.first().filter(|_| !read.vms.is_empty()) {
            Some(worker) => worker.ask(read).await.unwrap_or_else(|stopped| Err(stopped.into())),
            None => Ok(HashMap::new()),
        };
        let findings = candidates.into_iter().map(|Candidates { vms, mut failures }| match &read {
            Ok(read) => {
                Findings { vms: vms.iter().filter_map(|vm| read.get(vm)).cloned().collect(), failures }
            }
            Err(error) => {
                failures.extend((!vms.is_empty()).then(|| self.describe(None, error)));
                Findings { vms: Vec::new(), failures }
            }
        });
        findings.collect()
    }

    fn describe(&self, datacenter: Option<&Datacenter>, error: &Error) -> String {
        match datacenter {
            Some(datacenter) => {
                format!("vCenter {}, datacenter {}: {error}", self.session.name, datacenter.path())
            }
            None => format!("vCenter {}: {error}", self.session.name),
        }
    }
}
