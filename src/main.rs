//! The `vsphere-provider` command.

fn main() -> std::process::ExitCode {
    vsphere_provider::main()
}
