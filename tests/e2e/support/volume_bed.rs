//! The set-up of every volume test: a cluster, vCenters with their storage and Nodes, and a config for them.
//!
//! The bed owns no process, so a test can arrange disks first, and can start as many drivers as it needs.
//! In each vCenter the account has only the role of `docs/reference/privileges.md`.

use futures::future::join_all;
use testbed::*;
use vsphere_provider::Provider;

use super::{
    BINARY, Driver, LABELS, Operator, Ran, controller, documented_cns_role, documented_role,
    grant_cns_rights, worker,
};

pub const DRIVER: &str = "vmdk.csi.vsphere-provider";
pub const RECONFIGURE: &str = "ReconfigVM_Task";

/// A worker that can take volumes.
pub fn storage_worker(number: u8) -> VmSpec {
    worker(number).boot_disk(ScsiKind::Pvscsi).enable_disk_uuid()
}

pub struct VolumeBed {
    /// Its controller has the permissions that volumes need.
    pub cluster: Cluster,
    /// The first vCenter, which the methods on disks work on.
    pub vcenter: VCenter,
    pub other_vcenters: Vec<VCenter>,
    /// The Nodes' VMs in all vCenters, in the order in which the builder got them.
    pub vms: Vec<Vm>,
    /// The datastores of all vCenters, in the order in which the builder got them.
    pub datastores: Vec<Datastore>,
    /// The cloud config, which names every vCenter.
    pub config: String,
    flags: Vec<String>,
}

impl VolumeBed {
    /// Begins with one vCenter of the default shape, which has no Node and no datastore with room.
    pub fn builder() -> VolumeBedBuilder {
        VolumeBedBuilder {
            vcenters: vec![VCenterSpec::default()],
            config: String::new(),
            flags: Vec::new(),
            allows_cns: false,
        }
    }

    /// The most common case: the datastores `blue` and `red`, and a driver that has initialised these Nodes.
    pub async fn with_nodes(specs: impl IntoIterator<Item = VmSpec>) -> (Self, Driver) {
        Self::builder().datastore("blue").datastore("red").nodes(specs).start_with_driver().await
    }

    /// How to run a lone replica. Give it to [`Driver::start`], after adding any flag that only one run needs.
    pub fn command(&self) -> ControllerCommand {
        self.flags.iter().fold(controller(&self.cluster, &self.config), ControllerCommand::flag)
    }

    /// Starts a lone replica, and does not wait for it to find the Nodes' VMs.
    pub async fn start_driver(&self) -> Driver {
        Driver::start(&self.command()).await
    }

    /// Starts a replica that competes for the Lease with the others.
    pub async fn start_replica(&self) -> Driver {
        let command = Controller::command(BINARY, self.cluster.controller_kubeconfig(), &self.config);
        Driver::start(&self.flags.iter().fold(command, ControllerCommand::flag)).await
    }

    /// Kills the driver, and starts a lone replica in its place.
    pub async fn restart(&self, driver: &Driver) -> Driver {
        driver.process.signal(Signal::SIGKILL);
        driver.process.wait_for_exit().await;
        self.start_driver().await
    }

    /// The library, with the controller's permissions.
    pub async fn library(&self) -> Provider {
        let kubeconfig = Some(self.cluster.controller_kubeconfig());
        Provider::connect_to_cluster(self.config.parse().unwrap(), kubeconfig).await.unwrap()
    }

    /// Runs commands such as `volume list`, with an administrator's permissions.
    pub fn operator(&self) -> Operator {
        Operator::new(self.cluster.admin_kubeconfig(), &self.config)
    }

    /// The first datastore with this name.
    pub fn datastore(&self, name: &str) -> &Datastore {
        find_datastore(&self.datastores, name)
    }

    /// Creates a disk of 1 GiB on the first datastore, and returns its path.
    pub async fn disk(&self, name: &str) -> String {
        self.vcenter.create_disk(&self.datastores[0].path(&format!("kubevols/{name}.vmdk")), GIB).await.path
    }

    pub async fn disks(&self, prefix: &str, count: usize) -> Vec<String> {
        let mut paths = Vec::new();
        for number in 0..count {
            paths.push(self.disk(&format!("{prefix}-{number}")).await);
        }
        paths
    }

    /// Creates a disk and a PV of the same name, and returns the disk's path.
    pub async fn volume(&self, name: &str) -> String {
        let path = self.disk(name).await;
        self.cluster.create_csi_pv(name, DRIVER, &path).await;
        path
    }

    /// Whether the disk would outlive a VM that it is attached to.
    pub async fn is_protected(&self, path: &str) -> bool {
        self.vcenter.disk_file(path).await.unwrap().first_class.is_some_and(|it| it.keep_after_delete_vm)
    }

    /// Runs `vsphere-provider volume` with these arguments.
    pub async fn volume_command(&self, arguments: &[&str]) -> Ran {
        self.operator().run_with(&[&["volume"], arguments].concat()).await
    }

    /// How many times the VM has the file.
    pub async fn times_on(&self, vm: &Vm, path: &str) -> usize {
        self.vcenter.disks(vm).await.iter().filter(|disk| disk.path == path).count()
    }
}

/// All methods but `config`, `flag` and those about CNS describe the vCenter that was added last.
pub struct VolumeBedBuilder {
    vcenters: Vec<VCenterSpec>,
    config: String,
    flags: Vec<String>,
    allows_cns: bool,
}

#[derive(Default)]
struct VCenterSpec {
    options: VCenterOptions,
    keeps_stock_datastores: bool,
    datastores: Vec<DatastoreSpec>,
    /// Each policy's name, with the names of the datastores that satisfy it.
    policies: Vec<(String, Vec<String>)>,
    /// Each host's or cluster's name, with its zone.
    zones: Vec<(String, String)>,
    nodes: Vec<VmSpec>,
    workspace_keys: Option<String>,
}

impl VolumeBedBuilder {
    /// Sets the vCenter's shape, such as its number of hosts or datacenters.
    pub fn vcenter(self, options: VCenterOptions) -> Self {
        self.change(|spec| spec.options = options)
    }

    /// Adds a vCenter, which the calls after this one describe.
    pub fn another_vcenter(mut self, options: VCenterOptions) -> Self {
        self.vcenters.push(VCenterSpec { options, ..VCenterSpec::default() });
        self
    }

    /// Leaves room on vcsim's own datastores. They are filled otherwise, so that no new disk lands on them.
    pub fn keep_stock_datastores(self) -> Self {
        self.change(|spec| spec.keeps_stock_datastores = true)
    }

    /// Takes a name or a [`DatastoreSpec`].
    pub fn datastore(self, datastore: impl Into<DatastoreSpec>) -> Self {
        self.change(|spec| spec.datastores.push(datastore.into()))
    }

    /// Adds a storage policy that the datastores with these names satisfy.
    pub fn policy(self, name: &str, datastores: &[&str]) -> Self {
        let datastores = datastores.iter().map(ToString::to_string).collect();
        self.change(|spec| spec.policies.push((name.into(), datastores)))
    }

    /// Puts a host or a cluster of `DC0` into a zone of the region `north`, and turns zones on in the config.
    pub fn zone(self, object: &str, zone: &str) -> Self {
        self.change(|spec| spec.zones.push((object.into(), zone.into())))
    }

    /// Adds a VM with a Node that is not initialised yet.
    pub fn node(self, vm: VmSpec) -> Self {
        self.nodes([vm])
    }

    pub fn nodes(self, vms: impl IntoIterator<Item = VmSpec>) -> Self {
        self.change(|spec| spec.nodes.extend(vms))
    }

    /// Makes the vCenter's `DC0` the config's `[Workspace]`, with these further keys.
    pub fn workspace(self, keys: &str) -> Self {
        self.change(|spec| spec.workspace_keys = Some(keys.into()))
    }

    /// Adds text to the config, after the last vCenter's section.
    pub fn config(mut self, text: &str) -> Self {
        self.config += text;
        self
    }

    /// Adds a flag, written `--name=value`, for every driver that the bed starts.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Gives the account and the controller the documented rights for CNS volumes, and makes VMware's namespace.
    pub fn allow_cns(self) -> Self {
        Self { allows_cns: true, ..self }
    }

    /// The same, with `--new-volumes=cns` and the cluster id that the bed's own CNS volumes have.
    pub fn cns(self) -> Self {
        self.allow_cns().flag("--new-volumes=cns").config(&format!("[Global]\ncluster-id = {CLUSTER_ID}\n"))
    }

    /// Starts everything but a driver.
    pub async fn start(self) -> VolumeBed {
        let has_zones = self.vcenters.iter().any(|spec| !spec.zones.is_empty());
        let starting = join_all(self.vcenters.into_iter().map(|spec| spec.start(self.allows_cns)));
        let (cluster, started) = tokio::join!(start_cluster(), starting);

        if self.allows_cns {
            grant_cns_rights(&cluster).await;
        }
        let (mut vcenters, mut vms, mut datastores) = (Vec::new(), Vec::new(), Vec::new());
        let mut config = String::new();
        for one in started {
            vcenters.push(one.vcenter);
            vms.extend(one.vms);
            datastores.extend(one.datastores);
            config += &one.config;
        }
        config += &self.config;
        if has_zones {
            config += LABELS;
        }
        cluster.register_all(vms.iter().map(TestNode::on)).await;
        let vcenter = vcenters.remove(0);
        VolumeBed { cluster, vcenter, other_vcenters: vcenters, vms, datastores, config, flags: self.flags }
    }

    /// Also starts a lone replica, and waits until it has initialised every Node.
    pub async fn start_with_driver(self) -> (VolumeBed, Driver) {
        let bed = self.start().await;
        let driver = bed.start_driver().await;
        bed.cluster.wait_until_all_initialized().await;
        (bed, driver)
    }

    fn change(mut self, change: impl FnOnce(&mut VCenterSpec)) -> Self {
        change(self.vcenters.last_mut().expect("the builder begins with one vCenter"));
        self
    }
}

struct StartedVCenter {
    vcenter: VCenter,
    vms: Vec<Vm>,
    datastores: Vec<Datastore>,
    config: String,
}

impl VCenterSpec {
    async fn start(self, allows_cns: bool) -> StartedVCenter {
        let vcenter = VCenter::start_with(self.options).await;
        vcenter.restrict_account(&if allows_cns { documented_cns_role() } else { documented_role() }).await;
        if !self.keeps_stock_datastores {
            vcenter.fill_stock_datastores().await;
        }
        let mut datastores = Vec::new();
        for spec in self.datastores {
            datastores.push(vcenter.create_datastore(spec).await);
        }
        for (policy, names) in &self.policies {
            let compatible = Vec::from_iter(names.iter().map(|name| find_datastore(&datastores, name)));
            vcenter.create_policy(policy, &compatible).await;
        }
        if !self.zones.is_empty() {
            vcenter.tag(&vcenter.find("DC0").await, "k8s-region", "north").await;
        }
        for (object, zone) in &self.zones {
            vcenter.tag(&vcenter.find(object).await, "k8s-zone", zone).await;
        }
        let vms = vcenter.create_vms(self.nodes).await;
        let config =
            self.workspace_keys.map_or_else(|| vcenter.ini(), |keys| with_workspace(&vcenter, &keys));
        StartedVCenter { vcenter, vms, datastores, config }
    }
}

async fn start_cluster() -> Cluster {
    let cluster = Cluster::start().await;
    cluster.grant("", "configmaps", &["list", "watch", "create"]).await;
    cluster.grant("", "persistentvolumes", &["list", "watch", "patch"]).await;
    cluster.grant("storage.k8s.io", "volumeattachments", &["list"]).await;
    cluster
}

fn find_datastore<'a>(datastores: &'a [Datastore], name: &str) -> &'a Datastore {
    let found = datastores.iter().find(|datastore| datastore.name == name);
    found.unwrap_or_else(|| panic!("the builder was given no datastore {name:?}"))
}

/// The config of one vCenter, with these further keys in `[Workspace]`.
pub fn with_workspace(vcenter: &VCenter, keys: &str) -> String {
    format!("{}[Workspace]\nserver = {}\ndatacenter = DC0\n{keys}\n", vcenter.ini(), vcenter.host())
}

/// The paths of the disks that were made for a volume of that name.
pub async fn disks_for(vcenter: &VCenter, name: &str) -> Vec<String> {
    let paths = vcenter.disk_files().await.into_iter().map(|file| file.path);
    paths.filter(|path| path.ends_with(&format!("-dynamic-{name}.vmdk"))).collect()
}
