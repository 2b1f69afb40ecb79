//! Counts stuck Nodes at each scrape, so that the actors pay nothing for it in between.

use std::time::{Duration, SystemTime};

use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::actors::registry::GetUninitialised;
use crate::node::obstacle::obstacle;
use crate::provider::Provider;

/// The other metrics matter most when the actors are slow, so a scrape does not wait long for them.
const DEADLINE: Duration = Duration::from_secs(1);

/// The gauge keeps its last value if the registry does not answer in time.
pub async fn recount(provider: &Provider) {
    let Ok(Ok(views)) = timeout(DEADLINE, provider.actors.registry.ask(GetUninitialised)).await else {
        return;
    };
    let (config, now) = (provider.config(), SystemTime::now());
    let count = move || views.iter().filter_map(|view| obstacle(view, &config, now)).count();
    if let Ok(count) = spawn_blocking(count).await {
        provider.metrics.stuck_nodes.set(count as i64);
    }
}
