//! `CacheActor`: answers from one vCenter that many volume operations share.
//!
//! Each key has one fetch at a time, and keys do not wait for each other. So a call that vCenter never
//! answers holds up only those who need its answer, and those only until the look-up's deadline.

mod cns_queries;
mod cns_searches;
mod entry;
mod placement;
mod queries;

use actix::prelude::*;
use tokio::sync::oneshot;
use tokio::time::Instant;

pub use cns_queries::{ClusterVolumes, FileService};
pub use cns_searches::CnsSearch;
pub use entry::Freshness;
pub use placement::{MissingPrivileges, PlacementTags};
pub use queries::{
    CarrierFolder, CarrierPool, Catalogue, Datacenters, Datastores, DiskSizes, FolderUuid, MakeFolder,
    StoragePolicies,
};

use self::cns_searches::{CnsSearches, SearchGroup};
use self::queries::{Query, Tables};
use super::VCenterApi;
use crate::actors::mailbox::{Labelled, Mailbox, Stopped, metered};
use crate::error::Error;
use crate::vclib::CnsVolume;

pub struct CacheActor {
    api: VCenterApi,
    tables: Tables,
    cns_searches: CnsSearches,
}

impl CacheActor {
    pub(super) fn new(api: VCenterApi) -> Self {
        Self { api, tables: Tables::default(), cns_searches: CnsSearches::default() }
    }

    fn search_cns_if_due(&mut self, group: SearchGroup, context: &mut Context<Self>) {
        let Some(query) = self.cns_searches.next_query(group.clone()) else { return };
        let api = self.api.clone();
        let search = tokio::spawn(async move {
            let found =
                api.in_time("its container volumes".into(), api.call(|client| query.send(client))).await;
            query.answer(&found);
        });
        context.spawn(search.into_actor(self).map(|_, this, context| this.search_cns_if_due(group, context)));
    }

    /// Starts a fetch, if someone waits for the answer and none is running.
    fn fetch_if_due<Q: Query>(&mut self, query: Q, context: &mut Context<Self>) {
        let began = Instant::now();
        if !query.entry(&mut self.tables).begin_fetch(began) {
            return;
        }
        let (api, asked) = (self.api.clone(), query.clone());
        // A task of its own, so that large replies are not parsed on the actors' thread.
        let fetch = tokio::spawn(async move { api.in_time(asked.subject(), asked.fetch(&api)).await });
        context.spawn(fetch.into_actor(self).map(move |fetched, this, context| {
            let fetched = fetched.unwrap_or_else(|_| Err(Stopped.into()));
            query.entry(&mut this.tables).end_fetch(&fetched);
            if let Ok(answer) = fetched {
                query.remember(&mut this.tables, began, answer);
            }
            this.fetch_if_due(query, context);
        }));
    }
}

impl Actor for CacheActor {
    type Context = Context<Self>;
}

metered!(CacheActor => "CacheActor");

struct Recall<Q> {
    query: Q,
    freshness: Freshness,
}

impl<Q> Labelled for Recall<Q> {
    const LABEL: &'static str = "Recall";
}

impl<Q: Query> Message for Recall<Q> {
    type Result = Result<Q::Answer, Error>;
}

impl<Q: Query> Handler<Recall<Q>> for CacheActor {
    type Result = ResponseFuture<Result<Q::Answer, Error>>;

    fn handle(
        &mut self,
        Recall { query, freshness }: Recall<Q>,
        context: &mut Context<Self>,
    ) -> Self::Result {
        let (reply, answer) = oneshot::channel();
        query.entry(&mut self.tables).ask(freshness, reply);
        let (api, subject) = (self.api.clone(), query.subject());
        self.fetch_if_due(query, context);
        // A caller may have to wait out one fetch before its own begins, so it has a deadline of its own.
        Box::pin(async move { api.in_time(subject, async { answer.await.map_err(|_| Stopped)? }).await })
    }
}

struct Peek<Q>(Q);

impl<Q> Labelled for Peek<Q> {
    const LABEL: &'static str = "Peek";
}

impl<Q: Query> Message for Peek<Q> {
    type Result = Option<Q::Answer>;
}

impl<Q: Query> Handler<Peek<Q>> for CacheActor {
    type Result = Option<Q::Answer>;

    fn handle(&mut self, Peek(query): Peek<Q>, _: &mut Context<Self>) -> Self::Result {
        query.entry(&mut self.tables).last()
    }
}

#[derive(Message)]
#[rtype(result = "Result<Vec<CnsVolume>, Error>")]
struct SearchCns(CnsSearch);

impl Labelled for SearchCns {
    const LABEL: &'static str = "SearchCns";
}

impl Handler<SearchCns> for CacheActor {
    type Result = ResponseFuture<Result<Vec<CnsVolume>, Error>>;

    fn handle(&mut self, SearchCns(search): SearchCns, context: &mut Context<Self>) -> Self::Result {
        let (reply, answer) = oneshot::channel();
        if let Some(group) = self.cns_searches.add(search, reply) {
            self.search_cns_if_due(group, context);
        }
        Box::pin(async move { answer.await.map_err(|_| Stopped)? })
    }
}

impl Mailbox<CacheActor> {
    /// What CNS has now. The query begins after this call.
    pub async fn search_cns(&self, search: CnsSearch) -> Result<Vec<CnsVolume>, Error> {
        self.ask(SearchCns(search)).await?
    }

    /// The last answer to `query`, however old. It never leads to a request.
    pub async fn peek<Q: Query>(&self, query: Q) -> Option<Q::Answer> {
        self.ask(Peek(query)).await.ok()?
    }

    /// The answer to `query`, which is fetched unless one that is fresh enough is at hand.
    pub async fn recall<Q: Query>(&self, query: Q, freshness: Freshness) -> Result<Q::Answer, Error> {
        self.ask(Recall { query, freshness }).await?
    }
}
