//! The `whoami` command.

use super::flags::WhoamiFlags;
use super::output::print;
use crate::config::Config;
use crate::services::nodes::Machine;

pub fn run(flags: &WhoamiFlags) -> anyhow::Result<()> {
    let config = flags.cloud_config.as_ref().map(Config::load).transpose()?;
    let machine = Machine::inspect_with(config.and_then(|config| config.vm_uuid).as_deref())?;
    print(flags.output, &machine, |machine| {
        let identity = [("UUID", &machine.uuid), ("ProviderID", &machine.provider_id)];
        let addresses = machine.addresses.iter().map(|it| (it.kind.as_str(), &it.address));
        Vec::from_iter(
            identity.into_iter().chain(addresses).map(|(name, value)| format!("{name:<11} {value}")),
        )
        .join("\n")
    })
}
