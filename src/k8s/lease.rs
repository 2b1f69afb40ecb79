//! One replica's reads and writes of the Lease, in the form that client-go gives it.
//!
//! Every write names the version that it replaces, so of two replicas that race only one wins.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{PostParams, WatchEvent, WatchParams};
use tokio::time::{Instant, sleep, timeout};

use super::{ApiError, with_deadline};

const FORBIDDEN: u16 = 403;
const SHORTEST_REQUEST_DEADLINE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct LeaseOptions {
    pub namespace: String,
    pub name: String,
    pub duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

pub struct LeaseLock {
    api: Api<Lease>,
    pub options: LeaseOptions,
    pub identity: String,
}

/// The Lease as this replica last wrote it.
pub struct Held {
    pub lease: Lease,
    /// Taken before the write was sent, so no standby can have seen the write earlier.
    pub since: Instant,
}

impl LeaseLock {
    pub fn new(kube: kube::Client, options: LeaseOptions) -> Self {
        Self { api: Api::namespaced(kube, &options.namespace), options, identity: process_identity() }
    }

    pub fn is_ours(&self, lease: &Lease) -> bool {
        holder(lease) == Some(&self.identity)
    }

    pub async fn read(&self) -> Result<Option<Lease>, ApiError> {
        self.send(self.api.get_opt(&self.options.name)).await
    }

    /// Names this replica as the holder, if the Lease is still as `current` shows it.
    pub async fn claim(&self, current: Option<Lease>) -> Result<Held, ApiError> {
        let (since, params, name) = (Instant::now(), PostParams::default(), &self.options.name);
        let spec = Some(self.spec_after(current.as_ref()));
        let lease = match current {
            Some(Lease { metadata, .. }) => {
                self.send(self.api.replace(name, &params, &Lease { metadata, spec })).await?
            }
            None => {
                let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
                self.send(self.api.create(&params, &Lease { metadata, spec })).await?
            }
        };
        Ok(Held { lease, since })
    }

    /// Ends when a watch shows that the holder has given the Lease up. It never ends under a role that forbids that.
    pub async fn released(&self) {
        let only = WatchParams::default().fields(&format!("metadata.name={}", self.options.name));
        loop {
            match self.api.watch(&only, "0").await {
                Ok(events) => {
                    let mut events = pin!(events);
                    while let Some(Ok(event)) = events.next().await {
                        match event {
                            WatchEvent::Added(lease) | WatchEvent::Modified(lease)
                                if holder(&lease).is_none() =>
                            {
                                return;
                            }
                            WatchEvent::Error(status) if status.code == FORBIDDEN => return pending().await,
                            _ => {}
                        }
                    }
                }
                Err(kube::Error::Api(status)) if status.code == FORBIDDEN => return pending().await,
                Err(_) => {}
            }
            sleep(self.options.duration).await;
        }
    }

    /// Returns whether the Lease was this replica's to give up.
    pub async fn vacate(&self) -> Result<bool, ApiError> {
        let Some(mut lease) = self.read().await?.filter(|lease| self.is_ours(lease)) else {
            return Ok(false);
        };
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(String::new()),
            lease_duration_seconds: Some(1),
            ..self.spec_after(Some(&lease))
        });
        self.send(self.api.replace(&self.options.name, &PostParams::default(), &lease)).await.map(|_| true)
    }

    fn spec_after(&self, current: Option<&Lease>) -> LeaseSpec {
        let now = Some(MicroTime(Timestamp::now()));
        let old = current.and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let transitions = old.lease_transitions.unwrap_or(0);
        let (acquire_time, transitions) = match current {
            None => (now.clone(), 0),
            Some(lease) if self.is_ours(lease) => (old.acquire_time.clone(), transitions),
            Some(_) => (now.clone(), transitions.saturating_add(1)),
        };
        LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            // Rounding down could let a standby start before the renew deadline.
            lease_duration_seconds: Some(self.options.duration.as_secs_f64().ceil() as i32),
            acquire_time,
            renew_time: now,
            lease_transitions: Some(transitions),
            ..old
        }
    }

    /// A request that hangs leaves time for another, on a new connection.
    async fn send<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        let deadline = (self.options.renew_deadline / 2).max(SHORTEST_REQUEST_DEADLINE);
        let late = |_| ApiError::Unreachable(format!("the API server gave no reply within {deadline:?}"));
        timeout(deadline, with_deadline(request)).await.map_err(late)?
    }
}

/// The pod's name, and an id that is new at each call.
pub fn process_identity() -> String {
    let host = nix::unistd::gethostname().unwrap_or_default();
    format!("{}_{}", host.to_string_lossy(), uuid::Uuid::new_v4())
}

pub fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref().filter(|holder| !holder.is_empty())
}

/// What a standby has seen of the Lease. The times in it come from another machine's clock, so only their
/// changing counts.
#[derive(Default)]
pub struct LeaseObserver {
    seen: Option<LeaseSpec>,
    taken_until: Option<Instant>,
}

impl LeaseObserver {
    pub fn finds_free(&mut self, lease: Option<&Lease>, now: Instant) -> bool {
        let spec = lease.and_then(|lease| lease.spec.clone());
        if spec != self.seen {
            // Deleting the Lease does not stop its holder, who therefore gets one more term.
            let promise = if lease.is_some() { &spec } else { &self.seen };
            self.taken_until = promise.as_ref().and_then(term).map(|term| now + term);
            self.seen = spec;
        }
        self.taken_until.is_none_or(|until| now >= until)
    }
}

fn term(spec: &LeaseSpec) -> Option<Duration> {
    spec.holder_identity.as_ref().filter(|holder| !holder.is_empty())?;
    Some(Duration::from_secs(spec.lease_duration_seconds?.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lease(holder: &str, renewed_at: i64) -> Option<Lease> {
        let spec = LeaseSpec {
            holder_identity: Some(holder.into()),
            lease_duration_seconds: Some(15),
            renew_time: Some(MicroTime(Timestamp::from_second(renewed_at).unwrap())),
            ..LeaseSpec::default()
        };
        Some(Lease { spec: Some(spec), ..Lease::default() })
    }

    fn verdicts<const N: usize>(reads: [(u64, Option<Lease>); N]) -> [bool; N] {
        let (mut observer, start) = (LeaseObserver::default(), Instant::now());
        reads.map(|(second, lease)| observer.finds_free(lease.as_ref(), start + Duration::from_secs(second)))
    }

    #[test]
    fn a_term_runs_from_the_last_change_seen_whatever_the_holders_clock_says() {
        let reads = [(0, lease("a", 0)), (14, lease("a", 1)), (28, lease("a", 1)), (29, lease("a", 1))];
        assert_eq!(verdicts(reads), [false, false, false, true]);
    }

    #[test]
    fn a_lease_that_was_released_or_never_seen_is_free_at_once() {
        assert_eq!(verdicts([(0, None), (1, lease("a", 0)), (2, lease("", 0))]), [true, false, true]);
    }

    #[test]
    fn a_deleted_lease_stays_taken_for_one_more_term() {
        let reads = [(0, lease("a", 0)), (10, None), (24, None), (25, None)];
        assert_eq!(verdicts(reads), [false, false, false, true]);
    }
}
