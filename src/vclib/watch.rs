//! The property watch over a changing set of VMs and hosts.
//!
//! It has a collector of its own, with one filter over one list view. After any error its version is
//! worthless: close it and open another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::property::missing_property;
use super::request::Xml;
use super::vm::{VM_PATHS, vms_and_hosts};
use super::xml::Element;
use super::{Client, Entity, MoRef, PAGE_SIZE, Result, VmFacts};

/// Under the minute after which load balancers cut a silent connection. Each return also keeps the
/// login alive.
const LONGEST_WAIT: Duration = Duration::from_secs(50);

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
    client: Client,
    collector: MoRef,
    view: MoRef,
    version: String,
    state: Watched,
}

/// Changes what a [`Watch`] covers, also while it waits.
pub struct Members {
    client: Client,
    view: MoRef,
}

impl Members {
    /// Returns those of `add` that cannot be watched.
    pub async fn modify(&self, add: &[MoRef], remove: &[MoRef]) -> Result<Vec<MoRef>> {
        self.client.modify_list_view(&self.view, add, remove).await
    }
}

impl Watch {
    pub async fn open(client: Client) -> Result<Self> {
        let created = client.call_manager("CreatePropertyCollector", "propertyCollector", Xml::new()).await?;
        let collector = MoRef::read_child(&created, "returnval")?;
        let view = match client.create_list_view().await {
            Ok(view) => view,
            Err(error) => {
                client.discard("DestroyPropertyCollector", &collector).await;
                return Err(error);
            }
        };
        let watch = Self { client, collector, view, version: String::new(), state: Watched::default() };
        let spec = vms_and_hosts().members_of(&watch.view).into_spec();
        let filter = Xml::new().nest("spec", spec).text("partialUpdates", false);
        match watch.client.call("CreateFilter", &watch.collector, filter).await {
            Ok(_) => Ok(watch),
            Err(error) => {
                watch.close().await;
                Err(error)
            }
        }
    }

    pub fn members(&self) -> Members {
        Members { client: self.client.clone(), view: self.view.clone() }
    }

    /// Every member as it is now. A member that is not in the answer cannot be read.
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
        self.client.discard("DestroyPropertyCollector", &self.collector).await;
        self.client.discard("DestroyView", &self.view).await;
    }

    async fn wait(&mut self, longest: Duration) -> Result<(Vec<Change>, bool)> {
        let options =
            Xml::new().text("maxWaitSeconds", longest.as_secs()).text("maxObjectUpdates", PAGE_SIZE);
        let version = Some(&self.version).filter(|version| !version.is_empty());
        let arguments = Xml::new().optional("version", version).nest("options", options);
        let patient =
            Client { transport: self.client.transport.long_polling(longest), ..self.client.clone() };
        let response = patient.call("WaitForUpdatesEx", &self.collector, arguments).await?;
        let Some(updates) = response.child("returnval") else { return Ok((Vec::new(), false)) };
        self.version = updates.required("version")?.text.clone();
        let (mut changes, unclear) = self.state.apply(updates)?;
        changes.extend(self.read_again(unclear).await?);
        Ok((changes, updates.child("truncated").is_some_and(Element::is_true)))
    }

    async fn read_again(&mut self, vms: HashSet<MoRef>) -> Result<Vec<Change>> {
        let vms = Vec::from_iter(vms);
        let mut read = self.client.read_vms(&vms).await?.vms;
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

impl Watched {
    /// Returns the changes, and the VMs whose updates cannot be applied as they stand.
    fn apply(&mut self, updates: &Element) -> Result<(Vec<Change>, HashSet<MoRef>)> {
        let (mut changes, mut unclear) = (Vec::new(), HashSet::new());
        for filter in updates.all("filterSet") {
            missing_property(filter)?;
            for missing in filter.all("missingSet") {
                changes.push(self.forget(MoRef::read_child(missing, "obj")?));
            }
            for update in filter.all("objectSet") {
                let object = MoRef::read_child(update, "obj")?;
                match (update.text_of("kind"), object.kind()) {
                    (Some("leave"), _) => changes.push(self.forget(object)),
                    (kind, MoRef::VM) => match self.updated_vm(&object, kind == Some("enter"), update)? {
                        Some(facts) => changes.push(self.replace(object, facts)),
                        None => _ = unclear.insert(object),
                    },
                    _ => changes.push(self.update_host(object, update)),
                }
            }
        }
        Ok((changes, unclear))
    }

    fn updated_vm(&self, vm: &MoRef, is_whole: bool, update: &Element) -> Result<Option<VmFacts>> {
        let fault = missing_property(update)?;
        let mut facts = match self.vms.get(vm) {
            _ if is_whole => VmFacts::default(),
            Some(known) if known.fault.is_none() => VmFacts::clone(known),
            _ => return Ok(None),
        };
        facts.fault = fault;
        for change in update.all("changeSet") {
            let path = change.text_of("name").unwrap_or_default();
            // Anything else names a part of a property, or one that encloses it.
            if !VM_PATHS.contains(&path) || change.text_of("op") != Some("assign") {
                return Ok(None);
            }
            facts.assign(path, change.child("val"));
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

    fn replace(&mut self, vm: MoRef, facts: VmFacts) -> Change {
        let facts = Arc::new(facts);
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
    use super::super::xml::XSI;
    use super::super::{FaultKind, PowerState};
    use super::*;

    fn apply(state: &mut Watched, kind: &str, content: &str) -> Result<(Vec<Change>, HashSet<MoRef>)> {
        let document = format!(
            r#"<r xmlns:xsi="{XSI}"><filterSet><objectSet><kind>{kind}</kind>
               <obj type="VirtualMachine">vm-1</obj>{content}</objectSet></filterSet></r>"#
        );
        state.apply(&Element::parse(document.as_bytes()).unwrap())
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
    fn a_partial_change_asks_for_a_fresh_read_and_changes_nothing() {
        for (path, op) in
            [(r#"guest.net["4000"]"#, "assign"), ("guest.net", "add"), ("config.uuid", "indirectRemove")]
        {
            let (changes, unclear) = apply(&mut running(), "modify", &change(path, op, "")).unwrap();
            assert_eq!((changes, unclear), (vec![], HashSet::from([MoRef::vm("vm-1")])), "{path} {op}");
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
