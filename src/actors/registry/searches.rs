//! Runs the registry's searches. They are tasks, because a context polls all of its own futures whenever one wakes.

use futures::future::OptionFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use super::table::SearchRequest;
use crate::actors::discovery::DiscoveryCoordinator;
use crate::actors::mailbox::Mailbox;
use crate::node::matching::{Findings, Lookup};

/// Fewer take little memory, and each then shows in the coordinator's metrics while it waits.
const FEWEST_BEGUN_TOGETHER: usize = 50;

pub fn start(
    requests: Vec<SearchRequest>,
    discovery: &Mailbox<DiscoveryCoordinator>,
    report: impl Fn(SearchRequest, Lookup) + Clone + 'static,
) {
    if requests.len() >= FEWEST_BEGUN_TOGETHER {
        actix::spawn(run_together(requests, discovery.clone(), report));
        return;
    }
    for request in requests {
        actix::spawn(finish(request, None, discovery.clone(), report.clone()));
    }
}

async fn run_together(
    requests: Vec<SearchRequest>,
    discovery: Mailbox<DiscoveryCoordinator>,
    report: impl Fn(SearchRequest, Lookup) + Clone + 'static,
) {
    let Ok(answers) = discovery.begin_look_ups(requests.iter().map(|it| (&it.target, it.depth))).await else {
        return;
    };
    let with_answer = |(request, answer)| OptionFuture::from(answer).map(|first| (request, first));
    let mut answered: FuturesUnordered<_> = requests.into_iter().zip(answers).map(with_answer).collect();
    while let Some((request, first)) = answered.next().await {
        // The first answer settles nearly every search, which then needs no task.
        let first: Option<Result<Findings, _>> = first;
        let mut rest =
            Box::pin(finish(request, first.and_then(Result::ok), discovery.clone(), report.clone()));
        if rest.as_mut().now_or_never().is_none() {
            actix::spawn(rest);
        }
    }
}

async fn finish(
    request: SearchRequest,
    first: Option<Findings>,
    discovery: Mailbox<DiscoveryCoordinator>,
    report: impl Fn(SearchRequest, Lookup),
) {
    let lookup = discovery.look_up_after(first, request.target.clone(), request.depth).await;
    report(request, lookup);
}
