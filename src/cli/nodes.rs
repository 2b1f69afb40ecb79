//! The `nodes` command.

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use futures::future::join_all;
use serde::Serialize;

use super::connection::ConnectionFlags;
use super::features::FeatureFlags;
use super::output::{BAD, Format, GOOD, HEADING, paint, print, printable, remark, spinner, table};
use crate::check::{count, with_remedy};
use crate::config::Config;
use crate::k8s::nodes::list_nodes;
use crate::node::addresses::{Address, AddressKind, Fate};
use crate::node::diagnosis::{Diagnosis, address_fates, diagnose, match_steps};
use crate::node::identity::BiosUuid;
use crate::node::matching::Vm;
use crate::node::plan::{Policy, addresses_of};
use crate::node::state::NodeState;
use crate::node::status::NodeStatus;
use crate::node::view::NodeView;
use crate::node::zones::Zone;
use crate::services::Services;

#[derive(Debug, Args)]
pub struct NodesFlags {
    /// The Node to explain [default: list them all]
    name: Option<String>,
    /// How to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    pub connection: ConnectionFlags,
    #[command(flatten)]
    features: FeatureFlags,
}

pub async fn run(NodesFlags { name, output, connection, features }: NodesFlags) -> anyhow::Result<()> {
    let spinner = spinner("Searching")?;
    let (config, kube) = (connection.config()?, connection.cluster().connect().await?);
    config.warnings().iter().for_each(|warning| spinner.suspend(|| remark(&format!("warning: {warning}"))));
    let mut nodes = list_nodes(&kube).await.context("cannot list the Nodes; check --kubeconfig")?;
    if let Some(name) = &name {
        nodes = vec![pick(nodes, name)?];
    }
    let look = async |services: &Services| (services.nodes.inspect(nodes).await, outages(services).await);
    let (views, outages) = connection.look(config.clone(), Some(kube), look).await?;
    let (views, policy) = (views?, features.policy());
    drop(spinner);

    match (name, &views[..]) {
        (Some(_), [view]) => print(output, &Explanation::of(view, &config, &policy), Explanation::text)?,
        _ => {
            let rows = Vec::from_iter(
                views.iter().map(|view| Row::of(view, &config, &diagnose(view, &config, &policy))),
            );
            print(output, &rows, |rows| table(Row::HEADER, rows.iter().map(Row::cells)))?;
            let troubled = Vec::from_iter(rows.iter().filter(|row| !row.problems.is_empty()));
            if let (Format::Text, Some(Row { node, .. })) = (output, troubled.first()) {
                let nodes = count(troubled.len(), "Node");
                remark(&format!("{nodes} with problems. To see why: vsphere-provider nodes {node}"));
            }
        }
    }
    ensure!(outages.is_empty(), "this is not the whole picture: {}", outages.join("; "));
    Ok(())
}

fn pick(mut nodes: Vec<NodeState>, name: &str) -> anyhow::Result<NodeState> {
    let wanted = name.to_lowercase();
    if let Some(position) = nodes.iter().position(|node| *node.name == wanted) {
        return Ok(nodes.swap_remove(position));
    }
    // Nodes are often named in full, and asked for by their first label.
    let distance = |node: &&NodeState| {
        let short = node.name.split('.').next().unwrap_or_default();
        strsim::damerau_levenshtein(&node.name, &wanted).min(strsim::damerau_levenshtein(short, &wanted))
    };
    Err(match nodes.iter().min_by_key(distance) {
        Some(nearest) => anyhow!("there is no Node {name:?}; the nearest is {}", nearest.name),
        None => anyhow!("there is no Node {name:?}; the cluster has none"),
    })
}

async fn outages(services: &Services) -> Vec<String> {
    let vcenters = services.actors.vcenters.current();
    let outages = vcenters.by_name.iter().map(async |(name, vcenter)| {
        vcenter
            .api
            .session
            .login(None)
            .await
            .err()
            .map(|error| format!("vCenter {name}: {}", with_remedy(&error)))
    });
    join_all(outages).await.into_iter().flatten().collect()
}

#[derive(Serialize)]
struct Row {
    node: String,
    state: NodeStatus,
    vm: Option<VmRow>,
    zone: Option<Zone>,
    /// As the rules select them now, which the Node may not have yet.
    addresses: Vec<Address>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct VmRow {
    name: String,
    vcenter: String,
    reference: String,
    uuid: Option<String>,
    host: Option<String>,
    power: &'static str,
}

impl VmRow {
    fn of(vm: &Vm) -> Self {
        Self {
            name: vm.facts.name.clone(),
            vcenter: vm.id.vcenter.to_string(),
            reference: vm.id.reference.to_string(),
            uuid: BiosUuid::of(&vm.facts).map(|uuid| uuid.to_string()),
            host: vm.host_name.as_deref().map(str::to_owned),
            power: vm.power().unwrap_or("unknown"),
        }
    }

    /// Name, vCenter, host and power.
    fn cells(&self) -> [String; 4] {
        [&self.name, &self.vcenter, self.host.as_deref().unwrap_or_default(), self.power].map(str::to_owned)
    }
}

impl Row {
    const HEADER: [&str; 8] = ["NODE", "STATE", "VM", "VCENTER", "HOST", "ZONE", "POWER", "ADDRESSES"];

    fn of(view: &NodeView, config: &Config, diagnosis: &Diagnosis) -> Self {
        let selection =
            view.found().and_then(|vm| addresses_of(vm, config, view.node.provided_node_ip.as_deref()).ok());
        Self {
            node: view.node.name.to_string(),
            state: diagnosis.status,
            vm: view.found().map(VmRow::of),
            zone: view.zone.clone().and_then(Result::ok),
            addresses: selection.map(|selection| selection.addresses).unwrap_or_default(),
            problems: diagnosis.problems.clone(),
        }
    }

    fn cells(&self) -> [String; 8] {
        let [vm, vcenter, host, power] = self.vm.as_ref().map(VmRow::cells).unwrap_or_default();
        let zone = self.zone.as_ref().map(|it| format!("{}/{}", it.region, it.zone)).unwrap_or_default();
        let mut ips = Vec::new();
        for Address { address, .. } in self.addresses.iter().filter(|it| it.kind != AddressKind::Hostname) {
            if !ips.contains(&address.as_str()) {
                ips.push(address);
            }
        }
        [self.node.clone(), self.state.as_str().into(), vm, vcenter, host, zone, power, ips.join(",")]
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    #[serde(flatten)]
    row: Row,
    search: Vec<String>,
    /// The VMs that the search met and did not bind.
    candidates: Vec<VmRow>,
    guest_addresses: Vec<Fate>,
    pending_changes: Vec<String>,
}

impl Explanation {
    fn of(view: &NodeView, config: &Config, policy: &Policy) -> Self {
        let diagnosis = diagnose(view, config, policy);
        let unbound = view.lookup.iter().filter(|_| view.found().is_none()).flat_map(|lookup| lookup.vms());
        Self {
            row: Row::of(view, config, &diagnosis),
            search: match_steps(view),
            candidates: unbound.map(VmRow::of).collect(),
            guest_addresses: address_fates(view, config),
            pending_changes: diagnosis.changes,
        }
    }

    fn text(&self) -> String {
        let [node, state, vm, vcenter, host, zone, power, addresses] = self.row.cells();
        let style = if self.row.problems.is_empty() { GOOD } else { BAD };
        let facts = [
            ("VM", vm),
            ("vCenter", vcenter),
            ("Host", host),
            ("Zone", zone),
            ("Power", power),
            ("Addresses", addresses),
        ];
        let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
        let facts = facts.map(|(name, value)| format!("\n{name:11}{}", printable(&value)));
        let mut text = format!("{:11}{}\n{:11}{}", "Node", printable(&node), "State", paint(style, &state));
        text.extend(facts);

        let lines = |table: String| Vec::from_iter(table.lines().map(str::to_owned));
        let candidates = table(["VM", "VCENTER", "HOST", "POWER"], self.candidates.iter().map(VmRow::cells));
        let fates =
            table(["ADDRESS", "NETWORK", "CHOSEN AS", "WHY"], self.guest_addresses.iter().map(fate_cells));
        let sections = [
            ("Problems", self.row.problems.clone()),
            ("Search", self.search.clone()),
            ("Candidates", if self.candidates.is_empty() { Vec::new() } else { lines(candidates) }),
            ("Guest addresses", if self.guest_addresses.is_empty() { Vec::new() } else { lines(fates) }),
            ("The controller would", self.pending_changes.clone()),
        ];
        for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            text += &format!("\n\n{}", paint(HEADING, heading));
            text.extend(lines.iter().map(|line| format!("\n  {}", printable(line))));
        }
        text
    }
}

fn fate_cells(Fate { address, network, chosen_as, reason }: &Fate) -> [String; 4] {
    let kinds = Vec::from_iter(chosen_as.iter().map(|kind| kind.as_str())).join(",");
    [address.clone(), network.clone().unwrap_or_default(), kinds, reason.clone()]
}
