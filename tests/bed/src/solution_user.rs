//! A certificate and key for logging in, and independent checks of what was signed with them.

use std::path::PathBuf;
use std::process::{Command, Output};

use crate::scratch::Scratch;
use crate::tools::tool;

/// A fresh RSA key and its self-signed certificate, all in PEM.
pub struct SolutionUser {
    /// Goes where the user would.
    pub certificate: String,
    /// The key as `RSA PRIVATE KEY`.
    pub pkcs1_key: String,
    /// The key as `PRIVATE KEY`.
    pub pkcs8_key: String,
    scratch: Scratch,
}

impl SolutionUser {
    /// Has openssl make one.
    pub async fn generate() -> Self {
        let scratch = Scratch::new();
        let openssl = async |arguments| {
            let output = run("openssl".into(), arguments, &scratch).await;
            assert!(
                output.status.success(),
                "openssl {arguments}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            String::from_utf8(output.stdout).expect("PEM is text")
        };
        openssl("req -x509 -newkey rsa:2048 -nodes -subj /CN=solution-user -keyout key.pem -out user.pem")
            .await;
        openssl("rsa -in key.pem -pubout -out public.pem").await;
        Self {
            certificate: openssl("x509 -in user.pem").await,
            pkcs1_key: openssl("rsa -in key.pem -traditional").await,
            pkcs8_key: openssl("pkcs8 -in key.pem -topk8 -nocrypt").await,
            scratch,
        }
    }

    /// Whether xmlsec1 finds the envelope's WS-Security signature valid, and made with this key.
    pub async fn signed_envelope(&self, envelope: &str) -> bool {
        self.scratch.write("envelope.xml", envelope);
        // From 1.3 on, xmlsec1 needs leave to use a key that the message does not name.
        let help = run(tool("xmlsec1"), "--help-verify", &self.scratch).await;
        let lax =
            Some("--lax-key-search").filter(|flag| String::from_utf8_lossy(&help.stdout).contains(flag));
        let arguments = format!(
            "--verify {} --pubkey-pem public.pem --id-attr:Id Timestamp --id-attr:Id Body \
             --node-xpath //*[local-name()='Security']/*[local-name()='Signature'] envelope.xml",
            lax.unwrap_or_default()
        );
        run(tool("xmlsec1"), &arguments, &self.scratch).await.status.success()
    }

    /// Whether openssl finds `signature` to be this key's RSA-SHA256 signature of `message`.
    pub async fn signed_bytes(&self, message: &[u8], signature: &[u8]) -> bool {
        self.scratch.write("message", message);
        self.scratch.write("signature", signature);
        let arguments = "dgst -sha256 -verify public.pem -signature signature message";
        run("openssl".into(), arguments, &self.scratch).await.status.success()
    }
}

async fn run(program: PathBuf, arguments: &str, directory: &Scratch) -> Output {
    let mut command = Command::new(&program);
    command.args(arguments.split_whitespace()).current_dir(directory.path());
    let output = tokio::task::spawn_blocking(move || command.output()).await.expect("the thread ends");
    output.unwrap_or_else(|error| panic!("cannot run {}: {error}; run make tools", program.display()))
}
