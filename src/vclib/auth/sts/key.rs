//! A solution user's certificate and RSA key.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::vclib::wire::{Error, Result, Secret};

#[derive(Debug)]
pub struct SigningKey {
    certificate: CertificateDer<'static>,
    pair: RsaKeyPair,
}

impl SigningKey {
    pub fn from_pem(certificate: &Secret, key: &Secret) -> Result<Self> {
        let certificate = CertificateDer::from_pem_slice(certificate.expose().as_bytes())
            .map_err(|_| unusable("the user is not a whole PEM certificate; check its line ends"))?;
        let pair = match PrivateKeyDer::from_pem_slice(key.expose().as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let pair = pair.ok_or_else(|| {
            unusable("the password must be the certificate's RSA key: PEM, unencrypted, of 2048, 3072 or 4096 bits")
        })?;
        let fields = Certificate::from_der(&certificate).map_err(|_| {
            unusable("the user's PEM block is not a valid X.509 certificate; export it again")
        })?;
        let public_key = &fields.tbs_certificate().subject_public_key_info().subject_public_key;
        if public_key.raw_bytes() != pair.public().as_ref() {
            return Err(unusable("the key belongs to another certificate; replace both together"));
        }
        Ok(Self { certificate, pair })
    }

    pub fn certificate_base64(&self) -> String {
        BASE64_STANDARD.encode(&self.certificate)
    }

    /// An RSA-SHA256 signature, in base64.
    pub fn sign(&self, message: &[u8]) -> Result<String> {
        let mut signature = vec![0; self.pair.public().modulus_len()];
        self.pair
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature)
            .map_err(|_| unusable("the key cannot sign; replace it"))?;
        Ok(BASE64_STANDARD.encode(signature))
    }
}

fn unusable(why: &str) -> Error {
    Error::Credentials(format!("cannot log in by certificate: {why}"))
}

#[cfg(test)]
mod tests {
    use testbed::SolutionUser;

    use super::*;

    fn load(certificate: &str, key: &str) -> Result<SigningKey> {
        SigningKey::from_pem(&Secret::new(certificate), &Secret::new(key))
    }

    #[tokio::test]
    async fn both_key_formats_make_signatures_that_openssl_accepts() {
        let user = SolutionUser::generate().await;
        for key in [&user.pkcs1_key, &user.pkcs8_key] {
            let signature = load(&user.certificate, key).unwrap().sign(b"moss").unwrap();
            let signature = BASE64_STANDARD.decode(signature).unwrap();
            assert!(user.signed_bytes(b"moss", &signature).await);
            assert!(!user.signed_bytes(b"mess", &signature).await);
        }
    }

    #[tokio::test]
    async fn an_unusable_pair_is_explained() {
        let (user, other) = tokio::join!(SolutionUser::generate(), SolutionUser::generate());
        let elliptic_key = rcgen::KeyPair::generate().unwrap().serialize_pem();
        let no_certificate = "-----BEGIN CERTIFICATE-----\nbW9zcw==\n-----END CERTIFICATE-----\n";
        for (certificate, key, remedy) in [
            (&user.certificate[..200], user.pkcs8_key.as_str(), "not a whole PEM certificate"),
            (no_certificate, &user.pkcs8_key, "not a valid X.509 certificate"),
            (&user.certificate, "a password", "RSA key"),
            (&user.certificate, &elliptic_key, "RSA key"),
            (&user.certificate, &other.pkcs8_key, "another certificate"),
        ] {
            assert!(load(certificate, key).unwrap_err().to_string().contains(remedy), "{remedy}");
        }
    }
}
