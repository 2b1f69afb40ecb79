//! What the plugin tells the kubelet about its Node.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::{Api, ResourceExt};
use tokio::time::{Instant, sleep};

use crate::csi::proto::NodeInfo;
use crate::csi::topology;
use crate::error::Error;
use crate::k8s::with_deadline;
use crate::node::state::UNINITIALIZED_TAINT;

/// With one last request, still under the kubelet's two minutes, so that its log shows our reason.
const PATIENCE: Duration = Duration::from_secs(90);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct OwnNode {
    pub driver: Arc<str>,
    pub name: String,
    pub id: String,
    pub volume_limit: u8,
    /// With VMware's topology keys, the labels to report.
    pub topology_labels: Option<Vec<String>>,
    pub api: Api<Node>,
}

impl OwnNode {
    /// The kubelet asks once and keeps the answer, so none is given before the Node has its topology labels.
    pub(super) async fn describe(&self) -> Result<NodeInfo, Error> {
        let start = Instant::now();
        let node = loop {
            match self.read_initialised().await {
                Ok(node) => break node,
                Err(error) if start.elapsed() >= PATIENCE => return Err(error),
                Err(_) => sleep(RETRY_INTERVAL).await,
            }
        };
        Ok(NodeInfo {
            node_id: self.id.clone(),
            max_volumes_per_node: self.volume_limit.into(),
            accessible_topology: match &self.topology_labels {
                Some(keys) => topology::of_labels(keys, node.labels()),
                None => topology::of_node(&self.driver, node.labels()),
            },
        })
    }

    async fn read_initialised(&self) -> Result<Node, Error> {
        let name = &self.name;
        let node = with_deadline(self.api.get_opt(name)).await;
        let node = node.map_err(|why| Error::Cluster(format!("cannot read the Node {name}: {why}")))?;
        let node = node.ok_or_else(|| Error::Unknown(format!("there is no Node {name}; see --node-name")))?;
        let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        if taints.any(|taint| taint.key == UNINITIALIZED_TAINT) {
            return Err(Error::Unknown(format!("the controller has not initialised the Node {name} yet")));
        }
        if let Some(key) = self.topology_labels.iter().flatten().find(|key| !node.labels().contains_key(*key))
        {
            return Err(Error::Unknown(format!(
                "the Node {name} has no label {key} yet; see its events, and check that the controller runs with \
                 --topology-keys=vmware, and with --label-topology if it serves only volumes"
            )));
        }
        Ok(node)
    }
}
