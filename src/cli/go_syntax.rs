//! Makes clap read a command line as Go's pflag does, since that is what existing manifests are written for.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};

use super::values;

/// Allows `--switch=false`. As in Go, `--switch false` stays an error.
pub fn let_switch_take_value(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let flag = if flag.get_default_values().is_empty() { flag.default_value("false") } else { flag };
    flag.action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_name("BOOL")
        .value_parser(values::boolean)
}

/// Spells names with dashes, joins each flag to its value whatever that looks like, and drops empty
/// arguments. A subcommand's arguments are left as they are.
pub fn normalise(command: &Command, arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments = arguments.into_iter();
    let mut normal = Vec::from_iter(arguments.next());
    while let Some(argument) = arguments.next() {
        let text = argument.to_str().unwrap_or_default();
        if let Some(flag) = text.strip_prefix("--").filter(|flag| !flag.is_empty()) {
            let (name, value) =
                flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let name = name.replace('_', "-");
            let value = match (name.as_str(), value) {
                ("version", Some("false")) => continue,
                ("version", Some("true" | "raw")) => None,
                (_, None) if needs_value(command, &name) => arguments.next(),
                (_, value) => value.map(OsString::from),
            };
            let mut joined = OsString::from(format!("--{name}"));
            joined.extend(value.into_iter().flat_map(|value| ["=".into(), value]));
            normal.push(joined);
        } else if command.find_subcommand(&argument).is_some() {
            normal.push(argument);
            break;
        } else if !argument.is_empty() {
            normal.push(argument);
        }
    }
    normal.extend(arguments);
    normal
}

fn needs_value(command: &Command, name: &str) -> bool {
    command.get_arguments().any(|flag| flag.get_long() == Some(name) && !flag.is_require_equals_set())
}
