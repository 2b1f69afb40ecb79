//! The limit that `--kube-api-qps` puts on writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// Spaces requests evenly after a first burst. The default lets everything through.
#[derive(Clone, Debug, Default)]
pub struct RateLimit(Option<Arc<Schedule>>);

#[derive(Debug)]
struct Schedule {
    epoch: Instant,
    interval: Duration,
    burst: u32,
    /// Nanoseconds from the epoch to when every request so far would have gone at the steady rate.
    booked_until: AtomicU64,
}

impl RateLimit {
    /// A rate that is not positive means no limit, as it does to client-go.
    pub fn new(per_second: f64, burst: u32) -> Self {
        let interval =
            Duration::try_from_secs_f64(1.0 / per_second).ok().map(|it| it.min(Duration::from_secs(3600)));
        let schedule = |interval| Schedule {
            epoch: Instant::now(),
            interval,
            burst: burst.max(1),
            booked_until: 0.into(),
        };
        Self(interval.map(schedule).map(Arc::new))
    }

    pub async fn admit(&self) {
        let Some(schedule) = &self.0 else { return };
        let (now, interval) =
            (schedule.epoch.elapsed().as_nanos() as u64, schedule.interval.as_nanos() as u64);
        let book = |until: u64| until.max(now).saturating_add(interval);
        let until = book(schedule.booked_until.update(Ordering::Relaxed, Ordering::Relaxed, book));
        let turn =
            Duration::from_nanos(until).saturating_sub(schedule.interval.saturating_mul(schedule.burst));
        sleep_until(schedule.epoch + turn).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn time_for(limit: RateLimit, requests: usize) -> Duration {
        let start = Instant::now();
        futures::future::join_all((0..requests).map(|_| limit.admit())).await;
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn the_burst_is_free_and_the_rest_follow_at_the_rate() {
        assert_eq!(time_for(RateLimit::new(20.0, 30), 30).await, Duration::ZERO);
        assert_eq!(time_for(RateLimit::new(20.0, 30), 70).await, Duration::from_secs(2));
    }

    #[tokio::test(start_paused = true)]
    async fn without_a_positive_rate_nothing_waits() {
        for limit in [RateLimit::default(), RateLimit::new(-1.0, 1), RateLimit::new(0.0, 1)] {
            assert_eq!(time_for(limit, 1000).await, Duration::ZERO);
        }
    }
}
