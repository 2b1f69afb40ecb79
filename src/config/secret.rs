//! One server's credentials, out of a Secret that may mix layouts and servers.

use std::collections::BTreeMap;

use super::host;
use crate::vclib::{Credentials, Endpoint, Secret};

const MAX_KEYS_SHOWN: usize = 20;

/// Holds key names, never values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SecretError {
    #[error("no credentials for {host}: expected non-empty keys {}; {}", expected(.host), existing(.keys))]
    Missing { host: String, keys: Vec<String> },
    #[error("the value of key `{key}` is not UTF-8 text; check that it was base64-encoded exactly once")]
    NotText { key: String },
    #[error("keys `{one}` and `{other}` are for the same server but differ; remove one of them")]
    Conflict { one: String, other: String },
}

fn expected(host: &str) -> String {
    let numbered = format!("`server_0` (holding {host}), `username_0` and `password_0`");
    // A Secret's key cannot hold the colons of an IPv6 address.
    if host.contains(':') {
        numbered
    } else {
        format!("`{host}.username` and `{host}.password`, or {numbered}")
    }
}

fn existing(keys: &[String]) -> String {
    let shown = keys.iter().take(MAX_KEYS_SHOWN).map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", ");
    match keys.len() {
        0 => "it has no keys".to_owned(),
        1..=MAX_KEYS_SHOWN => format!("it has {shown}"),
        count => format!("it has {shown} and {} more", count - MAX_KEYS_SHOWN),
    }
}

/// A session manager outranks the numbered layout, which outranks the dotted one.
pub(crate) fn credentials_in(
    data: &BTreeMap<String, Vec<u8>>,
    endpoint: &Endpoint,
) -> Result<Credentials, SecretError> {
    let lookup = Lookup { data, host: &endpoint.host };
    if let Some(url) = lookup.dotted("vc-session-manager-url")? {
        return Ok(Credentials::SessionManager { url, token: lookup.dotted("vc-session-manager-token")? });
    }
    if let (Some(user), Some(password)) = (lookup.numbered("username_")?, lookup.numbered("password_")?) {
        return Ok(Credentials::from_pair(user, password));
    }
    if let (Some(user), Some(password)) = (lookup.dotted("username")?, lookup.dotted("password")?) {
        return Ok(Credentials::from_pair(user, password));
    }
    Err(SecretError::Missing { host: endpoint.host.clone(), keys: data.keys().cloned().collect() })
}

struct Lookup<'a> {
    data: &'a BTreeMap<String, Vec<u8>>,
    host: &'a str,
}

impl Lookup<'_> {
    /// The value of `<host>.<field>`.
    fn dotted(&self, field: &str) -> Result<Option<Secret>, SecretError> {
        self.sole_value(|key| {
            key.rsplit_once('.').is_some_and(|(server, ending)| {
                ending.eq_ignore_ascii_case(field) && host::same(server, self.host)
            })
        })
    }

    /// The value of `<prefix><id>`, where `server_<id>` names the host and has both of its partners.
    fn numbered(&self, prefix: &str) -> Result<Option<Secret>, SecretError> {
        self.sole_value(|key| key.strip_prefix(prefix).is_some_and(|id| self.is_complete_for_host(id)))
    }

    fn is_complete_for_host(&self, id: &str) -> bool {
        let field = |name| self.data.get(&format!("{name}_{id}")).map(|value| without_line_end(value));
        let server = field("server").and_then(|server| str::from_utf8(server).ok());
        !id.is_empty()
            && server.is_some_and(|server| host::same(server, self.host))
            && ["username", "password"]
                .into_iter()
                .all(|name| field(name).is_some_and(|value| !value.is_empty()))
    }

    /// Guessing between two passwords could lock the account, so keys that match must agree.
    fn sole_value(&self, matches: impl Fn(&str) -> bool) -> Result<Option<Secret>, SecretError> {
        let values = self.data.iter().map(|(key, value)| (key, without_line_end(value)));
        let mut found = values.filter(|(key, value)| !value.is_empty() && matches(key));
        let Some((key, value)) = found.next() else { return Ok(None) };
        if let Some((other, _)) = found.find(|(_, other)| *other != value) {
            return Err(SecretError::Conflict { one: key.clone(), other: other.clone() });
        }
        let text = str::from_utf8(value).map_err(|_| SecretError::NotText { key: key.clone() })?;
        Ok(Some(Secret::new(text)))
    }
}

/// `echo` and editors add a line end. Any other blank may belong to the password.
fn without_line_end(value: &[u8]) -> &[u8] {
    value.strip_suffix(b"\r\n").or_else(|| value.strip_suffix(b"\n")).unwrap_or(value)
}
