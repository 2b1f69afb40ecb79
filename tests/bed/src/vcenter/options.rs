//! The shape of a simulated vCenter.

/// By default: vCenter 8.0 U3 with datacenter `DC0`, cluster `DC0_C0`, hosts `DC0_C0_H0` and
/// `DC0_C0_H1`, and no VMs.
#[derive(Debug, Clone)]
pub struct VCenterOptions {
    /// Datacenters `DC0`, `DC1` and so on.
    pub datacenters: usize,
    /// How many datacenters, counted from the last, sit in a folder: `F0/DC1`.
    pub folders: usize,
    /// Clusters in each datacenter: `DC0_C0`.
    pub clusters: usize,
    /// Hosts in each cluster: `DC0_C0_H0`.
    pub hosts: usize,
    /// Hosts outside clusters in each datacenter: `DC0_H0`.
    pub standalone_hosts: usize,
    /// Child resource pools in each cluster: `DC0_C0_RP1`.
    pub pools: usize,
    /// The simulator's own VMs in each cluster, each with one disk: `DC0_C0_RP0_VM0`.
    pub stock_vms: usize,
    /// Be one ESXi host in `ha-datacenter`, whatever the counts above.
    pub esxi: bool,
    /// Let a SOAP session's key authenticate tag requests.
    pub shared_sessions: bool,
    /// Give disks, datastores and policies the rules of vCenter. The methods that arrange storage need it.
    pub strict_storage: bool,
    /// With strict storage, serve CNS and the catalogue of disks. Without it their endpoints answer 404.
    pub cns: bool,
    /// The newest API version on offer. Its first three numbers are also the product's version.
    pub api_version: String,
    /// The only user accepted.
    pub user: String,
    /// That user's password.
    pub password: String,
}

impl Default for VCenterOptions {
    fn default() -> Self {
        Self {
            datacenters: 1,
            folders: 0,
            clusters: 1,
            hosts: 2,
            standalone_hosts: 0,
            pools: 0,
            stock_vms: 0,
            esxi: false,
            shared_sessions: false,
            strict_storage: true,
            cns: true,
            api_version: "8.0.3.0".into(),
            user: "k8s@vsphere.local".into(),
            password: "simulated-Pa55".into(),
        }
    }
}

impl VCenterOptions {
    /// The default inventory on another release, such as `7.0.3.0`.
    pub fn release(api_version: &str) -> Self {
        Self { api_version: api_version.into(), ..Self::default() }
    }

    /// The default inventory on a vCenter whose CNS is missing.
    pub fn without_cns() -> Self {
        Self { cns: false, ..Self::default() }
    }

    pub(super) fn flags(&self) -> [String; 14] {
        [
            format!("-dc={}", self.datacenters),
            format!("-folder={}", self.folders),
            format!("-cluster={}", self.clusters),
            format!("-host={}", self.hosts),
            format!("-standalone-host={}", self.standalone_hosts),
            format!("-pool={}", self.pools),
            format!("-vm={}", self.stock_vms),
            format!("-esx={}", self.esxi),
            format!("-shared-sessions={}", self.shared_sessions),
            format!("-strict-storage={}", self.strict_storage),
            format!("-cns={}", self.cns),
            format!("-api-version={}", self.api_version),
            format!("-username={}", self.user),
            format!("-password={}", self.password),
        ]
    }
}
