//! TLS, proxies, API versions, and where credentials come from.

use testbed::*;
use vsphere_provider::{Error, Instance};

use crate::support::*;

async fn probe(config: &str) -> Result<String, Error> {
    provider(config).await.instance_id(Instance::Named("wrk-1")).await
}

#[tokio::test]
async fn a_ca_file_a_thumbprint_or_the_insecure_flag_each_give_trust() {
    let (vcenter, other) = tokio::join!(VCenter::start(), VCenter::start());
    let vm = vcenter.create_vm(worker(1)).await;
    let thumbprint = |value: &str| format!("thumbprint = \"{value}\"\n");
    for trust in [
        vcenter.ini_trust(),
        thumbprint(&vcenter.sha1_thumbprint()),
        thumbprint(&vcenter.sha256_thumbprint()),
        thumbprint(&vcenter.sha256_thumbprint().replace(':', "").to_lowercase()),
        vcenter.ini_trust() + &thumbprint(&other.sha256_thumbprint()),
        "insecure-flag = true\n".into(),
    ] {
        let config = vcenter.ini_address() + &vcenter.ini_login() + &trust;
        assert_eq!(probe(&config).await.as_ref(), Ok(&vm.uuid), "{trust}");
    }
}

#[tokio::test]
async fn an_untrusted_certificate_is_shown_and_gets_no_credentials() {
    let (vcenter, other) = tokio::join!(VCenter::start(), VCenter::start());
    let refusal = async |trust: String| {
        probe(&(vcenter.ini_address() + &vcenter.ini_login() + &trust)).await.unwrap_err().to_string()
    };
    for trust in [String::new(), other.ini_trust()] {
        let message = refusal(trust).await;
        assert!(
            message.contains("not trusted") && message.contains(&vcenter.sha256_thumbprint()),
            "{message}"
        );
    }
    let message = refusal(format!("thumbprint = \"{}\"\n", other.sha256_thumbprint())).await;
    assert!(
        message.contains(&vcenter.sha256_thumbprint()) && message.contains(&other.sha256_thumbprint()),
        "{message}"
    );
    assert!(refusal("ca-file = /dev/null\n".into()).await.contains("holds no PEM certificate"));
    assert_eq!(vcenter.total_requests(), 0);
}

#[tokio::test]
async fn backslashes_and_markup_in_credentials_arrive_as_typed() {
    let (user, password) = (r"ORCHARD\k8s-reader", r#"p\q#r;s"t<&>"#);
    let options =
        VCenterOptions { user: user.into(), password: password.into(), ..VCenterOptions::default() };
    let vcenter = VCenter::start_with(options).await;
    vcenter.create_vm(worker(1)).await;
    let login = r#"user = "ORCHARD\\k8s-reader"
                   password = "p\\q#r;s\"t<&>""#;
    probe(&(vcenter.ini_address() + &vcenter.ini_trust() + login)).await.unwrap();
    let sent = &vcenter.requests_for("Login")[0];
    assert_eq!(
        (sent.values("userName"), sent.values("password")),
        (vec![user.into()], vec![password.into()])
    );
}

#[tokio::test]
async fn old_and_new_vcenters_and_standalone_hosts_are_spoken_to_in_a_version_they_know() {
    for (esxi, offered, spoken) in
        [(false, "6.7.3", "6.7.3"), (false, "9.0.0.0", "8.0.3.0"), (true, "7.0.3.0", "7.0.3.0")]
    {
        let vcenter =
            VCenter::start_with(VCenterOptions { esxi, api_version: offered.into(), ..Default::default() })
                .await;
        let vm = vcenter.create_vm(worker(1)).await;
        let datacenter = if esxi { "ha-datacenter" } else { "DC0" };
        let provider = provider(&format!("{}datacenters = {datacenter}\n", vcenter.ini())).await;
        assert_eq!(provider.instance_exists(Instance::ProviderId(&vm.provider_id())).await, Ok(true));
        vcenter.wait_for_requests("WaitForUpdatesEx", 2).await;
        let action = format!("\"urn:vim25/{spoken}\"");
        assert!(
            vcenter.requests().iter().filter_map(Request::soap_action).all(|sent| sent == action),
            "{offered}"
        );
    }
}

#[tokio::test]
async fn a_datacenter_is_found_by_an_escaped_name_and_a_wrong_one_lists_the_others() {
    let vcenter =
        VCenter::start_with(VCenterOptions { datacenters: 2, folders: 1, ..Default::default() }).await;
    let vm = vcenter.create_vm(worker(1).datacenter("DC1")).await;
    let datacenter = vcenter.find("DC1").await;
    vcenter.rename(&datacenter, "R&D%2fLab").await;

    let found = provider(&format!("{}datacenters = \"F0/R&D%2FLab\"\n", vcenter.ini())).await;
    assert_eq!(found.instance_id(Instance::ProviderId(&vm.uuid)).await, Ok(vm.uuid));
    assert_eq!(vcenter.requests_for("FindAllByUuid")[0].values("datacenter"), [datacenter.id]);

    let error = probe(&format!("{}datacenters = Harbour\n", vcenter.ini())).await.unwrap_err();
    assert!(
        matches!(&error, Error::Unknown(why) if why.contains("/F0/R&D%2fLab") && why.contains("/DC0")),
        "{error}"
    );
}

#[tokio::test]
async fn an_oversized_reply_is_refused() {
    let vcenter = VCenter::start().await;
    vcenter.add_rule(Rule::on("CreateContainerView").reply(Reply::new(
        200,
        "text/xml",
        " ".repeat((64 << 20) + 1),
    )));
    assert!(probe(&vcenter.ini()).await.unwrap_err().to_string().contains("larger than 64 MiB"));
}

#[tokio::test]
async fn the_proxy_variables_are_honoured() {
    let ((cluster, far, near), proxy) = (two_vcenters().await, ConnectProxy::start());
    join(&cluster, &far, worker(1)).await;
    join(&cluster, &near, worker(2)).await;
    let command = controller(&cluster, far.ini() + &near.ini()).env("HTTPS_PROXY", proxy.url());
    let _controller = command.env("NO_PROXY", format!("127.0.0.1,{}", near.host())).start().await;
    cluster.wait_until_all_initialized().await;
    assert_eq!(std::collections::BTreeSet::from_iter(proxy.tunnels()), [far.address()].into());
}

#[tokio::test]
async fn a_secret_wins_over_inline_credentials_and_a_directory_serves_too() {
    let options = VCenterOptions { password: "Tide pool 77 ".into(), ..VCenterOptions::default() };
    let (cluster, east, west) =
        tokio::join!(Cluster::start(), VCenter::start_with(options), VCenter::start());
    join(&cluster, &east, worker(1)).await;
    join(&cluster, &west, worker(2)).await;
    let directory = tempfile::tempdir().unwrap();
    for (key, value) in
        [("server_a", west.host().as_str()), ("username_a", west.user()), ("password_a", west.password())]
    {
        std::fs::write(directory.path().join(key), value).unwrap();
    }
    let config = format!(
        "[Global]\nsecrets-directory = {:?}\n{}{}user = stale\npassword = stale\n\
         secret-name = vc-login\nsecret-namespace = kube-system\n{}{}",
        directory.path(),
        east.ini_address(),
        east.ini_trust(),
        west.ini_address(),
        west.ini_trust()
    );
    let controller = controller(&cluster, config).flag("--v=9").start().await;
    wait_for_ip(&cluster, "wrk-2", "192.0.2.2").await;
    wait_for_warning(&cluster, "wrk-1", "Secret kube-system/vc-login: it does not exist").await;

    let (user, password) = (format!("{}.username", east.host()), format!("{}.password", east.host()));
    cluster
        .put_secret("vc-login", &[(&user, &format!("{}\n", east.user())), (&password, "Tide pool 77 \n")])
        .await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
    assert_eq!(east.count("Login"), 1);
    let secret_reads = cluster.controller_calls().into_iter().filter(|call| call.resource == "secrets");
    assert_eq!(
        std::collections::BTreeSet::from_iter(secret_reads.map(|call| call.name)),
        ["vc-login".into()].into()
    );
    let output = controller.logs() + &controller.metrics().await.text;
    assert!(!output.contains("Tide pool") && !output.contains(west.password()));
}
