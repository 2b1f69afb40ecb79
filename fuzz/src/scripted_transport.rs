//! Takes the place of the vSphere client's transport. It sends nothing, and answers from a script.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue, SET_COOKIE};
use reqwest::{Method, RequestBuilder};

use super::xml::XSI;
use super::{Endpoint, Error, Result, Trust};

thread_local! {
    static SCRIPT: RefCell<VecDeque<Vec<u8>>> = RefCell::default();
}

#[derive(Clone)]
pub struct Transport {
    http: reqwest::Client,
    endpoint: Endpoint,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// One reply a line. After `+` stands the content of the method's response, and after `!` the body of
/// an HTTP 500. Any other line is a whole body.
pub fn set_script(lines: &[u8]) {
    SCRIPT.set(lines.split(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect());
}

impl Transport {
    pub fn scripted() -> Result<Self> {
        let http = http_client(&Trust { insecure: true, ..Trust::default() })?.build().map_err(classify)?;
        Ok(Self { http, endpoint: Endpoint { host: "vcenter.invalid".into(), port: 443 } })
    }

    pub fn long_polling(&self, _: Duration) -> Self {
        self.clone()
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub fn authority(&self) -> String {
        self.endpoint.to_string()
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("https://{}{path}", self.endpoint))
    }

    pub async fn exchange<T>(
        &self,
        method: &'static str,
        _: RequestBuilder,
        decode: impl FnOnce(Reply) -> Result<T>,
    ) -> Result<T> {
        let line = SCRIPT.with_borrow_mut(VecDeque::pop_front).ok_or_else(silence)?;
        let (status, body) = match line.split_first() {
            Some((b'+', content)) => {
                let start = format!("<Envelope xmlns:xsi=\"{XSI}\"><Body><{method}Response>");
                let end = format!("</{method}Response></Body></Envelope>");
                (200, [start.as_bytes(), content, end.as_bytes()].concat())
            }
            Some((b'!', body)) => (500, body.to_vec()),
            _ => (200, line),
        };
        let headers = HeaderMap::from_iter([(SET_COOKIE, HeaderValue::from_static("vmware_soap_session=s"))]);
        decode(Reply { status, headers, body })
    }
}

pub fn http_client(trust: &Trust) -> Result<reqwest::ClientBuilder> {
    Ok(reqwest::Client::builder().tls_backend_preconfigured(trust.client_config(None)?))
}

pub async fn fetch(_: RequestBuilder, _: usize) -> Result<Reply> {
    Err(silence())
}

pub fn classify(error: reqwest::Error) -> Error {
    Error::Interrupted(error.to_string())
}

fn silence() -> Error {
    Error::Interrupted("the script has no reply".into())
}
