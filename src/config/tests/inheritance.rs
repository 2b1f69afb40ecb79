use super::*;

const LOGIN: &str = "[Global]\nuser = u\npassword = p\n";
const WORKSPACE: &str = "[Workspace]\nserver = A\ndatacenter = W\nfolder = k8s\n";
const TWO_VCENTERS: &str = "[VirtualCenter \"a\"]\n[VirtualCenter \"b\"]\ndatacenters = B\n";

#[test]
fn an_empty_file_has_no_vcenter() {
    for text in ["", "# nothing\n", "[Global]\n", "global:\n"] {
        assert!(
            text.parse::<Config>().unwrap_err().to_string().contains("no vCenter is configured"),
            "{text}"
        );
    }
}

#[test]
fn the_defaults_verify_tls_and_search_everywhere() {
    let vcenter = load_quietly(&format!("{LOGIN}server = VC")).vcenters.remove(0);
    assert_eq!((vcenter.endpoint.to_string().as_str(), vcenter.insecure), ("vc:443", false));
    assert!(vcenter.datacenters.is_empty() && vcenter.ip_families.is_empty() && vcenter.thumbprint.is_none());
}

#[test]
fn a_cpi_vcenter_inherits_each_key_that_it_lacks() {
    let keys = format!("port = 1\ndatacenters = G\nca-file = /g\nthumbprint = {SHA1}\nip-family = ipv6\n");
    let inherited = load_quietly(&format!("{LOGIN}{keys}[VirtualCenter \"a\"]"));
    assert_eq!(inherited, load_quietly(&format!("[VirtualCenter \"a\"]\nuser = u\npassword = p\n{keys}")));
}

#[test]
fn a_vcenters_own_key_wins() {
    let config = load_quietly(&format!("{LOGIN}port = 1\n[VirtualCenter \"a\"]\nport = 2\npassword = own"));
    assert_eq!((config.vcenters[0].endpoint.port, inline(&config.vcenters[0])), (2, ("u", "own")));
}

#[test]
fn a_vcenter_cannot_turn_the_global_insecure_flag_off() {
    assert!(
        load(&format!("{LOGIN}insecure-flag = 1\n[VirtualCenter \"a\"]\ninsecure-flag = 0")).vcenters[0]
            .insecure
    );
}

#[test]
fn a_global_server_adds_a_vcenter_unless_one_has_its_name() {
    assert_eq!(names(&load_quietly(&format!("{LOGIN}server = aa\n{TWO_VCENTERS}"))), ["a", "aa", "b"]);
    assert_eq!(names(&load_quietly(&format!("{LOGIN}server = A\n{TWO_VCENTERS}"))), ["a", "b"]);
}

#[test]
fn a_wrong_thumbprint_only_warns_where_nothing_is_verified() {
    assert_one_warning(
        &load(&format!("{LOGIN}thumbprint = none\ninsecure-flag\n{TWO_VCENTERS}")),
        4,
        "ignored",
    );
}

#[test]
fn the_old_in_tree_form_takes_its_workspace_from_global() {
    let config = load(&format!(
        "{LOGIN}datacenters = X\nserver = a\ndatacenter = D\nworking-dir = /D//vm/./k8s/\ndatastore = S\n\
         [Disk]\nscsicontrollertype = lsiLogic-sas"
    ));
    assert_eq!(config.vcenters[0].datacenters, ["D"]);
    assert_one_warning(&config, 4, "searches `datacenter` only");
    let expected = Storage {
        excluded_datastores: Vec::new(),
        vcenter: Some("a".into()),
        datacenter: Some("D".into()),
        folder: Some("/D/vm/k8s".into()),
        default_datastore: Some("S".into()),
        resource_pool: None,
        scsi_controller: ScsiControllerType::LsiLogicSas,
    };
    assert_eq!(config.storage, expected);
}

#[test]
fn in_tree_datacenters_fall_back_to_the_list_then_to_the_single_one() {
    for (global, expected) in
        [("datacenters = L\ndatacenter = D", &["L"][..]), ("datacenter = D", &["D"]), ("", &[])]
    {
        let config = load_quietly(&format!("{LOGIN}{global}\n{TWO_VCENTERS}{WORKSPACE}"));
        assert_eq!(config.vcenters[0].datacenters, expected);
        assert_eq!(config.vcenters[1].datacenters, ["B"]);
        assert_eq!(config.storage.vcenter.as_deref(), Some("a"));
    }
}

#[test]
fn the_in_tree_multi_vcenter_form_ignores_the_global_server() {
    let config = load(&format!("{LOGIN}server = c\n{TWO_VCENTERS}{WORKSPACE}"));
    assert_eq!(names(&config), ["a", "b"]);
    assert_one_warning(&config, 4, "ignores this `server`");
}

#[test]
fn only_a_sole_in_tree_vcenter_inherits_the_thumbprint() {
    let several = load(&format!("{LOGIN}thumbprint = {SHA1}\n{TWO_VCENTERS}{WORKSPACE}"));
    assert!(several.vcenters.iter().all(|vcenter| vcenter.thumbprint.is_none()));
    assert_one_warning(&several, 4, "do not inherit `thumbprint`");
    let sole = load_quietly(&format!("{LOGIN}thumbprint = {SHA1}\n[VirtualCenter \"a\"]\n{WORKSPACE}"));
    assert_eq!(sole.vcenters[0].thumbprint, SHA1.parse().ok());
}

#[test]
fn a_leftover_workspace_does_not_narrow_a_cpi_config() {
    let config =
        load(&format!("{LOGIN}datacenter = D\nserver = c\nip-family = ipv4\n{TWO_VCENTERS}{WORKSPACE}"));
    assert_eq!(names(&config), ["a", "b", "c"]);
    assert!(config.vcenters[0].datacenters.is_empty());
    assert_one_warning(&config, 4, "did you mean `datacenters`?");
}

#[test]
fn in_a_csi_config_a_ca_file_turns_the_thumbprint_off() {
    let text = format!("{LOGIN}vcenterip = 192.0.2.1\nthumbprint = {SHA1}\n");
    assert!(load_quietly(&text).vcenters[0].thumbprint.is_some());
    assert!(load_quietly(&format!("{text}ca-file = /a")).vcenters[0].thumbprint.is_none());
}

#[test]
fn credentials_come_from_the_first_source_that_is_configured() {
    let source = |global: &str, own: &str| {
        load_quietly(&format!("{LOGIN}{global}\n[VirtualCenter \"a\"]\n{own}")).vcenters.remove(0).credentials
    };
    let global = "secret-name = global\nsecret-namespace = ns";
    let both = format!("{global}\nsecrets-directory = /mounted");
    assert_eq!(source(&both, "secret-name = own\nsecret-namespace = ns"), secret("ns", "own"));
    assert_eq!(source(&both, ""), CredentialSource::Directory("/mounted".into()));
    assert_eq!(source(global, "user = own\npassword = own"), secret("ns", "global"));
}

#[test]
fn a_secret_name_cannot_reach_beyond_its_place_in_a_url() {
    assert_refused(
        "[Global]\nserver = a\nsecret-name = a/b\nsecret-namespace = ns",
        3,
        "not a Kubernetes name",
    );
}

#[test]
fn half_a_pair_counts_as_none_and_warns() {
    let config = load(&format!("{LOGIN}secret-name = s\n{TWO_VCENTERS}"));
    assert_eq!(inline(&config.vcenters[0]), ("u", "p"));
    assert_one_warning(&config, 4, "without `secret-namespace`");
    let config = load(&format!("{LOGIN}server = a\n[Labels]\nregion = r"));
    assert_eq!(config.zones, None);
    assert_one_warning(&config, 6, "without `zone`");
}

#[test]
fn only_sections_with_content_count_as_unserved() {
    let ini = |rest: &str| load_quietly(&format!("{LOGIN}server = a\n{rest}")).unserved;
    let yaml =
        |rest: &str| load_quietly(&format!("global: {{server: a, user: u, password: p}}\n{rest}")).unserved;
    let both = [Unserved::LoadBalancer, Unserved::Routes];
    assert_eq!(ini("[LoadBalancerClass \"a\"]\n[Route]\nrouter-path = /a"), both);
    assert_eq!(yaml("loadBalancer: {size: SMALL}\nroute: {routerPath: /a}"), both);
    assert_eq!(ini("[NSXT]\nhost = a\n[LoadBalancer]\nsize = \"\"\n[Route]"), []);
    assert_eq!(yaml("nsxt: {host: a}\nloadBalancer: {size: ''}\nroute:"), []);
}
