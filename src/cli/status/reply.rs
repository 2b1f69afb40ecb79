//! The part of `/status.json` that the command shows. States stay text, since a replica may be of another release.

use anyhow::anyhow;
use serde::{Deserialize, Serialize};

use crate::cli::replicas::{Replica, STATUS_PATH};

pub struct Answer {
    pub replica: String,
    pub reply: Result<Reply, String>,
}

impl Answer {
    pub async fn of(replica: &Replica) -> Self {
        let reply = replica.read(STATUS_PATH).await.and_then(|text| {
            serde_json::from_str(&text)
                .map_err(|_| anyhow!("its reply is not the status of vsphere-provider"))
        });
        Self { replica: replica.name.clone(), reply: reply.map_err(|error| format!("{error:#}")) }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    pub version: String,
    pub role: String,
    pub listing_problem: Option<String>,
    pub is_deletion_braked: bool,
    pub vcenters: Vec<VCenter>,
    #[serde(default)]
    pub actors: Vec<Actor>,
    pub nodes: Vec<Node>,
    pub operations: Vec<Operation>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VCenter {
    pub name: String,
    pub state: String,
    pub reason: Option<String>,
    pub version: Option<String>,
    pub seconds_since_answer: Option<u64>,
    #[serde(default)]
    pub is_answer_overdue: bool,
}

#[derive(Deserialize)]
pub struct Actor {
    /// The messages that wait for it.
    pub depth: i32,
}

#[derive(Deserialize)]
pub struct Node {
    pub name: String,
    pub status: String,
    pub problems: Vec<NodeProblem>,
}

#[derive(Deserialize)]
pub struct NodeProblem {
    pub message: String,
}

#[derive(Deserialize, Serialize)]
pub struct Operation {
    pub operation: String,
    pub volume: String,
    pub step: String,
    pub seconds: u64,
}
