//! Sessions, views and the property collector, for any property paths and traversals.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::inventory::VSphere;
use super::value::{Argument, Outcome, Ref, Value, data, localized, references};
use crate::simulation::journal::{self, Encounter};

pub const SHARED_COLLECTOR: Ref = Ref::new("PropertyCollector", 0);

#[derive(Clone, Copy)]
pub struct Caller {
    pub site: usize,
    pub session: u32,
}

pub struct Session {
    pub site: usize,
    pub process: u16,
    pub was_used: bool,
    pub views: BTreeMap<u32, View>,
    collectors: BTreeMap<u32, Collector>,
}

pub enum View {
    List(BTreeSet<Ref>),
    /// Everything of these kinds below the container.
    Container(Ref, Vec<String>),
}

#[derive(Default)]
struct Collector {
    version: u64,
    /// Rises with each new wait and each cancellation, either of which ends the wait that is pending.
    turn: u64,
    filters: Vec<Filter>,
}

struct Filter {
    reference: Ref,
    spec: Spec,
    reported: BTreeMap<Ref, Rc<Value>>,
}

/// A `PropertyFilterSpec`.
struct Spec {
    /// Property paths, each with the kind of object that it is wanted of.
    paths: Vec<(String, String)>,
    /// Each with whether it is skipped, and the traversals that start from it.
    starts: Vec<(Ref, bool, Vec<usize>)>,
    traversals: Vec<Traversal>,
    tolerates_missing_objects: bool,
}

/// One without a path only names another.
struct Traversal {
    name: String,
    kind: String,
    path: String,
    skips: bool,
    further: Vec<usize>,
}

impl Spec {
    fn read(spec: Argument<'_>) -> Self {
        let mut traversals = Vec::new();
        let paths = spec.all("propSet").flat_map(|set| {
            assert!(
                !set.is_set("all"),
                "the simulated vCenter does not serve all of an object's properties at once"
            );
            set.all("pathSet").map(move |path| (set.string("type"), path.text().to_owned()))
        });
        let start = |set: Argument<'_>| {
            (set.get("obj").reference(), set.is_set("skip"), read_all(set, &mut traversals))
        };
        let starts = spec.all("objectSet").map(start).collect();
        let tolerates_missing_objects = spec.is_set("reportMissingObjectsInResults");
        Self { paths: paths.collect(), starts, traversals, tolerates_missing_objects }
    }

    fn paths_of(&self, object: Ref) -> impl Iterator<Item = &str> {
        self.paths.iter().filter(move |(kind, _)| object.is_a(kind)).map(|(_, path)| &**path)
    }

    fn traversal(&self, position: usize) -> (usize, &Traversal) {
        let (all, own) = (&self.traversals, &self.traversals[position]);
        let named = || all.iter().position(|it| it.name == own.name && !it.path.is_empty()).unwrap();
        let position = if own.path.is_empty() { named() } else { position };
        (position, &all[position])
    }
}

/// Adds the element's traversals to `all`, and returns their positions.
fn read_all(parent: Argument<'_>, all: &mut Vec<Traversal>) -> Vec<usize> {
    let read = |set: Argument<'_>| {
        let [name, kind, path] =
            ["name", "type", "path"].map(|it| set.find(it).map_or("", Argument::text).to_owned());
        let further = read_all(set, all);
        all.push(Traversal { name, kind, path, skips: set.is_set("skip"), further });
        all.len() - 1
    };
    parent.all("selectSet").map(read).collect()
}

pub fn not_found(object: Ref) -> Value {
    journal::encounter(Encounter::Object(object.id));
    data!(ManagedObjectNotFound { obj: object })
}

pub fn no_permission(object: Ref) -> Value {
    journal::encounter(Encounter::Object(object.id));
    data!(NoPermission { object: object, privilegeId: "System.Read" })
}

impl VSphere {
    pub fn login(&mut self, site: usize, process: u16) -> u32 {
        let (id, collectors) = (self.new_id(), [(SHARED_COLLECTOR.id, Collector::default())].into());
        self.sessions
            .insert(id, Session { site, process, was_used: false, views: BTreeMap::new(), collectors });
        id
    }

    /// The sessions that the process has made use of.
    pub fn logins_of(&self, process: u16, site: usize) -> Vec<u32> {
        let own =
            self.sessions.iter().filter(|(_, it)| it.process == process && it.site == site && it.was_used);
        own.map(|(id, _)| *id).collect()
    }

    fn session(&mut self, caller: Caller) -> &mut Session {
        self.sessions.get_mut(&caller.session).unwrap()
    }

    /// `None` for a method that is not about views or collectors.
    pub fn call_collector(&mut self, caller: Caller, call: Argument<'_>) -> Option<Outcome> {
        let this = || call.get("_this").reference();
        let objects = |name| call.all(name).map(Argument::reference);
        let outcome = match call.name() {
            "CreateListView" => Ok(self.add_view(caller, "ListView", View::List(objects("obj").collect()))),
            "CreateContainerView" => {
                assert!(call.is_set("recursive"), "the simulated vCenter has only recursive container views");
                let kinds = call.all("type").map(|kind| kind.text().to_owned()).collect();
                Ok(self.add_view(
                    caller,
                    "ContainerView",
                    View::Container(call.get("container").reference(), kinds),
                ))
            }
            "ModifyListView" => {
                let is_in_sight = |it: &Ref| self.properties(caller, *it).is_some() && !self.is_hidden(*it);
                let (added, unresolved): (Vec<_>, Vec<_>) = objects("add").partition(is_in_sight);
                let Some(View::List(members)) = self.session(caller).views.get_mut(&this().id) else {
                    return Some(Err(not_found(this())));
                };
                members.extend(added);
                objects("remove").for_each(|object| _ = members.remove(&object));
                Ok(references(unresolved))
            }
            "DestroyView" => self
                .session(caller)
                .views
                .remove(&this().id)
                .map(|_| Value::Unset)
                .ok_or_else(|| not_found(this())),
            "CreatePropertyCollector" => {
                let reference = self.new_reference("PropertyCollector");
                self.session(caller).collectors.insert(reference.id, Collector::default());
                Ok(reference.into())
            }
            "DestroyPropertyCollector" => {
                let destroyed = self.session(caller).collectors.remove(&this().id);
                destroyed.map(|_| Value::Unset).ok_or_else(|| not_found(this()))
            }
            "CancelWaitForUpdates" => self.next_turn(caller, this()).map(|_| Value::Unset),
            "CreateFilter" => {
                let (reference, spec) = (self.new_reference("PropertyFilter"), Spec::read(call.get("spec")));
                let collector =
                    self.session(caller).collectors.get_mut(&this().id).ok_or_else(|| not_found(this()));
                let filter = Filter { reference, spec, reported: BTreeMap::new() };
                collector.map(|collector| collector.filters.push(filter)).map(|()| reference.into())
            }
            "DestroyPropertyFilter" => {
                let collectors = self.session(caller).collectors.values_mut();
                collectors
                    .for_each(|collector| collector.filters.retain(|filter| filter.reference != this()));
                Ok(Value::Unset)
            }
            _ => return None,
        };
        self.changes.send_replace(());
        Some(outcome)
    }

    fn add_view(&mut self, caller: Caller, kind: &'static str, view: View) -> Value {
        let reference = self.new_reference(kind);
        self.session(caller).views.insert(reference.id, view);
        reference.into()
    }

    /// The objects that the spec has properties for. A traversal passes over what the account may not see.
    fn select(&self, caller: Caller, spec: &Spec) -> BTreeMap<Ref, Rc<Value>> {
        let (mut selected, mut followed) = (BTreeMap::new(), BTreeSet::new());
        let mut pending =
            Vec::from_iter(spec.starts.iter().map(|(object, skips, further)| (*object, *skips, further)));
        while let Some((object, skips, further)) = pending.pop() {
            let Some(properties) = self.properties(caller, object) else { continue };
            for (position, traversal) in further.iter().map(|position| spec.traversal(*position)) {
                if object.is_a(&traversal.kind)
                    && !self.is_hidden(object)
                    && followed.insert((object, position))
                {
                    let targets = properties
                        .at(&traversal.path)
                        .targets()
                        .into_iter()
                        .filter(|it| !self.is_hidden(*it));
                    pending.extend(targets.map(|target| (target, traversal.skips, &traversal.further)));
                }
            }
            if !skips && spec.paths_of(object).next().is_some() {
                selected.insert(object, properties);
            }
        }
        selected
    }

    /// `RetrievePropertiesEx`, in one page.
    pub fn retrieve(&self, caller: Caller, call: Argument<'_>) -> Outcome<String> {
        let mut xml = String::new();
        for spec in call.all("specSet").map(Spec::read) {
            let missing = spec.starts.iter().find(|(object, ..)| self.properties(caller, *object).is_none());
            if let Some((object, ..)) = missing.filter(|_| !spec.tolerates_missing_objects) {
                return Err(not_found(*object));
            }
            for (object, properties) in self.select(caller, &spec) {
                journal::encounter(Encounter::Object(object.id));
                xml.push_str("<objects>");
                Value::Ref(object).write("obj", &mut xml);
                let is_hidden = self.is_hidden(object);
                for (path, value) in spec.paths_of(object).map(|path| (path, properties.at(path))) {
                    if is_hidden {
                        let missing =
                            data!(MissingProperty { path: path, fault: localized(no_permission(object)) });
                        missing.write("missingSet", &mut xml);
                    } else if *value != Value::Unset {
                        xml.extend(["<propSet><name>", path, "</name>"]);
                        value.write_property(&mut xml);
                        xml.push_str("</propSet>");
                    }
                }
                xml.push_str("</objects>");
            }
        }
        Ok(if xml.is_empty() { xml } else { format!("<returnval>{xml}</returnval>") })
    }

    pub fn next_turn(&mut self, caller: Caller, collector: Ref) -> Outcome<u64> {
        let collectors = &mut self.session(caller).collectors;
        let collector = collectors.get_mut(&collector.id).ok_or_else(|| not_found(collector))?;
        collector.turn += 1;
        Ok(collector.turn)
    }

    /// The answer to `WaitForUpdatesEx` as of now, which is empty if nothing has changed.
    pub fn updates(&mut self, caller: Caller, call: Argument<'_>, turn: u64) -> Outcome<String> {
        let this = call.get("_this").reference();
        let mut collector =
            self.session(caller).collectors.remove(&this.id).ok_or_else(|| not_found(this))?;
        let updates = match call.find("version").map(Argument::text) {
            _ if collector.turn != turn => Err(data!(RequestCanceled {})),
            Some(version) if version != collector.version.to_string() => {
                Err(data!(InvalidCollectorVersion {}))
            }
            version => {
                let filters = collector.filters.iter_mut();
                Ok(String::from_iter(
                    filters.map(|filter| self.filter_updates(caller, filter, version.is_none())),
                ))
            }
        };
        let updates = updates.map(|updates| match updates.is_empty() {
            true => updates,
            false => {
                collector.version += 1;
                format!("<returnval><version>{}</version>{updates}</returnval>", collector.version)
            }
        });
        self.session(caller).collectors.insert(this.id, collector);
        updates
    }

    fn filter_updates(&self, caller: Caller, filter: &mut Filter, starts_over: bool) -> String {
        let mut now = self.select(caller, &filter.spec);
        now.retain(|object, _| !self.is_hidden(*object));
        let before = Some(std::mem::take(&mut filter.reported)).filter(|_| !starts_over).unwrap_or_default();
        let mut xml = String::new();
        let mut report = |kind: &str, object: Ref, changes: &str| {
            journal::encounter(Encounter::Object(object.id));
            xml.extend(["<objectSet><kind>", kind, "</kind>"]);
            Value::Ref(object).write("obj", &mut xml);
            xml.extend([changes, "</objectSet>"]);
        };
        before
            .keys()
            .filter(|object| !now.contains_key(object))
            .for_each(|object| report("leave", *object, ""));
        for (object, new) in
            now.iter().filter(|(object, new)| before.get(object).is_none_or(|old| !Rc::ptr_eq(old, new)))
        {
            let (old, mut changes) = (before.get(object), String::new());
            for (path, value) in filter.spec.paths_of(*object).map(|path| (path, new.at(path))) {
                if old.is_none_or(|old| old.at(path) != value) {
                    changes.extend(["<changeSet><name>", path, "</name><op>assign</op>"]);
                    value.write_property(&mut changes);
                    changes.push_str("</changeSet>");
                }
            }
            if !changes.is_empty() {
                report(if old.is_some() { "modify" } else { "enter" }, *object, &changes);
            }
        }
        filter.reported = now;
        match xml.is_empty() {
            true => xml,
            false => format!(
                "<filterSet><filter type=\"PropertyFilter\">{}</filter>{xml}</filterSet>",
                filter.reference
            ),
        }
    }
}
