//! A service outside vCenter that shares its own session by handing out clone tickets.
//!
//! Its URL comes from a Secret and may hold one, so no error shows any part of it.

use std::path::Path;
use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;
use tokio::time::timeout;

use crate::vclib::wire::{Error, Reply, Result, Secret, Trust, classify, fetch, http_client};

const POD_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const DEADLINE: Duration = Duration::from_secs(5);
const MAX_REPLY_MIB: usize = 1;

/// A ticket for one `CloneSession`.
pub async fn clone_ticket(url: &Secret, token: Option<&Secret>) -> Result<Secret> {
    let url = Url::parse(url.expose()).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    let url = url.ok_or_else(|| failure("has no usable URL; it must start with https://"))?;
    let token = match token {
        Some(token) => token.clone(),
        None => read_token(Path::new(POD_TOKEN)).await?,
    };
    // vCenter's CA file, thumbprint and proxy say nothing about this server.
    let http = http_client(&Trust::default())?.no_proxy().build().map_err(classify)?;
    let reply = timeout(DEADLINE, fetch(http.get(url).bearer_auth(token.expose()), MAX_REPLY_MIB)).await;
    ticket_in(&reply.unwrap_or(Err(Error::TimedOut(DEADLINE))).map_err(explain)?)
}

/// The kubelet replaces the file before the token expires, so it is read for each login.
async fn read_token(path: &Path) -> Result<Secret> {
    let text = tokio::fs::read_to_string(path).await.map_err(|error| {
        failure(format!(
            "needs a token, and {} cannot be read ({error}); mount the service account's token, \
             or add the key `<server>.vc-session-manager-token`",
            path.display()
        ))
    })?;
    Ok(Secret::new(text.trim()))
}

fn ticket_in(reply: &Reply) -> Result<Secret> {
    #[derive(Deserialize)]
    struct Grant {
        token: String,
    }
    match reply.status {
        200 => match serde_json::from_slice(&reply.body) {
            Ok(Grant { token }) if !token.is_empty() => Ok(Secret::new(token)),
            _ => Err(failure("did not answer with JSON that holds a `token`; check its URL")),
        },
        status @ (401 | 403) => Err(failure(format!("refused the token with HTTP {status}; correct it"))),
        status @ 300..=399 => {
            Err(failure(format!("redirects with HTTP {status}, which is not followed; give the final URL")))
        }
        status => Err(failure(format!("answered HTTP {status}"))),
    }
}

fn explain(error: Error) -> Error {
    match error {
        // The verifier's verdict may name the host, and its remedies are those for vCenter.
        Error::Tls(_) => failure("fails the TLS handshake; its certificate must chain to the system's roots"),
        Error::Unreachable(cause) => failure(format!("cannot be reached: {cause}; check its URL")),
        other => failure(format!("failed: {other}")),
    }
}

fn failure(what: impl AsRef<str>) -> Error {
    Error::Credentials(format!("the session manager {}", what.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_pods_token_is_read_afresh_and_a_missing_one_names_the_key_to_add() {
        let mount = tempfile::tempdir().unwrap();
        let path = mount.path().join("token");
        assert!(read_token(&path).await.unwrap_err().to_string().contains("vc-session-manager-token"));
        for token in ["first", "second"] {
            std::fs::write(&path, format!("{token}\n")).unwrap();
            assert_eq!(read_token(&path).await, Ok(Secret::new(token)));
        }
    }

    #[tokio::test]
    async fn a_url_that_is_not_http_is_refused_and_not_shown() {
        for url in ["moss", "file:///moss", "moss:8443/session"] {
            let error =
                clone_ticket(&Secret::new(url), Some(&Secret::new("t"))).await.unwrap_err().to_string();
            assert!(error.contains("no usable URL") && !error.contains("moss"), "{error}");
        }
    }

    #[test]
    fn a_reply_without_a_ticket_is_refused_and_not_quoted() {
        for body in [r#"{"token":""}"#, r#"{"ticket":"moss"}"#, r#""moss""#, "<html>moss"] {
            let reply = Reply { status: 200, headers: Default::default(), body: body.into() };
            let error = ticket_in(&reply).unwrap_err().to_string();
            assert!(error.contains("holds a `token`") && !error.contains("moss"), "{error}");
        }
    }
}
