//! Certificate digests, as vSphere prints them.

use std::fmt;
use std::str::FromStr;

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, SHA256, SHA256_OUTPUT_LEN, digest};

/// The SHA-1 or SHA-256 digest of a certificate's DER bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thumbprint(Vec<u8>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidThumbprint {
    #[error("it holds something other than hex digits and colons")]
    NotHex,
    #[error("it has {0} hex digits, which is not the length of either SHA-1 (40) or SHA-256 (64)")]
    Length(usize),
}

impl Thumbprint {
    pub fn sha256_of(certificate: &[u8]) -> Self {
        Self(digest(&SHA256, certificate).as_ref().to_vec())
    }

    /// The certificate's digest by the same algorithm as `self`, so that the two can be compared.
    pub fn alike_of(&self, certificate: &[u8]) -> Self {
        let algorithm = if self.0.len() == SHA1_OUTPUT_LEN { &SHA1_FOR_LEGACY_USE_ONLY } else { &SHA256 };
        Self(digest(algorithm, certificate).as_ref().to_vec())
    }
}

impl FromStr for Thumbprint {
    type Err = InvalidThumbprint;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits: Vec<u8> = text
            .chars()
            .filter(|c| *c != ':' && !c.is_whitespace())
            .map(|c| c.to_digit(16).map(|digit| digit as u8).ok_or(InvalidThumbprint::NotHex))
            .collect::<Result<_, _>>()?;
        if ![SHA1_OUTPUT_LEN * 2, SHA256_OUTPUT_LEN * 2].contains(&digits.len()) {
            return Err(InvalidThumbprint::Length(digits.len()));
        }
        Ok(Self(digits.chunks_exact(2).map(|pair| pair[0] << 4 | pair[1]).collect()))
    }
}

impl fmt::Display for Thumbprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> = self.0.iter().map(|byte| format!("{byte:02X}")).collect();
        f.write_str(&pairs.join(":"))
    }
}
