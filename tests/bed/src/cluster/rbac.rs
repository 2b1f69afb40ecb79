//! What the controller's identity may do.

use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding};
use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{CONTROLLER_USER, Cluster, manifest};
use crate::wait::eventually;

const UPSTREAM_ROLE: &str = "system:cloud-controller-manager";
const AUTHENTICATION_READER: &str = "extension-apiserver-authentication-reader";

/// The ClusterRole that every deployer of cloud-provider-vsphere grants: group, resource, verbs.
const UPSTREAM_RULES: [(&str, &str, &[&str]); 10] = [
    ("", "nodes", &["*"]),
    ("", "nodes/status", &["patch"]),
    ("", "events", &["create", "patch", "update"]),
    ("", "secrets", &["get", "list", "watch"]),
    ("", "serviceaccounts", &["create", "get", "list", "watch", "update"]),
    ("", "endpoints", &["create", "get", "list", "watch", "update"]),
    ("", "services", &["list", "watch", "patch", "update"]),
    ("", "services/status", &["patch"]),
    ("", "persistentvolumes", &["get", "list", "watch", "update"]),
    ("coordination.k8s.io", "leases", &["create", "get", "list", "watch", "update"]),
];

impl Cluster {
    /// Lets the controller also use `verbs` on `resource` in every namespace. The core group is `""`.
    pub async fn grant(&self, group: &str, resource: &str, verbs: &[&str]) {
        self.bind_cluster_role(&format!("granted-{}", Uuid::new_v4()), &[(group, resource, verbs)]).await;
    }

    /// Takes Leases out of the controller's permissions.
    pub async fn revoke_leases(&self) {
        self.revoke("coordination.k8s.io", "leases").await;
    }

    /// Takes a resource out of the permissions that the controller starts with.
    pub async fn revoke(&self, group: &str, resource: &str) {
        let roles = Api::<ClusterRole>::all(self.client());
        let mut role = roles.get(UPSTREAM_ROLE).await.expect("the role is read");
        role.rules
            .iter_mut()
            .for_each(|rules| rules.retain(|rule| rule.resources != Some(vec![resource.into()])));
        roles.replace(UPSTREAM_ROLE, &PostParams::default(), &role).await.expect("the role is changed");
        let may = async || self.controller_may("get", group, resource).await;
        eventually(&format!("the loss of {resource}"), may, |may| !may).await;
    }

    pub(super) async fn install_upstream_rbac(&self) {
        let account: ServiceAccount = manifest(json!({ "metadata": { "name": "cloud-controller-manager" } }));
        let accounts = Api::namespaced(self.client(), "kube-system");
        accounts.create(&PostParams::default(), &account).await.expect("the service account is created");

        let binding: RoleBinding = manifest(binding_to("Role", AUTHENTICATION_READER));
        let bindings = Api::namespaced(self.client(), "kube-system");
        bindings.create(&PostParams::default(), &binding).await.expect("the Role is bound");

        self.bind_cluster_role(UPSTREAM_ROLE, &UPSTREAM_RULES).await;
    }

    async fn bind_cluster_role(&self, name: &str, rules: &[(&str, &str, &[&str])]) {
        let policy: Vec<_> = rules
            .iter()
            .map(|(group, resource, verbs)| json!({ "apiGroups": [group], "resources": [resource], "verbs": verbs }))
            .collect();
        let role: ClusterRole = manifest(json!({ "metadata": { "name": name }, "rules": policy }));
        let binding: ClusterRoleBinding = manifest(binding_to("ClusterRole", name));
        Api::all(self.client()).create(&PostParams::default(), &role).await.expect("the role is created");
        Api::all(self.client()).create(&PostParams::default(), &binding).await.expect("the role is bound");

        // The authoriser learns of roles through a watch.
        let (group, resource, verbs) = rules[0];
        for verb in verbs {
            eventually(name, async || self.controller_may(verb, group, resource).await, |may| *may).await;
        }
    }

    async fn controller_may(&self, verb: &str, group: &str, resource: &str) -> bool {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let review: SubjectAccessReview = manifest(json!({ "metadata": {}, "spec": {
            "user": CONTROLLER_USER,
            "resourceAttributes": { "verb": verb, "group": group, "resource": resource, "subresource": subresource },
        } }));
        let answer = Api::all(self.client()).create(&PostParams::default(), &review).await;
        answer.expect("access is reviewed").status.is_some_and(|status| status.allowed)
    }
}

fn binding_to(kind: &str, role: &str) -> Value {
    json!({
        "metadata": { "name": format!("controller:{role}") },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role },
        "subjects": [{ "kind": "ServiceAccount", "namespace": "kube-system", "name": "cloud-controller-manager" }],
    })
}
