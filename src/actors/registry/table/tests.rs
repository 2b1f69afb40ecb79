use super::*;
use crate::node::fixtures::{UUID, new_node, vm};
use crate::node::identity::ProviderId;
use crate::node::matching::Vm;
use crate::vclib::{Entity, PowerState};

fn answer(table: &mut NodeTable, lookup: Lookup) {
    let request = table.take_searches().pop().expect("a search is due");
    table.finish(request, lookup, Instant::now());
}

fn bound() -> NodeTable {
    let mut table = NodeTable::default();
    table.apply_node(new_node(), Instant::now());
    answer(&mut table, Lookup::Found(vm("a/vm-1", |_| ())));
    table.changed.clear();
    table
}

fn report(table: &mut NodeTable, vm: &Vm) {
    table.apply_change(&vm.id.vcenter, Change::Vm(vm.id.reference.clone(), vm.facts.clone()), Instant::now());
}

fn lookup(table: &NodeTable) -> Option<Lookup> {
    table.view("wrk-1").unwrap().lookup
}

fn version(number: u32, node: NodeState) -> NodeState {
    NodeState { resource_version: number.to_string(), ..node }
}

#[test]
fn a_kubelets_heartbeat_wakes_nobody() {
    let mut table = bound();
    table.apply_node(version(2, new_node()), Instant::now());
    assert!(table.changed.is_empty());
    assert_eq!(table.view("wrk-1").unwrap().node.resource_version, "2");
}

#[test]
fn our_own_provider_id_causes_no_second_search_and_a_late_event_does_not_undo_it() {
    let mut table = bound();
    let provider_id = Some(ProviderId::parse(&format!("vsphere://{UUID}")));
    table.refresh_node(
        version(3, NodeState { provider_id: provider_id.clone(), ..new_node() }),
        Instant::now(),
    );
    table.apply_node(version(2, new_node()), Instant::now());
    assert!(table.take_searches().is_empty());
    assert_eq!(table.view("wrk-1").unwrap().node.provider_id, provider_id);
}

#[test]
fn a_node_made_again_under_its_old_name_starts_afresh() {
    let mut table = NodeTable::default();
    table.apply_node(new_node(), Instant::now());
    let old_request = table.take_searches().pop().unwrap();
    table.apply_node(NodeState { uid: "uid-2".into(), ..new_node() }, Instant::now());
    table.finish(old_request, Lookup::Absent, Instant::now());
    assert_eq!(lookup(&table), None);
    assert_eq!(table.take_searches().len(), 1);
}

#[test]
fn a_listing_drops_the_nodes_that_it_lacks_and_their_vms() {
    let mut table = bound();
    assert_eq!(table.take_members()["a"].len(), 2);
    table.replace_nodes(Vec::new(), Instant::now());
    table.refresh_node(version(2, new_node()), Instant::now());
    assert!(table.view("wrk-1").is_none() && table.take_members().is_empty());
}

#[test]
fn a_host_that_is_wanted_again_before_the_watch_has_dropped_it_keeps_its_name() {
    let (mut table, host) = (bound(), MoRef::new(MoRef::HOST, "host-2"));
    let entity = Entity { name: "esx-2".into(), ..Entity::default() };
    table.apply_change(&"a".into(), Change::Host(host.clone(), entity), Instant::now());
    assert!(!table.take_members()["a"].contains(&host));
    report(&mut table, &vm("a/vm-1", |facts| facts.host = Some(host)));
    let Some(Lookup::Found(found)) = lookup(&table) else { panic!("the VM is not found") };
    assert_eq!(found.host_name.as_deref(), Some("esx-2"));
}

#[test]
fn the_same_reference_in_another_vcenter_is_another_vm() {
    let mut table = bound();
    report(&mut table, &vm("b/vm-1", |facts| facts.power = PowerState::Off));
    assert!(table.changed.is_empty());
}

#[test]
fn a_slow_search_does_not_overwrite_what_the_watch_said_meanwhile() {
    let mut table = NodeTable::default();
    table.apply_node(new_node(), Instant::now());
    let request = table.take_searches().pop().unwrap();
    let stopped = vm("a/vm-1", |facts| facts.power = PowerState::Off);
    report(&mut table, &stopped);
    table.finish(request, Lookup::Found(vm("a/vm-1", |_| ())), Instant::now());
    assert_eq!(lookup(&table), Some(Lookup::Found(stopped)));
}

#[test]
fn leaving_the_watch_is_a_reason_to_search_and_not_an_absence() {
    let mut table = bound();
    table.apply_change(&"a".into(), Change::Left(MoRef::vm("vm-1")), Instant::now());
    assert_eq!(lookup(&table), None);
    assert_eq!(table.take_searches().len(), 1);
}

#[test]
fn facts_are_unknown_while_their_watch_is_down() {
    let mut table = bound();
    table.set_vcenter("a".into(), Err("no reply".into()));
    assert_eq!(lookup(&table), Some(Lookup::unknown("vCenter a: no reply")));
    table.set_vcenter("a".into(), Ok(()));
    assert!(matches!(lookup(&table), Some(Lookup::Found(_))));
}

#[test]
fn the_clock_of_an_absence_starts_again_when_the_node_fails() {
    let mut table = NodeTable::default();
    table.apply_node(NodeState { is_ready: true, ..new_node() }, Instant::now());
    answer(&mut table, Lookup::Absent);
    let failed_at = Instant::now() + std::time::Duration::from_secs(3600);
    table.apply_node(version(2, new_node()), failed_at);
    assert_eq!(table.view("wrk-1").unwrap().absence.unwrap().since, failed_at);
}

#[test]
fn an_outage_restarts_the_clock_of_an_absence() {
    let mut table = NodeTable::default();
    table.apply_node(new_node(), Instant::now());
    answer(&mut table, Lookup::Absent);
    assert!(table.view("wrk-1").unwrap().absence.is_some());
    table.set_vcenter("b".into(), Err("no reply".into()));
    assert!(table.view("wrk-1").unwrap().absence.is_none());
}

#[test]
fn a_running_vm_is_never_searched_again_and_a_missing_one_ever_more_rarely() {
    let searches_in_an_hour = |table: &mut NodeTable| {
        let seconds = (1..=3600).filter(|second| {
            table.tick(*second);
            let request = table.take_searches().pop();
            request.map(|request| table.finish(request, Lookup::Absent, Instant::now())).is_some()
        });
        seconds.count()
    };
    assert_eq!(searches_in_an_hour(&mut bound()), 0);
    let mut stuck = NodeTable::default();
    stuck.apply_node(new_node(), Instant::now());
    assert!((56..80).contains(&searches_in_an_hour(&mut stuck)));
}

#[test]
fn a_failed_search_does_not_take_a_missing_vm_off_the_brakes_count() {
    let mut table = NodeTable::default();
    let provider_id = Some(ProviderId::parse(&format!("vsphere://{UUID}")));
    table.apply_node(NodeState { provider_id, ..new_node() }, Instant::now());
    for (lookup, missing) in [(Lookup::unknown("503"), 0), (Lookup::Absent, 1), (Lookup::unknown("503"), 1)] {
        table.tick(0);
        answer(&mut table, lookup);
        assert_eq!(table.counts().absent + table.counts().hidden, missing);
    }
}

#[test]
fn a_vm_that_has_long_been_stopped_is_searched_for_as_soon_as_it_leaves() {
    let (mut table, stopped) = (bound(), vm("a/vm-1", |facts| facts.power = PowerState::Off));
    report(&mut table, &stopped);
    for _ in 0..5 {
        table.tick(0);
        answer(&mut table, Lookup::Found(stopped.clone()));
    }
    let mut leave = || {
        table.apply_change(&"a".into(), Change::Left(MoRef::vm("vm-1")), Instant::now());
        table
            .take_searches()
            .pop()
            .map(|request| table.finish(request, Lookup::Found(stopped.clone()), Instant::now()))
    };
    assert_eq!(
        [leave(), leave()],
        [Some(()), None],
        "only the first time, or a VM that the watch refuses would spin"
    );
}

#[test]
fn callers_share_a_snapshot_until_a_node_changes() {
    let mut table = bound();
    let first = table.snapshot();
    table.apply_node(version(2, new_node()), Instant::now());
    assert!(Arc::ptr_eq(&first, &table.snapshot()), "a kubelet's heartbeat changes nothing");

    table.set_vcenter("a".into(), Err("no reply".into()));
    assert!(first.all()[0].vm().is_ok() && table.snapshot().all()[0].vm().is_err());
    table.remove_node(&"wrk-1".into());
    assert!(table.snapshot().all().is_empty());
}

#[test]
fn a_proof_that_is_asked_for_during_a_search_follows_it() {
    let mut table = NodeTable::default();
    table.apply_node(new_node(), Instant::now());
    let running = table.take_searches().pop().unwrap();
    table.want_proof(&"wrk-1".into());
    assert!(table.take_searches().is_empty());
    table.finish(running, Lookup::Absent, Instant::now());
    assert_eq!(table.take_searches().pop().unwrap().depth, SearchDepth::Proof);
}

#[test]
fn a_listing_counts_even_if_its_versions_are_lower() {
    let mut table = bound();
    table.apply_node(version(900, new_node()), Instant::now());
    table.replace_nodes(vec![version(5, NodeState { is_ready: true, ..new_node() })], Instant::now());
    assert!(table.view("wrk-1").unwrap().node.is_ready);
    table.apply_node(version(6, new_node()), Instant::now());
    assert_eq!(table.view("wrk-1").unwrap().node.resource_version, "6");
}
