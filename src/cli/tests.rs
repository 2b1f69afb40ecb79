//! What command lines mean.

use std::time::Duration;

use clap::error::ErrorKind;

use super::flags::{Cli, ControllerFlags};
use super::{ignored, parse, values};

fn try_parse(arguments: &[&str]) -> Result<(Cli, Vec<ignored::Flag>), clap::Error> {
    parse(["vsphere-provider", "--cloud-config=a"].iter().chain(arguments).map(Into::into))
}

fn flags(arguments: &[&str]) -> ControllerFlags {
    try_parse(arguments).unwrap().0.controller
}

fn running(arguments: &[&str]) -> Vec<&'static str> {
    flags(arguments).features.running().collect()
}

#[test]
fn verbosity_takes_each_of_its_go_spellings_and_the_last_wins() {
    for spelling in [&["-v=2"][..], &["-v", "2"], &["-v2"], &["--v=2"], &["--v", "2"], &["--v=9", "-v=2"]] {
        assert_eq!(try_parse(spelling).unwrap().0.logging.verbosity, 2, "{spelling:?}");
    }
}

#[test]
fn a_switch_is_bare_or_joined_to_its_value() {
    let is_dry = |arguments: &[&str]| flags(arguments).dry_run;
    assert!(is_dry(&["--dry-run"]) && is_dry(&["--dry-run=True"]) && is_dry(&["--dry_run=1"]));
    assert!(!is_dry(&[]) && !is_dry(&["--dry-run", "--dry-run=f"]));
    assert!(try_parse(&["--dry-run", "false"]).is_err() && try_parse(&["--dry-run=no"]).is_err());
}

#[test]
fn a_value_is_taken_as_it_is_even_if_empty_or_like_a_flag() {
    let flags = flags(&["", "--master", "", "--kubeconfig", "--a_b", "--cloud_config=c_d=e", ""]);
    assert_eq!((flags.master.as_deref(), flags.kubeconfig.as_deref()), (Some(""), Some("--a_b")));
    assert_eq!(flags.cloud_config, Some("c_d=e".into()));
}

#[test]
fn unknown_flags_and_arguments_are_fatal_and_the_value_is_not_shown() {
    for argument in ["--pasword=hush", "--tls-nonsense=hush", "stray", "-logtostderr"] {
        let error = try_parse(&[argument]).unwrap_err();
        assert!(error.use_stderr() && !error.to_string().contains("hush"), "{error}");
    }
}

#[test]
fn the_version_is_printed_unless_its_flag_is_false() {
    for flag in ["--version", "--version=raw", "--version=true"] {
        assert_eq!(try_parse(&[flag]).unwrap_err().kind(), ErrorKind::DisplayVersion);
    }
    assert!(try_parse(&["--version=false"]).is_ok());
}

#[test]
fn durations_are_read_as_go_writes_them() {
    for (text, millis) in
        [("0", 0), ("1.5h", 5_400_000), ("2m17s", 137_000), ("1m0.5s", 60_500), ("2000µs", 2)]
    {
        assert_eq!(values::duration(text), Ok(Duration::from_millis(millis)), "{text}");
    }
    assert!(values::duration("15").is_err() && values::duration("-1s").is_err());
}

#[test]
fn an_ignored_flag_is_reported_once_however_often_it_is_given() {
    let (_, ignored) = try_parse(&["--log_dir", "a", "--log-dir=b", "--logtostderr", "--v=2"]).unwrap();
    assert_eq!(Vec::from_iter(ignored.iter().map(|flag| flag.name)), ["logtostderr", "log-dir"]);
}

#[test]
fn every_flag_is_documented() {
    let page = concat!(
        include_str!("../../docs/reference/flags.md"),
        include_str!("../../docs/reference/commands.md")
    );
    let command = <Cli as clap::CommandFactory>::command().args(ignored::arguments());
    let commands = [&command].into_iter().chain(command.get_subcommands());
    let names = commands.flat_map(|command| command.get_arguments()).filter_map(|flag| flag.get_long());
    let missing = Vec::from_iter(names.filter(|name| !page.contains(&format!("`--{name}`"))));
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn a_controller_follows_its_first_mention_or_else_the_star() {
    assert_eq!(running(&[]), ["cloud-node", "cloud-node-lifecycle"]);
    assert_eq!(running(&["--controllers=*,-cloud-node-lifecycle-controller"]), ["cloud-node"]);
    assert_eq!(
        running(&["--controllers", "-cloud-node,cloud-node", "--controllers=*"]),
        ["cloud-node-lifecycle"]
    );
    assert_eq!(running(&["--controllers=cloud-node-controller,service"]), ["cloud-node"]);
    assert!(running(&["--controllers="]).is_empty());
    assert!(try_parse(&["--controllers=*,-nodes"]).is_err());
}

#[test]
fn the_policy_follows_the_flags() {
    let policy = flags(&[]).features.policy();
    let lifecycle = policy.lifecycle.unwrap();
    assert!(policy.syncs_nodes && policy.labels_hosts && !lifecycle.allows_mass_deletion);
    assert_eq!(lifecycle.deletion_grace, Duration::from_secs(30));

    let changed = ["--host-label=false", "--allow-mass-node-deletion", "--node-deletion-grace=0"];
    let policy = flags(&changed).features.policy();
    let lifecycle = policy.lifecycle.unwrap();
    assert!(!policy.labels_hosts && lifecycle.allows_mass_deletion && lifecycle.deletion_grace.is_zero());

    let policy = flags(&["--controllers=route"]).features.policy();
    assert!(!policy.syncs_nodes && policy.lifecycle.is_none());
}

#[test]
fn an_unserved_section_is_refused_unless_its_controller_is_off() {
    let starts = |section: &str, flag| {
        let config = format!("global: {{server: a, user: u, password: p}}\n{section}").parse().unwrap();
        flags(&[flag]).features.refuse_unserved(&config).is_ok()
    };
    let choices =
        ["--v=2", "--controllers=*,-service", "--controllers=*,-route", "--configure-cloud-routes=false"];
    assert_eq!(choices.map(|flag| starts("loadBalancer: {size: SMALL}", flag)), [false, true, false, false]);
    assert_eq!(choices.map(|flag| starts("route: {routerPath: /a}", flag)), [false, false, true, true]);
}

#[test]
fn timings_that_could_give_two_leaders_or_none_are_refused() {
    for flag in ["--leader-elect-renew-deadline=15s", "--leader-elect-retry-period=9s"] {
        assert!(flags(&[flag]).election.lease().is_err(), "{flag}");
        assert!(flags(&[flag, "--leader-elect=false"]).election.lease().unwrap().is_none());
    }
}

#[test]
fn a_dry_run_takes_the_secure_port_only_when_told_to() {
    let port = |arguments: &[&str]| {
        let flags = flags(arguments);
        flags.https.address(flags.dry_run).map(|address| address.port())
    };
    assert_eq!([port(&[]), port(&["--secure-port=0"])], [Some(10258), None]);
    assert_eq!([port(&["--dry-run"]), port(&["--dry-run", "--secure-port=9"])], [None, Some(9)]);
}
