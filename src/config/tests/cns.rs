use std::time::Duration;

use super::environment::load_with;
use super::*;

/// Three lines, so the text that follows starts on line 4.
const START: &str = "[VirtualCenter \"a\"]\nuser = u\npassword = p\n";

fn cns(rest: &str) -> CnsSettings {
    load_quietly(&format!("{START}{rest}")).cns
}

fn permission(ips: &str, access: ShareAccess, allows_root: bool) -> NetPermission {
    NetPermission { ips: ips.into(), access, allows_root }
}

fn topology(rest: &str) -> Result<Vec<String>, String> {
    Ok(cns(rest).topology?.iter().map(|it| format!("{}={}", it.category, it.key)).collect())
}

#[test]
fn a_file_without_these_settings_has_the_defaults_of_vmwares_driver() {
    let settings = cns("[Global]\ncluster-id = \"\"\n[Snapshot]\nglobal-max-snapshots-per-block-volume = 0");
    assert_eq!((settings.cluster_id, settings.distribution, settings.topology), (None, None, Ok(vec![])));
    assert_eq!(settings.snapshot_limits.on("ds:///vmfs/volumes/vsan:52/"), 3);
    assert_eq!(settings.net_permissions, Ok(vec![permission("*", ShareAccess::ReadWrite, true)]));
    assert_eq!([settings.privilege_life, settings.tag_life], [Duration::from_secs(300); 2]);
}

#[test]
fn the_owner_the_intervals_and_the_migration_datastore_are_read() {
    let config = load_quietly(&format!(
        "{START}migration-datastore-url = \"ds:///vmfs/volumes/1/\"\n[Global]\nCluster-ID = \"a \\\"b\\\"\" # c\n\
         cluster-distribution = TKGI\ncsi-auth-check-intervalinmin = \"1\"\n\
         csi-fetch-preferred-datastores-intervalinmin = 2"
    ));
    assert_eq!(config.vcenters[0].migration_datastore_url.as_deref(), Some("ds:///vmfs/volumes/1/"));
    let CnsSettings { cluster_id, distribution, privilege_life, tag_life, .. } = config.cns;
    assert_eq!([cluster_id.unwrap(), distribution.unwrap()], ["a \"b\"", "TKGI"]);
    assert_eq!([privilege_life.as_secs(), tag_life.as_secs()], [60, 120]);
}

#[test]
fn a_granular_snapshot_limit_wins_on_its_kind_of_datastore_and_a_variable_over_the_file() {
    let file = format!(
        "{START}[Snapshot]\nglobal-max-snapshots-per-block-volume = 5\n\
         granular-max-snapshots-per-block-volume-vsan = \"7\""
    );
    let limits = |config: Config| {
        ["ds:///1/", "ds:///vsan:1/", "ds:///vvol:1/"].map(|url| config.cns.snapshot_limits.on(url))
    };
    assert_eq!(limits(load_quietly(&file)), [5, 7, 5]);
    let variables = [
        ("GLOBAL_MAX_SNAPSHOTS_PER_BLOCK_VOLUME", "1"),
        ("GRANULAR_MAX_SNAPSHOTS_PER_BLOCK_VOLUME_VSAN", "many"),
        ("GRANULAR_MAX_SNAPSHOTS_PER_BLOCK_VOLUME_VVOL", "9"),
    ];
    let config = load_with(&file, &variables).unwrap();
    assert!(matches!(config.warnings(), [only] if only.contains("_VSAN: ")), "{:?}", config.warnings());
    assert_eq!(limits(config), [1, 7, 9]);
}

#[test]
fn every_net_permissions_section_counts_and_a_repeated_name_continues_its_section() {
    let settings = cns("[NetPermissions \"A\"]\nips = \"192.0.2.0/24\"\n[NetPermissions \"B\"]\n\
         ips = 192.0.2.1-192.0.2.9\npermissions = read_only\nrootsquash\n[NetPermissions \"C\"]\n\
         permissions = \"NO_ACCESS\"\n[NetPermissions \"A\"]\nrootsquash = \"true\"");
    let expected = vec![
        permission("192.0.2.0/24", ShareAccess::ReadWrite, false),
        permission("192.0.2.1-192.0.2.9", ShareAccess::ReadOnly, false),
        permission("*", ShareAccess::NoAccess, true),
    ];
    assert_eq!(settings.net_permissions, Ok(expected));
}

#[test]
fn a_mistake_is_a_warning_and_stops_only_the_work_that_needs_the_setting() {
    let long_id = format!("[Global]\ncluster-id = {}", "x".repeat(65));
    for (text, stopped, words) in [
        (long_id.as_str(), 0, "longer than 64"),
        ("[Global]\ncluster-id = \"a\\qb\"", 0, "unknown escape"),
        ("[Global]\ncluster-id = “a”", 0, "plain double quotes"),
        ("[Snapshot]\nglobal-max-snapshots-per-block-volume = -1", 1, "whole number"),
        ("[Snapshot]\ngranular-max-snapshots-per-block-volume-vvol = few", 1, "whole number"),
        ("[NetPermissions \"A\"]\nips = 192.0.2.0/33", 2, "`ips`"),
        ("[NetPermissions \"A\"]\nips = \"192.0.2.1, 192.0.2.2\"", 2, "a section of its own"),
        ("[NetPermissions \"A\"]\npermissions = WRITE", 2, "READ_ONLY"),
        ("[NetPermissions \"A\"]\nrootsquash = perhaps", 2, "neither true nor false"),
        ("[NetPermissions \"A\"]\nip = 192.0.2.1", 2, "the keys are `ips`"),
    ] {
        let config = load(&format!("{START}{text}"));
        assert_one_warning(&config, 5, words);
        let CnsSettings { cluster_id, cluster_id_fault, snapshot_limits, net_permissions, .. } = config.cns;
        assert_eq!(cluster_id.is_some(), stopped == 0);
        assert_eq!(snapshot_limits.on("ds:///1/"), if stopped == 1 { 0 } else { 3 });
        let faults = [cluster_id_fault, snapshot_limits.fault, net_permissions.err()];
        assert_eq!(faults.iter().flatten().count(), 1, "{text}");
        assert_says(faults[stopped].as_ref().unwrap(), 5, words);
    }
}

#[test]
fn topology_has_the_keys_that_vmwares_driver_gives_it() {
    const PAIR: &str = "[Labels]\nzone = z\nregion = \" r\"\n";
    const BETA_ZONE: &str = "z=failure-domain.beta.kubernetes.io/zone";
    const BETA_REGION: &str = "r=failure-domain.beta.kubernetes.io/region";
    const GA: &str = "[TopologyCategory \"z\"]\nlabel = \"topology.kubernetes.io/zone\"\n";
    for (text, expected) in [
        (
            "[Labels]\ntopology-categories = \"k8s-region, Rack\"".to_owned(),
            &["k8s-region=topology.csi.vmware.com/k8s-region", "Rack=topology.csi.vmware.com/Rack"][..],
        ),
        (PAIR.into(), &[BETA_ZONE, BETA_REGION]),
        (format!("{GA}{PAIR}"), &["z=topology.kubernetes.io/zone", BETA_REGION]),
        (format!("{GA}{PAIR}topology-categories = z"), &["z=topology.csi.vmware.com/z"]),
        (format!("{PAIR}topology-categories = \" \""), &[BETA_ZONE, BETA_REGION]),
        ("[Labels]\nzone = z\nregion = z".into(), &[BETA_ZONE]),
        (GA.into(), &[]),
    ] {
        assert_eq!(topology(&text).unwrap(), expected, "{text}");
    }
    for (text, line, words) in [
        ("[Labels]\ntopology-categories = a,b,c,d,e,f".to_owned(), 5, "more than 5"),
        (format!("{PAIR}[TopologyCategory \"z\"]\nlabel = example.com/zone"), 8, "topology.kubernetes.io/"),
        (format!("{PAIR}{GA}{}", GA.replace("\"z\"", "\"r\"")), 6, "the same label"),
    ] {
        assert_says(&topology(&text).unwrap_err(), line, words);
    }
}
