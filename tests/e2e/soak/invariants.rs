//! What must hold. It is checked against what vcsim and the API server have, not against what the product says.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kube::ResourceExt;
use testbed::*;

use super::environment::{Environment, wait_until};
use super::machines::Machine;
use super::volumes::{Volume, Workload};

const WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// In all mailboxes together. Each Node and each workload accounts for a few.
const MOST_MESSAGES: usize = 100;
const MOST_HEAP_MIB: usize = 48;
/// One for the watch of VMs, one for that of tasks, and those that a login may leave before it is replaced.
const MOST_VIEWS: usize = 2 + 3;

/// Checks what must hold at every moment.
pub async fn check_continuously(env: &Environment) -> ! {
    loop {
        check_nodes(env).await;
        check_process(env).await;
        tokio::time::sleep(WATCH_INTERVAL).await;
    }
}

async fn check_nodes(env: &Environment) {
    let cluster = env.cluster.read().await;
    let machines = env.machines.read().await;
    let nodes = BTreeSet::from_iter(cluster.nodes().await.iter().map(ResourceExt::name_any));
    let deleted = Vec::from_iter(machines.keys().filter(|name| !nodes.contains(*name)));
    assert!(deleted.is_empty(), "a live Node was deleted: {deleted:?}");
}

async fn check_process(env: &Environment) {
    let driver = env.driver.read().await;
    assert_eq!(driver.process.exit_status(), None, "the controller has ended by itself");
    let (messages, heap) = (messages(&driver.process.metrics().await), heap_mib(driver.process.pid()));
    assert!(messages <= MOST_MESSAGES, "{messages} messages are in the mailboxes");
    assert!(heap <= MOST_HEAP_MIB, "the controller holds {heap} MiB");
    env.log.update("peak", "messages", |peak| peak.max(messages));
    env.log.update("peak", "heap MiB", |peak| peak.max(heap));
}

fn messages(metrics: &Metrics) -> usize {
    let gauge = |name| metrics.value(name, &[]).unwrap_or_else(|| panic!("{name} is not served")) as usize;
    gauge("vsphere_actor_mailbox_depth") + gauge("vsphere_actor_in_flight")
}

/// The binary's own pages are left out, since a debug build's would drown the rest.
fn heap_mib(pid: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB")).unwrap();
    kib.trim().parse::<usize>().unwrap() / 1024
}

/// The names of the VMs that have the disk, once for each time that they do.
async fn holders(env: &Environment, machines: &BTreeMap<String, Machine>, volume: &Volume) -> Vec<String> {
    let mut holders = Vec::new();
    for (name, machine) in machines {
        let disks = env.vcenter.disks(&machine.vm).await;
        holders.extend(disks.iter().filter(|disk| disk.uuid == volume.uuid).map(|_| name.clone()));
    }
    holders
}

pub async fn check_detached(env: &Environment, volume: &Volume, vm: &Vm) {
    let holders = holders(env, &*env.machines.read().await, volume).await;
    assert!(!holders.contains(&vm.name), "a false \"detached\": {} is still on {}", volume.name, vm.name);
}

/// Holds whenever no call about the volume is waiting for its answer.
pub async fn check_volume(env: &Environment, volume: &Volume) {
    let (name, mut files) = (&volume.name, env.vcenter.disk_files().await);
    files.retain(|file| file.path.ends_with(&format!("-dynamic-{name}.vmdk")));
    let file = files.iter().find(|file| file.uuid == volume.uuid);
    let file = file.unwrap_or_else(|| panic!("a disk is lost: {volume:?}"));
    assert_eq!(files.len(), 1, "{name} was made twice: {files:#?}");
    assert_eq!(file.bytes, volume.bytes, "{name} has another size than was answered");
    let is_protected = file.first_class.as_ref().is_some_and(|it| it.keep_after_delete_vm);
    assert!(is_protected, "{name} would be deleted with a VM that it is attached to");

    let machines = env.machines.read().await;
    let home = volume
        .attachment
        .iter()
        .map(|attachment| attachment.vm.name.clone())
        .filter(|name| machines.contains_key(name));
    let (holders, home) = (holders(env, &machines, volume).await, Vec::from_iter(home));
    assert_eq!(holders, home, "{name} is attached twice, or elsewhere than was answered");
}

/// Waits for all that must come about once the faults have stopped.
pub async fn settle(env: &Environment, workloads: &[Workload<'_>]) {
    let volumes = Vec::from_iter(workloads.iter().filter_map(|workload| workload.volume.as_ref()));
    wait_until("the Nodes to match their VMs", async || wrong_nodes(env).await, Vec::is_empty).await;
    await_listing(env, &volumes).await;
    wait_until("empty mailboxes", async || messages(&env.metrics().await), |count| *count == 0).await;
    await_tidy_logins(env).await;

    for volume in &volumes {
        check_volume(env, volume).await;
    }
    let mut strays = env.vcenter.disk_files().await;
    strays.retain(|file| file.path.contains("-dynamic-") && volumes.iter().all(|it| it.uuid != file.uuid));
    assert!(strays.is_empty(), "no volume accounts for {strays:#?}");
    for carrier in env.vcenter.vms_named("vsphere-k8s").await {
        assert_eq!(env.vcenter.disks(&carrier).await, [], "{} has kept a disk", carrier.name);
    }
    env.log.update("vCenter", "requests", |total| total + env.vcenter.total_requests());
    env.vcenter.forget_requests();
}

async fn wrong_nodes(env: &Environment) -> Vec<String> {
    let nodes = env.cluster.read().await.nodes().await;
    let machines = env.machines.read().await;
    let fault = |node| match machines.get(&ResourceExt::name_any(node)) {
        Some(machine) if machine.is_shown_by(node, &env.vcenter) => None,
        machine => Some(format!("{} for {machine:?}", serde_json::to_string(node).unwrap())),
    };
    nodes.iter().filter_map(fault).collect()
}

/// The attacher repeats whatever this list lacks.
async fn await_listing(env: &Environment, volumes: &[&Volume]) {
    let (driver, machines) = (env.driver.read().await.clone(), env.machines.read().await);
    let expected = BTreeMap::from_iter(volumes.iter().map(|volume| {
        let homes = volume.attachment.iter().filter(|attachment| machines.contains_key(&attachment.vm.name));
        (volume.handle.clone(), Vec::from_iter(homes.map(|attachment| attachment.vm.uuid.clone())))
    }));
    let is_expected = |listed: &Result<_, _>| listed.as_ref().is_ok_and(|listed| *listed == expected);
    wait_until(&format!("ListVolumes to give {expected:#?}"), async || driver.list().await, is_expected)
        .await
        .unwrap();
}

async fn await_tidy_logins(env: &Environment) {
    let usage = async || (allowance(env).await, env.vcenter.usage().await);
    let is_tidy = |(most, usage): &(Usage, Usage)| {
        usage.soap_sessions <= most.soap_sessions
            && usage.rest_sessions <= most.rest_sessions
            && usage.views <= most.views
    };
    wait_until("logins and views to keep within the first of these", usage, is_tidy).await;
}

/// Beside its own, the controller may leave a login whose reply it never got, since it cannot name that one.
async fn allowance(env: &Environment) -> Usage {
    let (metrics, orphaned) = (env.metrics().await, env.orphaned.get());
    let unanswered = |method| {
        let count = |outcome| {
            metrics.value("vsphere_vcenter_requests_total", &[("method", method), ("outcome", outcome)])
        };
        ["network_error", "timeout", "bad_reply"].into_iter().filter_map(count).sum::<f64>() as usize
    };
    Usage {
        soap_sessions: orphaned.soap_sessions + 1 + unanswered("Login"),
        rest_sessions: orphaned.rest_sessions + 1 + unanswered("RestLogin"),
        views: orphaned.views + MOST_VIEWS,
    }
}
