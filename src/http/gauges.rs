//! Works some gauges out at each scrape, so that the actors pay nothing for them in between.

use std::time::{Duration, SystemTime};

use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::sources::Sources;
use crate::actors::operations::GetOperations;
use crate::actors::registry::{GetNodes, GetUninitialised};
use crate::node::obstacle::obstacle;
use crate::volume::operation::OperationKind;

/// The other metrics matter most when the actors are slow, so a scrape does not wait long for them.
const DEADLINE: Duration = Duration::from_secs(1);

/// A gauge keeps its last value if its actor does not answer in time.
pub async fn refresh(sources: &Sources) {
    tokio::join!(count_stuck_nodes(sources), count_disconnected_nodes(sources), count_operations(sources));
}

async fn count_stuck_nodes(sources: &Sources) {
    let Ok(Ok(views)) = timeout(DEADLINE, sources.registry.ask(GetUninitialised)).await else { return };
    let (config, now) = (sources.vcenters.config(), SystemTime::now());
    let count = move || views.iter().filter_map(|view| obstacle(view, &config, now)).count();
    if let Ok(count) = spawn_blocking(count).await {
        sources.metrics.stuck_nodes.set(count as i64);
    }
}

async fn count_disconnected_nodes(Sources { registry, metrics, .. }: &Sources) {
    let Ok(Ok(nodes)) = timeout(DEADLINE, registry.ask(GetNodes)).await else { return };
    let vms = nodes.all().iter().filter_map(|node| node.view.found());
    metrics.disconnected_nodes.set(vms.filter(|vm| vm.staleness().is_some()).count() as i64);
}

async fn count_operations(Sources { operations, metrics, .. }: &Sources) {
    let Ok(Ok(running)) = timeout(DEADLINE, operations.ask(GetOperations)).await else { return };
    for kind in OperationKind::ALL {
        let ages = Vec::from_iter(
            running.iter().filter(|it| it.kind == kind).map(|it| it.started.elapsed().as_secs()),
        );
        let labels = [("operation", kind.metric_label())];
        metrics.running_operations.get_or_create(&labels).set(ages.len() as i64);
        metrics
            .oldest_operation_seconds
            .get_or_create(&labels)
            .set(ages.into_iter().max().unwrap_or(0) as i64);
    }
}
