//! Nodes in one of two vCenters that suffer a fault, for the tests of deletion.

use testbed::*;

use crate::support::*;

pub struct Scene {
    pub cluster: Cluster,
    pub home: VCenter,
    pub other: VCenter,
    pub vms: Vec<Vm>,
}

impl Scene {
    pub async fn with(nodes: u8) -> Self {
        let (cluster, home, other) = two_vcenters().await;
        let vms = home.create_vms((1..=nodes).map(worker)).await;
        cluster.register_all(vms.iter().map(TestNode::on)).await;
        Self { cluster, home, other, vms }
    }

    /// Adds `wrk-9`, which suffers nothing, so that not every Node of the vCenter goes missing.
    pub async fn and_a_survivor(self) -> Self {
        join(&self.cluster, &self.home, worker(9)).await;
        self
    }

    pub fn command(&self) -> ControllerCommand {
        controller(&self.cluster, self.home.ini() + &self.other.ini()).flag("--node-deletion-grace=0s")
    }

    /// Initialises the Nodes, lets `fault` happen, and makes them NotReady. With a cold cache, all that
    /// happens between two runs of the controller.
    pub async fn suffer(
        &self,
        command: ControllerCommand,
        is_cold: bool,
        fault: &impl AsyncFn(&Self),
    ) -> Controller {
        let mut controller = command.start().await;
        self.cluster.wait_until_all_initialized().await;
        if is_cold {
            controller.terminate().await;
        }
        fault(self).await;
        for vm in &self.vms {
            self.cluster.set_ready(&vm.name, false).await;
        }
        if is_cold {
            controller = command.start().await;
        }
        controller
    }

    pub async fn destroy_all(&self) {
        for vm in &self.vms {
            self.home.destroy(vm).await;
        }
    }
}

pub async fn assert_no_deletion(cluster: &Cluster, nodes: usize) {
    assert_eq!(cluster.nodes().await.len(), nodes);
    assert!(cluster.controller_calls().iter().all(|call| call.verb != "delete"));
}

pub async fn wait_for_deletion(cluster: &Cluster, node: &str) {
    eventually("the Node's deletion", async || cluster.node(node).await.is_none(), |is_gone| *is_gone).await;
}
