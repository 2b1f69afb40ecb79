//! Waits that ask seldom and give up late, because some twenty processes share the machine.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use tokio::time::sleep;

/// Failovers and the pauses between retries add up in a storm. What takes longer than this counts as stuck.
const LIMIT: Duration = Duration::from_secs(300);
const INTERVAL: Duration = Duration::from_millis(200);

pub async fn wait_until<T: Debug>(
    what: &str,
    mut probe: impl AsyncFnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    let started = Instant::now();
    loop {
        let value = probe().await;
        if accept(&value) {
            return value;
        }
        assert!(started.elapsed() < LIMIT, "stuck: waited {LIMIT:?} for {what}; last saw {value:#?}");
        sleep(INTERVAL).await;
    }
}

pub async fn wait_for<T: Debug>(what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
    wait_until(what, probe, Option::is_some).await.unwrap()
}

/// For what makes a fault sharper, but may be prevented by that fault or by another.
pub async fn wait_at_most(limit: Duration, mut is_over: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while started.elapsed() < limit && !is_over().await {
        sleep(INTERVAL).await;
    }
}
