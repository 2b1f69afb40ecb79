//! `make demo`: the controller initialises Nodes whose VMs are spread over two simulated vCenters, and
//! gives one of them a volume.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use testbed::csi::proto::controller_client::ControllerClient;
use testbed::csi::proto::volume_capability::{AccessMode, AccessType, Mode, Mount};
use testbed::csi::proto::{
    CapacityRange, ControllerPublishVolumeRequest, CreateVolumeRequest, VolumeCapability,
};
use testbed::{
    Cluster, Controller, CsiSocket, DatastoreSpec, GIB, Guest, NodeFacts, ScsiKind, TestNode, VCenter,
    VCenterOptions, Vm, VmSpec, eventually, tool,
};

const LATE_NODE: &str = "worker-late";
const STORAGE_NODE: &str = "worker-1";
const DATASTORE: &str = "fast";

#[tokio::main]
async fn main() -> ExitCode {
    let once = std::env::args().any(|argument| argument == "--once");
    tokio::select! {
        () = run(once) => ExitCode::SUCCESS,
        _ = tokio::signal::ctrl_c() => {
            println!("\nCleaning up.");
            if once { ExitCode::FAILURE } else { ExitCode::SUCCESS }
        }
    }
}

async fn run(once: bool) {
    println!("Starting etcd, kube-apiserver and two simulated vCenters.");
    let two_datacenters = VCenterOptions { datacenters: 2, ..VCenterOptions::default() };
    let (cluster, east, west) =
        tokio::join!(Cluster::start(), VCenter::start_with(two_datacenters), VCenter::start());
    prepare_storage(&cluster, &east, &west).await;
    let late = west.create_vm(VmSpec::named(LATE_NODE)).await;
    let vms = create_reporting_vms(&east, &west).await;
    cluster.register_all(vms.iter().chain([&late]).map(TestNode::on)).await;
    show("The Nodes have registered, and no pod can run on them yet.", &cluster.nodes().await);

    let config = east.ini() + &west.ini();
    let started = Instant::now();
    let socket = CsiSocket::default();
    let command = Controller::command(product(), cluster.controller_kubeconfig(), config);
    let controller = command.flag(socket.flag()).start().await;
    for vm in &vms {
        wait_until_initialized(&cluster, vm).await;
    }
    let heading =
        format!("{:.1?} after the controller started. One guest is still silent.", started.elapsed());
    show(&heading, &cluster.nodes().await);

    let reported = Instant::now();
    west.set_guest(&late, Guest::with_ip(LATE_NODE, "198.51.100.22")).await;
    wait_until_initialized(&cluster, &late).await;
    show(
        &format!("{:.1?} after {LATE_NODE} reported its address.", reported.elapsed()),
        &cluster.nodes().await,
    );

    let holder = vms.iter().find(|vm| vm.name == STORAGE_NODE).expect("its VM was created");
    let requested = Instant::now();
    let path = create_and_attach_volume(&socket, holder).await;
    assert!(east.disks(holder).await.iter().any(|disk| disk.path == path), "vCenter does not show {path}");
    println!(
        "\n{:.1?} to create a 1 GiB volume over CSI and attach it to {STORAGE_NODE}.\n  {path}",
        requested.elapsed()
    );
    let report = async || controller.get("/status.json").await.1;
    eventually("the status page to show the volume", report, |report| report.contains(&path)).await;

    println!("\nvCenter requests: {}", east.total_requests() + west.total_requests());
    println!("Status page:      http://{}/status", controller.http_address().await);
    println!("Metrics:          http://{}/metrics", controller.http_address().await);
    println!("Cloud config:     {}", controller.config_path().display());
    println!("Kubeconfig:       {}", cluster.admin_kubeconfig().display());
    if !once {
        let kubeconfig = cluster.admin_kubeconfig().display();
        println!("\nTry: {} --kubeconfig {kubeconfig} get nodes -o wide", tool("kubectl").display());
        println!("Ctrl-C stops everything and cleans up.");
        follow(&cluster, &controller).await;
    }
}

async fn create_reporting_vms(east: &VCenter, west: &VCenter) -> Vec<Vm> {
    let in_east = [
        VmSpec::named("control-plane").ip("192.0.2.10").hardware(4, 8192),
        VmSpec::named(STORAGE_NODE).ip("192.0.2.11").boot_disk(ScsiKind::Pvscsi).enable_disk_uuid(),
        VmSpec::named("worker-2").ip("192.0.2.12").datacenter("DC1"),
    ];
    let in_west = [VmSpec::named("worker-3").ip("198.51.100.21").hardware(8, 32768)];
    [east.create_vms(in_east).await, west.create_vms(in_west).await].concat()
}

/// A volume with no zone needs a datastore that the host of every Node can reach.
async fn prepare_storage(cluster: &Cluster, east: &VCenter, west: &VCenter) {
    cluster.grant("", "configmaps", &["list", "watch", "create"]).await;
    cluster.grant("", "persistentvolumes", &["list", "watch", "patch"]).await;
    cluster.grant("storage.k8s.io", "volumeattachments", &["list"]).await;
    let datastore = east.create_datastore(DatastoreSpec::named(DATASTORE)).await;
    let shared = || DatastoreSpec::named(DATASTORE).same_storage_as(&datastore);
    east.create_datastore(shared().datacenter("DC1")).await;
    west.create_datastore(shared()).await;
}

/// Makes the calls that Kubernetes' provisioner and attacher would, and returns the disk's path.
async fn create_and_attach_volume(socket: &CsiSocket, vm: &Vm) -> String {
    let mut csi = ControllerClient::new(socket.connect().await);
    let capability = VolumeCapability {
        access_mode: Some(AccessMode { mode: Mode::SingleNodeWriter.into() }),
        access_type: Some(AccessType::Mount(Mount::default())),
    };
    let creation = CreateVolumeRequest {
        name: "pvc-demo".into(),
        capacity_range: Some(CapacityRange { required_bytes: GIB.cast_signed(), limit_bytes: 0 }),
        volume_capabilities: vec![capability.clone()],
        parameters: [("datastore".into(), DATASTORE.into())].into(),
        ..Default::default()
    };
    let created = csi.create_volume(creation).await.expect("the volume is created");
    let path = created.into_inner().volume.expect("the reply has the volume").volume_id;
    let attachment = ControllerPublishVolumeRequest {
        volume_id: path.clone(),
        node_id: vm.uuid.clone(),
        volume_capability: Some(capability),
        ..Default::default()
    };
    csi.controller_publish_volume(attachment).await.expect("the volume is attached");
    path
}

async fn wait_until_initialized(cluster: &Cluster, vm: &Vm) {
    let is_done = |node: &Node| {
        node.is_initialized()
            && node.provider_id() == Some(&vm.provider_id())
            && !node.addresses("InternalIP").is_empty()
    };
    cluster.wait_for_node(&vm.name, is_done).await;
}

/// Shows the table again whenever it changes.
async fn follow(cluster: &Cluster, controller: &Controller) {
    let mut shown = table(&cluster.nodes().await);
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        assert_eq!(controller.exit_status(), None, "the controller ended");
        let current = table(&cluster.nodes().await);
        if current != shown {
            println!("\n{current}");
            shown = current;
        }
    }
}

/// Cargo puts examples one directory below binaries.
fn product() -> PathBuf {
    let demo = std::env::current_exe().expect("the demo knows its own path");
    let binary = demo.parent().and_then(Path::parent).expect("the demo is in a target directory");
    let binary = binary.join("vsphere-provider");
    assert!(binary.exists(), "{} is missing: run make demo", binary.display());
    binary
}

fn show(heading: &str, nodes: &[Node]) {
    println!("\n{heading}\n{}", table(nodes));
}

fn table(nodes: &[Node]) -> String {
    let header = ["NAME", "STATE", "ADDRESS", "INSTANCE TYPE", "PROVIDER ID"].map(String::from);
    let rows: Vec<_> = std::iter::once(header).chain(nodes.iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or_default();
    let line = |row: &[String; 5]| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("  {cell:0$}", width(column)));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn row(node: &Node) -> [String; 5] {
    [
        node.name_any().as_str(),
        if node.is_initialized() { "initialised" } else { "tainted" },
        node.addresses("InternalIP").first().unwrap_or(&"-"),
        node.label("node.kubernetes.io/instance-type").unwrap_or("-"),
        node.provider_id().unwrap_or("-"),
    ]
    .map(String::from)
}
