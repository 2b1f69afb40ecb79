//! The topology that VMware's CSI driver would report for a VM, by the tags in vCenter.

use std::collections::{BTreeMap, HashSet};

use futures::future::join_all;

use super::service::NodeService;
use crate::actors::vcenter::zones::ReadCategories;
use crate::config::TopologyLabel;
use crate::error::Error;
use crate::node::matching::Vm;
use crate::node::topology::{CategoryTags, Segment};
use crate::vclib::MoRef;

impl NodeService {
    /// One answer for each VM, in order. The tags of each vCenter are read at once.
    pub async fn vmware_topology(
        &self,
        labels: &[TopologyLabel],
        vms: &[&Vm],
    ) -> Vec<Result<Segment, String>> {
        self.read_topology(labels, vms, false).await
    }

    /// `rereads_names` is for a VM that had no answer before, whose remedy may have been to rename a tag.
    pub async fn read_topology(
        &self,
        labels: &[TopologyLabel],
        vms: &[&Vm],
        rereads_names: bool,
    ) -> Vec<Result<Segment, String>> {
        if labels.is_empty() {
            return vec![Ok(Segment::new()); vms.len()];
        }
        let mut hosts = BTreeMap::<_, HashSet<_>>::new();
        for vm in vms {
            hosts.entry(&vm.id.vcenter).or_default().extend(vm.facts.host.clone());
        }
        let reads = hosts.into_iter().map(async |(vcenter, hosts)| {
            (vcenter, self.tags_above(vcenter, hosts, labels, rereads_names).await)
        });
        let read = BTreeMap::from_iter(join_all(reads).await);
        let segment = |vm: &&Vm| {
            let host = vm.facts.host.as_ref().ok_or_else(|| format!("{vm} is on no host"))?;
            let tagged =
                read[&vm.id.vcenter].as_ref().map_err(|why| format!("the tags cannot be read: {why}"))?;
            tagged.segment_of(host, labels)
        };
        vms.iter().map(segment).collect()
    }

    async fn tags_above(
        &self,
        vcenter: &str,
        objects: HashSet<MoRef>,
        labels: &[TopologyLabel],
        rereads_names: bool,
    ) -> Result<CategoryTags, Error> {
        let handle = self.vcenters.get(vcenter)?;
        let categories = labels.iter().map(|label| label.category.clone()).collect();
        let read = handle.zones.ask(ReadCategories { categories, objects, rereads_names }).await?;
        read.map_err(|error| handle.api.explain(error))
    }
}
