//! What is cached under one key, and who waits for it.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::error::Error;

/// How old an answer may be. An answer's age counts from the start of its fetch.
#[derive(Clone, Copy, Debug)]
pub struct Freshness {
    as_of: Instant,
    pub tolerance: Duration,
}

impl Freshness {
    pub fn within(tolerance: Duration) -> Self {
        Self { as_of: Instant::now(), tolerance }
    }

    /// Fetched after this moment.
    pub fn now() -> Self {
        Self::within(Duration::ZERO)
    }

    fn accepts(self, fetch_began: Instant) -> bool {
        fetch_began + self.tolerance >= self.as_of
    }
}

type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub struct Entry<T> {
    known: Option<(Instant, T)>,
    /// When the fetch that is running began.
    fetching_since: Option<Instant>,
    waiters: Vec<(Freshness, Reply<T>)>,
}

impl<T> Default for Entry<T> {
    fn default() -> Self {
        Self { known: None, fetching_since: None, waiters: Vec::new() }
    }
}

impl<T: Clone> Entry<T> {
    pub fn ask(&mut self, freshness: Freshness, reply: Reply<T>) {
        match &self.known {
            Some((began, answer)) if freshness.accepts(*began) => _ = reply.send(Ok(answer.clone())),
            _ => self.waiters.push((freshness, reply)),
        }
    }

    /// Returns whether the caller is to fetch the answer now.
    pub fn begin_fetch(&mut self, now: Instant) -> bool {
        self.waiters.retain(|(_, reply)| !reply.is_closed());
        let is_due = self.fetching_since.is_none() && !self.waiters.is_empty();
        if is_due {
            self.fetching_since = Some(now);
        }
        is_due
    }

    /// Answers those for whom this fetch began late enough. The others all share the next one.
    pub fn end_fetch(&mut self, fetched: &Result<T, Error>) {
        let Some(began) = self.fetching_since.take() else { return };
        for (_, reply) in self.waiters.extract_if(.., |(freshness, _)| freshness.accepts(began)) {
            _ = reply.send(fetched.clone());
        }
    }

    pub fn last(&self) -> Option<T> {
        self.known.as_ref().map(|(_, answer)| answer.clone())
    }

    pub fn set(&mut self, fetch_began: Instant, answer: T) {
        self.known = Some((fetch_began, answer));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn ask(
        entry: &mut Entry<u8>,
        as_of: Instant,
        tolerance: Duration,
    ) -> oneshot::Receiver<Result<u8, Error>> {
        let (reply, answer) = oneshot::channel();
        entry.ask(Freshness { as_of, tolerance }, reply);
        answer
    }

    #[test]
    fn callers_share_a_running_fetch_unless_it_began_too_early_for_them() {
        let (mut entry, start) = (Entry::default(), Instant::now());
        let mut first = ask(&mut entry, start, Duration::ZERO);
        assert!(entry.begin_fetch(start));
        let mut tolerant = ask(&mut entry, start + MINUTE, MINUTE);
        let mut strict = [(); 2].map(|()| ask(&mut entry, start + MINUTE, Duration::ZERO));
        assert!(!entry.begin_fetch(start + MINUTE));

        entry.end_fetch(&Ok(1));
        assert_eq!([first.try_recv(), tolerant.try_recv()], [Ok(Ok(1)), Ok(Ok(1))]);
        assert!(entry.begin_fetch(start + MINUTE));
        entry.end_fetch(&Ok(2));
        assert_eq!(strict.each_mut().map(|answer| answer.try_recv()), [Ok(Ok(2)), Ok(Ok(2))]);
        assert!(!entry.begin_fetch(start + MINUTE));
    }

    #[test]
    fn a_known_answer_serves_only_within_the_callers_tolerance() {
        let (mut entry, start) = (Entry::default(), Instant::now());
        entry.set(start, 1);
        assert_eq!(ask(&mut entry, start + MINUTE, MINUTE).try_recv(), Ok(Ok(1)));
        assert!(ask(&mut entry, start + MINUTE * 2, MINUTE).try_recv().is_err());
    }

    #[test]
    fn nothing_is_fetched_for_a_caller_that_has_given_up() {
        let (mut entry, now) = (Entry::default(), Instant::now());
        drop(ask(&mut entry, now, Duration::ZERO));
        assert!(!entry.begin_fetch(now));
    }
}
