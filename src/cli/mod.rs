//! Flags, commands and output.

mod config_file;
mod connection;
mod controller;
mod csi;
mod csi_node;
mod election;
mod features;
mod flags;
mod go_syntax;
mod https;
mod identities;
mod ignored;
mod logging;
mod output;
mod signals;
#[cfg(test)]
mod tests;
mod values;
mod volume;
mod whoami;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use flags::{Cli, Command};

/// Runs the `vsphere-provider` command with this process's arguments.
pub fn main() -> ExitCode {
    let (cli, ignored) = parse(std::env::args_os()).unwrap_or_else(|error| error.exit());
    exit_on_panic();
    let is_run_by_hand = !matches!(cli.command, None | Some(Command::CsiNode(_)));
    logging::init(&cli.logging, is_run_by_hand);
    ignored.iter().for_each(ignored::Flag::log);
    let result = match cli.command {
        Some(Command::Whoami(flags)) => whoami::run(&flags),
        Some(Command::Volume(flags)) => block_on(volume::run(flags)),
        Some(Command::CsiNode(flags)) => block_on(csi_node::run(flags)),
        None => block_on(controller::run(cli.controller)),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logging::fatal(&cli.logging, &error);
            ExitCode::FAILURE
        }
    }
}

fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<(Cli, Vec<ignored::Flag>), clap::Error> {
    let command = Cli::command().args(ignored::arguments()).mut_args(go_syntax::let_switch_take_value);
    let arguments = go_syntax::normalise(&command, arguments);
    let matches = command.try_get_matches_from(arguments)?;
    Ok((Cli::from_arg_matches(&matches)?, ignored::given(&matches)))
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(command);
    // Dropping it would wait for a name look-up or a file read that hangs.
    runtime.shutdown_background();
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
