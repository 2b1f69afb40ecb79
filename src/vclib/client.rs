//! One login, and the way that every SOAP call is made under it.

use std::sync::Arc;

use reqwest::RequestBuilder;
use reqwest::header::COOKIE;

use super::leaked_views::LeakedViews;
use super::wire::{Element, ElementFilter, MoRef, Result, Secret, Service, Transport, Xml, keep_all, soap};

/// A logged-in session. Clones share it, and so do the collectors, views and tokens made through it.
#[derive(Clone)]
pub struct Client {
    pub(super) transport: Transport,
    pub(super) service: Arc<Service>,
    pub(super) cookie: Secret,
    pub(super) leaked_views: LeakedViews,
}

impl Client {
    pub(super) fn new(transport: Transport, service: Service, cookie: Secret) -> Self {
        Self { transport, service: Arc::new(service), cookie, leaked_views: LeakedViews::default() }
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
        let request = soap::vim_request(&self.transport, &self.service.api_version, method, this, arguments)?;
        let request = self.authenticated(request);
        self.transport
            .exchange(method, request, |reply| soap::response_filtered(method, &reply, &mut filter))
            .await
    }

    pub(super) fn authenticated(&self, request: RequestBuilder) -> RequestBuilder {
        request.header(COOKIE, format!("{}={}", soap::SESSION_COOKIE, self.cookie.expose()))
    }
}
