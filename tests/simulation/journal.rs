//! What a run has seen: its trace, a digest of its traffic, and the faults that the product has met.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::clock;
use super::faults::Fault;

/// Adds a line to the trace. Its arguments are evaluated only in a traced run, so they must change nothing.
macro_rules! note {
    ($($line:tt)*) => {
        if $crate::simulation::journal::IS_TRACED.get() {
            println!("{:9.3} {}", $crate::simulation::clock::elapsed().as_secs_f64(), format_args!($($line)*));
        }
    };
}
pub(super) use note;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub faults: BTreeMap<String, u64>,
    /// The CSI calls that were answered with OK, and other figures that show how much was done.
    pub work: BTreeMap<String, u64>,
    pub digest: String,
}

/// An event that shows that the product has met an incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encounter {
    /// A reply has told of the vSphere object, or the session, with this number.
    Object(u32),
    /// A request has found this server down.
    Outage(Server),
    /// A request of the process with this number has found no way to the server.
    Partition(u16, Server),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Server {
    Api,
    VCenter(usize),
}

#[derive(Default)]
struct Journal {
    faults: BTreeMap<Fault, u64>,
    work: BTreeMap<&'static str, u64>,
    unmet: Vec<(Fault, Vec<Encounter>)>,
    digest: DefaultHasher,
}

thread_local! {
    pub static IS_TRACED: Cell<bool> = const { Cell::new(false) };
    static JOURNAL: RefCell<Journal> = RefCell::default();
}

pub fn met(fault: Fault) {
    note!("FAULT {fault:?}");
    JOURNAL.with_borrow_mut(|journal| *journal.faults.entry(fault).or_default() += 1);
}

/// The fault counts at the first of these encounters.
pub fn count_when_met(fault: Fault, encounters: &[Encounter]) {
    JOURNAL.with_borrow_mut(|journal| journal.unmet.push((fault, encounters.to_vec())));
}

/// For a fault that is over, whether it was met or not.
pub fn withdraw(fault: Fault, encounters: &[Encounter]) {
    JOURNAL
        .with_borrow_mut(|journal| journal.unmet.retain(|(kind, own)| *kind != fault || own != encounters));
}

pub fn encounter(encounter: Encounter) {
    let take =
        |journal: &mut Journal| Vec::from_iter(journal.unmet.extract_if(.., |it| it.1.contains(&encounter)));
    JOURNAL.with_borrow_mut(take).into_iter().for_each(|(fault, _)| met(fault));
}

pub fn count(work: &'static str, amount: u64) {
    JOURNAL.with_borrow_mut(|journal| *journal.work.entry(work).or_default() += amount);
}

pub fn digest(traffic: &[u8]) {
    JOURNAL.with_borrow_mut(|journal| (clock::elapsed(), traffic).hash(&mut journal.digest));
}

pub fn report() -> Report {
    JOURNAL.with_borrow(|journal| Report {
        faults: journal.faults.iter().map(|(fault, count)| (format!("{fault:?}"), *count)).collect(),
        work: journal.work.iter().map(|(work, count)| (work.to_string(), *count)).collect(),
        digest: format!("{:016x}", journal.digest.finish()),
    })
}
