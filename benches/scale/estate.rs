//! The vCenters and clusters that are measured on.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use testbed::*;

const DATACENTERS: [&str; 4] = ["DC0", "DC1", "DC2", "DC3"];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Shape {
    #[value(name = "100")]
    Hundred,
    #[value(name = "1000")]
    Thousand,
    #[value(name = "1000-seasoned")]
    ThousandSeasoned,
    #[value(name = "5000-seasoned")]
    FiveThousandSeasoned,
    #[value(name = "50-among-10000")]
    Crowded,
}

impl Shape {
    pub fn nodes(self) -> usize {
        match self {
            Self::Crowded => 50,
            Self::Hundred => 100,
            Self::Thousand | Self::ThousandSeasoned => 1000,
            Self::FiveThousandSeasoned => 5000,
        }
    }

    fn vms(self) -> usize {
        if self == Self::Crowded { 10_000 } else { self.nodes() }
    }

    fn is_seasoned(self) -> bool {
        matches!(self, Self::ThousandSeasoned | Self::FiveThousandSeasoned)
    }

    /// One for each number of Nodes.
    pub fn has_volumes(self) -> bool {
        matches!(self, Self::Hundred | Self::Thousand | Self::FiveThousandSeasoned)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}Nodes", self.nodes(), if self.is_seasoned() { "seasoned " } else { "" })?;
        if self.vms() > self.nodes() { write!(out, " among {} VMs", self.vms()) } else { Ok(()) }
    }
}

/// Four datacenters, each a region with one zone.
pub struct Estate {
    pub vcenter: VCenter,
    /// Those that have a Node.
    pub vms: Vec<Vm>,
    shape: Shape,
}

impl Estate {
    pub async fn build(shape: Shape) -> Self {
        let vcenter = distant_vcenter(DATACENTERS.len()).await;
        let placed = |number| machine(number).datacenter(DATACENTERS[number % DATACENTERS.len()]);
        let mut vms = vcenter.create_vms((0..shape.vms()).map(placed)).await;
        vms.truncate(shape.nodes());
        for datacenter in DATACENTERS {
            let compute = format!("{datacenter}_C0");
            vcenter.tag(&vcenter.find(datacenter).await, "region", datacenter).await;
            vcenter.tag(&vcenter.find(&compute).await, "zone", &compute).await;
        }
        Self { vcenter, vms, shape }
    }

    pub fn config(&self) -> String {
        let (connection, datacenters) = (self.vcenter.ini(), DATACENTERS.join(","));
        format!("{connection}datacenters = \"{datacenters}\"\n[Labels]\nzone = zone\nregion = region\n")
    }

    pub fn node_for(&self, vm: &Vm) -> TestNode {
        if self.shape.is_seasoned() { TestNode::on(vm).seasoned() } else { TestNode::on(vm) }
    }

    /// A new cluster with all of the Nodes, uninitialised.
    pub async fn cluster(&self) -> Cluster {
        let cluster = Cluster::start().await;
        cluster.register_all(self.vms.iter().map(|vm| self.node_for(vm))).await;
        cluster
    }
}

/// A vCenter that is 5 ms away.
pub async fn distant_vcenter(datacenters: usize) -> VCenter {
    let vcenter = VCenter::start_with(VCenterOptions { datacenters, ..VCenterOptions::default() }).await;
    vcenter.add_rule(latency());
    vcenter
}

pub fn latency() -> Rule {
    Rule::always().delay(Duration::from_millis(5))
}

pub fn address(number: usize) -> String {
    format!("198.18.{}.{}", number / 250, number % 250 + 1)
}

pub fn machine(number: usize) -> VmSpec {
    VmSpec::named(&format!("wrk-{number}")).ip(&address(number))
}
