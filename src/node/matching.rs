//! Decides which VM, if any, is a Node's.
//!
//! `Absent` is the answer that can end in a deletion, so it needs silence from every source: any
//! failure, and any VM that might be the one, makes the answer `Unknown` instead.

use std::fmt;
use std::sync::Arc;

use super::identity::{BiosUuid, Key, ObjectId};
use super::place::Place;
use crate::vclib::{ConnectionState, MoRef, PowerState, Role, VmFacts};

#[derive(Clone, Debug, PartialEq)]
pub struct Vm {
    pub id: ObjectId,
    pub facts: Arc<VmFacts>,
    /// The name of its ESXi host, once read.
    pub host_name: Option<Arc<str>>,
    /// The folder and the pool that the account could see when the VM was last searched for.
    pub containers_in_sight: Vec<MoRef>,
}

impl Vm {
    pub fn host(&self) -> Option<ObjectId> {
        Some(ObjectId { vcenter: self.id.vcenter.clone(), reference: self.facts.host.clone()? })
    }

    /// An object that the account does not see now says nothing by being out of sight later.
    pub fn place(&self) -> Place {
        let containers = self.facts.containers().filter(|it| self.containers_in_sight.contains(it));
        containers.chain(self.facts.host.iter().filter(|_| self.host_name.is_some())).cloned().collect()
    }

    /// Why its power state and guest data cannot be believed.
    pub fn staleness(&self) -> Option<String> {
        let state = match self.facts.connection {
            ConnectionState::Connected if self.facts.power != PowerState::Unreported => return None,
            ConnectionState::Disconnected => "is disconnected; reconnect its host to vCenter",
            ConnectionState::Orphaned => "is orphaned; register it on a host again",
            ConnectionState::Inaccessible => "is inaccessible; restore its datastore",
            ConnectionState::Invalid => "is invalid; repair its files",
            _ => "exists, but vCenter withholds it; give the account the Read-only role on it",
        };
        Some(format!("{self} {state}"))
    }

    pub fn is_shut_down(&self) -> Result<bool, String> {
        self.staleness().map_or(Ok(!self.facts.is_running()), Err)
    }

    pub fn ensure_running(&self) -> Result<(), String> {
        if self.is_shut_down()? { Err(format!("{self} is not powered on; start it")) } else { Ok(()) }
    }

    /// Its power state in a word, unless that cannot be believed.
    pub fn power(&self) -> Option<&'static str> {
        match self.facts.power {
            _ if self.staleness().is_some() => None,
            PowerState::On => Some("on"),
            PowerState::Off => Some("off"),
            PowerState::Suspended => Some("suspended"),
            PowerState::Unreported => None,
        }
    }

    pub fn is_match(&self, key: &Key) -> bool {
        self.relevance(key) == Relevance::Candidate
    }

    fn relevance(&self, key: &Key) -> Relevance {
        if let Some(fault) = &self.facts.fault {
            return Relevance::Unreadable(format!("the properties of {self} cannot be read: {fault}"));
        }
        if BiosUuid::of(&self.facts).is_none() {
            return Relevance::Unreadable(
                self.staleness().unwrap_or_else(|| format!("{self} has no BIOS UUID")),
            );
        }
        let what = match self.facts.role() {
            _ if !key.describes(&self.facts) => {
                return Relevance::Related(format!("{self} no longer has {key}"));
            }
            Role::Machine => return Relevance::Candidate,
            Role::Template => "a template",
            Role::FaultToleranceSecondary => "a Fault Tolerance secondary",
            Role::RecoveryPlaceholder => "a recovery placeholder",
        };
        Relevance::Related(format!("{self} has {key}, but is {what}"))
    }
}

impl fmt::Display for Vm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.facts.name.as_str() {
            "" => write!(f, "VM {}", self.id),
            name => write!(f, "VM {name:?} ({})", self.id),
        }
    }
}

#[derive(PartialEq)]
enum Relevance {
    Candidate,
    /// It may be the one.
    Unreadable(String),
    /// It is not the one, but shows that the Node's machine has not simply vanished.
    Related(String),
}

/// How far a search goes before it takes a miss for an absence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SearchDepth {
    Cheapest,
    /// For a caller that will destroy something on the strength of a miss.
    Proof,
}

/// What the vCenters said to one question.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub vms: Vec<Vm>,
    /// One sentence for each place that could not be searched.
    pub failures: Vec<String>,
}

impl Findings {
    pub fn failure(reason: String) -> Self {
        Self { vms: Vec::new(), failures: vec![reason] }
    }

    pub fn running_match(&self, key: &Key) -> Option<&Vm> {
        self.vms.iter().find(|vm| vm.facts.is_running() && vm.is_match(key))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lookup {
    Found(Vm),
    Absent,
    Ambiguous(Vec<Vm>),
    Unknown(Doubt),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Doubt {
    pub reason: String,
    /// A change in one of these may settle it.
    pub vms: Vec<Vm>,
    /// No search shows the VM and vCenter withholds it, as when the account has lost its role.
    pub is_hidden: bool,
}

impl Lookup {
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::Unknown(Doubt { reason: reason.into(), ..Doubt::default() })
    }

    pub fn found(&self) -> Option<&Vm> {
        match self {
            Self::Found(vm) => Some(vm),
            _ => None,
        }
    }

    pub fn looks_absent(&self) -> bool {
        matches!(self, Self::Absent | Self::Unknown(Doubt { is_hidden: true, .. }))
    }

    /// The VMs that the answer rests on.
    pub fn vms(&self) -> &[Vm] {
        match self {
            Self::Found(vm) => std::slice::from_ref(vm),
            Self::Absent => &[],
            Self::Ambiguous(vms) | Self::Unknown(Doubt { vms, .. }) => vms,
        }
    }

    pub fn vms_mut(&mut self) -> &mut [Vm] {
        match self {
            Self::Found(vm) => std::slice::from_mut(vm),
            Self::Absent => &mut [],
            Self::Ambiguous(vms) | Self::Unknown(Doubt { vms, .. }) => vms,
        }
    }

    /// The VM, or why there is none and what to do about it.
    pub fn explain(&self, keys: &[Key]) -> Result<&Vm, String> {
        match self {
            Self::Found(vm) => Ok(vm),
            Self::Absent => Err(format!(
                "no VM has {}; check that its vCenter and datacenter are in the cloud config, \
                 and that the account may read the VM",
                joined(keys, " or ")
            )),
            Self::Ambiguous(vms) => Err(format!(
                "{} match equally; power off the copies, or give each its own BIOS UUID and host name",
                joined(vms, " and ")
            )),
            Self::Unknown(doubt) => Err(doubt.reason.clone()),
        }
    }
}

fn joined(items: &[impl ToString], separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

/// Folds a read of the VM that the Node was last bound to, and a search for `key`, into one answer.
pub fn judge(key: &Key, known: &Findings, searched: &Findings) -> Lookup {
    let is_known = |vm: &Vm| known.vms.iter().any(|known| known.id == vm.id);
    let mut vms: Vec<Vm> =
        known.vms.iter().chain(searched.vms.iter().filter(|vm| !is_known(vm))).cloned().collect();
    vms.sort_by(|a, b| a.id.cmp(&b.id));

    let mut obstacles: Vec<String> = known.failures.iter().chain(&searched.failures).cloned().collect();
    let (mut candidates, mut related) = (Vec::new(), Vec::new());
    for vm in &vms {
        match vm.relevance(key) {
            Relevance::Candidate => candidates.push(vm.clone()),
            Relevance::Unreadable(why) => obstacles.push(why),
            Relevance::Related(why) => related.push(why),
        }
    }
    // Backup products keep powered-off replicas under the same UUID.
    if candidates.iter().any(|vm| vm.facts.is_running()) {
        candidates.retain(|vm| vm.facts.is_running());
    }
    if candidates.iter().any(is_known) {
        candidates.retain(is_known);
    }
    match &candidates[..] {
        [_, _, ..] => return Lookup::Ambiguous(candidates),
        // A stopped VM may be the replica of one that runs where we could not look.
        [vm] if vm.facts.is_running() || is_known(vm) || obstacles.is_empty() => {
            return Lookup::Found(vm.clone());
        }
        [] if obstacles.is_empty() && related.is_empty() => return Lookup::Absent,
        _ => {}
    }
    obstacles.extend(related);
    obstacles.sort();
    obstacles.dedup();
    let is_withheld = |vm: &Vm| vm.facts.connection == ConnectionState::Unreported;
    let is_hidden = searched.vms.is_empty() && known.vms.iter().any(is_withheld);
    Lookup::Unknown(Doubt { reason: obstacles.join("; "), vms, is_hidden })
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{key, vm};
    use super::*;

    fn found(vms: &[&Vm]) -> Findings {
        Findings { vms: vms.iter().copied().cloned().collect(), failures: Vec::new() }
    }

    fn with_outage(findings: Findings) -> Findings {
        Findings { failures: vec!["vCenter b: no reply".into()], ..findings }
    }

    fn stopped(id: &str) -> Vm {
        vm(id, |facts| facts.power = PowerState::Off)
    }

    fn reason(lookup: Lookup) -> String {
        let Lookup::Unknown(doubt) = lookup else { panic!("{lookup:?}") };
        doubt.reason
    }

    #[test]
    fn only_silence_everywhere_is_absence() {
        assert_eq!(judge(&key(), &found(&[]), &found(&[])), Lookup::Absent);
        assert_eq!(reason(judge(&key(), &found(&[]), &with_outage(found(&[])))), "vCenter b: no reply");
        assert_eq!(reason(judge(&key(), &with_outage(found(&[])), &found(&[]))), "vCenter b: no reply");
    }

    #[test]
    fn a_running_vm_beats_an_outage_elsewhere_and_a_stopped_one_does_not() {
        let (running, off) = (vm("a/vm-1", |_| ()), stopped("a/vm-2"));
        assert_eq!(judge(&key(), &found(&[]), &with_outage(found(&[&running]))), Lookup::Found(running));
        assert!(reason(judge(&key(), &found(&[]), &with_outage(found(&[&off])))).contains("no reply"));
        assert_eq!(judge(&key(), &found(&[&off]), &with_outage(found(&[&off]))), Lookup::Found(off));
    }

    #[test]
    fn two_running_vms_are_ambiguous_unless_one_is_already_bound() {
        let (first, second) = (vm("a/vm-1", |_| ()), vm("b/vm-1", |_| ()));
        let both = found(&[&second, &first]);
        assert_eq!(judge(&key(), &found(&[]), &both), Lookup::Ambiguous(vec![first, second.clone()]));
        assert_eq!(judge(&key(), &found(&[&second]), &both), Lookup::Found(second));
    }

    #[test]
    fn a_running_copy_takes_over_from_a_stopped_binding() {
        let (old, new) = (stopped("a/vm-1"), vm("b/vm-9", |_| ()));
        assert_eq!(judge(&key(), &found(&[&old]), &found(&[&old, &new])), Lookup::Found(new));
    }

    #[test]
    fn stand_ins_are_never_bound_and_never_prove_absence() {
        let real = stopped("a/vm-1");
        for stand_in in [
            vm("a/vm-2", |facts| facts.is_template = true),
            vm("a/vm-2", |facts| facts.is_secondary = true),
            vm("a/vm-2", |facts| facts.is_placeholder = true),
        ] {
            assert_eq!(judge(&key(), &found(&[]), &found(&[&stand_in, &real])), Lookup::Found(real.clone()));
            assert!(reason(judge(&key(), &found(&[]), &found(&[&stand_in]))).contains("but is a"));
        }
    }

    #[test]
    fn a_remembered_vm_with_another_uuid_is_not_trusted() {
        let other = vm("a/vm-7", |facts| facts.uuid = Some("42000000-0000-0000-0000-000000000001".into()));
        let real = stopped("a/vm-1");
        assert_eq!(judge(&key(), &found(&[&other]), &found(&[&real])), Lookup::Found(real));
    }

    #[test]
    fn an_inaccessible_vm_that_no_search_finds_is_not_absent() {
        let lost =
            vm("a/vm-1", |facts| (facts.uuid, facts.connection) = (None, ConnectionState::Inaccessible));
        assert!(reason(judge(&key(), &found(&[&lost]), &found(&[]))).contains("is inaccessible"));
    }
}
