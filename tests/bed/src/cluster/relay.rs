//! A route to the API server that a test can cut.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use super::{Cluster, write_kubeconfig};
use crate::route::Route;

/// The API server reads its token file once, so the relays' logins are made in advance.
pub const MAX_RELAYS: usize = 8;

pub fn login(relay: usize) -> String {
    format!("relay-{relay}")
}

/// A [`Route`] to the API server, with a login of its own.
pub struct ApiRelay {
    pub(super) login: String,
    kubeconfig: PathBuf,
    route: Route,
}

impl Cluster {
    /// Opens another route to the API server.
    pub fn relay(&self) -> ApiRelay {
        let number = self.relays_started.fetch_add(1, Ordering::Relaxed);
        assert!(number < MAX_RELAYS, "a cluster has at most {MAX_RELAYS} relays");
        let (route, login) = (Route::to(self.port.address()), login(number));
        ApiRelay { kubeconfig: write_kubeconfig(&self.scratch, route.address(), &login), login, route }
    }
}

impl ApiRelay {
    /// The controller's identity, by this route.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }
}

impl Deref for ApiRelay {
    type Target = Route;

    fn deref(&self) -> &Route {
        &self.route
    }
}
