//! What a login is made with.

use crate::vclib::wire::Secret;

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
