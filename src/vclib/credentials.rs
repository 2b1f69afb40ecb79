//! What a login is made with.

use secrecy::{ExposeSecret, SecretString};

/// Text that is never printed, and that can be compared to notice a rotation.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into().into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl Eq for Secret {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credentials {
    Password {
        user: Secret,
        password: Secret,
    },
    /// A solution user's PEM certificate and private key, exchanged for a token at the STS.
    Certificate {
        certificate: Secret,
        key: Secret,
    },
    /// A service that hands out tickets to clone its own session. Without a token, the pod's is sent.
    SessionManager {
        url: Secret,
        token: Option<Secret>,
    },
}

impl Credentials {
    /// Configs and Secrets carry a certificate in the user field and its key in the password field.
    pub fn from_pair(user: Secret, password: Secret) -> Self {
        if user.expose().contains("-----BEGIN CERTIFICATE-----") {
            Self::Certificate { certificate: user, key: password }
        } else {
            Self::Password { user, password }
        }
    }
}
