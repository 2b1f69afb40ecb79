//! Flags, commands and output.

mod controller;
mod flags;
mod logging;
mod whoami;

use std::process::ExitCode;

use clap::Parser;

use flags::{Cli, Command};

/// Runs the `vsphere-provider` command with this process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    exit_on_panic();
    logging::init(&cli.logging);
    let result = match cli.command {
        Some(Command::Whoami(flags)) => whoami::run(&flags),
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

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

/// actix does not restart an actor that panics: the process would live on without it.
fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
}
