//! The permissions that the controller uses, given its flags and its config.

use crate::check::options::{Account, Options, SYSTEM_NAMESPACE};
use crate::check::report::Outcome;
use crate::check::storage_use::StorageUse;
use crate::config::{Config, SecretRef};
use crate::k8s::cns_records::CLUSTER_ID_CONFIG_MAP;
use crate::k8s::record_lease;
use crate::volume::record::MIGRATION_DRIVER;

pub struct Need {
    pub account: Account,
    pub purpose: &'static str,
    /// What it counts as if this is not granted.
    pub severity: Outcome,
    pub verbs: &'static [&'static str],
    pub group: &'static str,
    pub resource: &'static str,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Need {
    /// As in `leases.coordination.k8s.io cloud-controller-manager in kube-system`.
    pub fn object(&self) -> String {
        let group = (!self.group.is_empty()).then(|| format!(".{}", self.group));
        let name = self.name.iter().map(|name| format!(" {name}"));
        let namespace = self.namespace.iter().map(|namespace| format!(" in {namespace}"));
        [self.resource.to_owned()].into_iter().chain(group).chain(name).chain(namespace).collect()
    }

    fn group(self, group: &'static str) -> Self {
        Self { group, ..self }
    }

    fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }
}

/// Makes the needs of one kind of work.
fn work(
    account: &Account,
    purpose: &'static str,
    severity: Outcome,
) -> impl Fn(&'static [&'static str], &'static str) -> Need {
    move |verbs, resource| Need {
        account: account.clone(),
        purpose,
        severity,
        verbs,
        group: "",
        resource,
        namespace: None,
        name: None,
    }
}

pub fn needs(pod: &Account, options: &Options, config: Option<&Config>, storage: &StorageUse) -> Vec<Need> {
    let Options { policy, deployment, .. } = options;
    let [writer, reader] = deployment
        .borrowed_accounts
        .map_or_else(|| [pod.clone(), pod.clone()], |names| names.map(Account::system));

    let (watching, writing) =
        (work(pod, "Node work", Outcome::Failed), work(&writer, "Node work", Outcome::Failed));
    let mut needs = vec![watching(&["list", "watch"], "nodes")];
    if policy.writes_nodes() {
        needs.extend([writing(&["get", "patch"], "nodes"), writing(&["create"], "events").within("default")]);
    }
    needs.extend(policy.syncs_nodes.then(|| writing(&["patch"], "nodes/status")));
    needs.extend(policy.lifecycle.filter(|it| it.deletes_nodes).map(|_| writing(&["delete"], "nodes")));

    if let Some(lease) = deployment.lease.as_ref().filter(|_| policy.writes_nodes()) {
        let electing = work(pod, "leader election", Outcome::Failed);
        let leases = |verbs| electing(verbs, "leases").group("coordination.k8s.io").within(&lease.namespace);
        needs.extend([leases(&["get", "update"]).named(&lease.name), leases(&["create"])]);
    }

    // Without such a Lease the work is still done, but each replica keeps its record to itself.
    let sharing = |purpose, record: record_lease::RecordName| {
        let sharing = work(pod, purpose, Outcome::Warning);
        let leases =
            |verbs| sharing(verbs, "leases").group("coordination.k8s.io").within(record_lease::NAMESPACE);
        [leases(&["get", "update"]).named(record.lease), leases(&["create"])]
    };
    needs.extend(sharing("counting all replicas' refused logins", record_lease::LOGINS));

    let reading = work(&reader, "reading credentials", Outcome::Failed);
    let secret =
        |it: &SecretRef| reading(&["list", "watch"], "secrets").within(&it.namespace).named(&it.name);
    needs.extend(config.into_iter().flat_map(Config::secrets).map(secret));

    let borrowing = work(pod, "--use-service-account-credentials", Outcome::Failed);
    let borrowed = deployment.borrowed_accounts.into_iter();
    for name in borrowed
        .flat_map(|[writer, reader]| [policy.writes_nodes().then_some(writer), Some(reader)])
        .flatten()
    {
        let accounts =
            [borrowing(&["get"], "serviceaccounts"), borrowing(&["create"], "serviceaccounts/token")];
        needs.extend(accounts.map(|need| need.within(SYSTEM_NAMESPACE).named(name)));
    }

    let serving = work(pod, "serving metrics over HTTPS", Outcome::Warning);
    needs.extend([
        serving(&["get"], "configmaps").within(SYSTEM_NAMESPACE).named("extension-apiserver-authentication"),
        serving(&["create"], "tokenreviews").group("authentication.k8s.io"),
        serving(&["create"], "subjectaccessreviews").group("authorization.k8s.io"),
    ]);

    if let Some(severity) = storage.severity {
        let storing = work(pod, "volumes", severity);
        // An administrator may make the ConfigMap instead, to spare the controller this permission.
        let founding = work(pod, "creating the cluster id", Outcome::Warning);
        needs.extend(sharing("retrying a creation on any replica", record_lease::CREATIONS));
        needs.extend(sharing("locking a volume against other replicas", record_lease::LOCKS));
        needs.extend([
            storing(&["list", "watch"], "configmaps")
                .within(SYSTEM_NAMESPACE)
                .named(&deployment.cluster_id_config_map),
            storing(&["get"], "nodes"),
            storing(&["list", "patch"], "persistentvolumes"),
            storing(&["list"], "volumeattachments").group("storage.k8s.io"),
            founding(&["create"], "configmaps").within(SYSTEM_NAMESPACE),
        ]);
        needs.extend((!policy.writes_nodes()).then(|| storing(&["create"], "events").within("default")));
    }
    if let Some(severity) = storage.severity.filter(|_| storage.uses_cns()) {
        needs.extend(for_cns(pod, options, config, severity));
    }
    needs
}

fn for_cns(pod: &Account, options: &Options, config: Option<&Config>, severity: Outcome) -> Vec<Need> {
    let (storing, namespace) = (work(pod, "CNS volumes", severity), &options.csi_namespace);
    let records = |verbs, resource| storing(verbs, resource).group("cns.vmware.com");
    let defining = work(pod, "CNS volumes where VMware's driver never ran", Outcome::Warning);
    let showing = work(pod, "vCenter's Container Volumes view", Outcome::Warning);
    let mut needs = vec![
        records(&["list", "create", "delete"], "cnsvspherevolumemigrations"),
        records(&["get", "create", "delete"], "cnsvolumeoperationrequests").within(namespace),
        defining(&["create"], "customresourcedefinitions").group("apiextensions.k8s.io"),
    ];
    needs.extend(
        ["persistentvolumes", "persistentvolumeclaims", "pods"].map(|it| showing(&["list", "watch"], it)),
    );
    if config.is_some_and(|config| config.vcenters.len() > 1) {
        needs.push(records(&["create", "delete"], "cnsvolumeinfoes").within(namespace));
        let tidying = work(pod, "removing the records of volumes that are gone", Outcome::Warning);
        needs.push(tidying(&["list"], "cnsvolumeinfoes").group("cns.vmware.com").within(namespace));
    }
    if config.is_some_and(|config| config.cns.cluster_id.is_none()) {
        needs.push(storing(&["get"], "configmaps").within(namespace).named(CLUSTER_ID_CONFIG_MAP));
        needs.push(defining(&["create"], "configmaps").within(namespace));
    }
    if options.driver == MIGRATION_DRIVER {
        let yielding = work(pod, "telling whether VMware's controller runs", Outcome::Warning);
        needs.push(yielding(&["list"], "leases").group("coordination.k8s.io").within(namespace));
    }
    needs
}
