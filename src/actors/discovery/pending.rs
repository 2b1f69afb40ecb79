//! The look-ups that are waiting for vCenters to answer.
//!
//! A question goes to every vCenter, so that duplicates are seen. Once one has shown a running VM, the
//! others get [`DUPLICATE_WAIT`] to object, and a vCenter that has used that up is not waited for again
//! until it answers in time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::node::identity::{BiosUuid, Key, ObjectId};
use crate::node::matching::Findings;
use crate::node::suspects::Suspects;

pub const DUPLICATE_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// Reads one VM. A clean miss means `ManagedObjectNotFound`.
    Reference(ObjectId),
    /// Fails unless the account can see this object, or it is gone.
    Sight(ObjectId),
    Search(Key),
    /// Searches in every way that we know, before something is destroyed on the strength of a miss.
    Proof {
        uuid: BiosUuid,
        suspects: Option<Suspects>,
    },
}

impl Question {
    pub fn key(&self) -> Option<Key> {
        match self {
            Self::Reference(_) | Self::Sight(_) => None,
            Self::Search(key) => Some(key.clone()),
            Self::Proof { uuid, .. } => Some(Key::Uuid(*uuid)),
        }
    }
}

pub type Ticket = u64;

struct Pending {
    question: Question,
    askers: Vec<oneshot::Sender<Findings>>,
    findings: Findings,
    awaited: Vec<Arc<str>>,
    hit_at: Option<Instant>,
}

#[derive(Default)]
pub struct PendingSearches {
    pending: BTreeMap<Ticket, Pending>,
    /// Those that no search has begun on. To join a running one could give an answer from the past.
    joinable: HashMap<Question, Ticket>,
    queued: HashMap<Arc<str>, Vec<Ticket>>,
    lagging: BTreeSet<Arc<str>>,
    last_ticket: Ticket,
}

impl PendingSearches {
    pub fn ask(&mut self, question: Question, vcenters: Vec<Arc<str>>) -> oneshot::Receiver<Findings> {
        let (asker, answer) = oneshot::channel();
        if let Some(equal) = self.joinable.get(&question).and_then(|ticket| self.pending.get_mut(ticket)) {
            equal.askers.push(asker);
            return answer;
        }
        self.last_ticket += 1;
        for vcenter in &vcenters {
            self.queued.entry(vcenter.clone()).or_default().push(self.last_ticket);
        }
        self.joinable.insert(question.clone(), self.last_ticket);
        let pending = Pending {
            question,
            askers: vec![asker],
            findings: Findings::default(),
            awaited: vcenters,
            hit_at: None,
        };
        self.pending.insert(self.last_ticket, pending);
        answer
    }

    /// How many distinct questions there have been.
    pub fn asked(&self) -> u64 {
        self.last_ticket
    }

    pub fn has_work_for(&self, vcenter: &str) -> bool {
        self.queued.contains_key(vcenter)
    }

    pub fn take_batch(&mut self, vcenter: &str) -> (Vec<Ticket>, Vec<Question>) {
        let tickets = self.queued.remove(vcenter).unwrap_or_default();
        let open = tickets
            .into_iter()
            .filter_map(|ticket| Some((ticket, self.pending.get(&ticket)?.question.clone())));
        let (tickets, questions): (Vec<_>, Vec<_>) = open.unzip();
        for question in &questions {
            self.joinable.remove(question);
        }
        self.joinable.shrink_to_fit();
        (tickets, questions)
    }

    pub fn record(
        &mut self,
        vcenter: &str,
        answers: Vec<(Ticket, Findings)>,
        started: Instant,
        now: Instant,
    ) {
        if now - started < DUPLICATE_WAIT {
            self.lagging.remove(vcenter);
        }
        for (ticket, findings) in answers {
            let Some(pending) = self.pending.get_mut(&ticket) else { continue };
            if pending.question.key().is_some_and(|key| findings.running_match(&key).is_some()) {
                pending.hit_at.get_or_insert(now);
            }
            pending.awaited.retain(|name| **name != *vcenter);
            pending.findings.vms.reserve_exact(findings.vms.len());
            pending.findings.vms.extend(findings.vms);
            pending.findings.failures.extend(findings.failures);
        }
    }

    /// Removes the questions that need wait no longer, each with its findings and its askers.
    pub fn settle(&mut self, now: Instant) -> Vec<(Findings, Vec<oneshot::Sender<Findings>>)> {
        let overdue = self
            .pending
            .values()
            .filter(|pending| pending.hit_at.is_some_and(|at| now - at >= DUPLICATE_WAIT));
        self.lagging.extend(overdue.flat_map(|pending| pending.awaited.iter().cloned()));
        let settled = self.pending.extract_if(.., |_, pending| {
            pending.awaited.is_empty()
                || (pending.hit_at.is_some()
                    && pending.awaited.iter().all(|name| self.lagging.contains(name)))
        });
        let settled = settled.map(|(_, mut pending)| {
            let silent =
                pending.awaited.iter().map(|vcenter| format!("vCenter {vcenter} has not answered yet"));
            pending.findings.failures.extend(silent);
            (pending.findings, pending.askers)
        });
        settled.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::fixtures::{key, vm};

    fn ask(questions: &mut PendingSearches) {
        drop(questions.ask(Question::Search(key()), ["a".into(), "b".into()].into()));
    }

    fn answer(questions: &mut PendingSearches, vcenter: &str, hit: Option<&str>, now: Instant) {
        let findings = Findings { vms: Vec::from_iter(hit.map(|id| vm(id, |_| ()))), failures: Vec::new() };
        let (tickets, _) = questions.take_batch(vcenter);
        questions.record(
            vcenter,
            tickets.into_iter().map(|ticket| (ticket, findings.clone())).collect(),
            now,
            now,
        );
    }

    #[test]
    fn equal_questions_merge_until_a_search_has_begun() {
        let mut questions = PendingSearches::default();
        ask(&mut questions);
        ask(&mut questions);
        assert_eq!(questions.take_batch("a").0.len(), 1);
        ask(&mut questions);
        assert_eq!(questions.take_batch("b").0.len(), 2);
    }

    #[test]
    fn a_duplicate_in_a_second_vcenter_is_waited_for() {
        let (mut questions, now) = (PendingSearches::default(), Instant::now());
        ask(&mut questions);
        answer(&mut questions, "a", Some("a/vm-1"), now);
        assert!(questions.settle(now + DUPLICATE_WAIT / 2).is_empty());
        answer(&mut questions, "b", Some("b/vm-1"), now + DUPLICATE_WAIT / 2);
        assert_eq!(questions.settle(now + DUPLICATE_WAIT / 2)[0].0.vms.len(), 2);
    }

    #[test]
    fn a_slow_vcenter_holds_up_a_hit_only_once() {
        let (mut questions, now) = (PendingSearches::default(), Instant::now());
        ask(&mut questions);
        answer(&mut questions, "a", Some("a/vm-1"), now);
        assert_eq!(questions.settle(now + DUPLICATE_WAIT)[0].0.failures, ["vCenter b has not answered yet"]);
        ask(&mut questions);
        answer(&mut questions, "a", Some("a/vm-1"), now + DUPLICATE_WAIT);
        assert_eq!(questions.settle(now + DUPLICATE_WAIT).len(), 1);
    }

    #[test]
    fn a_miss_waits_for_every_vcenter_however_slow() {
        let (mut questions, now) = (PendingSearches::default(), Instant::now());
        ask(&mut questions);
        answer(&mut questions, "a", None, now);
        assert!(questions.settle(now + DUPLICATE_WAIT * 100).is_empty());
    }
}
