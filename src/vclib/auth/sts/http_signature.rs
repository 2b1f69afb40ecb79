//! The `SIGN` scheme, in which the REST API takes a token and a signature over the request.

use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use ring::digest::{SHA256, digest};
use uuid::Uuid;

use super::assertion::Assertion;
use super::key::SigningKey;
use crate::vclib::wire::{Endpoint, Error, Result, Secret};

/// For a POST without a body, whose `Host` header must be `endpoint` with its port.
pub fn authorization(
    key: &SigningKey,
    assertion: &Assertion,
    endpoint: &Endpoint,
    path: &str,
) -> Result<Secret> {
    let token = gzip(assertion.markup.expose())
        .map_err(|error| Error::Credentials(format!("cannot compress the token: {error}")))?;
    let (nonce, body_hash) = (nonce(), digest(&SHA256, b""));
    let signature = key.sign(&signed_lines(&nonce, endpoint, path, body_hash.as_ref()))?;
    Ok(Secret::new(format!(
        "SIGN token=\"{}\", signature_alg=\"RSA-SHA256\", signature=\"{signature}\", nonce=\"{nonce}\", bodyhash=\"{}\"",
        BASE64_STANDARD.encode(token),
        BASE64_STANDARD.encode(body_hash)
    )))
}

/// The body's hash is signed as raw bytes, although the header carries it in base64.
fn signed_lines(nonce: &str, Endpoint { host, port }: &Endpoint, path: &str, body_hash: &[u8]) -> Vec<u8> {
    let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
    [format!("{nonce}\nPOST\n{path}\n{host}\n{port}\n").as_bytes(), body_hash, b"\n"].concat()
}

/// The time in milliseconds, and a random number that fits a signed 64-bit integer.
fn nonce() -> String {
    let (random, _) = Uuid::new_v4().as_u64_pair();
    format!("{}:{}", UNIX_EPOCH.elapsed().unwrap_or_default().as_millis(), random >> 1)
}

fn gzip(text: &str) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ipv6_host_is_signed_in_brackets() {
        let endpoint = Endpoint { host: "2001:db8::7".into(), port: 443 };
        let lines = signed_lines("1:2", &endpoint, "/api/session", b"\xFF");
        assert_eq!(lines, b"1:2\nPOST\n/api/session\n[2001:db8::7]\n443\n\xFF\n");
    }
}
