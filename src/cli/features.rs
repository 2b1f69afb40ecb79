//! The flags that choose what the controller does, and the refusal of what it cannot do.

use std::time::Duration;

use anyhow::{anyhow, ensure};
use clap::Args;

use super::values::{duration, label, topology_keys};
use crate::config::{Config, TopologyKeys, Unserved};
use crate::node::labels::is_valid_key;
use crate::node::lifecycle::LifecyclePolicy;
use crate::node::plan::Policy;

#[derive(Debug, Args)]
#[command(next_help_heading = "Controllers")]
pub struct FeatureFlags {
    /// Only vsphere is served
    #[arg(long, value_name = "NAME", default_value = "vsphere", value_parser = served_provider)]
    cloud_provider: String,
    /// What to run: cloud-node, cloud-node-lifecycle, * for all, -NAME to leave one out
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', default_value = "*", value_parser = mention)]
    controllers: Vec<Mention>,
    /// Routes are not served; false lets a config with a route section start
    #[arg(long, default_value_t = true)]
    configure_cloud_routes: bool,
    /// Labels to add to each Node when it is initialised
    #[arg(long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = label)]
    node_labels: Vec<Option<(String, String)>>,
    /// Keep each Node's ESXi host in the label vsphere-provider/host
    #[arg(long, default_value_t = true)]
    host_label: bool,
    /// How long a VM must stay absent before its Node is deleted
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    node_deletion_grace: Duration,
    /// Delete Nodes even when a large share of them look absent at once
    #[arg(long)]
    allow_mass_node_deletion: bool,
    /// The keys of CSI topology: a zone and a region, or those that VMware's driver has for this config
    #[arg(long, value_name = "standard|vmware", default_value = "standard", value_parser = topology_keys)]
    topology_keys: TopologyKeys,
    /// Give Nodes the labels of --topology-keys=vmware even though cloud-node is off
    #[arg(long)]
    label_topology: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Controller {
    Node,
    Lifecycle,
    LoadBalancer,
    Route,
}

/// Each with its name, and the alias that metrics use.
const CONTROLLERS: [(Controller, &str, &str); 4] = [
    (Controller::Node, "cloud-node-controller", "cloud-node"),
    (Controller::Lifecycle, "cloud-node-lifecycle-controller", "cloud-node-lifecycle"),
    (Controller::LoadBalancer, "service-lb-controller", "service"),
    (Controller::Route, "node-route-controller", "route"),
];

/// One item of `--controllers`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mention {
    All,
    One { controller: Controller, is_on: bool },
    Empty,
}

impl FeatureFlags {
    pub fn policy(&self) -> Policy {
        let lifecycle = LifecyclePolicy {
            // Even an empty value or `false` sets it, as it does for cloud-provider-vsphere.
            deletes_nodes: std::env::var_os("SKIP_NODE_DELETION").is_none(),
            deletion_grace: self.node_deletion_grace,
            allows_mass_deletion: self.allow_mass_node_deletion,
        };
        Policy {
            syncs_nodes: self.is_on(Controller::Node),
            extra_labels: self.node_labels.iter().flatten().cloned().collect(),
            labels_hosts: self.host_label,
            lifecycle: self.is_on(Controller::Lifecycle).then_some(lifecycle),
        }
    }

    /// The aliases of the controllers that are both served and on.
    pub fn running(&self) -> impl Iterator<Item = &'static str> {
        let is_served = |controller| matches!(controller, Controller::Node | Controller::Lifecycle);
        CONTROLLERS
            .into_iter()
            .filter(move |(it, ..)| is_served(*it) && self.is_on(*it))
            .map(|(.., alias)| alias)
    }

    /// Whether Nodes get the labels of VMware's topology keys from this process.
    pub fn labels_topology(&self) -> bool {
        self.topology_keys == TopologyKeys::Vmware && (self.label_topology || self.is_on(Controller::Node))
    }

    /// Puts the chosen topology keys in force, unless the config cannot give them.
    pub fn choose_topology(&self, config: &mut Config) -> anyhow::Result<()> {
        if self.topology_keys == TopologyKeys::Standard {
            ensure!(!self.label_topology, "--label-topology needs --topology-keys=vmware");
            return Ok(());
        }
        let labels = config.cns.topology.as_ref().map_err(|why| anyhow!("{why}"))?;
        ensure!(
            labels.iter().all(|label| is_valid_key(&label.key)),
            "a topology category or label in the cloud config cannot be the key of a Node label; \
             use up to 63 letters, digits, '-', '_' and '.'"
        );
        config.topology_keys = self.topology_keys;
        Ok(())
    }

    /// Running without them would silently drop someone's load balancers or routes.
    pub fn refuse_unserved(&self, config: &Config) -> anyhow::Result<()> {
        ensure!(
            !(config.unserved.contains(&Unserved::LoadBalancer) && self.is_on(Controller::LoadBalancer)),
            "the cloud config sets up NSX-T load balancers, which are not served; \
             remove that section, or pass --controllers=*,-service if something else serves them"
        );
        ensure!(
            !(config.unserved.contains(&Unserved::Routes)
                && self.is_on(Controller::Route)
                && self.configure_cloud_routes),
            "the cloud config sets up NSX-T routes, which are not served; \
             remove that section, or pass --configure-cloud-routes=false if something else serves them"
        );
        Ok(())
    }

    /// The first mention by name wins, wherever `*` stands.
    fn is_on(&self, wanted: Controller) -> bool {
        let by_name = self.controllers.iter().find_map(|mention| match *mention {
            Mention::One { controller, is_on } if controller == wanted => Some(is_on),
            _ => None,
        });
        by_name.unwrap_or_else(|| self.controllers.contains(&Mention::All))
    }
}

fn mention(text: &str) -> Result<Mention, String> {
    let (wanted, is_on) = match text {
        "" => return Ok(Mention::Empty),
        "*" => return Ok(Mention::All),
        _ => text.strip_prefix('-').map_or((text, true), |name| (name, false)),
    };
    let known = CONTROLLERS.into_iter().find(|(_, name, alias)| wanted == *name || wanted == *alias);
    known
        .map(|(controller, ..)| Mention::One { controller, is_on })
        .ok_or_else(|| format!("the controllers are {}", CONTROLLERS.map(|(.., alias)| alias).join(", ")))
}

fn served_provider(name: &str) -> Result<String, &'static str> {
    match name {
        "vsphere" => Ok(name.to_owned()),
        "vsphere-paravirtual" => {
            Err("paravirtual mode is not served; a Supervisor's guest cluster needs cloud-provider-vsphere")
        }
        _ => Err("only vsphere is served"),
    }
}
