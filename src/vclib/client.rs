//! One login.

use std::sync::Arc;

use reqwest::RequestBuilder;
use reqwest::header::COOKIE;

use super::litter::Litter;
use super::request::Xml;
use super::xml::{Element, Sieve, keep_all};
use super::{Credentials, MoRef, Result, Secret, Transport, login, soap, version};

/// A logged-in session. Clones share it, and so do the collectors, views and tokens made through it.
#[derive(Clone)]
pub struct Client {
    pub(super) transport: Transport,
    pub(super) service: Arc<Service>,
    pub(super) cookie: Secret,
    pub(super) litter: Litter,
}

/// What the server says about itself. Its singletons have other ids on ESXi than on vCenter.
pub struct Service {
    pub api_version: String,
    pub product_version: String,
    pub build: String,
    /// A standalone ESXi host has no tags, storage policies or single sign-on.
    pub is_vcenter: bool,
    pub root_folder: MoRef,
    content: Element,
}

impl Service {
    /// Needs no login.
    pub async fn retrieve(transport: &Transport) -> Result<Self> {
        const METHOD: &str = "RetrieveServiceContent";
        let api_version = version::negotiate(transport).await?;
        let this = MoRef::new("ServiceInstance", "ServiceInstance");
        let request = soap::vim_request(transport, &api_version, METHOD, &this, Xml::new())?;
        let response = transport.exchange(METHOD, request, |reply| soap::response(METHOD, &reply)).await?;
        let content = response.required("returnval")?;
        let about = content.required("about")?;
        Ok(Self {
            api_version,
            product_version: about.text_of("version").unwrap_or_default().to_owned(),
            build: about.text_of("build").unwrap_or_default().to_owned(),
            is_vcenter: about.text_of("apiType") != Some("HostAgent"),
            root_folder: MoRef::read_child(content, "rootFolder")?,
            content: content.clone(),
        })
    }

    /// The singleton that the service content lists under `field`.
    pub(super) fn manager(&self, field: &str) -> Result<MoRef> {
        MoRef::read_child(&self.content, field)
    }
}

impl Client {
    /// Makes exactly one attempt, since each refusal counts towards the account's lock-out.
    pub async fn login(transport: Transport, credentials: &Credentials) -> Result<Self> {
        let service = Service::retrieve(&transport).await?;
        let cookie = login::open_session(&transport, &service, credentials).await?;
        Ok(Self { transport, service: Arc::new(service), cookie, litter: Litter::default() })
    }

    pub async fn logout(&self) -> Result<()> {
        self.call_manager("Logout", "sessionManager", Xml::new()).await.map(drop)
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    pub(super) async fn call(&self, method: &'static str, this: &MoRef, arguments: Xml) -> Result<Element> {
        self.call_through(method, this, arguments, keep_all).await
    }

    pub(super) async fn call_manager(
        &self,
        method: &'static str,
        manager: &str,
        arguments: Xml,
    ) -> Result<Element> {
        self.call(method, &self.service.manager(manager)?, arguments).await
    }

    /// The sieve runs as part of the request, so that a fault inside an HTTP 200 is counted as a fault.
    pub(super) async fn call_through(
        &self,
        method: &'static str,
        this: &MoRef,
        arguments: Xml,
        mut sieve: impl Sieve,
    ) -> Result<Element> {
        let request = soap::vim_request(&self.transport, &self.service.api_version, method, this, arguments)?;
        let request = self.authenticated(request);
        self.transport
            .exchange(method, request, |reply| soap::response_through(method, &reply, &mut sieve))
            .await
    }

    pub(super) fn authenticated(&self, request: RequestBuilder) -> RequestBuilder {
        request.header(COOKIE, format!("{}={}", soap::SESSION_COOKIE, self.cookie.expose()))
    }
}
