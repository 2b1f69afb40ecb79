//! The body of `/status.json`. Each field is named here, so that no credential or guest metadata can
//! come along. `page/report.d.ts` and `docs/reference/status.md` describe the same shape.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use tokio::time::Instant;

use super::facts::{Candidacy, Facts};
use crate::actors::operations::OperationStatus;
use crate::actors::registry::CONNECTING;
use crate::config::VCenter;
use crate::metrics::Load;
use crate::node::health::{Assessor, Health, status_of};
use crate::node::labels::ZONE;
use crate::node::matching::Vm;
use crate::node::snapshot::{ClusterNode, NodeSnapshot};
use crate::node::status::NodeStatus;
use crate::node::view::NodeView;
use crate::vclib::{DiskUuid, LONGEST_WAIT, VolumeId};
use crate::volume::holder::DisksByVm;
use crate::volume::index::PvsByDisk;

const REFUSED_BESIDE_OLD_LOGIN: &str = "the configured credentials were refused, and only an earlier login keeps the \
                                        watch running; correct them before that ends";
/// vCenter answers even an idle watch after [`LONGEST_WAIT`].
const ANSWER_OVERDUE: Duration = LONGEST_WAIT.saturating_add(Duration::from_secs(5));

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    version: &'static str,
    host_name: String,
    role: Role,
    listing_problem: Option<&'a String>,
    is_deletion_braked: bool,
    vcenters: Vec<VCenterRow<'a>>,
    actors: Vec<ActorRow>,
    nodes: Vec<NodeRow<'a>>,
    volumes: Option<Vec<VolumeRow<'a>>>,
    operations: Vec<OperationRow<'a>>,
}

impl<'a> Report<'a> {
    pub fn of(facts: &'a Facts) -> Self {
        let (config, policy) = (&*facts.vcenters.config, &facts.replica.policy);
        let (now, wall_clock) = (Instant::now(), SystemTime::now());
        let mut nodes = Vec::from_iter(facts.nodes.all().iter().map(|node| {
            let brake = facts.sightings.brake(node.last_known_vm.as_ref());
            NodeRow::of(&node.view, &Assessor { config, policy, brake, now, wall_clock })
        }));
        nodes.sort_unstable_by_key(|node| (node.state, node.name));
        let mut actors = Vec::from_iter(facts.metrics.loads().iter().map(|load| ActorRow::of(load)));
        actors.sort_by(|a, b| a.actor.cmp(&b.actor));
        Self {
            version: env!("CARGO_PKG_VERSION"),
            host_name: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned(),
            role: Role::of(facts),
            listing_problem: facts.listing.as_ref().err(),
            is_deletion_braked: !facts.sightings.causes().is_empty(),
            vcenters: config.vcenters.iter().map(|vcenter| VCenterRow::of(vcenter, facts)).collect(),
            actors,
            nodes,
            volumes: facts
                .disks
                .as_ref()
                .map(|disks| VolumeRow::all(&facts.nodes, disks, &PvsByDisk::new(&facts.pvs))),
            operations: facts.operations.iter().map(OperationRow::of).collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Role {
    Leader,
    Standby,
    Sole,
    DryRun,
    VolumesOnly,
}

impl Role {
    fn of(facts: &Facts) -> Self {
        match &facts.replica.candidacy {
            Candidacy::Unopposed => Self::Sole,
            Candidacy::DryRun => Self::DryRun,
            Candidacy::VolumesOnly => Self::VolumesOnly,
            Candidacy::Lease(lease) => match facts.metrics.is_leader.get(&[("name", lease.clone())]) {
                Some(is_leader) if is_leader.get() == 1 => Self::Leader,
                _ => Self::Standby,
            },
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct VCenterRow<'a> {
    name: &'a str,
    server: String,
    state: Connection,
    reason: Option<&'a str>,
    version: Option<String>,
    seconds_since_answer: Option<u64>,
    /// Its watch has not failed yet, but should have been answered by now.
    is_answer_overdue: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Connection {
    Watching,
    Connecting,
    Refused,
    Down,
}

impl<'a> VCenterRow<'a> {
    fn of(vcenter: &'a VCenter, facts: &'a Facts) -> Self {
        let name = &*vcenter.name;
        let is_refused =
            facts.metrics.login_refused.get(&[("vcenter", name.into())]).is_some_and(|it| it.get() == 1);
        let outage =
            facts.watches.get(name).map_or(Some(CONNECTING), |watch| watch.as_ref().err().map(|why| &**why));
        let (state, reason) = match outage {
            Some(CONNECTING) => (Connection::Connecting, None),
            why if is_refused => (Connection::Refused, why.or(Some(REFUSED_BESIDE_OLD_LOGIN))),
            Some(why) => (Connection::Down, Some(why)),
            None => (Connection::Watching, None),
        };
        let version =
            facts.vcenters.by_name.get(name).and_then(|handle| handle.api.session.product_version());
        let silence = facts.metrics.contact.last_answer(name).map(|time| time.elapsed().unwrap_or_default());
        Self {
            name,
            server: vcenter.endpoint.to_string(),
            seconds_since_answer: silence.map(|silence| silence.as_secs()),
            is_answer_overdue: matches!(state, Connection::Watching) && silence > Some(ANSWER_OVERDUE),
            state,
            reason,
            version,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ActorRow {
    actor: String,
    name: String,
    depth: i64,
    in_flight: i64,
    messages: u64,
    wait_seconds: f64,
}

impl ActorRow {
    fn of(load: &Load) -> Self {
        let [(_, actor), (_, name)] = load.labels.clone();
        let (messages, wait_seconds) = (load.messages.get(), load.wait_seconds.get());
        Self { actor, name, depth: load.depth.get(), in_flight: load.in_flight.get(), messages, wait_seconds }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeRow<'a> {
    name: &'a str,
    status: NodeStatus,
    state: Health,
    problems: Vec<Problem>,
    is_ready: bool,
    zone: Option<&'a str>,
    addresses: Vec<&'a str>,
    vm: Option<VmRow<'a>>,
}

#[derive(Serialize)]
struct Problem {
    reason: &'static str,
    message: String,
}

impl<'a> NodeRow<'a> {
    fn of(view: &'a NodeView, assessor: &Assessor) -> Self {
        let (node, (state, notices)) = (&*view.node, assessor.assess(view));
        let mut addresses = Vec::new();
        for ip in node.addresses.iter().filter(|address| address.type_.ends_with("IP")) {
            if !addresses.contains(&&*ip.address) {
                addresses.push(&*ip.address);
            }
        }
        Self {
            name: &node.name,
            status: status_of(view, &notices),
            state,
            problems: notices
                .into_iter()
                .map(|it| Problem { reason: it.reason, message: it.message })
                .collect(),
            is_ready: node.is_ready,
            zone: ZONE.value_in(&node.labels),
            addresses,
            vm: view.found().map(VmRow::of),
        }
    }
}

#[derive(Serialize)]
struct VmRow<'a> {
    name: &'a str,
    uuid: Option<&'a str>,
    vcenter: &'a str,
    host: Option<&'a str>,
    power: Option<&'static str>,
}

impl<'a> VmRow<'a> {
    fn of(vm: &'a Vm) -> Self {
        Self {
            name: &vm.facts.name,
            uuid: vm.facts.uuid.as_deref(),
            vcenter: &vm.id.vcenter,
            host: vm.host_name.as_deref(),
            power: vm.power(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct VolumeRow<'a> {
    path: &'a str,
    id: Option<&'a str>,
    claim: Option<&'a str>,
    node: &'a str,
    bytes: u64,
    uuid: Option<&'a str>,
    is_verified: bool,
}

impl<'a> VolumeRow<'a> {
    /// A volume is an independent disk, a First Class Disk, or a disk that a PersistentVolume names. A VM's own disks
    /// are none of these.
    fn all(nodes: &'a NodeSnapshot, disks: &'a DisksByVm, pvs: &PvsByDisk<'a>) -> Vec<Self> {
        let holders = nodes.all().iter().filter_map(|ClusterNode { view, .. }| {
            // During an outage the annotation is all that ties a Node to its VM.
            let (vm, is_bound) = match view.found() {
                Some(vm) => (&vm.id, true),
                None => (view.node.annotated_vm.as_ref()?, false),
            };
            Some((&*view.node.name, disks.get(vm)?, is_bound))
        });
        let rows = holders.flat_map(|(node, seen, is_bound)| {
            seen.disks.iter().filter_map(move |disk| {
                let pv = pvs.find(disk);
                // A path volume has an id too, for its protection, but nobody knows it by that.
                let id =
                    disk.first_class_id.as_ref().filter(|_| !disk.is_independent()).map(VolumeId::as_str);
                let is_volume = disk.is_independent() || id.is_some() || pv.is_some();
                is_volume.then_some(Self {
                    path: disk.files.last()?,
                    id,
                    claim: pv.and_then(|pv| pv.claim.as_deref()),
                    node,
                    bytes: disk.bytes,
                    uuid: disk.uuid.as_ref().map(DiskUuid::as_str),
                    is_verified: is_bound && seen.is_verified,
                })
            })
        });
        let mut rows = Vec::from_iter(rows);
        rows.sort_unstable_by_key(|row| (row.is_verified, row.node, row.path));
        rows
    }
}

#[derive(Serialize)]
struct OperationRow<'a> {
    operation: &'static str,
    volume: &'a str,
    step: String,
    seconds: u64,
}

impl<'a> OperationRow<'a> {
    fn of(OperationStatus { kind, volume, started, step }: &'a OperationStatus) -> Self {
        Self { operation: kind.name(), volume, step: step.to_string(), seconds: started.elapsed().as_secs() }
    }
}
