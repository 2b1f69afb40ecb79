//! Calls the driver as Kubernetes' sidecars do: with a deadline, and again after every failure.

use std::error::Error;
use std::time::{Duration, Instant};

use tonic::{Code, Status};

use super::environment::{Environment, WAIT_LIMIT};
use super::random::Random;
use crate::support::Driver;

const DEADLINE: Duration = Duration::from_secs(15);
/// Ends a call while the driver is still at work on it.
const SHORT_DEADLINE: Duration = Duration::from_millis(120);
const LONGEST_PAUSE: Duration = Duration::from_millis(800);

pub struct Sidecar<'a> {
    pub env: &'a Environment,
    pub random: Random,
}

/// Whether the driver promises with this that it has no work going on.
pub fn is_final(status: &Status) -> bool {
    let is_the_drivers = status.source().is_none();
    is_the_drivers && !matches!(status.code(), Code::Unavailable | Code::Aborted | Code::DeadlineExceeded)
}

impl Sidecar<'_> {
    pub async fn retry<T>(&mut self, what: &str, call: impl AsyncFn(&Driver) -> Result<T, Status>) -> T {
        self.retry_unless(what, call, async |_| false).await.expect("nothing makes it give up")
    }

    /// Returns `None` if `gives_up` says so after a failure.
    pub async fn retry_unless<T>(
        &mut self,
        what: &str,
        call: impl AsyncFn(&Driver) -> Result<T, Status>,
        gives_up: impl AsyncFn(&Status) -> bool,
    ) -> Option<T> {
        let (started, log, mut pause) = (Instant::now(), &self.env.log, Duration::from_millis(100));
        loop {
            let driver = self.env.driver.read().await.clone();
            let deadline = if self.random.chance(10) { SHORT_DEADLINE } else { DEADLINE };
            let answer = tokio::time::timeout(deadline, call(&driver)).await;
            let status = match answer.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer"))) {
                Ok(value) => {
                    log.update("CSI answer", "Ok", |total| total + 1);
                    return Some(value);
                }
                Err(status) => status,
            };
            log.update("CSI answer", format!("{:?}", status.code()), |total| total + 1);
            if status.code() != Code::Aborted {
                log.note(format!("{what}: {:?}: {}", status.code(), status.message()));
            }
            if gives_up(&status).await {
                return None;
            }
            assert!(started.elapsed() < WAIT_LIMIT, "{what} does not succeed: {status:?}");
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
