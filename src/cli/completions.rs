//! The `completions` command.

use clap::{Args, Command};
use clap_complete::Shell;

use super::output::write_line;

#[derive(Debug, Args)]
pub struct CompletionsFlags {
    /// The shell to print a script for
    shell: Shell,
}

pub fn run(flags: &CompletionsFlags, mut command: Command) -> anyhow::Result<()> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut command, env!("CARGO_PKG_NAME"), &mut script);
    // For bash it spells a program's name in two ways if that has a dash, and then completes no flag.
    let script = String::from_utf8_lossy(&script).replace("vsphere__subcmd__provider", "vsphere__provider");
    write_line(script.trim_end())
}
