//! A login to vCenter's REST API, which is a session of its own with its own expiry.

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::transport::Reply;
use super::{Client, Credentials, Error, Fault, FaultKind, Result, Secret, Transport, version};

const SESSION_HEADER: &str = "vmware-api-session-id";
const FIRST_WITH_API_ROUTES: &str = "7.0.2";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Api,
    /// Deprecated, and the only one before 7.0 U2. It wraps each result in `{"value": …}`.
    Rest,
}

impl Dialect {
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
    pub(super) dialect: Dialect,
    session: Secret,
}

impl Client {
    /// Presents the credentials at most once: a refusal here counts towards the lock-out too.
    pub async fn rest_login(&self, credentials: &Credentials) -> Result<RestClient> {
        if !self.service.is_vcenter {
            return Err(Error::Inventory(
                "a standalone ESXi host has no tags; remove the labels section".into(),
            ));
        }
        if version::is_at_least(&self.service.api_version, FIRST_WITH_API_ROUTES) {
            match self.rest_login_in(Dialect::Api, credentials).await {
                Err(Error::Http(404)) => {}
                result => return result,
            }
        }
        self.rest_login_in(Dialect::Rest, credentials).await
    }

    async fn rest_login_in(&self, dialect: Dialect, credentials: &Credentials) -> Result<RestClient> {
        let request = self.transport.request(Method::POST, dialect.session_path()).body("");
        let request = match credentials {
            Credentials::Password { user, password } => {
                request.basic_auth(user.expose(), Some(password.expose()))
            }
            Credentials::Certificate { .. } | Credentials::SessionManager { .. } => {
                return Err(Error::Credentials("only a user and a password can log in".into()));
            }
        };
        let decode = |reply| dialect.decode::<String>(&reply, FaultKind::InvalidLogin);
        let session = Secret::new(self.transport.exchange("RestLogin", request, decode).await?);
        Ok(RestClient { transport: self.transport.clone(), dialect, session })
    }
}

impl RestClient {
    pub async fn logout(&self) -> Result<()> {
        let request = self.request(Method::DELETE, self.dialect.session_path());
        let decode = |reply: Reply| match reply.status {
            200..300 => Ok(()),
            status => Err(Error::Http(status)),
        };
        self.transport.exchange("RestLogout", request, decode).await
    }

    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.transport.request(method, path).header(SESSION_HEADER, self.session.expose())
    }

    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        label: &'static str,
        request: RequestBuilder,
    ) -> Result<T> {
        self.transport
            .exchange(label, request, |reply| self.dialect.decode(&reply, FaultKind::NotAuthenticated))
            .await
    }
}
