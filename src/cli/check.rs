//! The `check` command.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anstyle::Style;
use clap::{Args, FromArgMatches, ValueEnum};
use serde_json::json;

use super::connection::ConnectionFlags;
use super::csi::{driver_name, new_volumes};
use super::election::ElectionFlags;
use super::features::FeatureFlags;
use super::identities::{NODE_WRITER, SECRET_READER};
use super::output::{BAD, DOUBTFUL, FAINT, Format, GOOD, paint, print, printable, spinner};
use super::values::object_name;
use super::{go_syntax, inherited};
use crate::check::{
    Account, Deployment, Direction, Finding, Options, Outcome, Preflight, Report, Subject, Topic, VolumeMode,
    count, is_in_pod,
};
use crate::config::{Config, TopologyKeys, is_about_secrets_directory};
use crate::csi::{DEFAULT_DRIVER_NAME, NewVolumes};
use crate::k8s::installation::Flag;
use crate::volume::record::MIGRATION_DRIVER;

/// Of one finding's subjects, the lines that are shown, and the names on each.
const MOST_SHOWN: usize = 5;
/// Where messages start, and a little more.
const SUBJECT_INDENT: usize = 21;
/// A switch is checked online, for CNS volumes under VMware's name.
const IMPLIED_BY_SWITCH: [&str; 4] = ["offline", "volumes", "csi_driver_name", "new_volumes"];

/// The mildest finding that gives the exit status 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum FailOn {
    Error,
    // The controller starts despite such a warning, but then ignores a setting that someone meant.
    ConfigWarning,
    Warning,
}

#[derive(Debug, Args)]
pub struct CheckFlags {
    /// Check only the config file, and connect to nothing
    #[arg(long)]
    pub offline: bool,
    /// Check that this driver can take the place of VMware's CSI driver
    #[arg(long, group = "switch", conflicts_with_all = IMPLIED_BY_SWITCH)]
    take_over: bool,
    /// Check that VMware's CSI driver can take the place of this one
    #[arg(long, group = "switch", conflicts_with_all = IMPLIED_BY_SWITCH)]
    hand_back: bool,
    /// Name every Node and volume of a finding, not just the first few
    #[arg(long)]
    all: bool,
    /// The mildest finding that fails the check
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "config-warning")]
    fail_on: FailOn,
    /// How to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Whether what only volumes need can fail the check; auto means if the cluster uses the driver
    #[arg(long, value_enum, value_name = "MODE", default_value = "auto")]
    volumes: VolumeMode,
    /// The controller's account, or `self` for the kubeconfig's user [default: this pod's, or
    /// vsphere-provider or cloud-controller-manager in kube-system]
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account)]
    service_account: Option<Account>,
    /// As given to the controller
    #[arg(long, value_name = "NAME", default_value = DEFAULT_DRIVER_NAME, value_parser = driver_name)]
    csi_driver_name: String,
    /// As given to the controller
    #[arg(long, value_name = "vmdk|cns", default_value = "vmdk", value_parser = new_volumes)]
    new_volumes: NewVolumes,
    /// As given to the controller
    #[arg(long)]
    use_service_account_credentials: bool,
    #[command(flatten)]
    pub connection: ConnectionFlags,
    #[command(flatten)]
    features: FeatureFlags,
    #[command(flatten)]
    election: ElectionFlags,
}

/// Makes the checks, and prints nothing.
pub async fn examine(flags: &CheckFlags) -> anyhow::Result<Report> {
    let (mut report, options) = (Report::default(), flags.options()?);
    let config = flags.check_config(&mut report)?;
    if flags.offline {
        report.skip_the_rest("--offline");
    } else {
        let cluster = flags.connection.cluster();
        let preflight = Preflight::check_cluster(&mut report, &options, &cluster, config.as_ref()).await;
        match config {
            Some(config) => {
                let check = async |services: &_| preflight.check_vsphere(&mut report, services).await;
                flags.connection.look(config, preflight.kube.clone(), check).await?;
            }
            None => report.skip_the_rest("the config did not load"),
        }
    }
    if flags.fail_on == FailOn::Warning {
        report.fail_warnings();
    }
    Ok(report)
}

pub async fn run(flags: CheckFlags) -> anyhow::Result<ExitCode> {
    let spinner = spinner("Checking")?;
    let report = examine(&flags).await?;
    drop(spinner);
    let has_passed = report.count(Outcome::Failed) == 0;
    let value = json!({"passed": has_passed, "findings": report.findings()});
    print(flags.output, &value, |_| render(&report, if flags.all { usize::MAX } else { MOST_SHOWN }))?;
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl CheckFlags {
    /// Those of a plain `check` of the controller that has these flags.
    pub fn inheriting(connection: &ConnectionFlags, offered: &[Flag]) -> anyhow::Result<Self> {
        let command = Self::augment_args(clap::Command::new("check")).args_override_self(true);
        let command = command.mut_args(go_syntax::let_switch_take_value);
        let matches = inherited::parse(command, vec!["check".into()], offered)?.matches;
        Ok(Self { connection: connection.clone(), ..Self::from_arg_matches(&matches)? })
    }

    fn options(&self) -> anyhow::Result<Options> {
        let deployment = Deployment {
            account: self.service_account.clone(),
            borrowed_accounts: self.use_service_account_credentials.then_some([NODE_WRITER, SECRET_READER]),
            lease: self.election.lease()?,
            cluster_id_config_map: self.connection.cluster_id_configmap.clone(),
        };
        let switch = self.switch();
        Ok(Options {
            policy: self.features.policy(),
            deployment,
            driver: if switch.is_some() { MIGRATION_DRIVER.into() } else { self.csi_driver_name.clone() },
            volumes: self.volumes,
            makes_cns: switch.is_some() || self.new_volumes == NewVolumes::Cns,
            csi_namespace: self.connection.csi_namespace.clone(),
            switch,
        })
    }

    pub fn switch(&self) -> Option<Direction> {
        self.take_over.then_some(Direction::TakeOver).or(self.hand_back.then_some(Direction::HandBack))
    }

    fn check_config(&self, report: &mut Report) -> anyhow::Result<Option<Config>> {
        let (name, mut config) = self.connection.load()?;
        let faults: Vec<String> = match &mut config {
            Ok(config) => {
                let unserved = self.features.refuse_unserved(config).err().map(|error| error.to_string());
                let topology = self.features.choose_topology(config).err().map(|error| error.to_string());
                if self.switch().is_some() {
                    config.topology_keys = TopologyKeys::Vmware;
                }
                unserved.into_iter().chain(topology).collect()
            }
            Err(error) => error.lines().map(|line| line.trim().to_owned()).collect(),
        };
        let warnings = config.iter().flat_map(Config::warnings).map(|warning| self.judge(warning));
        let findings =
            Vec::from_iter(warnings.chain(faults.into_iter().map(|fault| (Outcome::Failed, fault))));
        if let Ok(config) = &config
            && findings.iter().all(|(outcome, _)| *outcome != Outcome::Failed)
        {
            let vcenters = count(config.vcenters.len(), "vCenter");
            report.pass(Topic::Config, format!("{name} is valid, and names {vcenters}"));
        }
        findings.into_iter().for_each(|(outcome, message)| report.add(Topic::Config, outcome, message));
        Ok(config.ok())
    }

    fn judge(&self, config_warning: &str) -> (Outcome, String) {
        if is_about_secrets_directory(config_warning) && self.connection.names_config() && !is_in_pod() {
            return (
                Outcome::Unchecked,
                "the secrets directory, which may exist only in the controller's pod".into(),
            );
        }
        (
            if self.fail_on == FailOn::Error { Outcome::Warning } else { Outcome::Failed },
            config_warning.into(),
        )
    }
}

fn account(text: &str) -> Result<Account, &'static str> {
    match text.split_once('/') {
        Some((namespace, name)) => {
            Ok(Account::Service { namespace: object_name(namespace)?, name: object_name(name)? })
        }
        None if text == "self" => Ok(Account::Caller),
        None => Err("write it as NAMESPACE/NAME, or as self"),
    }
}

pub fn render(report: &Report, most: usize) -> String {
    let findings = report.findings().iter().flat_map(|finding| lines_of(finding, most));
    let [failed, warned, unchecked] =
        [Outcome::Failed, Outcome::Warning, Outcome::Unchecked].map(|outcome| report.count(outcome));
    let verdict = if failed == 0 { paint(GOOD, "Passed") } else { paint(BAD, "Failed") };
    let summary = format!(
        "\n{verdict}: {}, {}, {unchecked} not checked",
        count(failed, "failure"),
        count(warned, "warning")
    );
    Vec::from_iter(findings.chain([summary])).join("\n")
}

fn mark(outcome: Outcome) -> (Style, &'static str) {
    match outcome {
        Outcome::Passed => (GOOD, "ok  "),
        Outcome::Unchecked => (FAINT, "skip"),
        Outcome::Warning => (DOUBTFUL, "warn"),
        Outcome::Failed => (BAD, "FAIL"),
    }
}

fn lines_of(Finding { topic, outcome, message, subjects }: &Finding, most: usize) -> Vec<String> {
    let (style, mark) = mark(*outcome);
    let preface = if *outcome == Outcome::Unchecked { "not checked: " } else { "" };
    let names = BTreeSet::from_iter(subjects.iter().map(|subject| &subject.name));
    let tally = if names.is_empty() { String::new() } else { format!(" ({}):", names.len()) };
    let head =
        format!("{}  {:11}  {preface}{}{tally}", paint(style, mark), topic.as_str(), printable(message));

    let groups = by_detail(subjects);
    let shown = groups.iter().take(most).map(|(detail, names)| {
        let more = Some(names.len().saturating_sub(most)).filter(|more| *more > 0);
        let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
        let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
        format!("{}{more}{detail}", names[..names.len().min(most)].join(", "))
    });
    let hidden: usize = groups.iter().skip(most).map(|(_, names)| names.len()).sum();
    let rest = (hidden > 0).then(|| format!("and {hidden} more; --all shows them"));
    let indented = shown.chain(rest).map(|line| format!("{:SUBJECT_INDENT$}{}", "", printable(&line)));
    [head].into_iter().chain(indented).collect()
}

/// The names of the subjects that share each detail, in the order of first appearance.
fn by_detail(subjects: &[Subject]) -> Vec<(Option<&str>, Vec<&str>)> {
    let (mut groups, mut positions) = (Vec::new(), std::collections::HashMap::new());
    for Subject { name, detail } in subjects {
        let position = *positions.entry(detail).or_insert_with(|| {
            groups.push((detail.as_deref(), Vec::new()));
            groups.len() - 1
        });
        groups[position].1.push(name.as_str());
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_thousand_nodes_take_a_few_lines_unless_all_are_asked_for() {
        let mut report = Report::default();
        for name in (0..5000).map(|number| format!("wrk-{number}")) {
            report.add_about(Topic::Vms, Outcome::Warning, "old", Subject::named(&name));
            let detail = Some(format!("no VM has {name}"));
            report.add_about(Topic::Nodes, Outcome::Failed, "lost", Subject { name, detail });
        }
        let text = render(&report, MOST_SHOWN);
        assert!(text.lines().count() < 12 && text.lines().all(|line| line.len() < 100), "{text}");
        assert!(text.contains("wrk-4 and 4995 more") && text.contains("and 4995 more; --all"), "{text}");
        assert_eq!(render(&report, usize::MAX).matches("wrk-4999").count(), 3);
    }
}
