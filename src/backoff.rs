//! Growing pauses between attempts.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

#[derive(Debug)]
pub struct Backoff {
    builder: ExponentialBuilder,
    longest: Duration,
    pauses: ExponentialBackoff,
}

impl Backoff {
    pub fn new(shortest: Duration, longest: Duration) -> Self {
        let builder =
            ExponentialBuilder::new().with_min_delay(shortest).with_max_delay(longest).without_max_times();
        Self { builder, longest, pauses: builder.build() }
    }

    pub fn next_pause(&mut self) -> Duration {
        self.pauses.next().unwrap_or(self.longest)
    }

    pub fn reset(&mut self) {
        self.pauses = self.builder.build();
    }
}
