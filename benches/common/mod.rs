//! What the benchmarks share.

use std::time::Duration;

use testbed::*;

pub fn report(work: &str, result: String) {
    println!("| {work} | {result} |");
}

/// A vCenter that is 5 ms away, with an uninitialised Node on each VM.
pub async fn estate(
    nodes: usize,
    datacenters: usize,
    equip: fn(VmSpec) -> VmSpec,
) -> (Cluster, VCenter, Vec<Vm>) {
    let options = VCenterOptions { datacenters, ..VCenterOptions::default() };
    let (cluster, vcenter) = tokio::join!(Cluster::start(), VCenter::start_with(options));
    vcenter.add_rule(Rule::always().delay(Duration::from_millis(5)));
    let spec = |number: usize| {
        let ip = format!("198.18.{}.{}", number / 250, number % 250 + 1);
        equip(
            VmSpec::named(&format!("wrk-{number}"))
                .ip(&ip)
                .datacenter(&format!("DC{}", number % datacenters)),
        )
    };
    let vms = vcenter.create_vms((0..nodes).map(spec)).await;
    cluster.register_all(vms.iter().map(TestNode::on)).await;
    (cluster, vcenter, vms)
}
