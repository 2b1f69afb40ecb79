//! Keeps us from changing volumes while the controller of VMware's CSI driver runs.
//!
//! The Leases are read only when an operation asks, and operations that ask together share one read.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use crate::error::Error;
use crate::k8s::vmware_leases::{self, Sightings};

/// Less than VMware's pods take to start and to win a Lease.
const VERDICT_LIFE: Duration = Duration::from_secs(5);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(300);

pub struct LeaseGuard {
    kube: kube::Client,
    namespace: String,
    latest: Option<Shared<BoxFuture<'static, Reading>>>,
}

#[derive(Clone)]
struct Reading {
    verdict: Result<(), Error>,
    expires: Instant,
    sightings: Sightings,
}

impl LeaseGuard {
    pub fn new(kube: kube::Client, namespace: &str) -> Self {
        Self { kube, namespace: namespace.to_owned(), latest: None }
    }

    pub fn verdict(&mut self) -> impl Future<Output = Result<(), Error>> + use<> {
        let finished = self.latest.as_ref().and_then(Shared::peek);
        let reading = match &self.latest {
            Some(latest) if finished.is_none_or(|reading| Instant::now() < reading.expires) => latest.clone(),
            _ => {
                let sightings = finished.map(|reading| reading.sightings.clone()).unwrap_or_default();
                read(self.kube.clone(), self.namespace.clone(), sightings).boxed().shared()
            }
        };
        self.latest = Some(reading.clone());
        reading.map(|reading| reading.verdict)
    }
}

async fn read(kube: kube::Client, namespace: String, mut sightings: Sightings) -> Reading {
    let (verdict, life) = match vmware_leases::read(&kube, &namespace).await {
        Ok(leases) => match sightings.live(&leases, Instant::now(), Timestamp::now()).first() {
            None => (Ok(()), VERDICT_LIFE),
            Some(lease) => {
                let refusal = format!(
                    "VMware's CSI controller is still running, so no volume is changed: the Lease \
                     {namespace}/{lease}. Scale that controller to 0, and wait for its Leases to lapse"
                );
                (Err(Error::Unknown(refusal)), VERDICT_LIFE)
            }
        },
        // Roles that were written before this guard must keep working.
        Err(error) if error.code() == Some(403) => {
            tracing::warn!(
                "going on without knowing whether VMware's CSI controller runs. Allow list on Leases in {namespace}"
            );
            (Ok(()), PAUSE_AFTER_REFUSAL)
        }
        Err(error) => {
            let doubt =
                format!("cannot tell whether VMware's CSI controller runs: Leases in {namespace}: {error}");
            (Err(Error::Cluster(doubt)), Duration::ZERO)
        }
    };
    Reading { verdict, expires: Instant::now() + life, sightings }
}
