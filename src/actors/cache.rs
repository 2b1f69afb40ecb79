//! `CacheActor`: answers from one vCenter that many volume operations share.
//!
//! It fetches one thing at a time, so all who asked while a fetch was running share the next one.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::time::{Duration, Instant};

use actix::prelude::*;
use futures::future::BoxFuture;

use super::mailbox::{Mailbox, metered};
use crate::error::Error;

/// How old an answer may be.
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
}

/// Each with the time at which its fetch began.
#[derive(Default)]
pub struct CacheActor {
    values: HashMap<(TypeId, String), (Instant, Box<dyn Any>)>,
    /// Only for those who had asked by then, who would otherwise each wait out a time-out in turn.
    failures: HashMap<(TypeId, String), (Instant, Error)>,
}

impl Actor for CacheActor {
    type Context = Context<Self>;
}

metered!(CacheActor);

struct Recall<T> {
    key: String,
    freshness: Freshness,
    fetch: BoxFuture<'static, Result<T, Error>>,
}

impl<T: 'static> Message for Recall<T> {
    type Result = Result<T, Error>;
}

impl<T: Clone + 'static> Handler<Recall<T>> for CacheActor {
    type Result = AtomicResponse<Self, Result<T, Error>>;

    fn handle(&mut self, Recall { key, freshness, fetch }: Recall<T>, _: &mut Context<Self>) -> Self::Result {
        let (key, began) = ((TypeId::of::<T>(), key), Instant::now());
        let fresh = self.values.get(&key).filter(|(at, _)| *at + freshness.tolerance >= freshness.as_of);
        if let Some(known) = fresh.and_then(|(_, value)| value.downcast_ref::<T>()) {
            return AtomicResponse::new(Box::pin(fut::ready(Ok(known.clone()))));
        }
        if let Some((_, error)) = self.failures.get(&key).filter(|(at, _)| *at > freshness.as_of) {
            return AtomicResponse::new(Box::pin(fut::ready(Err(error.clone()))));
        }
        AtomicResponse::new(Box::pin(fetch.into_actor(self).map(move |fetched, this, _| {
            match &fetched {
                Ok(value) => _ = this.values.insert(key, (began, Box::new(value.clone()))),
                // Another caller's fetch may be the one that makes what was not found.
                Err(Error::NotFound(_)) => {}
                Err(error) => _ = this.failures.insert(key, (began, error.clone())),
            }
            fetched
        })))
    }
}

impl Mailbox<CacheActor> {
    /// The value of this type under `key`, fetched if need be. `fetch` must not use this cache.
    pub async fn recall<T: Clone + Send + 'static>(
        &self,
        key: impl Into<String>,
        freshness: Freshness,
        fetch: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(Recall { key: key.into(), freshness, fetch: Box::pin(fetch) }).await?
    }
}
