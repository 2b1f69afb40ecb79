//! Clients for the product's CSI services.

use std::path::PathBuf;

use tonic::transport::{Channel, Endpoint};

use crate::eventually;
use crate::scratch::Scratch;

/// The messages and the generated clients.
#[allow(missing_docs)]
pub mod proto {
    tonic::include_proto!("csi.v1");
}

/// A place for a CSI socket, which outlasts the processes that serve on it.
pub struct CsiSocket(Scratch);

impl Default for CsiSocket {
    fn default() -> Self {
        Self(Scratch::new())
    }
}

impl CsiSocket {
    /// Where the socket is.
    pub fn path(&self) -> PathBuf {
        self.0.path().join("csi.sock")
    }

    /// The flag that makes the product serve here.
    pub fn flag(&self) -> String {
        format!("--csi-endpoint=unix://{}", self.path().display())
    }

    /// Waits until someone serves here. Give the result to one of the clients in [`proto`].
    pub async fn connect(&self) -> Channel {
        let endpoint =
            Endpoint::from_shared(format!("unix://{}", self.path().display())).expect("a valid endpoint");
        eventually("the CSI socket", async || endpoint.connect().await, Result::is_ok).await.unwrap()
    }
}
