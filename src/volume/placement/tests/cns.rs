use super::*;

fn zone(name: &str) -> ZoneSelector {
    ZoneSelector::of_labels(labels(name))
}

fn id(name: &str) -> ObjectId {
    ObjectId { vcenter: "vc".into(), reference: host(name) }
}

fn preferring(tags: &[(&str, &str)]) -> CnsRules {
    let tags = tags.iter().map(|(name, tag)| (format!("ds:///{name}/"), [tag.to_string()].into()));
    CnsRules { preferred: tags.collect(), ..CnsRules::default() }
}

/// The chosen datastore and the zones of the volume's affinity, as in `vsan: a b`.
fn place(
    topology: &StorageTopology,
    parameters: &Parameters,
    wanted: &[ZoneSelector],
    rules: &CnsRules,
) -> Result<String, String> {
    let keys = SegmentKeys::Labels(labels("a").into_keys().collect());
    let verdict =
        |store: &Store| (store.datastore.name.starts_with("gold")).then_some(()).ok_or(String::new());
    let request = PlacementRequest {
        alternatives: topology.with_parts(wanted.iter().map(|it| vec![it.clone()]).collect(), &keys),
        verdicts: topology.stores.iter().map(|store| (store.datastore.url.clone(), verdict(store))).collect(),
        cns: Some(rules.clone()),
        keys,
        ..PlacementRequest::new(parameters, GIB)
    };
    let store = topology.choose(&request).map_err(|refusal| refusal.to_string())?;
    let zones = Vec::from_iter(topology.affinity(store, &request).into_iter().map(|segment| {
        assert_eq!(segment, zone(&segment.labels["x/zone"]));
        segment.labels["x/zone"].clone()
    }));
    Ok(format!("{}: {}", store.datastore.name, zones.join(" ")))
}

#[test]
fn a_preferred_datastore_wins_in_its_zone_and_binds_the_volume_to_the_zones_that_prefer_it() {
    let (any, gold) =
        (Parameters::default(), Parameters { policy: Some("gold".into()), ..Parameters::default() });
    for (parameters, zones, tags, expected) in [
        (&any, &["a"][..], &[][..], "big-a: a"),
        (&any, &["b"], &[], "vsan: a b"),
        (&any, &["a"], &[("default", "a")], "default: a"),
        (&any, &["b", "a"], &[("default", "a")], "vsan: a b"),
        (&any, &["a", "b"], &[("default", "north")], "default: a b"),
        (&any, &["b"], &[("default", "north")], "default: b"),
        (&any, &["b"], &[("big-a", "b")], "vsan: a b"),
        (&any, &[], &[("default", "a")], "vsan: a b"),
        (&gold, &["a"], &[("default", "a")], "gold-a: a"),
    ] {
        let wanted = Vec::from_iter(zones.iter().map(|name| zone(name)));
        let placed = place(&topology(), parameters, &wanted, &preferring(tags));
        assert_eq!(placed.as_deref(), Ok(expected), "{zones:?} {tags:?}");
    }
}

#[test]
fn suspended_and_fenced_datastores_take_no_new_volume_but_keep_one_that_exists() {
    let mut topology = topology();
    Arc::make_mut(&mut topology.stores[2].datastore).is_suspended = true;
    let fenced = [(topology.stores[1].id(), vec!["Datastore.FileManagement"])].into();
    let rules = CnsRules { fenced, ..preferring(&[("vsan", "b"), ("gold", "b")]) };
    let any = Parameters::default();
    assert_eq!(place(&topology, &any, &[zone("b")], &rules).as_deref(), Ok("default: a b"));
    for (position, why) in [(1, "lacks Datastore.FileManagement"), (2, "is suspended")] {
        let store = &topology.stores[position];
        let pinned = Parameters { datastore_url: Some(store.datastore.url.clone()), ..Parameters::default() };
        let refusal = place(&topology, &pinned, &[], &rules).unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
        let request = PlacementRequest { cns: Some(rules.clone()), ..PlacementRequest::new(&pinned, GIB) };
        assert_eq!(topology.objection(store, &request), Ok(None));
        assert_eq!(topology.choose(&PlacementRequest::new(&pinned, GIB)), Ok(store));
    }
}

#[test]
fn every_host_of_the_segment_must_mount_the_datastore_unless_it_has_no_shared_storage_yet() {
    let mut topology = topology();
    topology.stores.push(store("local-b", 900, &["b1"]));
    let rules =
        CnsRules { hosts: vec![(id("b1"), labels("b")), (id("b2"), labels("b"))], ..CnsRules::default() };
    let placed = |topology: &_| place(topology, &Parameters::default(), &[zone("b")], &rules);
    assert_eq!(placed(&topology).as_deref(), Ok("local-b: b"));
    Arc::make_mut(&mut topology.stores[1].datastore).hosts.insert(host("b2"), false);
    assert_eq!(placed(&topology).as_deref(), Ok("gold: a b"));
}

#[test]
fn a_region_alone_is_served_by_one_of_its_zones_when_no_datastore_spans_it() {
    let region = [ZoneSelector::of_labels([("x/region".into(), "north".into())].into())];
    let (mut topology, any, rules) = (topology(), Parameters::default(), CnsRules::default());
    assert_eq!(place(&topology, &any, &region, &rules).as_deref(), Ok("vsan: a b"));
    topology.stores.drain(..3);
    assert_eq!(place(&topology, &any, &region, &rules).as_deref(), Ok("big-a: a"));
    let refusal = place(&topology, &any, &[zone("c")], &rules).unwrap_err();
    assert!(refusal.contains("no Node with a VM is in the segment x/region=north,x/zone=c"), "{refusal}");
}

#[test]
fn storage_that_two_vcenters_show_is_chosen_in_the_vcenter_of_the_zones_nodes() {
    let mut topology = topology();
    let mut far_view = store("big-a", 50, &["b1"]);
    (far_view.vcenter, Arc::make_mut(&mut far_view.datastore).name) = ("far".into(), "far-name".into());
    Arc::make_mut(&mut topology.nodes)[2].host = Ok(ObjectId { vcenter: "far".into(), ..id("b1") });
    topology.stores.push(far_view);
    let placed = place(&topology, &Parameters::default(), &[zone("b")], &CnsRules::default());
    assert_eq!(placed.as_deref(), Ok("far-name: a b"));
}
