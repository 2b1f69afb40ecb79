//! `vsphere-provider check`, run as a user would.

mod chart;
mod classes;
mod config;
mod hand_back;
mod nodes;
mod privileges;
mod rbac;
mod role;
mod take_over;
mod vcenters;
mod vmware_cluster;
mod volumes;
mod whole_run;

use serde::Deserialize;
use testbed::{Cluster, Rule, TestNode, VCenter, Vm, VmSpec};

use crate::support::Operator;

#[derive(Debug, Deserialize)]
pub struct Report {
    passed: bool,
    findings: Vec<Finding>,
}

#[derive(Debug, Deserialize)]
struct Finding {
    check: String,
    outcome: String,
    message: String,
    subjects: Vec<Subject>,
}

#[derive(Debug, Deserialize)]
struct Subject {
    name: String,
    detail: Option<String>,
}

impl Report {
    async fn of(operator: &Operator, flags: &str) -> Self {
        let ran = operator.run(&format!("check -o json {flags}")).await;
        let report: Self = serde_json::from_value(ran.json()).unwrap();
        assert_eq!((ran.status, &*ran.errors), (i32::from(!report.passed), ""));
        assert_eq!(report.passed, report.topics("failed").is_empty());
        report
    }

    /// As an administrator.
    async fn on(cluster: &Cluster, config: impl AsRef<[u8]>, flags: &str) -> Self {
        Self::of(&Operator::new(cluster.admin_kubeconfig(), config), flags).await
    }

    /// The checks that have a finding with this outcome.
    fn topics(&self, outcome: &str) -> Vec<&str> {
        let mut topics =
            Vec::from_iter(self.findings.iter().filter(|it| it.outcome == outcome).map(|it| &*it.check));
        topics.dedup();
        topics
    }

    /// The subjects of the findings whose message has `text`, of which there must be one.
    #[track_caller]
    fn subjects(&self, check: &str, outcome: &str, text: &str) -> Vec<&str> {
        let fits = |it: &&Finding| it.check == check && it.outcome == outcome && it.message.contains(text);
        let found = Vec::from_iter(self.findings.iter().filter(fits));
        assert!(!found.is_empty(), "no {outcome} {check} finding has {text:?}");
        found.iter().flat_map(|finding| &finding.subjects).map(|subject| &*subject.name).collect()
    }

    #[track_caller]
    fn assert_has(&self, check: &str, outcome: &str, text: &str) {
        self.subjects(check, outcome, text);
    }

    /// Asserts that the subject has this outcome, with `text` in its message or its detail.
    #[track_caller]
    fn assert_says(&self, check: &str, name: &str, outcome: &str, text: &str) {
        let said = self.findings.iter().filter(|it| it.check == check).flat_map(|finding| {
            let own = finding.subjects.iter().filter(|subject| subject.name == name);
            own.map(|it| {
                (&*finding.outcome, format!("{}: {}", finding.message, it.detail.as_deref().unwrap_or("")))
            })
        });
        let said = Vec::from_iter(said);
        assert!(said.iter().any(|(own, words)| *own == outcome && words.contains(text)), "{name}: {said:?}");
    }
}

/// Creates the VM, and a Node that a controller has initialised from it.
async fn join_initialized(cluster: &Cluster, vcenter: &VCenter, spec: VmSpec) -> Vm {
    let vm = vcenter.create_vm(spec).await;
    cluster.register(TestNode::on(&vm).provider_id(&vm.provider_id()).initialized()).await;
    vm
}

/// Makes every VM report this hardware version.
fn hardware_version(version: u8) -> Rule {
    Rule::when(|request| request.body.contains("config.version")).rewrite(move |_, reply| {
        for old in reply.values("val").iter().filter(|value| value.starts_with("vmx-")) {
            reply.body = reply.body.replace(old, &format!("vmx-{version}"));
        }
    })
}
