//! SOAP 1.1 envelopes, out and back.

use reqwest::header::{CONTENT_TYPE, HeaderMap, SET_COOKIE};
use reqwest::{Method, RequestBuilder};

use super::error::{Error, Result};
use super::fault::Fault;
use super::reference::MoRef;
use super::request::Xml;
use super::secret::Secret;
use super::transport::{Reply, Transport};
use super::xml::{Element, ElementFilter, XSI, keep_all};

pub const ENVELOPE_NAMESPACE: &str = "http://schemas.xmlsoap.org/soap/envelope/";
pub const VIM: &str = "urn:vim25";
pub const SESSION_COOKIE: &str = "vmware_soap_session";

/// `header` and `body` are finished markup.
pub fn envelope(header: &str, body: &str) -> String {
    let header = if header.is_empty() { String::new() } else { format!("<s:Header>{header}</s:Header>") };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\
         <s:Envelope xmlns:s=\"{ENVELOPE_NAMESPACE}\" xmlns:xsi=\"{XSI}\" \
         xmlns:xsd=\"http://www.w3.org/2001/XMLSchema\">{header}<s:Body>{body}</s:Body></s:Envelope>"
    )
}

pub fn post(transport: &Transport, path: &str, action: &str, envelope: String) -> RequestBuilder {
    transport
        .request(Method::POST, path)
        .header(CONTENT_TYPE, "text/xml; charset=utf-8")
        .header("SOAPAction", format!("\"{action}\""))
        .body(envelope)
}

/// A call of the vSphere API that belongs to no session yet.
pub fn vim_request(
    transport: &Transport,
    version: &str,
    method: &'static str,
    this: &MoRef,
    arguments: Xml,
) -> Result<RequestBuilder> {
    Ok(vim_post(transport, version, envelope("", &call(VIM, method, this, arguments)?)))
}

pub fn vim_post(transport: &Transport, version: &str, envelope: String) -> RequestBuilder {
    post(transport, "/sdk", &format!("{VIM}/{version}"), envelope)
}

/// The markup of a method call, for an envelope's body.
pub fn call(namespace: &'static str, method: &'static str, this: &MoRef, arguments: Xml) -> Result<String> {
    Xml::new().namespaced(method, namespace, Xml::new().reference("_this", this).then(arguments)).finish()
}

pub fn body(reply: &Reply) -> Result<Element> {
    body_filtered(reply, &mut keep_all)
}

fn body_filtered(reply: &Reply, filter: &mut dyn ElementFilter) -> Result<Element> {
    // Any other status comes from the proxy in front of vCenter, as HTML or plain text.
    if !matches!(reply.status, 200 | 500) {
        return Err(Error::Http(reply.status));
    }
    match Element::parse_filtered(&reply.body, filter).map(|mut envelope| envelope.take("Body")) {
        Ok(Some(body)) => Ok(body),
        _ if reply.status == 500 => Err(Error::Http(500)),
        Ok(None) => Err(Error::malformed("it is not SOAP")),
        Err(error) => Err(error),
    }
}

/// The `<method>Response` element, or the fault.
pub fn response(method: &str, reply: &Reply) -> Result<Element> {
    response_filtered(method, reply, &mut keep_all)
}

pub fn response_filtered(method: &str, reply: &Reply, filter: &mut dyn ElementFilter) -> Result<Element> {
    let mut body = body_filtered(reply, filter)?;
    if let Some(fault) = body.child("Fault") {
        return Err(Fault::from_soap(fault).into());
    }
    // An empty response means "no match", so nothing but the real one may pass for it.
    body.take(&format!("{method}Response"))
        .filter(|_| reply.status == 200)
        .ok_or_else(|| Error::malformed(format!("it is not the answer to {method}")))
}

/// The session cookie's value exactly as set, quotes included.
pub fn session_cookie(headers: &HeaderMap) -> Option<Secret> {
    headers.get_all(SET_COOKIE).iter().find_map(|header| {
        let (name, value) = header.to_str().ok()?.split(';').next()?.split_once('=')?;
        (name.trim() == SESSION_COOKIE).then(|| Secret::new(value.trim()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(status: u16, body: &str) -> Result<Element> {
        response("FindAllByUuid", &Reply { status, headers: HeaderMap::new(), body: body.into() })
    }

    #[test]
    fn only_the_methods_own_response_counts_as_an_answer() {
        assert!(answer(200, &envelope("", "<FindAllByUuidResponse/>")).unwrap().children.is_empty());
        for body in [envelope("", ""), envelope("", "<LoginResponse/>"), "<html><body/></html>".into()] {
            assert!(matches!(answer(200, &body), Err(Error::Malformed(_))), "{body}");
        }
    }

    #[test]
    fn a_proxys_page_is_reported_by_its_status() {
        assert_eq!(answer(503, "<html>no healthy upstream"), Err(Error::Http(503)));
        assert_eq!(answer(500, "Internal Server Error"), Err(Error::Http(500)));
    }
}
