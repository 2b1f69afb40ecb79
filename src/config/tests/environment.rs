use super::*;

const FILE: &str = "[Global]\nuser = u\npassword = p\n[VirtualCenter \"a\"]\ndatacenters = A\n";

pub(super) fn load_with(text: &str, variables: &[(&str, &str)]) -> Result<Config, ConfigError> {
    let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Config::from_bytes("cloud config", text.as_bytes(), &Environment { variables, ..Environment::empty() })
}

fn load_where_directories(is_directory: fn(&Path) -> bool, text: &str) -> Config {
    Config::from_bytes(
        "cloud config",
        text.as_bytes(),
        &Environment { is_directory: Box::new(is_directory), ..Environment::empty() },
    )
    .unwrap()
}

#[test]
fn variables_can_complete_an_empty_file() {
    let variables = [("VSPHERE_VCENTER", "vc"), ("VSPHERE_USER", "u"), ("VSPHERE_PASSWORD", "a=b")];
    assert_eq!(inline(&load_with("", &variables).unwrap().vcenters[0]), ("u", "a=b"));
}

#[test]
fn variables_replace_global_keys_and_are_inherited() {
    let variables = [("VSPHERE_USER", "env"), ("VSPHERE_INSECURE", "T"), ("VSPHERE_DATACENTER", "E")];
    let vcenter = load_with(FILE, &variables).unwrap().vcenters.remove(0);
    assert_eq!((inline(&vcenter), vcenter.insecure), (("env", "p"), true));
    assert_eq!(vcenter.datacenters, ["A"]);
}

#[test]
fn the_port_variable_invents_no_vcenter() {
    let config = load_with(FILE, &[("VSPHERE_VCENTER_PORT", "8443")]).unwrap();
    assert_eq!((names(&config), config.vcenters[0].endpoint.port), (vec!["a"], 8443));
}

#[test]
fn empty_variables_and_service_links_are_ignored() {
    let variables =
        [("VSPHERE_USER", ""), ("VSPHERE_VCENTER_1", ""), ("VSPHERE_PORT", "tcp://192.0.2.1:443")];
    assert_eq!(load_with(FILE, &variables).unwrap(), load(FILE));
}

#[test]
fn a_vcenter_from_variables_replaces_the_files_whole_entry() {
    let variables = [
        ("VSPHERE_VCENTER_1", "a"),
        ("VCENTER_1_SERVER", "2001:db8::1"),
        ("VCENTER_1_INSECURE", "true"),
        ("VCENTER_1_IP_FAMILY", "ipv6"),
        ("VCENTER_1_SECRET_NAME", "own"),
        ("VCENTER_1_SECRET_NAMESPACE", "ns"),
    ];
    let expected = "[VirtualCenter \"a\"]\nserver = 2001:db8::1\ninsecure-flag\nip-family = ipv6\n\
                    secret-name = own\nsecret-namespace = ns";
    assert_eq!(load_with(FILE, &variables).unwrap(), load(expected));
}

#[test]
fn variables_set_labels_and_address_rules() {
    let variables = [
        ("VSPHERE_LABEL_ZONE", "z"),
        ("VSPHERE_LABEL_REGION", "r"),
        ("VSPHERE_NODES_INTERNAL_NETWORK_SUBNET_CIDR", "192.0.2.0/24"),
        ("VSPHERE_NODES_EXTERNAL_VM_NETWORK_NAME", "Public"),
    ];
    let sections = "[Labels]\nzone = z\nregion = r\n\
                    [Nodes]\ninternal-network-subnet-cidr = 192.0.2.0/24\nexternal-vm-network-name = Public";
    assert_eq!(load_with(FILE, &variables).unwrap(), load(&format!("{FILE}{sections}")));
}

#[test]
fn a_wrong_value_is_blamed_on_its_variable() {
    let message = load_with(FILE, &[("VSPHERE_PORT", "https")]).unwrap_err().to_string();
    assert!(message.starts_with("environment variable VSPHERE_PORT: "), "{message}");
}

#[test]
fn a_wrong_boolean_warns_and_leaves_verification_on() {
    let config = load_with(FILE, &[("VSPHERE_INSECURE", "maybe")]).unwrap();
    assert!(!config.vcenters[0].insecure);
    assert!(config.warnings()[0].starts_with("environment variable VSPHERE_INSECURE: "));
}

#[test]
fn the_default_directory_serves_only_without_inline_credentials() {
    let bare = load_where_directories(|_| true, "[VirtualCenter \"a\"]");
    assert_eq!(bare.vcenters[0].credentials, CredentialSource::Directory("/etc/cloud/secrets".into()));
    assert_eq!(load_where_directories(|_| true, FILE), load(FILE));
}

#[test]
fn a_missing_directory_yields_to_any_other_source() {
    let directory = "[Global]\nsecrets-directory = /gone\n";
    let config = load_where_directories(|_| false, &format!("{directory}{FILE}"));
    assert_eq!(inline(&config.vcenters[0]), ("u", "p"));
    assert_one_warning(&config, 2, "does not exist");
    let config = load_where_directories(|_| false, &format!("{directory}server = a"));
    assert_eq!(config.vcenters[0].credentials, CredentialSource::Directory("/gone".into()));
}
