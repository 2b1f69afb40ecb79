//! What holds for a run as a whole.

use std::time::Duration;

use testbed::*;

use super::{Report, hardware_version, join_initialized};
use crate::support::*;

/// Every SOAP method that `check` may use. The views and the collector end with the session.
const HARMLESS: [&str; 19] = [
    "RetrieveServiceContent",
    "Login",
    "Logout",
    "CreateContainerView",
    "CreateListView",
    "ModifyListView",
    "DestroyView",
    "CreatePropertyCollector",
    "DestroyPropertyCollector",
    "CreateFilter",
    "WaitForUpdatesEx",
    "RetrievePropertiesEx",
    "ContinueRetrievePropertiesEx",
    "FindAllByUuid",
    "HasPrivilegeOnEntities",
    "ConvertNamespacePathToUuidPath",
    "SearchDatastore_Task",
    "ListVStorageObject",
    "RetrieveVStorageObject",
];

#[tokio::test]
async fn a_healthy_cluster_passes_every_check_and_nothing_is_changed_or_left_open() {
    let VolumeBed { cluster, vcenter, .. } =
        VolumeBed::builder().zone("DC0_C0", "a").datastore(DatastoreSpec::named("red").vsan()).start().await;
    cluster.grant("storage.k8s.io", "storageclasses", &["list"]).await;
    join_initialized(&cluster, &vcenter, storage_worker(1)).await;
    join(&cluster, &vcenter, storage_worker(2)).await;
    let disk = vcenter.create_disk("[red] kubevols/books.vmdk", GIB).await;
    cluster.create_csi_pv("books", DRIVER, &disk.path).await;
    vcenter.add_rule(hardware_version(19));
    let config = config_with_secret(&cluster, &vcenter).await + LABELS;
    let operator = Operator::new(cluster.controller_kubeconfig(), config);
    let (nodes, files) = (cluster.nodes().await, vcenter.disk_files().await);

    let report = Report::of(&operator, "").await;
    assert_eq!((report.topics("passed").len(), report.topics("unchecked")), (12, vec![]));
    let ran = operator.run("check --v=6").await;
    ran.assert_shows(&["ok nodes found the VMs of 2 of 2 Nodes", "would go to red", "Passed: 0 failures"]);
    assert!(ran.status == 0 && !format!("{ran:?}").contains(vcenter.password()));

    assert_eq!(vcenter.usage().await, Usage::default());
    assert_eq!((cluster.nodes().await, vcenter.disk_files().await), (nodes, files));
    for Request { method, target, verb, .. } in vcenter.requests() {
        let is_rest_read = target.ends_with("/session") || target.ends_with("list-attached-tags-on-objects");
        assert!(HARMLESS.contains(&&*method) || verb == "GET" || is_rest_read, "{method}");
    }
    let lists = |calls: &Vec<ApiCall>| calls.iter().filter(|call| call.resource == "nodes").count() == 2;
    let calls = eventually("both runs in the audit log", async || cluster.controller_calls(), lists).await;
    let writes =
        Vec::from_iter(calls.iter().filter(|it| it.is_write() && !it.resource.starts_with("selfsubject")));
    assert!(writes.is_empty(), "{writes:?}");
}

#[tokio::test]
async fn requests_and_output_do_not_grow_with_nodes_or_volumes() {
    let nodes = (0..300).map(|number| VmSpec::named(&format!("wrk-{number}")));
    let bed = VolumeBed::builder().datastore("red").nodes(nodes).start().await;
    let (cluster, vcenter, datastore) = (&bed.cluster, &bed.vcenter, bed.datastore("red"));
    for name in (0..60).map(|number| format!("pv-{number}")) {
        cluster.create_csi_pv(&name, DRIVER, &datastore.path(&format!("kubevols/{name}.vmdk"))).await;
    }
    let operator = bed.operator();

    let ran = operator.run("check").await;
    ran.assert_shows(&["for want of an address (300):", "and 295 more; --all shows them", "and 55 more"]);
    assert!(ran.lines().len() < 50 && vcenter.total_requests() < 90, "{:?}", vcenter.counts());
    assert_eq!(operator.run("check --all").await.output.matches("no network interfaces").count(), 300);
}

#[tokio::test]
async fn an_interrupted_check_logs_out() {
    let (cluster, vcenter) = bed().await;
    vcenter.add_rule(Rule::on("HasPrivilegeOnEntities").hang());
    let operator = Operator::new(cluster.admin_kubeconfig(), vcenter.ini());
    let mut running = operator.command("check").spawn().unwrap();
    vcenter.wait_for_requests("HasPrivilegeOnEntities", 1).await;
    let pid = nix::unistd::Pid::from_raw(running.id().unwrap().try_into().unwrap());
    nix::sys::signal::kill(pid, Signal::SIGINT).unwrap();
    let status = tokio::time::timeout(Duration::from_secs(60), running.wait()).await.unwrap().unwrap();
    assert_eq!((status.code(), vcenter.usage().await), (Some(1), Usage::default()));
}

#[tokio::test]
async fn colour_needs_a_terminal_and_no_no_color_and_a_closed_pipe_keeps_the_verdict() {
    let operator =
        Operator::new("/nonexistent".as_ref(), "[Global]\nserver = 127.0.0.1\nuser = u\npassword = p\n");
    let piped = operator.run("check --offline").await.output;
    let [coloured, plain] = [
        operator.run_on_terminal("", "check --offline").await,
        operator.run_on_terminal("NO_COLOR=1", "check --offline").await,
    ];
    assert!(coloured.contains("\x1b[32mok") && !piped.contains('\x1b'), "{coloured:?}");
    assert_eq!(plain.replace('\r', ""), piped);
    assert_eq!(status_with_closed_pipes(operator.command("check --offline")).await, Some(0));
}
