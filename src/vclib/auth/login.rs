//! Logs in to the vSphere API, by turning each kind of credentials into a session cookie, and logs out.

use reqwest::RequestBuilder;

use super::credentials::Credentials;
use super::session_manager;
use super::sts::Token;
use crate::vclib::client::Client;
use crate::vclib::wire::{Error, FaultKind, Result, Secret, Service, Transport, Xml, soap};

impl Client {
    /// Makes exactly one attempt, since each refusal counts towards the account's lock-out.
    pub async fn login(transport: Transport, credentials: &Credentials) -> Result<Self> {
        Self::prepare_login(transport, credentials).await?.await
    }

    /// Reaches the server. The credentials are sent only when the future that this gives is polled.
    pub async fn prepare_login(
        transport: Transport,
        credentials: &Credentials,
    ) -> Result<impl Future<Output = Result<Self>>> {
        let service = Service::retrieve(&transport).await?;
        Ok(async move {
            let cookie = open_session(&transport, &service, credentials).await?;
            Ok(Self::new(transport, service, cookie))
        })
    }

    /// Another session with the same server.
    pub async fn login_beside(&self, credentials: &Credentials) -> Result<Self> {
        Self::login(self.transport.clone(), credentials).await
    }

    pub async fn logout(&self) -> Result<()> {
        self.call_manager("Logout", "sessionManager", Xml::new()).await.map(drop)
    }
}

async fn open_session(transport: &Transport, service: &Service, credentials: &Credentials) -> Result<Secret> {
    let (manager, version) = (service.manager("sessionManager")?, &service.api_version);
    match credentials {
        Credentials::Password { user, password } => {
            let arguments = Xml::new().text("userName", user.expose()).text("password", password.expose());
            let request = soap::vim_request(transport, version, "Login", &manager, arguments)?;
            cookie_from(transport, "Login", request).await
        }
        Credentials::Certificate { .. } if !service.is_vcenter => Err(Error::Credentials(
            "a standalone ESXi host takes no certificate; give a user and a password".into(),
        )),
        Credentials::Certificate { certificate, key } => {
            let token = Token::issue(transport, certificate, key).await?;
            let envelope = token.envelope(&soap::call(soap::VIM, "LoginByToken", &manager, Xml::new())?)?;
            cookie_from(transport, "LoginByToken", soap::vim_post(transport, version, envelope)).await
        }
        Credentials::SessionManager { url, token } => {
            let ticket = session_manager::clone_ticket(url, token.as_ref()).await?;
            let arguments = Xml::new().text("cloneTicket", ticket.expose());
            let request = soap::vim_request(transport, version, "CloneSession", &manager, arguments)?;
            cookie_from(transport, "CloneSession", request).await.map_err(explain_refused_ticket)
        }
    }
}

async fn cookie_from(transport: &Transport, method: &'static str, request: RequestBuilder) -> Result<Secret> {
    let decode = |reply| match soap::response(method, &reply) {
        Ok(_) => soap::session_cookie(&reply.headers).ok_or_else(|| Error::malformed("it sets no cookie")),
        Err(Error::Fault(fault)) => Err(fault.without_message().into()),
        Err(error) => Err(error),
    };
    transport.exchange(method, request, decode).await
}

/// A ticket names no account that could be locked, and the next one may be good.
fn explain_refused_ticket(error: Error) -> Error {
    if error.is(FaultKind::InvalidLogin) || error.is(FaultKind::NotAuthenticated) {
        Error::Credentials(
            "it refused the session manager's ticket; check that both mean the same vCenter".into(),
        )
    } else {
        error
    }
}
