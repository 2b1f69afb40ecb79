//! Runs work only while this replica holds the Lease.
//!
//! The leader stops `renew_deadline` after it *sent* its last good renewal. A standby starts `duration`
//! after it *saw* that renewal, which is later. Each uses only its own monotonic clock.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Resource;
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::events::Recorder;
use super::lease::{Held, LeaseLock, LeaseObserver, LeaseOptions, holder};
use super::{ApiError, RateLimit};
use crate::metrics::Metrics;
use crate::node::notice::Notice;

const RELEASE_DEADLINE: Duration = Duration::from_secs(5);
const RELEASE_RETRIES: usize = 4;
const RELEASE_PAUSE: Duration = Duration::from_millis(100);
const CONFLICT: Option<u16> = Some(409);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum LeaseLost {
    #[error("lost the Lease: it was not renewed within --leader-elect-renew-deadline")]
    NotRenewed,
    #[error("lost the Lease: it no longer names this replica")]
    Taken,
}

pub struct Election {
    kube: kube::Client,
    lock: LeaseLock,
    metrics: Arc<Metrics>,
    is_leader: Gauge,
    is_side_work: bool,
}

impl Election {
    pub fn new(kube: kube::Client, options: LeaseOptions, metrics: Arc<Metrics>) -> Self {
        let is_leader = metrics.is_leader.get_or_create(&[("name", options.name.clone())]).clone();
        Self { lock: LeaseLock::new(kube.clone(), options), kube, metrics, is_leader, is_side_work: false }
    }

    /// For a Lease that does not make its holder the leader, and so stays out of that metric.
    pub fn for_side_work(kube: kube::Client, options: LeaseOptions, metrics: Arc<Metrics>) -> Self {
        Self {
            lock: LeaseLock::new(kube.clone(), options),
            kube,
            metrics,
            is_leader: Gauge::default(),
            is_side_work: true,
        }
    }

    /// Waits for the Lease, then polls `work` until it ends or the Lease is lost. `work` must spawn nothing
    /// that writes.
    pub async fn lead<T>(&self, work: impl Future<Output = T>) -> Result<T, LeaseLost> {
        let held = self.acquire().await;
        tracing::info!(identity = self.lock.identity, lease = self.lock.options.name, "became the leader");
        self.is_leader.set(1);
        let announcing = self.announce(&held.lease);
        let deadline = Cell::new(held.since + self.lock.options.renew_deadline);
        let leading = async {
            tokio::select! {
                biased;
                lost = self.keep(held, &deadline) => Err(lost),
                (ended, ()) = async { tokio::join!(work, announcing) } => Ok(ended),
            }
        };
        let ended = until(&deadline, leading).await.unwrap_or(Err(LeaseLost::NotRenewed));
        self.is_leader.set(0);
        ended
    }

    /// Lets a standby start at once. Call it only after dropping the future of [`Election::lead`].
    pub async fn release(&self) {
        self.is_leader.set(0);
        let vacating = async {
            // What was dropped on its way can spoil an attempt: a renewal may yet land and conflict, and a
            // pooled connection may be closing.
            for _ in 0..RELEASE_RETRIES {
                if let Ok(was_ours) = self.lock.vacate().await {
                    return Ok(was_ours);
                }
                sleep(RELEASE_PAUSE).await;
            }
            self.lock.vacate().await
        };
        match timeout(RELEASE_DEADLINE, vacating).await {
            Ok(Ok(true)) => tracing::info!("released the Lease"),
            Ok(Ok(false)) => {}
            Ok(Err(error)) => tracing::warn!("cannot release the Lease, so it must run out: {error}"),
            Err(_) => tracing::warn!("cannot release the Lease in time, so it must run out"),
        }
    }

    async fn acquire(&self) -> Held {
        let LeaseOptions { namespace, name, retry_period, .. } = &self.lock.options;
        let (mut observer, mut leader, mut last_fault) = (LeaseObserver::default(), None, None);
        let mut released = pin!(self.lock.released());
        loop {
            let attempt = async {
                let lease = self.lock.read().await?;
                // It is ours already if the reply to an earlier claim was lost.
                let is_ours = lease.as_ref().is_some_and(|lease| self.lock.is_ours(lease));
                if observer.finds_free(lease.as_ref(), Instant::now()) || is_ours {
                    return self.lock.claim(lease).await.map(Some);
                }
                let holder = lease.as_ref().and_then(holder);
                if holder != leader.as_ref() {
                    tracing::info!(leader = holder, "standing by for the Lease {namespace}/{name}");
                    leader = holder.cloned();
                }
                Ok(None)
            };
            match attempt.await {
                Ok(Some(held)) => return held,
                Err(error) if ApiError::code(&error) != CONFLICT => {
                    // A missing right would otherwise fill the log, at every attempt.
                    if last_fault.replace(error.to_string()) != last_fault {
                        tracing::warn!("cannot take the Lease {namespace}/{name}: {error}");
                    }
                }
                Ok(None) | Err(_) => last_fault = None,
            }
            // Only the next read decides. The watch spares the wait for it after a clean stop.
            let is_awaited = leader.is_some() && !self.is_side_work;
            tokio::select! {
                () = sleep(*retry_period) => {}
                () = &mut released, if is_awaited => {
                    released.set(self.lock.released());
                    leader = None;
                }
            }
        }
    }

    async fn keep(&self, mut held: Held, deadline: &Cell<Instant>) -> LeaseLost {
        loop {
            sleep(self.lock.options.retry_period).await;
            match self.renew(&held).await {
                Ok(Some(renewed)) => held = renewed,
                Ok(None) => return LeaseLost::Taken,
                Err(error) => tracing::warn!("cannot renew the Lease: {error}"),
            }
            deadline.set(held.since + self.lock.options.renew_deadline);
        }
    }

    /// `None` if the Lease has stopped being ours.
    async fn renew(&self, held: &Held) -> Result<Option<Held>, ApiError> {
        match self.lock.claim(Some(held.lease.clone())).await {
            Err(ApiError::Refused(status)) if matches!(status.code, 404 | 409) => {
                match self.lock.read().await? {
                    Some(lease) if !self.lock.is_ours(&lease) => Ok(None),
                    current => self.lock.claim(current).await.map(Some),
                }
            }
            renewed => renewed.map(Some),
        }
    }

    fn announce(&self, lease: &Lease) -> impl Future<Output = ()> + use<> {
        let (recorder, recording) =
            Recorder::new(self.kube.clone(), RateLimit::default(), self.metrics.clone());
        let notice = Notice::normal("LeaderElection", format!("{} became leader", self.lock.identity));
        recorder.record(lease.object_ref(&()), "cloud-controller-manager", notice);
        recording
    }
}

/// Like `timeout_at`, but reads the clock before each poll. A process that was frozen wakes with its timers
/// yet to fire, and must not take one more step.
async fn until<T>(deadline: &Cell<Instant>, work: impl Future<Output = T>) -> Option<T> {
    let (mut work, mut alarm) = (pin!(work), pin!(sleep_until(deadline.get())));
    poll_fn(|context| {
        if Instant::now() >= deadline.get() {
            return Poll::Ready(None);
        }
        if let Poll::Ready(ended) = work.as_mut().poll(context) {
            return Poll::Ready(Some(ended));
        }
        if alarm.deadline() != deadline.get() {
            alarm.as_mut().reset(deadline.get());
        }
        alarm.as_mut().poll(context).map(|()| None)
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use kube::client::Body;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test]
    async fn work_that_is_ready_is_not_polled_after_the_deadline() {
        assert_eq!(until(&Cell::new(Instant::now()), ready("written")).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn work_is_dropped_at_the_deadline_as_last_extended() {
        let start = Instant::now();
        let deadline = Cell::new(start + 2 * SECOND);
        let work = async {
            sleep(SECOND).await;
            deadline.set(start + 5 * SECOND);
            pending::<()>().await;
        };
        assert_eq!((until(&deadline, work).await, start.elapsed()), (None, 5 * SECOND));
    }

    #[tokio::test(start_paused = true)]
    async fn a_release_outlasts_a_closed_connection_and_a_conflict() {
        let ours = r#"{"metadata": {}, "spec": {"holderIdentity": "us"}}"#;
        let conflict = r#"{"status": "Failure", "code": 409}"#;
        let mut script =
            [None, Some((200, ours)), Some((409, conflict)), Some((200, ours)), Some((200, ours))]
                .into_iter();
        let (record, methods) = std::sync::mpsc::channel();
        let api = tower::service_fn(move |request: hyper::Request<Body>| {
            record.send(request.method().to_string()).unwrap();
            ready(script.next().flatten().ok_or("connection closed").map(|(status, body)| {
                hyper::Response::builder().status(status).body(Body::from(Vec::from(body))).unwrap()
            }))
        });
        let options = LeaseOptions {
            namespace: "a".into(),
            name: "b".into(),
            duration: 15 * SECOND,
            renew_deadline: 10 * SECOND,
            retry_period: 2 * SECOND,
        };
        let mut election = Election::new(kube::Client::new(api, "a"), options, Metrics::new());
        election.lock.identity = "us".into();
        election.release().await;
        assert_eq!(Vec::from_iter(methods.try_iter()), ["GET", "GET", "PUT", "GET", "PUT"]);
    }
}
