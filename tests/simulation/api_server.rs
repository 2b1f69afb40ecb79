//! The simulated API server. It stores objects of any kind as JSON, with versions, preconditions and watches.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use hyper::Request;
use reqwest::Url;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::faults::{Fault, strikes};
use super::journal::{self, note};
use super::random;

/// How many changes a watch may be behind when it starts.
const HISTORY: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    plural: String,
    namespace: String,
    name: String,
}

impl Key {
    /// Of an object that is in no namespace.
    pub fn of(plural: &str, name: &str) -> Self {
        Self { plural: plural.into(), namespace: String::new(), name: name.into() }
    }
}

pub enum Answer {
    Json(u16, Vec<u8>),
    Watch(mpsc::UnboundedReceiver<Vec<u8>>),
}

impl Answer {
    pub fn failure(code: u16, reason: &str) -> Self {
        Self::of(code, &status(code, reason))
    }

    fn of(code: u16, body: &Value) -> Self {
        Self::Json(code, serde_json::to_vec(body).unwrap())
    }
}

fn status(code: u16, reason: &str) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": reason})
}

/// The objects that a list or a watch is about. An empty namespace or name stands for any.
struct Selector {
    key: Key,
    labels: Vec<String>,
}

impl Selector {
    fn matches(&self, key: &Key, object: &Value) -> bool {
        let fits = |wanted: &str, own: &str| wanted.is_empty() || wanted == own;
        let labels = &object["metadata"]["labels"];
        let has = |term: &String| match term.split_once('=') {
            Some((label, value)) => labels[label] == value,
            None => !labels[term].is_null(),
        };
        self.key.plural == key.plural
            && fits(&self.key.namespace, &key.namespace)
            && fits(&self.key.name, &key.name)
            && self.labels.iter().all(has)
    }
}

struct Event {
    kind: &'static str,
    key: Key,
    object: Rc<Value>,
}

fn event_line(kind: &str, object: &Value) -> Vec<u8> {
    format!("{{\"type\":\"{kind}\",\"object\":{object}}}\n").into()
}

#[derive(Default)]
pub struct ApiServer {
    objects: BTreeMap<Key, Rc<Value>>,
    version: usize,
    /// The latest changes, one for each version.
    history: VecDeque<Event>,
    watches: Vec<(Selector, mpsc::UnboundedSender<Vec<u8>>)>,
    pub deletions: watch::Sender<()>,
}

impl ApiServer {
    pub fn get(&self, key: &Key) -> Option<&Value> {
        self.objects.get(key).map(|object| &**object)
    }

    pub fn all(&self, plural: &str) -> impl Iterator<Item = (&str, &Value)> {
        self.objects.iter().filter(move |(key, _)| key.plural == plural).map(|(key, it)| (&*key.name, &**it))
    }

    pub fn create(&mut self, key: Key, mut object: Value) -> Rc<Value> {
        object["metadata"]["name"] = key.name.as_str().into();
        if !key.namespace.is_empty() {
            object["metadata"]["namespace"] = key.namespace.as_str().into();
        }
        object["metadata"]["uid"] = random::uuid().to_string().into();
        object["metadata"]["creationTimestamp"] = format!("{:.0}", jiff::Timestamp::now()).into();
        self.store("ADDED", key, object)
    }

    /// An object that is gone is left so.
    pub fn patch(&mut self, key: &Key, patch: &Value) {
        if let Some(mut object) = self.get(key).cloned() {
            json_patch::merge(&mut object, patch);
            self.update(key, object);
        }
    }

    pub fn delete(&mut self, key: &Key) {
        if let Some(object) = self.get(key).cloned() {
            self.store("DELETED", key.clone(), object);
            self.objects.remove(key);
            self.deletions.send_replace(());
        }
    }

    /// A write that changes nothing keeps the version.
    fn update(&mut self, key: &Key, object: Value) -> Rc<Value> {
        match &self.objects[key] {
            old if **old == object => old.clone(),
            _ => self.store("MODIFIED", key.clone(), object),
        }
    }

    fn store(&mut self, kind: &'static str, key: Key, mut object: Value) -> Rc<Value> {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        note!("{kind} {} {}: {:.900}", key.plural, key.name, object.to_string());
        let object = Rc::new(object);
        self.watches.retain(|(selector, events)| {
            !events.is_closed()
                && (!selector.matches(&key, &object) || events.send(event_line(kind, &object)).is_ok())
        });
        self.objects.insert(key.clone(), object.clone());
        self.history.push_back(Event { kind, key, object: object.clone() });
        if self.history.len() > HISTORY {
            self.history.pop_front();
        }
        object
    }

    pub fn serve(&mut self, request: &Request<Vec<u8>>) -> Answer {
        let mut key = key_in(request.uri().path());
        let body = serde_json::from_slice::<Value>(request.body()).unwrap_or_default();
        match request.method().as_str() {
            "GET" if key.name.is_empty() => self.list(key, request.uri().query().unwrap_or_default()),
            "GET" => {
                self.get(&key).map_or_else(|| Answer::failure(404, "NotFound"), |it| Answer::of(200, it))
            }
            "POST" if key.plural == "events" => Answer::of(201, &body),
            "POST" => {
                key.name = body["metadata"]["name"].as_str().unwrap().into();
                match self.get(&key) {
                    Some(_) => Answer::failure(409, "AlreadyExists"),
                    None => Answer::of(201, &self.create(key, body)),
                }
            }
            _ => self.write(request, &key, body),
        }
    }

    fn write(&mut self, request: &Request<Vec<u8>>, key: &Key, mut body: Value) -> Answer {
        let method = request.method().as_str();
        assert!(!key.name.is_empty(), "the simulated API server cannot {method} a whole collection");
        let expected = &body[if method == "DELETE" { "preconditions" } else { "metadata" }];
        if self.get(key).is_some() && !expected["resourceVersion"].is_null() && strikes(Fault::Conflict, 1) {
            journal::met(Fault::Conflict);
            self.patch(key, &json!({"metadata": {"annotations": {"touched": self.version.to_string()}}}));
        }
        let Some(old) = self.objects.get(key).cloned() else { return Answer::failure(404, "NotFound") };
        let differs = |field: &str| !expected[field].is_null() && expected[field] != old["metadata"][field];
        if differs("uid") || differs("resourceVersion") {
            return Answer::failure(409, "Conflict");
        }
        let content_type = request.headers().get("content-type").and_then(|it| it.to_str().ok());
        match (method, content_type) {
            ("DELETE", _) => {
                self.delete(key);
                Answer::of(200, &old)
            }
            ("PUT", _) if expected["resourceVersion"].is_null() => Answer::failure(422, "Invalid"),
            ("PUT", _) => {
                for field in ["uid", "creationTimestamp"] {
                    body["metadata"][field] = old["metadata"][field].clone();
                }
                Answer::of(200, &self.update(key, body))
            }
            ("PATCH", Some("application/merge-patch+json")) => {
                self.patch(key, &body);
                Answer::of(200, &self.objects[key])
            }
            unknown => panic!("the simulated API server does not know {unknown:?}"),
        }
    }

    /// It gives one page, whatever the limit, as the API allows.
    fn list(&mut self, key: Key, query: &str) -> Answer {
        let (mut selector, mut is_watch, mut since) = (Selector { key, labels: Vec::new() }, false, None);
        for (name, value) in Url::parse(&format!("http://api.invalid/?{query}")).unwrap().query_pairs() {
            match (&*name, value.strip_prefix("metadata.name=")) {
                ("fieldSelector", Some(name)) => selector.key.name = name.into(),
                ("labelSelector", _) => selector.labels = value.split(',').map(str::to_owned).collect(),
                ("watch", _) => is_watch = true,
                ("resourceVersion", _) => since = value.parse().ok(),
                ("limit" | "timeoutSeconds" | "allowWatchBookmarks" | "resourceVersionMatch", _) => {}
                _ => panic!("the simulated API server does not know the parameter {name}={value}"),
            }
        }
        if is_watch {
            return self.watch(selector, since.expect("a watch starts from a version"));
        }
        let items = self.objects.iter().filter(|(key, object)| selector.matches(key, object));
        let items = serde_json::to_string(&Vec::from_iter(items.map(|(_, object)| object))).unwrap();
        let metadata = json!({"resourceVersion": self.version.to_string()});
        Answer::Json(
            200,
            format!(r#"{{"apiVersion":"v1","kind":"List","metadata":{metadata},"items":{items}}}"#).into(),
        )
    }

    fn watch(&mut self, selector: Selector, since: usize) -> Answer {
        let (events, received) = mpsc::unbounded_channel();
        // Version 0 asks for the objects as they are, and then for their changes.
        if since == 0 {
            for (_, object) in self.objects.iter().filter(|(key, object)| selector.matches(key, object)) {
                _ = events.send(event_line("ADDED", object));
            }
            self.watches.push((selector, events));
            return Answer::Watch(received);
        }
        let is_compacted = strikes(Fault::ExpiredWatch, 1);
        if is_compacted {
            journal::met(Fault::ExpiredWatch);
        }
        match self.history.len().checked_sub(self.version - since).filter(|_| !is_compacted) {
            None => _ = events.send(event_line("ERROR", &status(410, "Expired"))),
            Some(first) => {
                for event in self.history.range(first..).filter(|it| selector.matches(&it.key, &it.object)) {
                    _ = events.send(event_line(event.kind, &event.object));
                }
                self.watches.push((selector, events));
            }
        }
        Answer::Watch(received)
    }
}

/// The group, its version and any subresource play no part.
fn key_in(path: &str) -> Key {
    let segments = Vec::from_iter(path.split('/').filter(|segment| !segment.is_empty()));
    let (namespace, rest) = match &segments[if segments[0] == "api" { 2 } else { 3 }..] {
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
        rest => ("", rest),
    };
    Key { plural: rest[0].into(), namespace: namespace.into(), name: rest.get(1).unwrap_or(&"").to_string() }
}
