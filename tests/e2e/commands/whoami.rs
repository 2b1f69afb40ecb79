//! `vsphere-provider whoami`, in a network namespace that stands in for a guest.

use std::process::Command;

use crate::support::BINARY;

const CONFIG: &str = "[Global]\nserver = 127.0.0.1\nuser = reader\npassword = moss\n\
    vm-uuid = 4217A9C3-5BE1-7D40-9F26-0C81D3E5B7A4\n";

#[test]
fn whoami_reports_only_the_addresses_on_vmware_nics() {
    let script = "ip link add vm address 00:50:56:00:00:01 type veth peer name pod address 02:00:00:00:00:01 \
        && ip address add 192.0.2.5/24 dev vm && ip address add 169.254.0.5/16 dev vm \
        && ip address add 198.51.100.5/24 dev pod && hostname wrk-5 && exec \"$0\" whoami -o json \"$@\"";
    let mut isolated = Command::new("unshare");
    isolated.args([
        "--map-root-user",
        "--net",
        "--uts",
        "sh",
        "-c",
        &format!("PATH=/usr/sbin:/usr/bin:/sbin:/bin; {script}"),
        BINARY,
    ]);
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, CONFIG).unwrap();
    let output = isolated.env_clear().arg("--cloud-config").arg(config.path()).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    let machine: serde_json::Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{errors}"));
    let expected = serde_json::json!({
        "hostName": "wrk-5",
        "uuid": "4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4",
        "providerID": "vsphere://4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4",
        "addresses": [
            {"type": "ExternalIP", "address": "192.0.2.5"},
            {"type": "InternalIP", "address": "192.0.2.5"},
            {"type": "Hostname", "address": "wrk-5"},
        ],
    });
    assert_eq!(machine, expected);
}
