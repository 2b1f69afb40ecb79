//! The simulation's choices. They come from the thread's generator, which a run seeds, and which also gives the
//! jitter in the product's retries.

use std::ops::RangeInclusive;
use std::time::Duration;

pub fn chance(percent: u32) -> bool {
    fastrand::u32(..100) < percent
}

pub fn pick<T>(choices: impl IntoIterator<Item = T>) -> Option<T> {
    fastrand::choice(Vec::from_iter(choices))
}

pub fn one_of<T: Copy>(choices: &[T]) -> T {
    choices[fastrand::usize(..choices.len())]
}

/// Each order of magnitude is equally likely, since races hide at all of them.
pub fn millis(range: RangeInclusive<u64>) -> Duration {
    let mut most = *range.end();
    let halvings = (most / range.start()).ilog2();
    most >>= fastrand::u32(..halvings.max(1));
    Duration::from_millis(fastrand::u64((most / 2).max(*range.start())..=most))
}

pub async fn pause(range: RangeInclusive<u64>) {
    tokio::time::sleep(millis(range)).await;
}

pub fn uuid() -> uuid::Uuid {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid()
}
