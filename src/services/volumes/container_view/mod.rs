//! Keeps vCenter's Container Volumes view current: each CNS volume's PersistentVolumes, claims and pods.
//!
//! It takes no volume's lock and no operation waits for it, so a failure here never blocks a volume. It never
//! unregisters or deletes anything in vCenter, because another cluster may have the same id.

mod calls;
mod passes;
mod stale_records;

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use self::passes::{Passes, Scope};
use super::storage::Storage;
use crate::backoff::Backoff;
use crate::k8s;
use crate::volume::usage::Usage;

/// A claim, its PersistentVolume and its pod change in quick succession, and so do the pods of a rollout.
const GATHERING_TIME: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

impl Storage {
    /// Everything runs inside this future, so dropping it stops the watches and all changes at once.
    pub async fn keep_container_view(
        &self,
        kube: &kube::Client,
        driver: &str,
        interval: Duration,
    ) -> Infallible {
        let (report, usage) = watch::channel(Usage::default());
        tokio::select! {
            never = k8s::usage::follow(kube, &report) => never,
            never = repeat(Passes::new(self, kube, driver), usage, interval) => never,
        }
    }
}

async fn repeat(mut passes: Passes<'_>, mut usage: watch::Receiver<Usage>, interval: Duration) -> Infallible {
    _ = usage.wait_for(|usage| usage.known_kinds().is_some()).await;
    let (mut full_at, mut retry_at) = (Instant::now(), None::<Instant>);
    let (mut backoff, mut owes_full) = (Backoff::new(SHORTEST_PAUSE, LONGEST_PAUSE), false);
    loop {
        let now = Instant::now();
        let (is_scheduled, is_retry) = (now >= full_at, retry_at.is_some_and(|at| now >= at));
        let scope = match (is_scheduled, is_retry) {
            (true, _) => Scope::All,
            (false, true) if owes_full => Scope::All,
            (false, true) => Scope::ChangedAndFailed,
            (false, false) => Scope::Changed,
        };
        if is_scheduled {
            full_at = now + interval;
        }
        let outcome = passes.run(&mut usage, scope, is_scheduled).await;
        if scope == Scope::All {
            owes_full = !passes.has_seen_all;
        }
        match outcome {
            // A fault is told when it begins, and again with each scheduled pass.
            Err(why) if retry_at.is_none() || scope != Scope::Changed => {
                if retry_at.is_none() || is_scheduled {
                    tracing::warn!(
                        "vCenter's Container Volumes view is out of date, which stops no volume: {why}"
                    );
                }
                retry_at = Some(Instant::now() + backoff.next_pause());
            }
            Ok(()) if retry_at.is_some() && scope != Scope::Changed => {
                tracing::info!("vCenter's Container Volumes view is up to date again");
                retry_at = None;
                backoff.reset();
            }
            Ok(()) | Err(_) => {}
        }
        tokio::select! {
            () = sleep_until(retry_at.map_or(full_at, |at| at.min(full_at))) => {}
            Ok(()) = usage.changed() => sleep(GATHERING_TIME).await,
        }
    }
}
