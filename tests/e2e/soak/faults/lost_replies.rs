//! vCenter does the work, and the reply that names its task never arrives.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use testbed::{Rule, RuleId};

use crate::soak::environment::Environment;
use crate::soak::random::Random;
use crate::soak::wait::wait_until;

/// A storm's steps call each group at least twice.
const GROUPS: [(&str, &[&str]); 8] = [
    (
        "file creation",
        &["CreateVirtualDisk_Task", "CreateVM_Task", "CopyVirtualDisk_Task", "MoveVirtualDisk_Task"],
    ),
    ("CNS creation", &["CnsCreateVolume", "CloneVStorageObject_Task"]),
    ("reconfigure", &["ReconfigVM_Task", "CnsAttachVolume", "CnsDetachVolume"]),
    ("growth", &["ExtendVirtualDisk_Task", "CnsExtendVolume"]),
    ("snapshot", &["CnsCreateSnapshots"]),
    ("snapshot removal", &["CnsDeleteSnapshots"]),
    ("move", &["CnsRelocateVolume", "RelocateVM_Task", "RelocateVStorageObject_Task"]),
    ("removal", &["CnsDeleteVolume", "DeleteVStorageObject_Task", "DeleteVirtualDisk_Task", "Destroy_Task"]),
];
/// For each group and vCenter.
const MOST_LOSSES: usize = 2;

/// Some of these calls are rare, so the rules lie in wait for the whole storm.
pub struct LostReplies(Vec<(&'static str, [RuleId; 2])>);

impl LostReplies {
    pub fn begin(env: &Environment, random: &mut Random) -> Self {
        let arm = |(group, methods): (&'static str, &'static [&'static str])| {
            let stride = 2 + random.below(3);
            let calls = Arc::new(AtomicUsize::new(stride - random.below(2)));
            let rules = env.vcenters().map(|vcenter| {
                let calls = calls.clone();
                let trigger = Rule::when(move |request| {
                    methods.contains(&&*request.method)
                        && calls.fetch_add(1, Ordering::Relaxed).is_multiple_of(stride)
                });
                vcenter.add_rule(trigger.times(MOST_LOSSES).lose_reply())
            });
            (group, rules)
        };
        Self(GROUPS.map(arm).into())
    }

    pub async fn end(self, env: &Environment) {
        for (group, rules) in self.0 {
            let rules = Vec::from_iter(env.vcenters().into_iter().zip(rules));
            let hits = async || rules.iter().map(|(vcenter, rule)| vcenter.rule_hits(*rule)).sum::<usize>();
            let hits = wait_until(&format!("the loss of a reply to a {group}"), hits, |hits| *hits > 0).await;
            rules.into_iter().for_each(|(vcenter, rule)| vcenter.remove_rule(rule));
            env.log.update("lost reply", group, |total| total + hits);
        }
    }
}
