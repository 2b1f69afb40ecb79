//! Observing and disturbing what clients send.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use super::VCenter;
use crate::relay::{Request, Rule, RuleId};
use crate::route::Route;
use crate::wait::eventually;

impl VCenter {
    /// Every request so far, in order of arrival, whatever became of it.
    pub fn requests(&self) -> Vec<Request> {
        self.relay.requests.lock().unwrap().clone()
    }

    /// The requests with this [`Request::method`].
    pub fn requests_for(&self, method: &str) -> Vec<Request> {
        self.relay
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.method == method)
            .cloned()
            .collect()
    }

    /// The number of requests by method.
    pub fn counts(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for request in self.relay.requests.lock().unwrap().iter() {
            *counts.entry(request.method.clone()).or_default() += 1;
        }
        counts
    }

    /// The number of requests with this method.
    pub fn count(&self, method: &str) -> usize {
        self.counts().remove(method).unwrap_or_default()
    }

    /// The number of all requests.
    pub fn total_requests(&self) -> usize {
        self.relay.requests.lock().unwrap().len()
    }

    /// The size of all answered requests' bodies and of their replies' bodies.
    pub fn total_bytes(&self) -> usize {
        self.relay.body_bytes.load(Ordering::Relaxed)
    }

    /// Waits until at least `count` requests with this method have arrived.
    pub async fn wait_for_requests(&self, method: &str, count: usize) {
        let enough = |counts: &BTreeMap<String, usize>| counts.get(method).is_some_and(|seen| *seen >= count);
        eventually(&format!("{count} {method} requests"), async || self.counts(), enough).await;
    }

    /// Starts the record and the counts afresh.
    pub fn forget_requests(&self) {
        self.relay.requests.lock().unwrap().clear();
        self.relay.body_bytes.store(0, Ordering::Relaxed);
    }

    /// The schema violations so far, which then no longer fail the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.relay.violations.lock().unwrap())
    }

    /// Applies a rule from now on, after those added before it.
    pub fn add_rule(&self, rule: Rule) -> RuleId {
        self.relay.rules.lock().unwrap().add(rule)
    }

    /// Ends a rule, and releases the requests that it holds hanging.
    pub fn remove_rule(&self, id: RuleId) {
        self.relay.rules.lock().unwrap().remove(id);
    }

    /// Ends a rule that [arrives late](crate::Trigger::arrive_late), and waits until vcsim has had its requests.
    pub async fn deliver_late_requests(&self, id: RuleId) {
        let arrived = async || self.relay.late_arrivals.load(Ordering::Relaxed);
        let expected = arrived().await + self.rule_hits(id);
        self.remove_rule(id);
        eventually("the late requests", arrived, |count| *count >= expected).await;
    }

    /// Ends every rule.
    pub fn clear_rules(&self) {
        self.relay.rules.lock().unwrap().clear();
    }

    /// How many requests a rule has matched, which proves that a fault was met.
    pub fn rule_hits(&self, id: RuleId) -> usize {
        self.relay.rules.lock().unwrap().hits(id)
    }

    /// With `false`, `/api` answers 404 as it does before vCenter 7.0 U2.
    pub fn serve_api_routes(&self, serve: bool) {
        self.relay.serves_api_routes.store(serve, Ordering::Relaxed);
    }

    /// Opens a route for one client, which takes its port for this vCenter's.
    pub fn route(&self) -> Route {
        Route::to(self.address())
    }

    /// Resets open connections, so that a pending wait ends and its successor meets the rules.
    pub fn reset_connections(&self) {
        self.server.reset_connections();
    }

    /// Resets open connections and refuses new ones. Sessions survive.
    pub async fn down(&self) {
        self.server.down().await;
    }

    /// Accepts connections again, on the same port.
    pub fn up(&self) {
        self.server.up();
    }
}
