//! Requests and replies as the relay holds them: whole, and as text.

use std::net::IpAddr;
use std::time::Instant;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method};
use roxmltree::Document;

use crate::xml;

/// A request to vCenter.
#[derive(Debug, Clone)]
pub struct Request {
    /// The SOAP method, such as `Login`, or the route, such as `GET /api/cis/tagging/tag/{id}`.
    pub method: String,
    /// The HTTP method.
    pub verb: Method,
    /// The path and query as sent.
    pub target: String,
    /// The headers as sent.
    pub headers: HeaderMap,
    /// The body as sent.
    pub body: String,
    /// When it arrived.
    pub at: Instant,
    pub(super) client: IpAddr,
}

impl Request {
    pub(super) fn new(client: IpAddr, head: hyper::http::request::Parts, body: &[u8]) -> Self {
        let body = String::from_utf8_lossy(body).into_owned();
        let target = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        let method = soap_method(&body).unwrap_or_else(|| format!("{} {}", head.method, route(&target)));
        Self { method, verb: head.method, target, headers: head.headers, body, at: Instant::now(), client }
    }

    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The SOAPAction header as sent.
    pub fn soap_action(&self) -> Option<&str> {
        self.header("SOAPAction")
    }

    /// The decoded text of every XML element with this name, at any depth.
    pub fn values(&self, element: &str) -> Vec<String> {
        xml::texts_named(&self.body, element)
    }

    /// STS and the lookup service speak SOAP too, but VMware's tables do not cover them.
    pub(super) fn has_schema(&self) -> bool {
        self.verb == Method::POST
            && ["/sdk", "/pbm", "/vsanHealth", "/vslm"].iter().any(|path| self.target.starts_with(path))
    }
}

fn soap_method(body: &str) -> Option<String> {
    xml::soap_body(&Document::parse(body).ok()?).first().map(|call| xml::name(*call).to_owned())
}

fn route(target: &str) -> String {
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    let segments = path.split('/').map(|segment| if segment.contains("vmomi") { "{id}" } else { segment });
    segments.collect::<Vec<_>>().join("/") + query
}

/// A reply from vCenter.
#[derive(Debug, Clone)]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The headers, without those that describe the framing.
    pub headers: HeaderMap,
    /// The body.
    pub body: String,
}

impl Reply {
    /// Any reply.
    pub fn new(status: u16, content_type: &'static str, body: impl Into<String>) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        Self { status, headers, body: body.into() }
    }

    /// A 200 whose SOAP body holds `content`.
    pub fn soap(content: &str) -> Self {
        let envelope = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<soapenv:Envelope \
             xmlns:soapenv=\"http://schemas.xmlsoap.org/soap/envelope/\" \
             xmlns:xsd=\"http://www.w3.org/2001/XMLSchema\" \
             xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">\
             <soapenv:Body>{content}</soapenv:Body></soapenv:Envelope>"
        );
        Self::new(200, "text/xml; charset=utf-8", envelope)
    }

    /// A method fault of type `kind`, whose fields are the markup in `fields`.
    pub fn fault(kind: &str, fields: &str) -> Self {
        let fault = format!(
            "<soapenv:Fault><faultcode>ServerFaultCode</faultcode><faultstring></faultstring><detail>\
             <{kind}Fault xmlns=\"urn:vim25\" xsi:type=\"{kind}\">{fields}</{kind}Fault></detail></soapenv:Fault>"
        );
        Self { status: 500, ..Self::soap(&fault) }
    }

    /// What vCenter's reverse proxy answers while the service behind it is down.
    pub fn unavailable() -> Self {
        Self::new(
            503,
            "text/html",
            "<html><body><h1>503 Service Unavailable</h1><br>no healthy upstream</body>",
        )
    }

    /// The decoded text of every XML element with this name, at any depth.
    pub fn values(&self, element: &str) -> Vec<String> {
        xml::texts_named(&self.body, element)
    }
}
