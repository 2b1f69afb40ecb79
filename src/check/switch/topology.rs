//! Whether each Node would keep its topology. A PersistentVolume's affinity cannot be edited, and a kubelet
//! rejects a plugin whose value differs from a label that its Node has.

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::api::storage::v1::CSINode;
use kube::ResourceExt;

use super::facts::{Switch, known, note};
use crate::check::options::Direction;
use crate::check::report::{Outcome, Report, Topic, count};
use crate::k8s;
use crate::node::labels::LabelSet;
use crate::node::topology::Segment;
use crate::volume::record::MIGRATION_DRIVER;

pub async fn check(report: &mut Report, switch: &Switch<'_>, direction: Direction) {
    let config = switch.services.config();
    let Some(labels) = known(report, "the config's topology", config.cns.topology.as_ref()) else { return };
    let Some(registered) = known(report, "the CSINodes", k8s::list(switch.kube, registered_keys).await)
    else {
        return;
    };
    let registered: HashMap<_, _> = registered.into_iter().flatten().collect();
    let nodes = switch.views.iter().filter_map(|view| Some((view, registered.get(&*view.node.name)?)));
    let (found, lost): (Vec<_>, Vec<_>) = nodes.partition(|(view, _)| view.found().is_some());
    let vms = Vec::from_iter(found.iter().filter_map(|(view, _)| view.found()));
    let segments = switch.services.nodes.vmware_topology(labels, &vms).await;

    let segments =
        found.iter().zip(segments).chain(lost.iter().map(|it| (it, Err("its VM was not found".into()))));
    let message =
        "these Nodes would not keep their topology; use the config and the tags that they registered with";
    let mut alike = 0;
    for ((view, keys), segment) in segments {
        match segment.and_then(|segment| compare(&segment, keys, &view.node.labels)) {
            Ok(()) => alike += 1,
            Err(why) => note(report, Outcome::Failed, message, &view.node.name, why),
        }
    }
    if alike > 0 {
        report.pass(Topic::Switch, format!("the topology stays the same on {}", count(alike, "Node")));
    } else if found.is_empty() && lost.is_empty() {
        report.add(
            Topic::Switch,
            Outcome::Warning,
            format!("no CSINode lists {MIGRATION_DRIVER}, so no topology was compared"),
        );
    }
    if direction == Direction::TakeOver {
        let keys = Vec::from_iter(labels.iter().map(|label| label.key.as_str())).join(", ");
        report.pass(
            Topic::Switch,
            format!("give the chart csi.topologyKeys: vmware, and csi.topologyLabels: [{keys}]"),
        );
    }
}

fn registered_keys(node: CSINode) -> Option<(String, BTreeSet<String>)> {
    let name = node.name_any();
    let driver = node.spec.drivers.into_iter().find(|driver| driver.name == MIGRATION_DRIVER)?;
    Some((name, driver.topology_keys.into_iter().flatten().collect()))
}

fn compare(expected: &Segment, registered: &BTreeSet<String>, labels: &impl LabelSet) -> Result<(), String> {
    if !expected.keys().eq(registered) {
        let keys = Vec::from_iter(expected.keys());
        return Err(format!(
            "it has the keys {:?}, and the config gives {keys:?}",
            Vec::from_iter(registered)
        ));
    }
    expected.iter().try_for_each(|(key, tag)| match labels.value_of(key) {
        Some(label) if label == tag => Ok(()),
        Some(label) => Err(format!("its label {key} is {label:?}, and its tag is {tag:?}")),
        None => Err(format!("it lacks the label {key}={tag}")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_keeps_its_topology_only_with_the_same_keys_and_values() {
        let segment = |pairs: &[(&str, &str)]| {
            Segment::from_iter(pairs.iter().map(|(k, v)| (k.to_string(), v.to_string())))
        };
        let verdict = |expected, keys: &[&str], labels| {
            compare(&segment(expected), &keys.iter().map(ToString::to_string).collect(), &segment(labels))
        };
        assert_eq!(verdict(&[], &[], &[("zone", "a")]), Ok(()));
        assert_eq!(verdict(&[("zone", "a")], &["zone"], &[("os", "linux"), ("zone", "a")]), Ok(()));
        assert!(verdict(&[], &["zone"], &[("zone", "a")]).unwrap_err().contains("has the keys"));
        assert!(verdict(&[("zone", "a")], &[], &[("zone", "a")]).unwrap_err().contains("has the keys"));
        assert!(verdict(&[("zone", "a")], &["zone"], &[("zone", "b")]).unwrap_err().contains("its tag is"));
        assert!(verdict(&[("zone", "a")], &["zone"], &[]).unwrap_err().contains("lacks the label"));
    }
}
