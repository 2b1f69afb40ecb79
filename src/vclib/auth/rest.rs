//! A login to vCenter's REST API, which as a rule is a session of its own with its own expiry.

use reqwest::header::{AUTHORIZATION, HOST};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::credentials::Credentials;
use super::sts::Token;
use crate::vclib::client::Client;
use crate::vclib::wire::{Error, Fault, FaultKind, Reply, Result, Secret, Transport, version};

const SESSION_HEADER: &str = "vmware-api-session-id";
const FIRST_WITH_API_ROUTES: &str = "7.0.2";
const FIRST_WITH_SHARED_SESSIONS: &str = "8.0.3";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Api,
    /// Deprecated, and the only one before 7.0 U2. It wraps each result in `{"value": …}`.
    Rest,
}

impl Dialect {
    fn other(self) -> Self {
        match self {
            Self::Api => Self::Rest,
            Self::Rest => Self::Api,
        }
    }

    fn session_path(self) -> &'static str {
        match self {
            Self::Api => "/api/session",
            Self::Rest => "/rest/com/vmware/cis/session",
        }
    }

    fn decode<T: DeserializeOwned>(self, reply: &Reply, unauthorised: FaultKind) -> Result<T> {
        #[derive(Deserialize)]
        struct Wrapped<T> {
            value: T,
        }
        let decoded = match (reply.status, self) {
            (200 | 201, Self::Api) => serde_json::from_slice(&reply.body),
            (200 | 201, Self::Rest) => serde_json::from_slice(&reply.body).map(|Wrapped { value }| value),
            (401, _) => return Err(Fault::of_kind(unauthorised).into()),
            (403, _) => return Err(Fault::of_kind(FaultKind::NoPermission).into()),
            (status, _) => return Err(Error::Http(status)),
        };
        // The parser's own message quotes the reply, which may be a session id.
        decoded.map_err(|error| {
            Error::malformed(format!("it is not the expected JSON at column {}", error.column()))
        })
    }
}

#[derive(Clone)]
pub struct RestClient {
    transport: Transport,
    pub(in crate::vclib) dialect: Dialect,
    session: Secret,
    /// The session is the SOAP login's, and ends with that.
    is_borrowed: bool,
    /// The release is too old to accept a borrowed session, so a new login would not help.
    needs_own_session: bool,
}

impl Client {
    /// Presents the credentials at most once: a refusal here counts towards the lock-out too.
    pub async fn rest_login(&self, credentials: &Credentials) -> Result<RestClient> {
        if !self.service.is_vcenter {
            return Err(Error::Inventory(
                "a standalone ESXi host has no tags; remove the labels section".into(),
            ));
        }
        let has_api_routes = version::is_at_least(&self.service.api_version, FIRST_WITH_API_ROUTES);
        let preferred = if has_api_routes { Dialect::Api } else { Dialect::Rest };
        match credentials {
            Credentials::Password { user, password } => {
                let authorize = |request: RequestBuilder, _: &str| {
                    Ok(request.basic_auth(user.expose(), Some(password.expose())))
                };
                self.rest_login_preferring(preferred, authorize).await
            }
            Credentials::Certificate { certificate, key } => {
                let token = Token::issue(&self.transport, certificate, key).await?;
                // vCenter checks the signed port against this header, from which 443 would be left out.
                let host = self.transport.endpoint().to_string();
                let authorize = |request: RequestBuilder, path: &str| {
                    let signature = token.authorization(&self.transport, path)?;
                    Ok(request.header(HOST, &host).header(AUTHORIZATION, signature.expose()))
                };
                // VMware's Go client sends signed logins only there, so that route is known to take them.
                self.rest_login_preferring(Dialect::Rest, authorize).await
            }
            Credentials::SessionManager { .. } => Ok(RestClient {
                transport: self.transport.clone(),
                dialect: preferred,
                session: Secret::new(self.cookie.expose().trim_matches('"')),
                is_borrowed: true,
                needs_own_session: !version::is_at_least(
                    &self.service.product_version,
                    FIRST_WITH_SHARED_SESSIONS,
                ),
            }),
        }
    }

    async fn rest_login_preferring(
        &self,
        preferred: Dialect,
        authorize: impl Fn(RequestBuilder, &str) -> Result<RequestBuilder>,
    ) -> Result<RestClient> {
        match self.rest_login_in(preferred, &authorize).await {
            Err(Error::Http(404)) => self.rest_login_in(preferred.other(), &authorize).await,
            result => result,
        }
    }

    async fn rest_login_in(
        &self,
        dialect: Dialect,
        authorize: impl Fn(RequestBuilder, &str) -> Result<RequestBuilder>,
    ) -> Result<RestClient> {
        let path = dialect.session_path();
        let request = authorize(self.transport.request(Method::POST, path).body(""), path)?;
        let decode = |reply| dialect.decode::<String>(&reply, FaultKind::InvalidLogin);
        let session = Secret::new(self.transport.exchange("RestLogin", request, decode).await?);
        Ok(RestClient {
            transport: self.transport.clone(),
            dialect,
            session,
            is_borrowed: false,
            needs_own_session: false,
        })
    }
}

impl RestClient {
    pub async fn logout(&self) -> Result<()> {
        if self.is_borrowed {
            return Ok(());
        }
        let request = self.request(Method::DELETE, self.dialect.session_path());
        let decode = |reply: Reply| match reply.status {
            200..300 => Ok(()),
            status => Err(Error::Http(status)),
        };
        self.transport.exchange("RestLogout", request, decode).await
    }

    pub(in crate::vclib) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.transport.request(method, path).header(SESSION_HEADER, self.session.expose())
    }

    pub(in crate::vclib) async fn send<T: DeserializeOwned>(
        &self,
        label: &'static str,
        request: RequestBuilder,
    ) -> Result<T> {
        let decode = |reply| self.dialect.decode(&reply, FaultKind::NotAuthenticated);
        match self.transport.exchange(label, request, decode).await {
            Err(error) if self.needs_own_session && error.is(FaultKind::NotAuthenticated) => {
                Err(Error::Unsupported(
                    "reading tags on a session manager's login needs vCenter 8.0 Update 3 or later; \
                     upgrade it, or log in with a password or a certificate"
                        .into(),
                ))
            }
            result => result,
        }
    }
}
