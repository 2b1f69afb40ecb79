//! Waiting for conditions instead of for time.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// Generous, because it only decides how long a failing test takes.
const DEADLINE: Duration = Duration::from_secs(60);
const PROBE_INTERVAL: Duration = Duration::from_millis(25);

/// Probes until `accept` is content and returns that value. After a minute it fails, showing the last.
pub async fn eventually<T: Debug>(
    what: &str,
    probe: impl AsyncFnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    eventually_within(DEADLINE, what, probe, accept).await
}

/// [`eventually`] with a deadline of the caller's.
pub async fn eventually_within<T: Debug>(
    deadline: Duration,
    what: &str,
    mut probe: impl AsyncFnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    let mut last_seen = None;
    let probing = async {
        loop {
            let value = probe().await;
            if accept(&value) {
                return value;
            }
            last_seen = Some(value);
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    };
    match (tokio::time::timeout(deadline, probing).await, last_seen) {
        (Ok(value), _) => value,
        (Err(_), Some(value)) => panic!("waited {deadline:?} for {what}; last saw {value:#?}"),
        (Err(_), None) => panic!("waited {deadline:?} for {what}; the probe never returned"),
    }
}

/// Fails as soon as `accept` refuses a value within `period`. For claims that something does not happen.
pub async fn consistently<T: Debug>(
    period: Duration,
    what: &str,
    mut probe: impl AsyncFnMut() -> T,
    accept: impl Fn(&T) -> bool,
) {
    let start = Instant::now();
    loop {
        let elapsed = start.elapsed();
        let value = probe().await;
        assert!(accept(&value), "expected {what} for {period:?}, but after {elapsed:?} saw {value:#?}");
        if elapsed >= period {
            return;
        }
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    #[should_panic(expected = "for an even number; last saw 7")]
    async fn a_missed_deadline_shows_the_last_value() {
        eventually_within(Duration::from_millis(50), "an even number", async || 7, |n| n % 2 == 0).await;
    }

    #[tokio::test]
    #[should_panic(expected = "saw 3")]
    async fn a_broken_invariant_shows_the_value_that_broke_it() {
        let mut counter = 0..;
        consistently(DEADLINE, "a small number", async || counter.next().unwrap(), |n| *n < 3).await;
    }
}
