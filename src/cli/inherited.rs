//! Gives a command those of the installed controller's flags that it has too, so that both see the cluster alike.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use crate::k8s::installation::{Flag, Installation};

/// These describe the controller's own process, and not the cluster.
const NOT_INHERITED: [&str; 9] = [
    "cloud-config",
    "kubeconfig",
    "installation",
    "v",
    "logging-format",
    "dry-run",
    "output",
    "help",
    "version",
];

pub struct Inheritance {
    pub matches: ArgMatches,
    pub taken: Vec<Flag>,
    /// The names of those whose value the command does not accept.
    pub unusable: Vec<String>,
}

/// The controller's flags, and its account as `check` takes it.
pub fn flags_of(installation: &Installation, checks_switch: bool) -> Vec<Flag> {
    let pod = &installation.newest_pod;
    let account = format!("{}/{}", installation.namespace, pod.service_account());
    let account = Flag { name: "service-account".into(), value: Some(account) };
    // In a cluster that switches CSI drivers, the account of cloud-provider-vsphere is not ours.
    let is_ours = installation.has_chart_labels || !checks_switch;
    pod.flags.iter().cloned().chain(is_ours.then_some(account)).collect()
}

/// Parses `arguments` with each of `offered` added, unless the user gave that flag or one that conflicts with it.
pub fn parse(
    mut command: Command,
    mut arguments: Vec<OsString>,
    offered: &[Flag],
) -> clap::error::Result<Inheritance> {
    // This hands the global flags down to the subcommands.
    command.build();
    let given = command.clone().try_get_matches_from(&arguments)?;
    let mut inheritance = Inheritance { matches: given.clone(), taken: Vec::new(), unusable: Vec::new() };
    for flag in offered.iter().filter(|flag| is_wanted(&command, &given, &flag.name)) {
        let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
        arguments.insert(end, flag.to_string().into());
        match command.clone().try_get_matches_from(&arguments) {
            Ok(matches) => {
                inheritance.matches = matches;
                inheritance.taken.push(flag.clone());
            }
            Err(error) => {
                arguments.remove(end);
                if error.kind() != ErrorKind::ArgumentConflict {
                    inheritance.unusable.push(flag.name.clone());
                }
            }
        }
    }
    Ok(inheritance)
}

fn is_wanted(command: &Command, given: &ArgMatches, name: &str) -> bool {
    if let Some((subcommand, given)) = given.subcommand() {
        return command.find_subcommand(subcommand).is_some_and(|command| is_wanted(command, given, name));
    }
    let flag = command.get_arguments().find(|flag| flag.get_long() == Some(name));
    !NOT_INHERITED.contains(&name)
        && flag
            .is_some_and(|flag| given.value_source(flag.get_id().as_str()) != Some(ValueSource::CommandLine))
}

#[cfg(test)]
mod tests {
    use clap::arg;

    use super::*;

    fn inherit(line: &str, offered: &[(&str, &str)]) -> (Vec<String>, Vec<String>) {
        let import = Command::new("import").args([
            arg!([HANDLE]),
            arg!(--driver <NAME>),
            arg!(--switch).conflicts_with("driver"),
            arg!(--count <N>).value_parser(clap::value_parser!(u8)),
        ]);
        let shared = [arg!(--namespace <NAME>).global(true), arg!(--"dry-run" <BOOL>).global(true)];
        let command = Command::new("top").subcommand(Command::new("volume").args(shared).subcommand(import));
        let offered =
            offered.iter().map(|(name, value)| Flag { name: (*name).into(), value: Some((*value).into()) });
        let arguments = line.split(' ').map(Into::into).collect();
        let Inheritance { taken, unusable, .. } =
            parse(command, arguments, &Vec::from_iter(offered)).unwrap();
        (taken.iter().map(Flag::to_string).collect(), unusable)
    }

    #[test]
    fn a_nested_command_takes_what_it_has_and_was_not_given() {
        let offered = [("driver", "d"), ("namespace", "n"), ("dry-run", "true"), ("secure-port", "1")];
        for (line, taken) in [
            ("top volume import", &["--driver=d", "--namespace=n"][..]),
            ("top volume import -- -handle", &["--driver=d", "--namespace=n"]),
            ("top volume --namespace=mine import", &["--driver=d"]),
            ("top volume import --switch", &["--namespace=n"]),
        ] {
            let (found, unusable) = inherit(line, &offered);
            assert!(found == taken && unusable.is_empty(), "{line}: {found:?} {unusable:?}");
        }
    }

    #[test]
    fn a_value_that_does_not_parse_is_reported() {
        assert_eq!(inherit("top volume import", &[("count", "$(N)")]), (vec![], vec!["count".to_owned()]));
    }
}
