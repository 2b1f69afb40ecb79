//! What must hold at every moment. It is checked against what vcsim and the API server have, not against what
//! the product says.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::ResourceExt;
use testbed::*;
use tokio::time::sleep;

use super::environment::Environment;
use super::promises::{Verdict, Volume};

const INTERVAL: Duration = Duration::from_millis(400);
/// A scrape costs a debug build far more than the other checks cost the servers.
const SCRAPE_INTERVAL: Duration = Duration::from_secs(3);
/// In all mailboxes of a replica together. Each Node and each workload accounts for a few.
const MOST_MESSAGES: usize = 100;
const MOST_HEAP_MIB: usize = 48;

#[track_caller]
pub fn check(verdict: Verdict) {
    if let Err(fault) = verdict {
        panic!("{fault}");
    }
}

/// Holds the volume to its description exactly, and from then on keeps it to that.
pub async fn check_at_rest(env: &Environment, volume: &Volume) {
    let storage = env.storage().await;
    check(storage.matches(volume, &env.live_names()));
    env.promise(volume);
}

pub async fn check_continuously(env: &Environment) -> ! {
    tokio::select! {
        never = repeat(INTERVAL, async || check_nodes(env).await) => never,
        never = repeat(INTERVAL, async || check_volumes(env).await) => never,
        never = repeat(SCRAPE_INTERVAL, async || check_processes(env).await) => never,
    }
}

async fn repeat(interval: Duration, check: impl AsyncFn()) -> ! {
    loop {
        check().await;
        sleep(interval).await;
    }
}

/// Machines come and go during the listing, so only those count that were there before and after it.
async fn check_nodes(env: &Environment) {
    let before = env.live_names();
    let nodes = BTreeSet::from_iter(env.kubernetes.nodes().await.iter().map(ResourceExt::name_any));
    let deleted = &(&before & &env.live_names()) - &nodes;
    assert!(deleted.is_empty(), "a live Node was deleted: {deleted:?}");
}

/// Likewise, only the promises count that stood throughout the reading.
async fn check_volumes(env: &Environment) {
    let before = env.promises();
    let storage = env.storage().await;
    check(storage.none_is_attached_twice());
    for (_, volume) in env.promises().iter().filter(|promise| before.contains(promise)) {
        check(storage.keeps(volume, &env.live_names()));
    }
}

async fn check_processes(env: &Environment) {
    for replica in &env.control_plane.replicas {
        let Some(metrics) = replica.metrics().await else { continue };
        let (messages, heap) = (messages(&metrics), heap_mib(replica.controller().pid()).unwrap_or(0));
        assert!(messages <= MOST_MESSAGES, "{messages} messages are in the mailboxes of {replica:?}");
        assert!(heap <= MOST_HEAP_MIB, "{replica:?} holds {heap} MiB");
        env.log.update("peak", "messages", |peak| peak.max(messages));
        env.log.update("peak", "heap MiB", |peak| peak.max(heap));
    }
    // The relays would otherwise keep every request.
    for vcenter in env.vcenters() {
        env.log.update("vCenter", "requests", |total| total + vcenter.total_requests());
        vcenter.forget_requests();
    }
}

pub fn messages(metrics: &Metrics) -> usize {
    let gauge = |name| metrics.value(name, &[]).unwrap_or_else(|| panic!("{name} is not served")) as usize;
    gauge("vsphere_actor_mailbox_depth") + gauge("vsphere_actor_in_flight")
}

/// The binary's own pages are left out, since a debug build's would drown the rest. `None` if it has just ended.
fn heap_mib(pid: u32) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<usize>().unwrap() / 1024)
}
