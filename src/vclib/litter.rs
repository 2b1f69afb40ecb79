//! Views and collectors that a login may have left on the server.
//!
//! One whose creation went unanswered has no name by which to destroy it, so the only remedy that covers
//! them all is to end the login.

use tokio::sync::watch;

use super::request::Xml;
use super::{Client, Error, MoRef, Result};

/// A new login makes the watch read everything again, which is too dear for each of them.
const MOST_TOLERATED: usize = 3;

/// How many there may be. Clones share the count.
#[derive(Clone, Default)]
pub(super) struct Litter(watch::Sender<usize>);

impl Litter {
    /// A fault is not counted: it is an answer, and a new login would get the same one.
    fn note(&self, error: &Error) {
        if !matches!(error, Error::Fault(_)) {
            self.0.send_modify(|count| *count += 1);
        }
    }
}

impl Client {
    /// Creates a view or a collector, which lasts until it is discarded or the login ends.
    pub(super) async fn create(&self, method: &'static str, manager: &str, arguments: Xml) -> Result<MoRef> {
        let created = self.call_manager(method, manager, arguments).await;
        let created = created.and_then(|reply| MoRef::read_child(&reply, "returnval"));
        created.inspect_err(|error| {
            if !matches!(error, Error::Unreachable(_)) {
                self.litter.note(error);
            }
        })
    }

    pub(super) async fn discard(&self, method: &'static str, object: &MoRef) {
        if let Err(error) = self.call(method, object, Xml::new()).await {
            tracing::debug!(%object, %error, "{method} failed");
            self.litter.note(&error);
        }
    }

    /// Gives `true` once the login should be replaced, and `false` if it is dropped before that.
    pub fn becomes_littered(&self) -> impl Future<Output = bool> + use<> {
        let mut count = self.litter.0.subscribe();
        async move { count.wait_for(|count| *count > MOST_TOLERATED).await.is_ok() }
    }
}
