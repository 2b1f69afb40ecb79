use super::*;

fn with_password(password: &str) -> String {
    format!(
        "global:\n  user: k8s-reader@sso.example\n  password: {password}\n\
         vcenter:\n  main: {{server: vc-a.lab.example, datacenters: [Harbour]}}\n"
    )
}

fn with_global(line: &str) -> VCenter {
    load_quietly(&with_password(&format!("p\n  {line}"))).vcenters.remove(0)
}

#[test]
fn an_ini_spelling_warns_with_the_yaml_one() {
    let config = load(
        "global: {secretName: vc-login, secretNamespace: kube-system}\n\
         vcenter:\n  main: {server: vc-a.lab.example, datacenters: [Harbour]}\n\
         nodes:\n  exclude-internal-network-subnet-cidr: 192.0.2.10/32\n",
    );
    assert_one_warning(&config, 5, "did you mean `excludeInternalNetworkSubnetCidr`?");
    assert_eq!(config.addresses, AddressRules::default());
}

#[test]
fn the_helm_charts_ca_file_is_accepted() {
    assert_eq!(with_global("ca-file: /a.pem:/b.pem").ca_files, [Path::new("/a.pem"), Path::new("/b.pem")]);
}

#[test]
fn broken_yaml_is_reported_as_yaml_without_the_value() {
    for password in
        ["*!moss", "!moss", "[moss]", "{moss}", "@moss", "%moss", "a: moss", "'a'moss", r#""\moss""#]
    {
        let message = assert_refused(&with_password(password), 3, "quotes");
        assert!(
            message.contains("YAML") && !message.contains("section") && !message.contains("moss"),
            "{message}"
        );
    }
}

#[test]
fn a_scalar_is_taken_as_written() {
    for (written, password) in [
        ("\"*!moss\"", "*!moss"),
        ("0123", "0123"),
        ("1e3", "1e3"),
        ("no", "no"),
        ("'null'", "null"),
        ("!!binary YQ==", "a"),
    ] {
        assert_eq!(inline(&load_quietly(&with_password(written)).vcenters[0]).1, password);
    }
}

#[test]
fn quotes_and_key_case_do_not_change_a_type() {
    assert_eq!(with_global("Port: \"8443\"").endpoint.port, 8443);
    for line in ["insecureFlag: \"true\"", "insecureflag: yes", "insecureFlag: On"] {
        assert!(with_global(line).insecure, "{line}");
    }
}

#[test]
fn null_and_zero_leave_the_default() {
    for line in ["port:", "port: ~", "port: 0", "thumbprint: ''", "ipFamily: []"] {
        assert_eq!(with_global(line), with_global("port: 443"), "{line}");
    }
}

#[test]
fn a_list_may_be_written_with_commas() {
    for line in ["ipFamily: [ipv6, ipv4]", "ipFamily: IPv6, ipv4", "ipFamily: ['ipv6, ,ipv4', IPV6]"] {
        assert_eq!(with_global(line).ip_families, [IpFamily::V6, IpFamily::V4], "{line}");
    }
}

#[test]
fn merged_keys_yield_to_a_mappings_own() {
    let config =
        load_quietly("vcenter:\n  a: &a {server: a, user: u, password: p}\n  b: {server: b, <<: *a}");
    assert_eq!((config.vcenters[1].endpoint.host.as_str(), inline(&config.vcenters[1])), ("b", ("u", "p")));
}

#[test]
fn json_is_yaml() {
    let json = r#"{"global":{"server":"vc","user":"u","password":"a=b"}}"#;
    assert_eq!(inline(&load_quietly(json).vcenters[0]), ("u", "a=b"));
}

#[test]
fn a_vcenter_needs_a_server() {
    assert_refused("vcenter:\n  main:\n    user: u\n", 2, "has no `server`");
}

#[test]
fn a_section_must_be_a_mapping() {
    assert_refused("vcenter:\n  - server: vc\n", 2, "expected `key: value` pairs");
}

#[test]
fn tabs_mixed_with_spaces_are_refused() {
    assert_refused("global:\n  user: u\n\tpassword: p\n", 3, "use spaces only");
}

#[test]
fn a_second_document_is_not_dropped_silently() {
    assert_one_warning(
        &load(&format!("{}---\nlabels: {{zone: a}}", with_password("p"))),
        7,
        "first YAML document",
    );
    assert_eq!(load(&format!("---\n{}---\n", with_password("p"))), load(&with_password("p")));
}

#[test]
fn a_wrong_subnet_is_refused_at_load() {
    let text = format!("{}nodes:\n  internalNetworkSubnetCidr: 192.0.2.0/24, 192.0.2.1", with_password("p"));
    assert_refused(&text, 7, "item 2 of `internalNetworkSubnetCidr`");
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels = (1..20).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let text = format!("a0: &a0 x\n{}", levels.collect::<String>());
    assert!(text.parse::<Config>().unwrap_err().to_string().contains("expands to more than 2 MiB"));
}

#[test]
fn depth_is_limited_with_and_without_aliases() {
    assert_refused(&format!("a: {}", "[".repeat(100_000)), 1, "levels deep");
    let chain: String = (1..99).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    assert_refused(&format!("a0: &a0 x\n{chain}"), 33, "levels deep");
    assert_refused("a: &a [*a]", 1, "alias");
}

#[test]
fn text_after_an_indented_start_is_not_dropped_silently() {
    assert_refused(
        "  global: {server: a, user: u, password: p}\nlabels: {zone: a}\n",
        2,
        "check the indentation",
    );
}

#[test]
fn a_no_break_space_is_named_as_the_cause() {
    assert_refused(&with_password("p\n  port:\u{a0}443"), 4, "no-break");
    assert_refused("global:\n  port:\u{a0}443\n  # note\n  user: u\n", 2, "no-break");
}

#[test]
fn the_empty_keys_that_installers_write_draw_no_warning() {
    let with =
        |keys: &str| format!("global: {{user: u, password: p}}\nvcenter:\n  main: {{server: vc, {keys}}}\n");
    for keys in [r#"tenantref: "", secretref: """#, "tenantref: main, secretref: null", r#"newkey: """#] {
        load_quietly(&with(keys));
    }
    assert_one_warning(&load(&with("newkey: a")), 3, "unknown");
}

#[test]
fn the_workspace_reads_as_it_does_in_ini() {
    let yaml = "vcenter:\n  vc:\n    server: vc\n    user: u\n    password: p\nworkspace:\n  server: vc\n  datacenter: DC\n  \
                folder: k8s\n  defaultDatastore: red\n  resourcepoolPath: pool\n  excludedDatastores: [old, ISO images]\n";
    let ini = "[VirtualCenter \"vc\"]\nuser = u\npassword = p\n[Workspace]\nserver = vc\ndatacenter = DC\nfolder = k8s\n\
               default-datastore = red\nresourcepool-path = pool\nexcluded-datastores = old, ISO images\n";
    let [yaml, ini] = [yaml, ini].map(|text| text.parse::<Config>().unwrap());
    assert_eq!((&yaml.storage, yaml.warnings()), (&ini.storage, &[][..]));
    assert_eq!(yaml.storage.excluded_datastores, ["old", "ISO images"]);
}
