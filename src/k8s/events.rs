//! Records Kubernetes events, in the background and in the core API group, which is the only one that
//! cloud-provider-vsphere's RBAC allows.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::PostParams;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{RateLimit, with_deadline};
use crate::metrics::Metrics;
use crate::node::notice::Notice;
use crate::node::state::NodeState;

const BACKLOG: usize = 8192;
/// Few, so that events leave the API server's time to the Nodes themselves.
const WRITES_AT_ONCE: usize = 2;
const MAX_MESSAGE_BYTES: usize = 1024;
/// Leaves room for the suffix in a name of 253 characters.
const MAX_NAME_STEM: usize = 200;

/// A cold start leaves an event waiting for most Nodes, so theirs are kept small.
enum Subject {
    Node { name: Arc<str>, uid: Box<str> },
    Other(Box<ObjectReference>),
}

struct Record {
    subject: Subject,
    source: &'static str,
    notice: Notice,
    at: SystemTime,
}

#[derive(Clone)]
pub struct Recorder {
    backlog: mpsc::Sender<Box<Record>>,
    metrics: Arc<Metrics>,
}

impl Recorder {
    /// Events are written for as long as the returned future is polled.
    pub fn new(
        kube: kube::Client,
        limit: RateLimit,
        metrics: Arc<Metrics>,
    ) -> (Self, impl Future<Output = ()>) {
        let (backlog, records) = mpsc::channel::<Box<Record>>(BACKLOG);
        let dropped = metrics.events_dropped.clone();
        let writing = ReceiverStream::new(records).for_each_concurrent(WRITES_AT_ONCE, move |record| {
            let (kube, limit, dropped) = (kube.clone(), limit.clone(), dropped.clone());
            async move {
                limit.admit().await;
                let event = record.into_event();
                let api = Api::<Event>::namespaced(
                    kube,
                    event.involved_object.namespace.as_deref().unwrap_or("default"),
                );
                if let Err(error) = with_deadline(api.create(&PostParams::default(), &event)).await {
                    dropped.inc();
                    tracing::warn!("cannot record an event: {error}");
                }
            }
        });
        (Self { backlog, metrics }, writing)
    }

    pub fn on_node(&self, node: &NodeState, source: &'static str, notice: Notice) {
        self.enqueue(
            Subject::Node { name: node.name.clone(), uid: node.uid.as_str().into() },
            source,
            notice,
        );
    }

    pub fn record(&self, subject: ObjectReference, source: &'static str, notice: Notice) {
        self.enqueue(Subject::Other(subject.into()), source, notice);
    }

    fn enqueue(&self, subject: Subject, source: &'static str, notice: Notice) {
        if self.backlog.try_send(Box::new(Record { subject, source, notice, at: SystemTime::now() })).is_err()
        {
            self.metrics.events_dropped.inc();
        }
    }
}

impl Record {
    fn into_event(self) -> Event {
        let Self { subject, source, mut notice, at } = self;
        let subject = match subject {
            Subject::Node { name, uid } => ObjectReference {
                api_version: Some("v1".into()),
                kind: Some("Node".into()),
                name: Some(name.to_string()),
                uid: Some(uid.into()),
                ..ObjectReference::default()
            },
            Subject::Other(reference) => *reference,
        };
        notice.message.truncate(notice.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let stem: String = subject.name.iter().flat_map(|name| name.chars()).take(MAX_NAME_STEM).collect();
        let nanos = at.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let time = Timestamp::try_from(at).ok().map(Time);
        Event {
            metadata: ObjectMeta {
                name: Some(format!("{}.{nanos:x}", stem.trim_end_matches(['.', '-']))),
                ..ObjectMeta::default()
            },
            involved_object: subject,
            type_: Some(if notice.is_warning { "Warning" } else { "Normal" }.into()),
            reason: Some(notice.reason.into()),
            message: Some(notice.message),
            source: Some(EventSource { component: Some(source.into()), host: None }),
            reporting_component: Some(source.into()),
            count: Some(1),
            first_timestamp: time.clone(),
            last_timestamp: time,
            ..Event::default()
        }
    }
}
