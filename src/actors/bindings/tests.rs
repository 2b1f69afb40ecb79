use super::*;
use crate::node::fixtures::{UUID, new_node, vm};
use crate::node::identity::ProviderId;
use crate::node::matching::Vm;
use crate::vclib::PowerState;

fn answer(bindings: &mut Bindings, lookup: Lookup) {
    let errand = bindings.take_errands().pop().expect("a search is due");
    bindings.finish(errand, lookup, Instant::now());
}

fn bound() -> Bindings {
    let mut bindings = Bindings::default();
    bindings.apply_node(new_node(), Instant::now());
    answer(&mut bindings, Lookup::Found(vm("a/vm-1", |_| ())));
    bindings.changed.clear();
    bindings
}

fn report(bindings: &mut Bindings, vm: &Vm) {
    bindings.apply_change(
        &vm.id.vcenter,
        Change::Vm(vm.id.reference.clone(), vm.facts.clone()),
        Instant::now(),
    );
}

fn lookup(bindings: &Bindings) -> Option<Lookup> {
    bindings.view("wrk-1").unwrap().lookup
}

fn version(number: u32, node: NodeState) -> NodeState {
    NodeState { resource_version: number.to_string(), ..node }
}

#[test]
fn a_kubelets_heartbeat_wakes_nobody() {
    let mut bindings = bound();
    bindings.apply_node(version(2, new_node()), Instant::now());
    assert!(bindings.changed.is_empty());
    assert_eq!(bindings.view("wrk-1").unwrap().node.resource_version, "2");
}

#[test]
fn our_own_provider_id_causes_no_second_search_and_a_late_event_does_not_undo_it() {
    let mut bindings = bound();
    let provider_id = Some(ProviderId::parse(&format!("vsphere://{UUID}")));
    bindings.refresh_node(
        version(3, NodeState { provider_id: provider_id.clone(), ..new_node() }),
        Instant::now(),
    );
    bindings.apply_node(version(2, new_node()), Instant::now());
    assert!(bindings.take_errands().is_empty());
    assert_eq!(bindings.view("wrk-1").unwrap().node.provider_id, provider_id);
}

#[test]
fn a_node_made_again_under_its_old_name_starts_afresh() {
    let mut bindings = Bindings::default();
    bindings.apply_node(new_node(), Instant::now());
    let old_errand = bindings.take_errands().pop().unwrap();
    bindings.apply_node(NodeState { uid: "uid-2".into(), ..new_node() }, Instant::now());
    bindings.finish(old_errand, Lookup::Absent, Instant::now());
    assert_eq!(lookup(&bindings), None);
    assert_eq!(bindings.take_errands().len(), 1);
}

#[test]
fn a_listing_drops_the_nodes_that_it_lacks_and_their_vms() {
    let mut bindings = bound();
    assert_eq!(bindings.take_members()["a"].len(), 2);
    bindings.replace_nodes(Vec::new(), Instant::now());
    bindings.refresh_node(version(2, new_node()), Instant::now());
    assert!(bindings.view("wrk-1").is_none() && bindings.take_members().is_empty());
}

#[test]
fn the_same_reference_in_another_vcenter_is_another_vm() {
    let mut bindings = bound();
    report(&mut bindings, &vm("b/vm-1", |facts| facts.power = PowerState::Off));
    assert!(bindings.changed.is_empty());
}

#[test]
fn a_slow_search_does_not_overwrite_what_the_watch_said_meanwhile() {
    let mut bindings = Bindings::default();
    bindings.apply_node(new_node(), Instant::now());
    let errand = bindings.take_errands().pop().unwrap();
    let stopped = vm("a/vm-1", |facts| facts.power = PowerState::Off);
    report(&mut bindings, &stopped);
    bindings.finish(errand, Lookup::Found(vm("a/vm-1", |_| ())), Instant::now());
    assert_eq!(lookup(&bindings), Some(Lookup::Found(stopped)));
}

#[test]
fn leaving_the_watch_is_a_reason_to_search_and_not_an_absence() {
    let mut bindings = bound();
    bindings.apply_change(&"a".into(), Change::Left(MoRef::vm("vm-1")), Instant::now());
    assert_eq!(lookup(&bindings), None);
    assert_eq!(bindings.take_errands().len(), 1);
}

#[test]
fn facts_are_unknown_while_their_watch_is_down() {
    let mut bindings = bound();
    bindings.set_vcenter("a".into(), Err("no reply".into()));
    assert_eq!(lookup(&bindings), Some(Lookup::unknown("vCenter a: no reply")));
    bindings.set_vcenter("a".into(), Ok(()));
    assert!(matches!(lookup(&bindings), Some(Lookup::Found(_))));
}

#[test]
fn the_clock_of_an_absence_starts_again_when_the_node_fails() {
    let mut bindings = Bindings::default();
    bindings.apply_node(NodeState { is_ready: true, ..new_node() }, Instant::now());
    answer(&mut bindings, Lookup::Absent);
    let failed_at = Instant::now() + std::time::Duration::from_secs(3600);
    bindings.apply_node(version(2, new_node()), failed_at);
    assert_eq!(bindings.view("wrk-1").unwrap().absence.unwrap().since, failed_at);
}

#[test]
fn an_outage_restarts_the_clock_of_an_absence() {
    let mut bindings = Bindings::default();
    bindings.apply_node(new_node(), Instant::now());
    answer(&mut bindings, Lookup::Absent);
    assert!(bindings.view("wrk-1").unwrap().absence.is_some());
    bindings.set_vcenter("b".into(), Err("no reply".into()));
    assert!(bindings.view("wrk-1").unwrap().absence.is_none());
}

#[test]
fn a_running_vm_is_never_searched_again_and_a_missing_one_ever_more_rarely() {
    let searches_in_an_hour = |bindings: &mut Bindings| {
        let seconds = (1..=3600).filter(|second| {
            bindings.tick(*second);
            let errand = bindings.take_errands().pop();
            errand.map(|errand| bindings.finish(errand, Lookup::Absent, Instant::now())).is_some()
        });
        seconds.count()
    };
    assert_eq!(searches_in_an_hour(&mut bound()), 0);
    let mut stuck = Bindings::default();
    stuck.apply_node(new_node(), Instant::now());
    assert!((56..80).contains(&searches_in_an_hour(&mut stuck)));
}

#[test]
fn a_failed_search_does_not_take_a_missing_vm_off_the_brakes_count() {
    let mut bindings = Bindings::default();
    let provider_id = Some(ProviderId::parse(&format!("vsphere://{UUID}")));
    bindings.apply_node(NodeState { provider_id, ..new_node() }, Instant::now());
    for (lookup, missing) in [(Lookup::unknown("503"), 0), (Lookup::Absent, 1), (Lookup::unknown("503"), 1)] {
        bindings.tick(0);
        answer(&mut bindings, lookup);
        assert_eq!(bindings.census().absent + bindings.census().hidden, missing);
    }
}

#[test]
fn a_vm_that_has_long_been_stopped_is_searched_for_as_soon_as_it_leaves() {
    let (mut bindings, stopped) = (bound(), vm("a/vm-1", |facts| facts.power = PowerState::Off));
    report(&mut bindings, &stopped);
    for _ in 0..5 {
        bindings.tick(0);
        answer(&mut bindings, Lookup::Found(stopped.clone()));
    }
    let mut leave = || {
        bindings.apply_change(&"a".into(), Change::Left(MoRef::vm("vm-1")), Instant::now());
        bindings
            .take_errands()
            .pop()
            .map(|errand| bindings.finish(errand, Lookup::Found(stopped.clone()), Instant::now()))
    };
    assert_eq!(
        [leave(), leave()],
        [Some(()), None],
        "only the first time, or a VM that the watch refuses would spin"
    );
}
