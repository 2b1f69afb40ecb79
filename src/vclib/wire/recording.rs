//! Keeps a copy of each request and its reply, and rewrites the texts in such a copy.
//!
//! Headers are never copied. The bodies are as they were sent, secrets included.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use reqwest::{Body, Request, Url};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::request::Xml;
use super::xml::{Element, XSI};

pub struct Exchange {
    /// As in the metrics. For SOAP that is the method.
    pub label: &'static str,
    pub url: Url,
    pub request: Vec<u8>,
    pub status: u16,
    pub reply: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Recorder {
    exchanges: UnboundedSender<Exchange>,
    bytes: Arc<AtomicUsize>,
}

impl Recorder {
    pub const MAX_MIB: usize = 256;

    /// The exchanges come in the order of their replies.
    pub fn new() -> (Self, UnboundedReceiver<Exchange>) {
        let (exchanges, recorded) = unbounded_channel();
        (Self { exchanges, bytes: Arc::default() }, recorded)
    }

    /// Whether the later exchanges are missing, because they did not fit.
    pub fn is_full(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) > Self::MAX_MIB << 20
    }

    pub(super) fn record(&self, label: &'static str, request: &Request, status: u16, reply: &[u8]) {
        let (url, request) =
            (request.url().clone(), request.body().and_then(Body::as_bytes).unwrap_or_default());
        self.bytes.fetch_add(request.len() + reply.len(), Ordering::Relaxed);
        if !self.is_full() {
            _ = self.exchanges.send(Exchange {
                label,
                url,
                request: request.into(),
                status,
                reply: reply.into(),
            });
        }
    }
}

/// An element that holds text.
pub struct Field<'a> {
    pub name: &'a str,
    pub parent: &'a str,
    /// The path of the property whose value this is.
    pub property: Option<&'a str>,
    pub xsi_type: Option<&'a str>,
    pub is_reference: bool,
    pub text: &'a str,
}

/// The document with each text replaced. It loses its SOAP header, its comments, its namespaces and every attribute
/// but the types. `None` unless it is SOAP or a list of API versions.
pub fn rewrite_texts(document: &[u8], mut replace: impl FnMut(Field<'_>) -> String) -> Option<String> {
    let mut rewrite = |ancestors: &[Element], mut element: Element| {
        if let Some(parent) = ancestors.last().filter(|_| element.children.is_empty()) {
            element.text = replace(Field {
                name: &element.name,
                parent: &parent.name,
                property: parent.text_of("name").filter(|_| &*element.name == "val"),
                xsi_type: element.xsi_type.as_deref(),
                is_reference: element.reference_type.is_some(),
                text: &element.text,
            });
        }
        Ok(Some(element))
    };
    let root = Element::parse_filtered(document, &mut rewrite).ok()?;
    match &*root.name {
        "Envelope" => {
            let body = Xml::new().echo("Body", root.child("Body")?).finish().ok()?;
            Some(format!("<Envelope xmlns:xsi=\"{XSI}\">{body}</Envelope>"))
        }
        "namespaces" if !root.children.is_empty() => Xml::new().echo("namespaces", &root).finish().ok(),
        _ => None,
    }
}
