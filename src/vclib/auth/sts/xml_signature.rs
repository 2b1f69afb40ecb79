//! SOAP envelopes whose timestamp and body are signed as WS-Security asks.
//!
//! A verifier digests the exclusive canonical form of each signed element. These are written in that
//! form from the start, so nothing here canonicalises. To keep it so, a signed element declares just
//! the prefixes that it uses, sorts declarations and then attributes, and is never self-closing.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use humantime::format_rfc3339_millis;
use quick_xml::escape::escape;
use ring::digest::{SHA256, digest};

use super::assertion::Assertion;
use super::key::SigningKey;
use crate::vclib::wire::Result;
use crate::vclib::wire::soap::ENVELOPE_NAMESPACE;

pub const RSA_SHA256: &str = "http://www.w3.org/2001/04/xmldsig-more#rsa-sha256";
const SHA256_DIGEST: &str = "http://www.w3.org/2001/04/xmlenc#sha256";
const EXCLUSIVE_C14N: &str = "http://www.w3.org/2001/10/xml-exc-c14n#";
const DS: &str = "http://www.w3.org/2000/09/xmldsig#";
const WSS_1_0: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss";
const WSS_1_1: &str = "http://docs.oasis-open.org/wss/oasis-wss";
const WSU: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd";

// The token service wants ids to start with an underscore.
pub const SIGNATURE_ID: &str = "_signature";
const TIMESTAMP_ID: &str = "_timestamp";
const BODY_ID: &str = "_body";
const CERTIFICATE_ID: &str = "_certificate";

const MESSAGE_LIFE: Duration = Duration::from_secs(60);

/// What tells the verifier whose key this is.
#[derive(Clone, Copy)]
pub enum Proof<'a> {
    Certificate,
    Token(&'a Assertion),
}

/// `call` must be in canonical form, given that the prefix `wsu` is declared.
pub fn envelope(key: &SigningKey, proof: Proof<'_>, call: &str) -> Result<String> {
    let timestamp = format!(
        "<wsu:Timestamp xmlns:wsu=\"{WSU}\" wsu:Id=\"{TIMESTAMP_ID}\">{}</wsu:Timestamp>",
        validity(SystemTime::now(), MESSAGE_LIFE)
    );
    let body = format!(
        "<soap:Body xmlns:soap=\"{ENVELOPE_NAMESPACE}\" xmlns:wsu=\"{WSU}\" wsu:Id=\"{BODY_ID}\">{call}</soap:Body>"
    );
    let signed_info = format!(
        "<ds:SignedInfo xmlns:ds=\"{DS}\">\
         <ds:CanonicalizationMethod Algorithm=\"{EXCLUSIVE_C14N}\"></ds:CanonicalizationMethod>\
         <ds:SignatureMethod Algorithm=\"{RSA_SHA256}\"></ds:SignatureMethod>{}{}</ds:SignedInfo>",
        reference(TIMESTAMP_ID, &timestamp),
        reference(BODY_ID, &body)
    );
    let signature = key.sign(signed_info.as_bytes())?;
    let (token, token_reference) = (proof.token(key), proof.token_reference());
    // `xsi` is not declared here: an assertion's own signature covers it wherever it is in scope.
    Ok(format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\
         <soap:Envelope xmlns:soap=\"{ENVELOPE_NAMESPACE}\"><soap:Header>\
         <wsse:Security xmlns:wsse=\"{WSS_1_0}-wssecurity-secext-1.0.xsd\" xmlns:wsu=\"{WSU}\">\
         {timestamp}{token}\
         <ds:Signature xmlns:ds=\"{DS}\" Id=\"{SIGNATURE_ID}\">{signed_info}\
         <ds:SignatureValue>{signature}</ds:SignatureValue><ds:KeyInfo>{token_reference}</ds:KeyInfo>\
         </ds:Signature></wsse:Security></soap:Header>{body}</soap:Envelope>"
    ))
}

pub fn validity(from: SystemTime, life: Duration) -> String {
    let (created, expires) = (format_rfc3339_millis(from), format_rfc3339_millis(from + life));
    format!("<wsu:Created>{created}</wsu:Created><wsu:Expires>{expires}</wsu:Expires>")
}

fn reference(id: &str, element: &str) -> String {
    format!(
        "<ds:Reference URI=\"#{id}\">\
         <ds:Transforms><ds:Transform Algorithm=\"{EXCLUSIVE_C14N}\"></ds:Transform></ds:Transforms>\
         <ds:DigestMethod Algorithm=\"{SHA256_DIGEST}\"></ds:DigestMethod>\
         <ds:DigestValue>{}</ds:DigestValue></ds:Reference>",
        BASE64_STANDARD.encode(digest(&SHA256, element.as_bytes()))
    )
}

impl Proof<'_> {
    fn token(self, key: &SigningKey) -> String {
        match self {
            Self::Certificate => format!(
                "<wsse:BinarySecurityToken EncodingType=\"{WSS_1_0}-soap-message-security-1.0#Base64Binary\" \
                 ValueType=\"{WSS_1_0}-x509-token-profile-1.0#X509v3\" wsu:Id=\"{CERTIFICATE_ID}\">\
                 {}</wsse:BinarySecurityToken>",
                key.certificate_base64()
            ),
            Self::Token(assertion) => assertion.markup.expose().to_owned(),
        }
    }

    fn token_reference(self) -> String {
        match self {
            Self::Certificate => format!(
                "<wsse:SecurityTokenReference><wsse:Reference URI=\"#{CERTIFICATE_ID}\" \
                 ValueType=\"{WSS_1_0}-x509-token-profile-1.0#X509v3\"/></wsse:SecurityTokenReference>"
            ),
            Self::Token(assertion) => format!(
                "<wsse:SecurityTokenReference xmlns:wsse11=\"{WSS_1_1}-wssecurity-secext-1.1.xsd\" \
                 wsse11:TokenType=\"{WSS_1_1}-saml-token-profile-1.1#SAMLV2.0\">\
                 <wsse:KeyIdentifier ValueType=\"{WSS_1_1}-saml-token-profile-1.1#SAMLID\">\
                 {}</wsse:KeyIdentifier></wsse:SecurityTokenReference>",
                escape(&assertion.id)
            ),
        }
    }
}
