//! `SearchWorker`: one search or read at a time, in one vCenter.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use actix::prelude::*;
use futures::{StreamExt, stream};

use super::pending::Question;
use crate::actors::mailbox::{Stopped, labels, metered};
use crate::actors::vcenter::Session;
use crate::node::identity::{BiosUuid, Key, ObjectId};
use crate::node::matching::Vm;
use crate::node::suspects::Suspects;
use crate::vclib::{Client, ConnectionState, FaultKind, MoRef, PAGE_SIZE, Result, VmFacts, VmSummary};

/// A page of VMs costs vCenter about as much as this many look-ups in its index.
const PAGE_COST: usize = 4;
const CHECKS_AT_ONCE: usize = 4;
/// The watch reads each VM that it is given anyway. For this many, that is worth one more request and some waiting.
const FEWEST_READ_BY_WATCH: usize = 50;

pub struct SearchWorker;

impl Actor for SearchWorker {
    type Context = Context<Self>;
}

metered!(SearchWorker => "SearchWorker");
labels! {
    Search => "Search",
    Read => "Read",
}

impl SearchWorker {
    /// Holds the mailbox until `work` is done. The work runs on another thread, to keep the parsing of
    /// large replies off the actors' own.
    fn exclusively<T: Send + 'static>(
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> AtomicResponse<Self, Result<T>> {
        let work = async { tokio::spawn(work).await.unwrap_or_else(|_| Err(Stopped.into())) };
        AtomicResponse::new(Box::pin(fut::wrap_future(work)))
    }
}

/// Searches one datacenter, or a whole vCenter.
#[derive(Message)]
#[rtype(result = "Result<Hits>")]
pub struct Search {
    pub session: Session,
    pub datacenter: Option<MoRef>,
    /// As of the last scan.
    pub vm_count: usize,
    pub questions: Arc<[Question]>,
}

#[derive(Default)]
pub struct Hits {
    /// Each is a question's position, and a VM that answers it.
    pub vms: Vec<(usize, MoRef)>,
    /// A VM that a scan could not identify, and that any miss may therefore be.
    pub unreadable: Option<MoRef>,
    pub vm_count: Option<usize>,
}

impl Handler<Search> for SearchWorker {
    type Result = AtomicResponse<Self, Result<Hits>>;

    fn handle(&mut self, search: Search, _: &mut Context<Self>) -> Self::Result {
        Self::exclusively(async move { search.session.call(|client| search.run(client)).await })
    }
}

impl Search {
    async fn run(&self, client: Client) -> Result<Hits> {
        let datacenter = self.datacenter.as_ref();
        let scans = needs_scan(&self.questions, self.vm_count);
        let mut hits = Hits::default();
        if scans {
            let wanted = Wanted::new(&self.session.name, &self.questions);
            client.scan_vms(datacenter, |vm| wanted.record(vm, &mut hits)).await?;
        }
        for (position, question) in self.questions.iter().enumerate() {
            let mut found = Vec::new();
            match question {
                Question::Search(Key::Uuid(_)) if scans => {}
                Question::Search(Key::Uuid(uuid)) | Question::Proof { uuid, .. } => {
                    for spelling in uuid.both_orders() {
                        found.extend(client.find_by_uuid(datacenter, &spelling.to_string()).await?);
                    }
                }
                Question::Search(Key::Address(ip)) => {
                    found = client.find_by_ip(datacenter, &ip.to_string()).await?
                }
                Question::Search(Key::HostName(_)) | Question::Reference(_) | Question::Sight(_) => {}
            }
            hits.vms.extend(found.into_iter().map(|vm| (position, vm)));
        }
        Ok(hits)
    }
}

fn needs_scan(questions: &[Question], vm_count: usize) -> bool {
    let mut index_cost = 0;
    for question in questions {
        match question {
            // The index does not promise to ignore case, and a proof uses both ways.
            Question::Search(Key::HostName(_)) | Question::Proof { .. } => return true,
            Question::Search(Key::Uuid(uuid)) => index_cost += uuid.both_orders().len(),
            Question::Search(Key::Address(_)) | Question::Reference(_) | Question::Sight(_) => {}
        }
    }
    index_cost > PAGE_COST * vm_count.div_ceil(PAGE_SIZE).max(1)
}

/// The positions of the questions, by what a scanned VM would answer them with.
struct Wanted<'a> {
    vcenter: &'a Arc<str>,
    by_key: HashMap<Key, Vec<usize>>,
    suspecting: Vec<(usize, &'a Suspects)>,
}

impl<'a> Wanted<'a> {
    fn new(vcenter: &'a Arc<str>, questions: &'a [Question]) -> Self {
        let mut wanted = Self { vcenter, by_key: HashMap::new(), suspecting: Vec::new() };
        for (position, question) in questions.iter().enumerate() {
            if let Some(key) = question.key() {
                wanted.by_key.entry(key).or_default().push(position);
            }
            if let Question::Proof { suspects: Some(suspects), .. } = question {
                wanted.suspecting.push((position, suspects));
            }
        }
        wanted
    }

    fn record(&self, vm: VmSummary, hits: &mut Hits) {
        *hits.vm_count.get_or_insert(0) += 1;
        let uuid = vm.uuid.as_deref().and_then(BiosUuid::parse);
        let by_uuid = uuid.into_iter().flat_map(BiosUuid::both_orders).map(Key::Uuid);
        let keys = by_uuid.chain(vm.host_name.map(|name| Key::HostName(name.to_lowercase())));
        let positions = keys.filter_map(|key| self.by_key.get(&key)).flatten();
        hits.vms.extend(positions.map(|position| (*position, vm.reference.clone())));
        if uuid.is_none() {
            let id = ObjectId { vcenter: self.vcenter.clone(), reference: vm.reference.clone() };
            let suspecting = self.suspecting.iter().filter(|(_, suspects)| suspects.includes(&id, &vm.name));
            hits.vms.extend(suspecting.map(|(position, _)| (*position, vm.reference.clone())));
            if vm.is_incomplete {
                hits.unreadable = Some(vm.reference);
            }
        }
    }
}

/// Reads VMs. Those that are proven gone are left out.
#[derive(Message)]
#[rtype(result = "Result<HashMap<MoRef, Vm>>")]
pub struct Read {
    pub session: Session,
    pub vms: HashSet<MoRef>,
}

impl Handler<Read> for SearchWorker {
    type Result = AtomicResponse<Self, Result<HashMap<MoRef, Vm>>>;

    fn handle(&mut self, read: Read, _: &mut Context<Self>) -> Self::Result {
        Self::exclusively(async move {
            let shown = read.through_watch().await;
            read.session.call(|client| read.run(client, &shown)).await
        })
    }
}

impl Read {
    /// Only the VMs that are plainly in sight. Any doubt is left to a read.
    async fn through_watch(&self) -> HashMap<MoRef, Arc<VmFacts>> {
        if self.vms.len() < FEWEST_READ_BY_WATCH {
            return HashMap::new();
        }
        let mut shown = self.session.watch.admit(self.vms.iter().cloned().collect()).await;
        shown.retain(|_, facts| facts.fault.is_none() && facts.connection == ConnectionState::Connected);
        shown
    }

    async fn run(&self, client: Client, shown: &HashMap<MoRef, Arc<VmFacts>>) -> Result<HashMap<MoRef, Vm>> {
        let unshown = Vec::from_iter(self.vms.iter().filter(|vm| !shown.contains_key(vm)).cloned());
        let mut read = client.read_vms_and_containers(&unshown).await?;
        client.read_surroundings(shown, &mut read).await?;
        let is_not_found = |facts: &Arc<VmFacts>| {
            facts.fault.as_ref().is_some_and(|it| it.kind == FaultKind::ManagedObjectNotFound)
        };
        let unclear: Vec<MoRef> =
            self.vms.iter().filter(|vm| read.vms.get(vm).is_none_or(is_not_found)).cloned().collect();
        let client = &client;
        let checks = stream::iter(unclear).map(|vm| async move { (client.is_gone(&vm).await, vm) });
        let mut checks = checks.buffer_unordered(CHECKS_AT_ONCE);
        while let Some((is_gone, vm)) = checks.next().await {
            match is_gone {
                Ok(true) => _ = read.vms.remove(&vm),
                Err(error) if !error.is(FaultKind::NoPermission) => return Err(error),
                _ => _ = read.vms.entry(vm).or_default(),
            }
        }
        let vms = read.vms.into_iter().map(|(reference, facts)| {
            let host = facts.host.as_ref().and_then(|host| read.hosts.get(host));
            let host_name =
                host.map(|host| host.name.as_str()).filter(|name| !name.is_empty()).map(Arc::from);
            let id = ObjectId { vcenter: self.session.name.clone(), reference: reference.clone() };
            let containers_in_sight =
                facts.containers().filter(|it| read.containers.contains(it)).cloned().collect();
            (reference, Vm { id, facts, host_name, containers_in_sight })
        });
        Ok(vms.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::fixtures::key;

    #[test]
    fn the_index_serves_a_few_and_a_scan_serves_many() {
        let questions = |count| vec![Question::Search(key()); count];
        assert!(!needs_scan(&questions(2), 0));
        assert!(needs_scan(&questions(3), 0));
        assert!(!needs_scan(&questions(20), 10_000));
        assert!(needs_scan(&questions(21), 10_000));
    }
}
