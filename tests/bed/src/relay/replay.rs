//! Answers requests from a recording of the self-test.
//!
//! The self-test makes one change at a time, but its reads and watches interleave as timing has it. So the changes
//! divide the recording into stages, and a read gets a reply that the same request had in the current stage.
//! Watches are served afresh, from the recorded updates of their members.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use hyper::header::{HeaderValue, SET_COOKIE};
use reqwest::Url;
use roxmltree::Document;
use tokio::sync::watch;

use super::message::{Reply, Request};
use super::recording::{Exchange, Recording};
use crate::xml;

/// What a recording has in the place of its run's id.
const RECORDED_RUN: &str = "vsphere-provider-selftest-0000000000-00000000";
const RUN_PREFIX: &str = "vsphere-provider-selftest-";

pub(crate) struct Replay {
    state: Mutex<State>,
    progress: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    changes: Vec<(String, Answer)>,
    /// How many changes have been made.
    stage: usize,
    reads: HashMap<Question, Vec<Answer>>,
    updates: Vec<Update>,
    /// The members of each list view.
    views: HashMap<String, BTreeSet<String>>,
    /// Each collector's view, and the updates that it has given.
    collectors: HashMap<String, (String, BTreeSet<usize>)>,
    objects_made: usize,
    live_run: Option<String>,
    unanswered: Vec<String>,
}

/// A method, and the texts of its request in any order.
type Question = (String, Vec<String>);

#[derive(Clone)]
struct Answer {
    stage: usize,
    status: u16,
    body: String,
    is_used: bool,
}

struct Update {
    stage: usize,
    object: String,
    markup: String,
}

fn is_change(method: &str) -> bool {
    let starts = ["Cns", "Set", "RegisterDisk", "MakeDirectory", "CreateDirectory", "DeleteDirectory"];
    (method.ends_with("_Task") || starts.iter().any(|start| method.starts_with(start)))
        && !["CnsQuery", "SearchDatastore"].iter().any(|start| method.starts_with(start))
}

fn texts_in(body: &str) -> Vec<String> {
    let Ok(document) = Document::parse(body) else { return Vec::new() };
    let calls = document.descendants().filter(|node| node.tag_name().name() == "Body");
    let mut texts = Vec::from_iter(
        calls
            .flat_map(|it| it.descendants())
            .filter(|it| it.is_text())
            .filter_map(|it| it.text())
            .map(str::to_owned),
    );
    texts.sort();
    texts
}

/// The updates in a reply to a wait. A member leaves only because it was taken out of the view.
fn updates_in(reply: &str, stage: usize) -> Vec<Update> {
    let Ok(document) = Document::parse(reply) else { return Vec::new() };
    let update = |node: roxmltree::Node<'_, '_>| {
        let child = |name: &str| node.children().find(|child| child.has_tag_name(name));
        let object = child("obj").filter(|_| child("kind").and_then(|it| it.text()) != Some("leave"))?;
        // A task is watched only once it has begun, so its end need not wait.
        let stage = if object.attribute("type") == Some("Task") { 0 } else { stage };
        Some(Update { stage, object: object.text()?.into(), markup: reply[node.range()].into() })
    };
    document.descendants().filter(|node| node.has_tag_name("objectSet")).filter_map(update).collect()
}

impl Replay {
    pub fn of(recording: &Recording) -> Self {
        let mut state = State::default();
        for Exchange { method, file, request, status, reply } in &recording.exchanges {
            let (stage, body) = (state.changes.len(), reply.clone().unwrap_or_default());
            if method == "WaitForUpdatesEx" {
                state.updates.extend(updates_in(&body, stage));
                continue;
            }
            let answer = Answer { stage, status: *status, body, is_used: false };
            if is_change(method) {
                state.changes.push((method.clone(), answer));
            } else {
                let texts = request.as_deref().map_or_else(|| file.clone(), texts_in);
                state.reads.entry((method.clone(), texts)).or_default().push(answer);
            }
        }
        Self { state: Mutex::new(state), progress: watch::Sender::new(()) }
    }

    pub async fn answer(&self, request: &Request) -> Reply {
        let mut progress = self.progress.subscribe();
        loop {
            let reply = self.state.lock().unwrap().answer(request);
            if let Some(reply) = reply {
                self.progress.send_replace(());
                return reply;
            }
            progress.changed().await.expect("the sender is ours");
        }
    }

    pub fn departures(&self) -> Vec<String> {
        let state = self.state.lock().unwrap();
        let unasked = state.changes[state.stage..].iter().map(|(method, _)| format!("{method} never came"));
        state.unanswered.iter().cloned().chain(unasked).collect()
    }
}

impl State {
    /// `None` for a wait that has nothing to report yet.
    fn answer(&mut self, request: &Request) -> Option<Reply> {
        if self.live_run.is_none() {
            let start = request.body.find(RUN_PREFIX);
            self.live_run =
                start.and_then(|at| request.body.get(at..at + RECORDED_RUN.len())).map(str::to_owned);
        }
        let (method, this) =
            (request.method.as_str(), xml::texts_named(&request.body, "_this").pop().unwrap_or_default());
        let respond = |content: &str| Reply::soap(&format!("<{method}Response>{content}</{method}Response>"));
        let mut reply = match method {
            "Login" => {
                let mut reply = respond("");
                reply.headers.insert(SET_COOKIE, HeaderValue::from_static("vmware_soap_session=\"replay\""));
                reply
            }
            "Logout" | "DestroyView" | "DestroyPropertyCollector" => respond(""),
            "CreatePropertyCollector" => respond(&self.make("PropertyCollector")),
            "CreateListView" => respond(&self.make("ListView")),
            "CreateFilter" => {
                self.collectors.insert(this, (request.values("obj").concat(), BTreeSet::new()));
                respond(&self.make("PropertyFilter"))
            }
            "ModifyListView" => {
                let (members, removed) = (self.views.entry(this).or_default(), request.values("remove"));
                members.retain(|member| !removed.contains(member));
                members.extend(request.values("add"));
                respond("")
            }
            "WaitForUpdatesEx" => respond(&self.news_for(&this, request.values("version").is_empty())?),
            _ => match self.recorded(request) {
                Some(Answer { status, body, .. }) => Reply::new(status, "text/xml", body),
                // A VM is also searched for by its UUID in the other byte order, which redaction does not keep.
                None if method == "FindAllByUuid" => respond(""),
                None => {
                    self.unanswered
                        .push(format!("after {} changes: {} {}", self.stage, request.target, request.body));
                    Reply::fault("NotSupported", "")
                }
            },
        };
        reply.body = reply.body.replace(RECORDED_RUN, self.live_run.as_deref().unwrap_or(RECORDED_RUN));
        Some(reply)
    }

    fn make(&mut self, kind: &str) -> String {
        self.objects_made += 1;
        format!("<returnval type=\"{kind}\">replay-{}</returnval>", self.objects_made)
    }

    fn news_for(&mut self, collector: &str, is_first_wait: bool) -> Option<String> {
        let (view, given) = self.collectors.get_mut(collector)?;
        let is_member =
            |object: &String| self.views.get(view.as_str()).is_some_and(|members| members.contains(object));
        let due =
            self.updates.iter().enumerate().filter(|(_, it)| it.stage <= self.stage && is_member(&it.object));
        let news = String::from_iter(
            due.filter(|(index, _)| given.insert(*index)).map(|(_, it)| it.markup.as_str()),
        );
        (is_first_wait || !news.is_empty())
            .then(|| format!("<returnval><version>1</version><filterSet>{news}</filterSet></returnval>"))
    }

    fn recorded(&mut self, request: &Request) -> Option<Answer> {
        if is_change(&request.method) {
            let (_, answer) = self.changes.get(self.stage).filter(|(method, _)| *method == request.method)?;
            self.stage += 1;
            return Some(answer.clone());
        }
        let (question, stage) = (self.question(request), self.stage);
        let answers = self.reads.get_mut(&question)?;
        let unused = answers.iter().position(|it| it.stage == stage && !it.is_used);
        let index = unused.or_else(|| answers.iter().rposition(|it| it.stage <= stage)).unwrap_or(0);
        answers[index].is_used = true;
        Some(answers[index].clone())
    }

    fn question(&self, request: &Request) -> Question {
        let as_recorded =
            |text: &str| text.replace(self.live_run.as_deref().unwrap_or(RECORDED_RUN), RECORDED_RUN);
        let url = Url::parse(&format!("https://replay.invalid{}", as_recorded(&request.target)))
            .expect("a target is a path");
        match url.path() {
            "/sdk/vimServiceVersions.xml" => ("ServiceVersions".into(), Vec::new()),
            "/sdk/vsanServiceVersions.xml" => ("VsanServiceVersions".into(), Vec::new()),
            path if path.starts_with("/folder/") => {
                let query = url.query_pairs().map(|(_, value)| value.into_owned());
                ("GetDescriptor".into(), [path.to_owned()].into_iter().chain(query).collect())
            }
            _ => (request.method.clone(), texts_in(&as_recorded(&request.body))),
        }
    }
}
