//! The examples that end each command's help.

use clap::Command;

use super::output::{HEADING, paint};

/// By command: what it does, and the arguments.
const EXAMPLES: &[(&str, &str, &str)] = &[
    ("vsphere-provider", "See what the controller is doing", "status"),
    ("vsphere-provider", "Find what is wrong, or would be", "check"),
    ("vsphere-provider", "See why a Node is stuck", "nodes wrk-1"),
    (
        "vsphere-provider",
        "Log what the controller would change",
        "--cloud-config vsphere.yaml --kubeconfig ~/.kube/config --dry-run",
    ),
    ("check", "Check everything; the exit status is 1 if anything fails", "check"),
    ("check", "Check a config before it is installed", "check --cloud-config vsphere.yaml"),
    ("check", "Check only the file", "check --cloud-config vsphere.yaml --offline"),
    (
        "check",
        "See whether the in-tree volumes can be taken over",
        "check --csi-driver-name csi.vsphere.vmware.com",
    ),
    (
        "check",
        "See whether VMware's CSI driver can be replaced",
        "check --cloud-config csi-vsphere.conf --take-over",
    ),
    (
        "selftest",
        "Try every line that two datastores allow",
        "selftest --datastore red --second-datastore blue",
    ),
    (
        "selftest",
        "Record one line for a bug report",
        "selftest --datastore red --only cns-restore --record run.json",
    ),
    ("nodes", "List each Node with its VM", "nodes"),
    ("nodes", "Explain one Node's VM and addresses", "nodes wrk-1"),
    ("status", "Show every replica; the exit status is 1 if anything is wrong", "status"),
    ("status", "Ask one replica at its --http-address", "status --url http://127.0.0.1:8080"),
    ("support-bundle", "Write an archive to send with a bug report", "support-bundle --file support.tar.gz"),
    ("whoami", "As root on a Node, show what it will be matched by", "whoami"),
    ("volume", "List the volumes", "volume list"),
    ("volume", "Create a disk", "volume create books --size 20Gi"),
    ("create", "On one datastore", "volume create books --size 20Gi -p datastore=red"),
    ("delete", "Delete a disk", "volume delete '[red] kubevols/books.vmdk'"),
    ("attach", "To a Node", "volume attach '[red] kubevols/books.vmdk' --node wrk-1"),
    ("detach", "From a Node", "volume detach '[red] kubevols/books.vmdk' --node wrk-1"),
    ("protect", "Protect an old disk", "volume protect '[red] kubevols/books.vmdk'"),
    ("list", "For a script", "volume list -o json"),
    (
        "csi-node",
        "Serve this Node's kubelet",
        "csi-node --csi-endpoint unix:///csi/csi.sock --node-name wrk-1",
    ),
    (
        "completions",
        "For bash",
        "completions bash > ~/.local/share/bash-completion/completions/vsphere-provider",
    ),
    ("completions", "For fish", "completions fish > ~/.config/fish/completions/vsphere-provider.fish"),
];

/// Adds them to the command and to all below it.
pub fn add(command: Command) -> Command {
    let own = EXAMPLES.iter().filter(|(name, ..)| *name == command.get_name());
    let lines = own.map(|(_, purpose, arguments)| format!("\n  # {purpose}\n  vsphere-provider {arguments}"));
    let help = paint(HEADING.underline(), "Examples:") + &String::from_iter(lines);
    command.after_help(help).mut_subcommands(add)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::super::flags::Cli;
    use super::*;

    fn names(command: &Command) -> Vec<String> {
        command.get_subcommands().flat_map(names).chain([command.get_name().to_owned()]).collect()
    }

    #[test]
    fn every_command_has_an_example() {
        for command in names(&Cli::command()) {
            assert!(EXAMPLES.iter().any(|(name, ..)| *name == command), "{command}");
        }
    }

    #[test]
    fn every_example_parses() {
        for (.., line) in EXAMPLES {
            let line = line.split(" > ").next().unwrap().replace("] ", "]");
            let arguments = ["vsphere-provider"].into_iter().chain(line.split(' ')).map(Into::into);
            super::super::parse(arguments).unwrap_or_else(|error| panic!("{line}: {error}"));
        }
    }
}
