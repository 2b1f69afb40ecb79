//! What a test arranges is what a client sees.

use testbed::{ConnectionState, Guest, Nic, Power, Role, Usage, VCenter, VCenterOptions, VmSpec};

use crate::client::Client;

#[tokio::test]
async fn a_vm_is_created_as_described() {
    let options = VCenterOptions { datacenters: 2, folders: 1, pools: 1, ..VCenterOptions::default() };
    let vcenter = VCenter::start_with(options).await;
    let folder = vcenter.create_folder(&vcenter.find("F0/DC1/vm").await, "nodes").await;
    let (host, pool) = (vcenter.find("DC1_C0_H0").await, vcenter.find("DC1_C0_RP1").await);
    let nic = Nic::new("Storage", 4001, &["192.0.2.1"]).address_in_state("2001:db8::1", "tentative");
    let spec = VmSpec::named("a").datacenter("DC1").folder(&folder).pool(&pool).hardware(3, 512);
    let vm = vcenter.create_vm(spec.guest(Guest::named("a.example").nic(nic)).extra_config("x.y", "z")).await;

    let client = Client::logged_in(&vcenter).await;
    for (path, expected) in [
        ("config.uuid", vm.uuid.as_str()),
        ("config.guestId", "ubuntu64Guest"),
        ("config.hardware.numCPU", "3"),
        ("summary.config.memorySizeMB", "512"),
        ("guest.hostName", "a.example"),
        ("runtime.powerState", "poweredOn"),
        ("runtime.host", &host.id),
        ("resourcePool", &pool.id),
        ("parent", &folder.id),
    ] {
        assert_eq!(client.read(&vm, &[path]).await.values("val"), [expected], "{path}");
    }
    assert_eq!(client.read(&vm, &[r#"config.extraConfig["x.y"]"#]).await.values("value"), ["z"]);
    let net = client.read(&vm, &["guest.net"]).await;
    assert_eq!(net.values("deviceConfigId"), ["4001"]);
    assert_eq!(net.values("state"), ["preferred", "tentative"]);
}

#[tokio::test]
async fn every_change_reaches_a_watcher() {
    let vcenter = VCenter::start().await;
    let vm = vcenter.create_vm(VmSpec::named("a")).await;
    let client = Client::logged_in(&vcenter).await;
    let paths = [
        "name",
        "guest.net",
        "runtime.powerState",
        "runtime.connectionState",
        "runtime.host",
        "config.template",
        "config.ftInfo",
        "config.managedBy",
        r#"config.extraConfig["x.y"]"#,
    ];
    let first = client.watch(&vm, &paths).await;
    assert_eq!(first.values("kind"), ["enter"], "{}", first.body);
    let expect = async |element: &str, value: &str| {
        let update = client.next_update().await;
        assert!(update.values(element).contains(&value.into()), "no {value} in {}", update.body);
    };

    vcenter.set_guest(&vm, Guest::with_ip("a", "192.0.2.7")).await;
    expect("ipAddress", "192.0.2.7").await;
    vcenter.set_guest(&vm, Guest::default()).await;
    expect("name", "guest.net").await;
    vcenter.set_extra_config(&vm, "x.y", "z").await;
    expect("value", "z").await;
    vcenter.set_power(&vm, Power::Suspended).await;
    expect("val", "suspended").await;
    vcenter.set_connection(&vm, ConnectionState::Orphaned).await;
    expect("val", "orphaned").await;
    vcenter.relocate(&vm, "DC0_C0_H1").await;
    expect("val", &vcenter.find("DC0_C0_H1").await.id).await;
    vcenter.rename(&vm.reference, "b").await;
    expect("val", "b").await;
    vcenter.set_role(&vm, Role::FtSecondary).await;
    expect("role", "2").await;
    assert_eq!(client.read(&vm, &["config.ftInfo.role"]).await.values("val"), ["2"]);
    vcenter.set_role(&vm, Role::Placeholder).await;
    expect("extensionKey", "com.vmware.vcDr").await;
    vcenter.set_role(&vm, Role::Template).await;
    expect("val", "true").await;
    vcenter.destroy(&vm).await;
    expect("kind", "leave").await;
}

#[tokio::test]
async fn a_vm_registered_again_keeps_its_uuid_but_not_its_reference() {
    let vcenter = VCenter::start().await;
    let client = Client::logged_in(&vcenter).await;
    let vm = vcenter.create_vm(VmSpec::named("a").uuid("4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4")).await;
    assert_eq!(vm.swapped_uuid(), "C3A91742-E15B-407D-9F26-0C81D3E5B7A4");

    vcenter.unregister(&vm).await;
    assert!(client.read(&vm, &["name"]).await.body.contains("ManagedObjectNotFound"));
    let again = vcenter.register_again(&vm).await;
    assert_ne!(again.reference, vm.reference);
    assert_eq!(client.find_by_uuid(&vm.uuid).await, [again.reference.id]);
}

#[tokio::test]
async fn a_thousand_vms_can_be_listed() {
    let vcenter = VCenter::start().await;
    vcenter.create_vms((0..1000).map(|n| VmSpec::named(&format!("vm{n}")).ip("192.0.2.1"))).await;
    assert_eq!(vcenter.total_requests(), 0);
    let (names, pages) = Client::logged_in(&vcenter).await.list_names(400).await;
    assert_eq!((names.len(), pages), (1000, 3));
}

#[tokio::test]
async fn esxi_is_one_host_that_takes_vms() {
    let esxi = VCenter::start_with(VCenterOptions { esxi: true, ..VCenterOptions::default() }).await;
    let vm = esxi.create_vm(VmSpec::named("a")).await;
    assert_eq!(esxi.find("ha-datacenter/vm/a").await, vm.reference);
    assert_eq!(Client::anonymous(&esxi).service_content().await.unwrap().values("apiType"), ["HostAgent"]);
    assert_eq!(esxi.usage().await, Usage::default());
}

#[tokio::test]
async fn ending_sessions_cancels_waits_and_a_new_password_replaces_the_old() {
    let vcenter = VCenter::start().await;
    let vm = vcenter.create_vm(VmSpec::named("a")).await;
    let mut client = Client::logged_in(&vcenter).await;
    client.watch(&vm, &["name"]).await;
    assert_eq!(vcenter.usage().await, Usage { soap_sessions: 1, rest_sessions: 0, views: 1 });

    let (wait, ()) = tokio::join!(client.next_update(), async {
        vcenter.wait_for_requests("WaitForUpdatesEx", 2).await;
        vcenter.end_sessions().await;
    });
    assert!(wait.body.contains("RequestCanceled"), "{}", wait.body);
    assert!(client.next_update().await.body.contains("NotAuthenticated"));
    assert_eq!(vcenter.usage().await, Usage::default());

    vcenter.set_password("<new>").await;
    assert!(client.login(vcenter.user(), vcenter.password()).await.body.contains("InvalidLogin"));
    assert_eq!(client.login(vcenter.user(), "&lt;new>").await.status, 200);
    assert_eq!(vcenter.requests_for("Login")[2].values("password"), ["<new>"]);
}
