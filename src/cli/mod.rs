//! Flags, commands and output.

mod check;
mod completions;
mod config_file;
mod connection;
mod container_view;
mod controller;
mod csi;
mod csi_node;
mod election;
mod examples;
mod features;
mod flags;
mod go_syntax;
mod https;
mod identities;
mod ignored;
mod inherited;
mod installed;
mod logging;
mod nodes;
mod output;
mod question;
mod replicas;
mod selftest;
mod signals;
mod status;
mod support_bundle;
#[cfg(test)]
mod tests;
mod values;
mod volume;
mod whoami;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use tracing::Level;

use flags::{Cli, Command, ControllerFlags};
use inherited::Inheritance;
use output::remark;

/// Runs the `vsphere-provider` command with this process's arguments.
pub fn main() -> ExitCode {
    let (cli, ignored) = parse(std::env::args_os()).unwrap_or_else(|error| error.exit());
    exit_on_panic();
    logging::init(&cli.logging, usual_log_level(cli.command.as_ref()));
    ignored.iter().for_each(ignored::Flag::log);
    let command = cli.command.map(with_installed_config).transpose();
    command.and_then(|command| run(command, cli.controller)).unwrap_or_else(|error| {
        logging::fatal(&cli.logging, &error);
        ExitCode::FAILURE
    })
}

fn run(command: Option<Command>, controller: ControllerFlags) -> anyhow::Result<ExitCode> {
    match command {
        Some(Command::Check(flags)) => return block_on(check::run(flags)),
        Some(Command::Status(flags)) => return block_on(status::run(flags)),
        Some(Command::SupportBundle(flags)) => block_on(support_bundle::run(flags))?,
        Some(Command::Selftest(flags)) => return block_on(selftest::run(flags)),
        Some(Command::Nodes(flags)) => block_on(nodes::run(flags))?,
        Some(Command::Whoami(flags)) => whoami::run(&flags)?,
        Some(Command::Volume(flags)) => block_on(volume::run(flags))?,
        Some(Command::Snapshot(flags)) => block_on(volume::snapshot::run(flags))?,
        Some(Command::CsiNode(flags)) => block_on(csi_node::run(flags))?,
        Some(Command::Completions(flags)) => completions::run(&flags, Cli::command())?,
        None => block_on(controller::run(controller))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs the controller on the caller's runtime, for the simulation.
#[cfg(test)]
pub async fn run_controller(arguments: Vec<String>) -> anyhow::Result<()> {
    controller::run(parse(arguments.into_iter().map(Into::into))?.0.controller).await
}

/// Gives a command that names no config the installed controller's, along with that controller's flags. If the search
/// fails, the command is left to report that, since `support-bundle` carries on without a config.
fn with_installed_config(mut command: Command) -> anyhow::Result<Command> {
    let checks_switch = matches!(&command, Command::Check(flags) if flags.switch().is_some());
    let Some(connection) = command.connection_without_config() else { return Ok(command) };
    let spinner = output::spinner("Looking for the installed config")?;
    let found = block_on(connection.find_installed());
    drop(spinner);
    let (installation, installed) = match found {
        Ok(found) => found,
        Err(error) => {
            connection.installed = Some(Err(format!("{error:#}")));
            return Ok(command);
        }
    };
    let (grammar, offered) = (grammar(), inherited::flags_of(&installation, checks_switch));
    let arguments = go_syntax::normalise(&grammar, std::env::args_os());
    let Inheritance { matches, taken, unusable } = inherited::parse(grammar, arguments, &offered)?;
    if let Ok(installed) = &installed {
        let flags = String::from_iter(taken.iter().map(|flag| format!(" {flag}")));
        remark(&format!("Using {}{}{flags}", installed.name, if taken.is_empty() { "" } else { ", with" }));
        for name in unusable {
            remark(&format!(
                "warning: the value of the controller's --{name} cannot be used; pass it yourself"
            ));
        }
    }
    let mut command = Cli::from_arg_matches(&matches)?.command.unwrap_or(command);
    if let Some(connection) = command.connection_without_config() {
        connection.installed = Some(installed.map_err(|error| format!("{error:#}")));
    }
    Ok(command)
}

/// A command that is run by hand keeps quiet about its routine, and about problems that it prints anyway.
fn usual_log_level(command: Option<&Command>) -> Level {
    match command {
        None | Some(Command::CsiNode(_)) => Level::INFO,
        Some(Command::Check(_) | Command::Nodes(_) | Command::Selftest(_)) => Level::ERROR,
        Some(Command::Status(_) | Command::SupportBundle(_)) => Level::ERROR,
        Some(Command::Whoami(_) | Command::Volume(_) | Command::Snapshot(_) | Command::Completions(_)) => {
            Level::WARN
        }
    }
}

fn grammar() -> clap::Command {
    let with_go_switches = |command: clap::Command| command.mut_args(go_syntax::let_switch_take_value);
    let command =
        with_go_switches(Cli::command().args(ignored::arguments())).mut_subcommands(with_go_switches);
    examples::add(command)
}

fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<(Cli, Vec<ignored::Flag>), clap::Error> {
    let command = grammar();
    let arguments = go_syntax::normalise(&command, arguments);
    let matches = command.try_get_matches_from(arguments)?;
    Ok((Cli::from_arg_matches(&matches)?, ignored::given(&matches)))
}

fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(command);
    // Dropping it would wait for a name look-up or a file read that hangs. Nor is it shut down: the actors' thread
    // may still be ending, and to poll one of this runtime's timers would then be a panic.
    std::mem::forget(runtime);
    result
}

/// actix does not restart an actor that panics: the process would live on without it.
fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
}
