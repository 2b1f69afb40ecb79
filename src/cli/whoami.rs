//! The `whoami` command.

use std::io::{Write, stdout};

use super::flags::{Format, WhoamiFlags};
use crate::config::Config;
use crate::provider::Machine;

pub fn run(flags: &WhoamiFlags) -> anyhow::Result<()> {
    let config = flags.cloud_config.as_ref().map(Config::load).transpose()?;
    let machine = Machine::inspect_with(config.and_then(|config| config.vm_uuid).as_deref())?;
    let mut out = stdout().lock();
    if flags.output == Format::Json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&machine)?)?);
    }
    let identity = [("UUID", &machine.uuid), ("ProviderID", &machine.provider_id)];
    for (name, value) in
        identity.into_iter().chain(machine.addresses.iter().map(|it| (it.kind.as_str(), &it.address)))
    {
        writeln!(out, "{name:<11} {value}")?;
    }
    Ok(())
}
