//! The account and its sessions.

use serde::Deserialize;
use serde_json::json;

use super::VCenter;
use crate::route::Route;

/// What clients hold open.
#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Live SOAP sessions.
    pub soap_sessions: usize,
    /// Live sessions under `/api` and `/rest`.
    pub rest_sessions: usize,
    /// Container and list views in live sessions.
    pub views: usize,
}

impl VCenter {
    /// Counts live sessions and views.
    pub async fn usage(&self) -> Usage {
        self.simulator.ask("usage", ()).await
    }

    /// The same for the present client of one route.
    pub async fn usage_of(&self, route: &Route) -> Usage {
        let mut logins = self.relay.logins.lock().unwrap().clone();
        logins.retain(|(client, _)| *client == route.client());
        self.simulator.ask("usage", Vec::from_iter(logins.into_iter().map(|(_, key)| key))).await
    }

    /// Ends every SOAP and REST session. Pending waits get `RequestCanceled`.
    pub async fn end_sessions(&self) {
        self.relay.logins.lock().unwrap().clear();
        self.simulator.tell("end-sessions", ()).await;
        self.relay.sessions_ended.notify_waiters();
    }

    /// Accepts only this password from now on. Live sessions go on.
    pub async fn set_password(&self, password: &str) {
        self.simulator.tell("set-account", json!({ "user": self.user(), "password": password })).await;
    }

    /// A ticket for one `CloneSession`. Until it is used, it counts as a session.
    pub async fn clone_ticket(&self) -> String {
        self.simulator.ask("clone-ticket", ()).await
    }
}
