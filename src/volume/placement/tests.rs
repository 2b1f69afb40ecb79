mod cns;

use super::*;
use crate::error::Error;
use crate::node::state::NodeState;
use crate::volume::fixtures::{GIB, host, store};
use crate::volume::parameters::Parameters;
use crate::volume::path::DatastoreName;

/// The labels of the zone in the region `north`, under VMware's keys.
fn labels(zone: &str) -> crate::node::topology::Segment {
    [("x/region", "north"), ("x/zone", zone)].map(|(key, value)| (key.into(), value.into())).into()
}

/// Zone `a` has the hosts `a1` and `a2`, and zone `b` has `b1`. Each runs a Node.
fn topology() -> StorageTopology {
    let all = ["a1", "a2", "b1"];
    let node = |name: &str| NodeLocation {
        name: name.into(),
        state: Arc::new(NodeState { labels: labels(&name[..1]).into(), ..NodeState::default() }),
        zone: Some(Zone { region: "north".into(), zone: name[..1].into() }),
        host: Ok(ObjectId { vcenter: "vc".into(), reference: host(name) }),
        last_vcenter: Some("vc".into()),
        last_host: None,
    };
    let stores = vec![
        store("default", 10, &all),
        store("gold", 20, &all),
        store("vsan", 30, &all),
        store("gold-a", 40, &all[..2]),
        store("big-a", 50, &all[..2]),
        store("local", 900, &all[..1]),
    ];
    StorageTopology { stores, nodes: Arc::new(all.map(node).into()), unread: Vec::new() }
}

fn choose(
    topology: &StorageTopology,
    parameters: &[(&str, &str)],
    alternatives: &[&[&str]],
) -> Result<String, Error> {
    let parameters = parameters.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    let selector = |zone: &&str| ZoneSelector::of_zone(zone);
    let verdict = |store: &Store| {
        if store.datastore.name.starts_with("gold") { Ok(()) } else { Err("too slow".into()) }
    };
    let parameters = Parameters::parse(&parameters).unwrap();
    let request = PlacementRequest {
        migration_urls: vec!["ds:///elsewhere/".into(), "ds:///gold/".into()],
        default_datastore: DatastoreName::parse("default"),
        alternatives: alternatives.iter().map(|zones| zones.iter().map(selector).collect()).collect(),
        verdicts: topology.stores.iter().map(|store| (store.datastore.url.clone(), verdict(store))).collect(),
        ..PlacementRequest::new(&parameters, GIB)
    }
    .with_members(&topology.stores);
    let chosen = topology.choose(&request)?;
    assert!(topology.candidates(&request).contains(&chosen), "a retry would not look where the disk is");
    Ok(chosen.datastore.name.clone())
}

const GOLD: (&str, &str) = ("storagepolicyname", "gold");

#[test]
fn each_kind_of_request_has_its_rule() {
    for (parameters, zones, expected) in [
        (&[][..], &[][..], "default"),
        (&[], &[&["a"][..]][..], "default"),
        (&[], &[&["empty"], &["b"], &["a"]], "default"),
        (&[GOLD], &[], "gold"),
        (&[GOLD], &[&["a"]], "gold-a"),
        (&[("datastore", "Pool/gold"), GOLD], &[], "gold"),
        (&[("datastore", "gold-a")], &[&["a"]], "gold-a"),
        (&[("datastoreurl", "ds:///vsan")], &[], "vsan"),
        (&[("datastore", "Pool")], &[], "vsan"),
        (&[("datastore", "Pool"), GOLD], &[&["a"]], "gold-a"),
        (&[("datastores", "default, gone, gold, big-a")], &[], "gold"),
        (&[("diskstripes", "2")], &[&["a"]], "vsan"),
        (&[("csimigration", "true")], &[&["a"]], "gold"),
        (&[("csimigration", "true"), ("datastore-migrationparam", "vsan")], &[], "vsan"),
    ] {
        assert_eq!(
            choose(&topology(), parameters, zones).as_deref(),
            Ok(expected),
            "{parameters:?} {zones:?}"
        );
    }
}

#[test]
fn a_zone_that_the_default_datastore_cannot_serve_gets_the_one_with_most_room() {
    let mut topology = topology();
    topology.stores.retain(|store| store.datastore.name != "default");
    for (zones, expected) in
        [(&[&["a"][..]][..], "big-a"), (&[&["a", "b"]], "vsan"), (&[&["empty"], &["b"], &["a"]], "vsan")]
    {
        assert_eq!(choose(&topology, &[], zones).as_deref(), Ok(expected), "{zones:?}");
    }
}

#[test]
fn a_refusal_leads_with_its_likely_cause() {
    for (parameters, zones, reason) in [
        (&[("datastore", "gold-a")][..], &[][..], "gold-a in vc/DC is not mounted on the host of Node b1"),
        (
            &[("datastore", "big-a"), GOLD],
            &[&["a"][..]][..],
            r#"does not satisfy the policy "gold": too slow"#,
        ),
        (&[("diskstripes", "2")], &[], "default in vc/DC is not vSAN"),
        (&[], &[&["empty", "a"]], r#"no Node with a VM is in zone "empty""#),
        (&[("datastore", "Other/gold")], &[], r#"there is no datastore "Other/gold""#),
        (&[("datastores", "gone, lost")], &[], r#"there is no datastore "gone, lost""#),
        (&[GOLD], &[&["empty"]], r#"qualifies: no Node with a VM is in zone "empty""#),
        (&[("datastores", "default, gold-a, local"), GOLD], &[], "qualifies: gold-a in vc/DC is not mounted"),
    ] {
        let refusal = choose(&topology(), parameters, zones).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn inaccessible_full_and_in_maintenance_datastores_are_left_out() {
    let mut topology = topology();
    topology.stores.truncate(3);
    Arc::make_mut(&mut topology.stores[0].datastore).is_accessible = false;
    Arc::make_mut(&mut topology.stores[1].datastore).free_bytes = GIB - 1;
    Arc::make_mut(&mut topology.stores[2].datastore).is_in_maintenance = true;
    for (name, why) in [("default", "inaccessible"), ("gold", "only 1023 MiB free"), ("vsan", "maintenance")]
    {
        let refusal = choose(&topology, &[("datastore", name)], &[&["a"]]).unwrap_err().to_string();
        assert!(refusal.contains(why), "{refusal}");
    }
    let refusal = choose(&topology, &[], &[&["a"]]).unwrap_err().to_string();
    assert!(refusal.ends_with("(and 2 more, which `check` lists)"), "{refusal}");
}

#[test]
fn a_node_whose_host_is_out_of_reach_counts_by_the_mounts_that_it_last_had() {
    let mut topology = topology();
    let lost = &mut Arc::make_mut(&mut topology.nodes)[2];
    lost.last_host = std::mem::replace(&mut lost.host, Err("disconnected".into())).ok();
    assert_eq!(choose(&topology, &[GOLD], &[]).as_deref(), Ok("gold"));
    assert_eq!(choose(&topology, &[GOLD], &[&["a"]]).as_deref(), Ok("gold-a"));
    assert!(matches!(choose(&topology, &[], &[&["b"]]), Err(Error::Unknown(_))));

    let lost = &mut Arc::make_mut(&mut topology.nodes)[2];
    (lost.last_host, lost.last_vcenter) = (None, Some("far".into()));
    assert!(matches!(choose(&topology, &[GOLD], &[]), Err(Error::Unknown(_))));
    assert_eq!(choose(&topology, &[("datastore", "gold")], &[]).as_deref(), Ok("gold"));
    Arc::make_mut(&mut topology.nodes).clear();
    assert!(matches!(choose(&topology, &[], &[]), Err(Error::Exhausted(_))));
}

#[test]
fn storage_is_known_by_its_url_and_a_tie_goes_to_the_first() {
    let mut topology = topology();
    let mut far_view = store("big-a", 50, &["b1"]);
    (far_view.vcenter, Arc::make_mut(&mut far_view.datastore).name) = ("far".into(), "other-name".into());
    Arc::make_mut(&mut topology.nodes)[2].host =
        Ok(ObjectId { vcenter: "far".into(), reference: host("b1") });
    Arc::make_mut(&mut topology.stores[0].datastore).name = "no-longer-default".into();
    topology.stores.extend([far_view, store("tied", 50, &["a1", "a2"])]);
    assert_eq!(choose(&topology, &[], &[&["a", "b"]]).as_deref(), Ok("big-a"));
    assert_eq!(choose(&topology, &[], &[&["a"]]).as_deref(), Ok("big-a"));
    assert_eq!(topology.zones_reaching(&topology.stores[4]).len(), 2);
    assert_eq!(topology.zones_reaching(&topology.stores[0]).len(), 1);
}

#[test]
fn a_name_may_be_written_as_the_client_shows_it_or_as_vsphere_escapes_it() {
    let mut topology = topology();
    Arc::make_mut(&mut topology.stores[1].datastore).name = "50%25 SSD".into();
    Arc::make_mut(&mut topology.stores[2].datastore).name = "SAN%2fLUN1%5cb".into();
    for (written, name) in [
        ("50% SSD", "50%25 SSD"),
        ("Pool/50%25 SSD", "50%25 SSD"),
        (r"SAN/LUN1\b", "SAN%2fLUN1%5cb"),
        (r"Pool/SAN/LUN1\b", "SAN%2fLUN1%5cb"),
        ("SAN%2fLUN1%5cb", "SAN%2fLUN1%5cb"),
    ] {
        assert_eq!(choose(&topology, &[("datastore", written)], &[]).as_deref(), Ok(name));
    }
    assert!(choose(&topology, &[("datastore", r"LUN1\b")], &[]).is_err());
}

#[test]
fn a_vcenter_that_has_not_listed_its_datastores_gives_no_lasting_objection_to_an_earlier_disk() {
    let (mut topology, parameters) = (topology(), Parameters::default());
    let mut nodes = Vec::clone(&topology.nodes);
    nodes[0].host = Ok(ObjectId { vcenter: "other".into(), reference: host("a1") });
    topology.nodes = nodes.into();
    let (store, request) = (topology.stores[0].clone(), PlacementRequest::new(&parameters, GIB));
    assert!(matches!(topology.objection(&store, &request), Ok(Some(_))));
    let unread =
        UnreadVCenter { name: "other".into(), error: Error::unknown("no reply"), is_remembered: false };
    topology.unread.push(unread);
    assert!(topology.objection(&store, &request).is_err());
}
