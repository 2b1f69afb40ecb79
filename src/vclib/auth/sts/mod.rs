//! Certificate login. vCenter's Security Token Service exchanges a solution user's certificate for a
//! holder-of-key token, which is worth something only in a request signed with the same key.

mod assertion;
mod http_signature;
mod key;
mod lookup;
mod xml_signature;

use std::time::{Duration, SystemTime};

use assertion::Assertion;
use key::SigningKey;
use xml_signature::{Proof, RSA_SHA256, SIGNATURE_ID, validity};

use crate::vclib::wire::{Element, Error, Fault, FaultKind, Reply, Result, Secret, Transport, soap};

const WS_TRUST: &str = "http://docs.oasis-open.org/ws-sx/ws-trust/200512";
/// A token serves one login, and the session outlives it.
const TOKEN_LIFE: Duration = Duration::from_secs(300);
const MAX_FAULT_CODE_CHARS: usize = 60;

pub(super) struct Token {
    assertion: Assertion,
    key: SigningKey,
}

impl Token {
    /// Presents the certificate once.
    pub async fn issue(transport: &Transport, certificate: &Secret, key: &Secret) -> Result<Self> {
        let key = SigningKey::from_pem(certificate, key)?;
        let path = lookup::token_service_path(transport).await;
        let envelope = xml_signature::envelope(&key, Proof::Certificate, &issue_request())?;
        let request = soap::post(transport, &path, &format!("{WS_TRUST}/RST/Issue"), envelope);
        let assertion = transport.exchange("IssueToken", request, |reply| granted(&reply)).await?;
        Ok(Self { assertion, key })
    }

    /// A SOAP envelope that carries this token. `call` must be in canonical form.
    pub fn envelope(&self, call: &str) -> Result<String> {
        xml_signature::envelope(&self.key, Proof::Token(&self.assertion), call)
    }

    /// The `Authorization` header for a POST without a body.
    pub fn authorization(&self, transport: &Transport, path: &str) -> Result<Secret> {
        http_signature::authorization(&self.key, &self.assertion, transport.endpoint(), path)
    }
}

/// The token must be delegatable, because the REST API acts on it in the user's name.
fn issue_request() -> String {
    format!(
        "<RequestSecurityToken xmlns=\"{WS_TRUST}\">\
         <TokenType>urn:oasis:names:tc:SAML:2.0:assertion</TokenType>\
         <RequestType>{WS_TRUST}/Issue</RequestType>\
         <Lifetime>{lifetime}</Lifetime>\
         <Renewing Allow=\"false\" OK=\"false\"></Renewing>\
         <Delegatable>true</Delegatable>\
         <KeyType>{WS_TRUST}/PublicKey</KeyType>\
         <SignatureAlgorithm>{RSA_SHA256}</SignatureAlgorithm>\
         <UseKey Sig=\"{SIGNATURE_ID}\"></UseKey>\
         </RequestSecurityToken>",
        lifetime = validity(SystemTime::now(), TOKEN_LIFE)
    )
}

fn granted(reply: &Reply) -> Result<Assertion> {
    match soap::body(reply)?.child("Fault") {
        Some(fault) => Err(denial(fault)),
        None => Assertion::cut_from(&reply.body),
    }
}

/// This service's faults have a code and no type. Their text may quote the request.
///
/// An unknown code counts as a refusal, since that errs on the side of the account.
fn denial(fault: &Element) -> Error {
    let code = fault.text_of("faultcode").and_then(|code| code.rsplit(':').next()).unwrap_or_default();
    let code: String = code.chars().filter(char::is_ascii_alphanumeric).take(MAX_FAULT_CODE_CHARS).collect();
    match code.as_str() {
        "MessageExpired" | "InvalidTimeRange" | "ExpiredData" => Error::Credentials(format!(
            "its token service rejects the time of the request ({code}); synchronise this machine's clock with vCenter's"
        )),
        "Server" | "RequestFailed" => Error::Credentials(format!(
            "its token service failed ({code}); vCenter's single sign-on log has the cause"
        )),
        _ => {
            tracing::warn!(code, "vCenter's token service refused the certificate");
            Fault::of_kind(FaultKind::InvalidLogin).into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error_for(code: &str) -> Error {
        let fault =
            format!("<s:Fault><faultcode>{code}</faultcode><faultstring>moss</faultstring></s:Fault>");
        let reply =
            Reply { status: 500, headers: Default::default(), body: soap::envelope("", &fault).into() };
        let error = granted(&reply).unwrap_err();
        assert!(!error.to_string().contains("moss"));
        error
    }

    #[test]
    fn a_fault_is_a_refusal_unless_it_blames_the_clock_or_the_server() {
        for code in ["ns0:FailedAuthentication", "wsse:FailedCheck", "ns0:Novel", ""] {
            assert!(error_for(code).is(FaultKind::InvalidLogin), "{code}");
        }
        assert!(error_for("ns0:MessageExpired").to_string().contains("clock"));
        assert!(!error_for("S:Server").is(FaultKind::InvalidLogin));
    }
}
