//! One login, and the way that every SOAP call is made under it.

use std::sync::Arc;

use reqwest::RequestBuilder;
use reqwest::header::COOKIE;
use tokio::sync::OnceCell;

use super::leaked_views::LeakedViews;
use super::wire::{Element, ElementFilter, MoRef, Result, Secret, Service, Transport, Xml, keep_all, soap};

/// A logged-in session. Clones share it, and so do the collectors, views and tokens made through it.
#[derive(Clone)]
pub struct Client {
    pub(super) transport: Transport,
    pub(super) service: Arc<Service>,
    pub(super) cookie: Secret,
    pub(super) leaked_views: LeakedViews,
    pub(super) learnt: Arc<Learnt>,
    /// Replaces the vSphere API's own SOAPAction, which decides the types that a reply may hold.
    pub(super) action: Option<Arc<str>>,
}

/// What a login asks for once, and only when it is first needed.
#[derive(Default)]
pub(super) struct Learnt {
    pub account: OnceCell<Option<String>>,
    pub cns_action: OnceCell<Arc<str>>,
    pub global_catalogue: OnceCell<MoRef>,
}

#[derive(Clone, Copy)]
pub(super) struct SideService<'a> {
    pub path: &'static str,
    pub namespace: &'static str,
    pub action: &'a str,
    pub takes_cookie_in_envelope: bool,
}

impl Client {
    pub(super) fn new(transport: Transport, service: Service, cookie: Secret) -> Self {
        Self {
            transport,
            service: Arc::new(service),
            cookie,
            leaked_views: LeakedViews::default(),
            learnt: Arc::default(),
            action: None,
        }
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    pub(super) async fn call(&self, method: &'static str, this: &MoRef, arguments: Xml) -> Result<Element> {
        self.call_filtered(method, this, arguments, keep_all).await
    }

    pub(super) async fn call_manager(
        &self,
        method: &'static str,
        manager: &str,
        arguments: Xml,
    ) -> Result<Element> {
        self.call(method, &self.service.manager(manager)?, arguments).await
    }

    /// The filter runs as part of the request, so that the metrics count a fault inside an HTTP 200 too.
    pub(super) async fn call_filtered(
        &self,
        method: &'static str,
        this: &MoRef,
        arguments: Xml,
        mut filter: impl ElementFilter,
    ) -> Result<Element> {
        let envelope = soap::envelope("", &soap::call(soap::VIM, method, this, arguments)?);
        let request = match &self.action {
            Some(action) => soap::post(&self.transport, "/sdk", action, envelope),
            None => soap::vim_post(&self.transport, &self.service.api_version, envelope),
        };
        let request = self.authenticated(request);
        self.transport
            .exchange(method, request, |reply| soap::response_filtered(method, &reply, &mut filter))
            .await
    }

    /// Calls one of the services that vCenter runs beside the vSphere API, under the same login.
    pub(super) async fn call_service(
        &self,
        SideService { path, namespace, action, takes_cookie_in_envelope }: SideService<'_>,
        method: &'static str,
        this: &MoRef,
        arguments: Xml,
    ) -> Result<Element> {
        let cookie = takes_cookie_in_envelope.then(|| self.cookie.expose().trim_matches('"'));
        let header = Xml::new().optional("vcSessionCookie", cookie).finish()?;
        let envelope = soap::envelope(&header, &soap::call(namespace, method, this, arguments)?);
        let request = self.authenticated(soap::post(&self.transport, path, action, envelope));
        self.transport.exchange(method, request, |reply| soap::response(method, &reply)).await
    }

    pub(super) fn authenticated(&self, request: RequestBuilder) -> RequestBuilder {
        request.header(COOKIE, format!("{}={}", soap::SESSION_COOKIE, self.cookie.expose()))
    }
}
