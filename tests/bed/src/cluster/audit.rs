//! What the controller asked of the API server, from the audit log.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{ApiRelay, CONTROLLER_USER, Cluster};

pub const LOG_FILE: &str = "audit.log";

const ACCOUNT_PREFIX: &str = "system:serviceaccount:kube-system:";
/// Whom the controller acts as under `--use-service-account-credentials`.
const BORROWED_ACCOUNTS: [&str; 2] = ["node-controller", "vsphere-cloud-controller-manager"];

pub fn policy() -> String {
    let borrowed = BORROWED_ACCOUNTS.map(|account| format!("{ACCOUNT_PREFIX}{account}"));
    let users = Vec::from_iter(borrowed.into_iter().chain([CONTROLLER_USER.into()]));
    let rules = json!([{ "level": "Metadata", "users": users, "omitStages": ["RequestReceived"] }]);
    json!({ "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules }).to_string()
}

/// One request by the controller's identity. A watch counts from its start.
#[derive(Debug, Clone)]
pub struct ApiCall {
    /// As RBAC spells it: `get`, `watch`, `patch` and so on.
    pub verb: String,
    /// As RBAC spells it: `nodes`, `nodes/status`. Empty for paths such as `/version`.
    pub resource: String,
    /// The object's name, if the request has one.
    pub name: String,
    /// The HTTP status of the reply.
    pub status: u64,
    /// The service account in kube-system that made it.
    pub account: String,
    /// When the API server received it.
    pub received_at: Timestamp,
    /// When it answered.
    pub answered_at: Timestamp,
    login: String,
}

impl ApiCall {
    /// Whether the verb is one that changes objects.
    pub fn is_write(&self) -> bool {
        ["create", "update", "patch", "delete", "deletecollection"].contains(&self.verb.as_str())
    }

    /// Whether it writes a Node or a Node's status.
    pub fn is_node_write(&self) -> bool {
        self.is_write() && self.resource.split('/').next() == Some("nodes")
    }

    /// Whether it was made with the relay's kubeconfig, which tells replicas apart.
    pub fn came_through(&self, relay: &ApiRelay) -> bool {
        self.login == relay.login
    }

    fn from_audit_line(line: &str) -> Option<Self> {
        let event: Value = serde_json::from_str(line).expect("an audit line is JSON");
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let status = event["responseStatus"]["code"].as_u64().unwrap_or_default();
        if text("/verb") == "watch" && text("/stage") == "ResponseComplete" {
            return None;
        }
        let resource = format!("{}/{}", text("/objectRef/resource"), text("/objectRef/subresource"));
        Some(Self {
            verb: text("/verb"),
            resource: resource.trim_end_matches('/').to_owned(),
            name: text("/objectRef/name"),
            status,
            account: text("/user/username").replace(ACCOUNT_PREFIX, ""),
            received_at: text("/requestReceivedTimestamp").parse().expect("an audit line has a time"),
            answered_at: text("/stageTimestamp").parse().expect("an audit line has a time"),
            login: text("/user/uid"),
        })
    }
}

/// Follows the audit log, and parses each line once.
pub struct AuditTail {
    log: BufReader<File>,
    unfinished_line: String,
    calls: Vec<ApiCall>,
}

impl AuditTail {
    /// The requests since it was opened, in the order they were answered.
    pub fn calls(&mut self) -> &[ApiCall] {
        while self.log.read_line(&mut self.unfinished_line).expect("the audit log can be read") > 0 {
            if self.unfinished_line.ends_with('\n') {
                self.calls.extend(ApiCall::from_audit_line(&std::mem::take(&mut self.unfinished_line)));
            }
        }
        &self.calls
    }
}

impl Cluster {
    /// The controller's requests in the order they were answered. A write shows here a moment after its effect.
    pub fn controller_calls(&self) -> Vec<ApiCall> {
        self.audit_from(SeekFrom::Start(0)).calls().to_vec()
    }

    /// The controller's requests from now on.
    pub fn follow_controller_calls(&self) -> AuditTail {
        self.audit_from(SeekFrom::End(0))
    }

    fn audit_from(&self, position: SeekFrom) -> AuditTail {
        let mut log = File::open(self.scratch.path().join(LOG_FILE)).expect("the audit log exists");
        log.seek(position).expect("the audit log is a file");
        AuditTail { log: BufReader::new(log), unfinished_line: String::new(), calls: Vec::new() }
    }

    /// How often the controller has tried to write a Node.
    pub fn node_writes(&self) -> usize {
        self.controller_calls().iter().filter(|call| call.is_node_write()).count()
    }

    /// The controller's requests that RBAC refused, but for the cluster id, which it can do without.
    pub fn forbidden_calls(&self) -> Vec<ApiCall> {
        let is_cluster_id = |call: &ApiCall| call.resource == "configmaps" && call.name == "ingress-uid";
        self.controller_calls()
            .into_iter()
            .filter(|call| call.status == 403 && !is_cluster_id(call))
            .collect()
    }
}
