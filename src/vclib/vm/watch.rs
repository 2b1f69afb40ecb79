//! The property watch over a changing set of VMs and hosts.
//!
//! After any error, close it and open another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::facts::{Detail, VmFacts};
use crate::vclib::client::Client;
use crate::vclib::inventory::Entity;
use crate::vclib::property::{Collector, LONGEST_WAIT, Members, missing_property};
use crate::vclib::wire::{Element, MoRef, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Vm(MoRef, Arc<VmFacts>),
    Host(MoRef, Entity),
    /// It was destroyed, unregistered, hidden from the account or removed by us: the watch cannot tell.
    Left(MoRef),
}

impl Change {
    pub fn object(&self) -> &MoRef {
        let (Self::Vm(object, _) | Self::Host(object, _) | Self::Left(object)) = self;
        object
    }
}

pub struct Watch {
    collector: Collector,
    detail: Detail,
    state: Watched,
}

impl Watch {
    pub async fn open(client: Client, detail: Detail) -> Result<Self> {
        Ok(Self {
            collector: Collector::open(client, detail.query()).await?,
            detail,
            state: Watched::default(),
        })
    }

    pub fn members(&self) -> Members {
        self.collector.members()
    }

    /// Every change up to now. At first that is every member, and one that is not in the answer cannot be read.
    pub async fn catch_up(&mut self) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        loop {
            let (more, truncated) = self.wait(Duration::ZERO).await?;
            changes.extend(more);
            if !truncated {
                return Ok(changes);
            }
        }
    }

    /// Waits for changes, and returns none if a long time passes without any. Not cancel-safe.
    pub async fn next(&mut self) -> Result<Vec<Change>> {
        Ok(self.wait(LONGEST_WAIT).await?.0)
    }

    pub async fn close(self) {
        self.collector.close().await;
    }

    async fn wait(&mut self, longest: Duration) -> Result<(Vec<Change>, bool)> {
        let mut batch = UpdateBatch::default();
        let rest = self.collector.wait(longest, |update| self.state.apply(&update, &mut batch)).await?;
        let UpdateBatch { mut changes, to_read_again } = batch;
        for filter in rest.all("filterSet") {
            missing_property(filter)?;
            for missing in filter.all("missingSet") {
                changes.push(self.state.forget(MoRef::read_child(missing, "obj")?));
            }
        }
        changes.extend(self.read_again(to_read_again).await?);
        Ok((changes, rest.child("truncated").is_some_and(Element::is_true)))
    }

    async fn read_again(&mut self, vms: HashSet<MoRef>) -> Result<Vec<Change>> {
        let vms = Vec::from_iter(vms);
        let mut read = self.collector.client.read_vms(&vms, self.detail).await?.vms;
        let changes = vms.into_iter().map(|vm| match read.remove(&vm) {
            Some(facts) => self.state.replace(vm, facts),
            None => self.state.forget(vm),
        });
        Ok(changes.collect())
    }
}

/// What the updates so far add up to.
#[derive(Default)]
struct Watched {
    vms: HashMap<MoRef, Arc<VmFacts>>,
    hosts: HashMap<MoRef, Entity>,
}

/// What the updates in one reply amount to.
#[derive(Debug, Default, PartialEq)]
struct UpdateBatch {
    changes: Vec<Change>,
    /// The VMs whose updates cannot be applied as they stand.
    to_read_again: HashSet<MoRef>,
}

impl Watched {
    fn apply(&mut self, update: &Element, batch: &mut UpdateBatch) -> Result<()> {
        let object = MoRef::read_child(update, "obj")?;
        match (update.text_of("kind"), object.kind()) {
            (Some("leave"), _) => batch.changes.push(self.forget(object)),
            (kind, MoRef::VM) => match self.updated_vm(&object, kind == Some("enter"), update)? {
                Some(facts) => batch.changes.push(self.replace(object, facts.into())),
                None => _ = batch.to_read_again.insert(object),
            },
            _ => batch.changes.push(self.update_host(object, update)),
        }
        Ok(())
    }

    fn updated_vm(&self, vm: &MoRef, is_whole: bool, update: &Element) -> Result<Option<VmFacts>> {
        let fault = missing_property(update)?;
        let mut facts = match self.vms.get(vm) {
            _ if is_whole => VmFacts::default(),
            Some(known) if known.fault.is_none() => VmFacts::clone(known),
            _ => return Ok(None),
        };
        facts.fault = fault.map(Box::new);
        for change in update.all("changeSet") {
            let path = change.text_of("name").unwrap_or_default();
            let value = match change.text_of("op") {
                Some("assign") => change.child("val"),
                // Even a VM's first update has this for each property whose parent is unset.
                Some("indirectRemove") if is_whole => None,
                _ => return Ok(None),
            };
            // Any other path names a part of a property, or one that encloses it.
            if !facts.assign(path, value) {
                return Ok(None);
            }
        }
        Ok(Some(facts))
    }

    fn update_host(&mut self, host: MoRef, update: &Element) -> Change {
        let entity = self.hosts.entry(host.clone()).or_default();
        for change in update.all("changeSet") {
            entity.assign(change.text_of("name").unwrap_or_default(), change.child("val"));
        }
        Change::Host(host, entity.clone())
    }

    fn replace(&mut self, vm: MoRef, facts: Arc<VmFacts>) -> Change {
        self.vms.insert(vm.clone(), facts.clone());
        Change::Vm(vm, facts)
    }

    fn forget(&mut self, object: MoRef) -> Change {
        self.vms.remove(&object);
        self.hosts.remove(&object);
        Change::Left(object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vclib::wire::xml::XSI;
    use crate::vclib::{FaultKind, PowerState};

    fn apply(state: &mut Watched, kind: &str, content: &str) -> Result<UpdateBatch> {
        let update = format!(
            r#"<objectSet xmlns:xsi="{XSI}"><kind>{kind}</kind>
               <obj type="VirtualMachine">vm-1</obj>{content}</objectSet>"#
        );
        let mut batch = UpdateBatch::default();
        state.apply(&Element::parse(update.as_bytes()).unwrap(), &mut batch).map(|()| batch)
    }

    fn change(path: &str, op: &str, value: &str) -> String {
        let value = if value.is_empty() { String::new() } else { format!("<val>{value}</val>") };
        format!("<changeSet><name>{path}</name><op>{op}</op>{value}</changeSet>")
    }

    fn running() -> Watched {
        let mut state = Watched::default();
        let content =
            change("runtime.powerState", "assign", "poweredOn") + &change("guest.hostName", "assign", "a");
        apply(&mut state, "enter", &content).unwrap();
        state
    }

    #[test]
    fn modify_keeps_other_facts_and_a_missing_value_unsets() {
        let mut state = running();
        apply(&mut state, "modify", &change("guest.hostName", "assign", "")).unwrap();
        let facts = &state.vms[&MoRef::vm("vm-1")];
        assert_eq!((facts.power, facts.guest.host_name.as_deref()), (PowerState::On, None));
    }

    #[test]
    fn enter_replaces_everything() {
        let mut state = running();
        apply(&mut state, "enter", &change("name", "assign", "b")).unwrap();
        assert_eq!(*state.vms[&MoRef::vm("vm-1")], VmFacts { name: "b".into(), ..VmFacts::default() });
    }

    #[test]
    fn a_vm_that_enters_with_properties_under_an_unset_parent_needs_no_second_read() {
        let content = change("name", "assign", "b") + &change("config.uuid", "indirectRemove", "");
        let UpdateBatch { changes, to_read_again } = apply(&mut running(), "enter", &content).unwrap();
        let facts = VmFacts { name: "b".into(), ..VmFacts::default() };
        assert_eq!(changes, [Change::Vm(MoRef::vm("vm-1"), facts.into())]);
        assert!(to_read_again.is_empty());
    }

    #[test]
    fn a_partial_change_asks_for_a_fresh_read_and_changes_nothing() {
        for (path, op) in
            [(r#"guest.net["4000"]"#, "assign"), ("guest.net", "add"), ("config.uuid", "indirectRemove")]
        {
            let UpdateBatch { changes, to_read_again } =
                apply(&mut running(), "modify", &change(path, op, "")).unwrap();
            assert_eq!((changes, to_read_again), (vec![], HashSet::from([MoRef::vm("vm-1")])), "{path} {op}");
        }
    }

    #[test]
    fn an_unreadable_property_marks_the_vm_and_an_expired_login_ends_the_watch() {
        let missing =
            |fault| format!(r#"<missingSet><fault><fault xsi:type="{fault}"/></fault></missingSet>"#);
        let mut state = running();
        apply(&mut state, "modify", &missing("NoPermission")).unwrap();
        assert!(state.vms[&MoRef::vm("vm-1")].fault.is_some());
        assert!(
            apply(&mut state, "modify", &missing("NotAuthenticated"))
                .unwrap_err()
                .is(FaultKind::NotAuthenticated)
        );
    }
}
