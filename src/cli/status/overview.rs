//! Puts the replicas' answers side by side, with what is wrong first.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::reply::{Answer, Operation, Reply, VCenter};
use crate::check::count;
use crate::cli::output::{BAD, GOOD, paint, printable, table};

const MOST_PROBLEMS_SHOWN: usize = 20;
/// As on the status page.
const BACKLOG: i64 = 100;
const SILENT: &str =
    "it has stopped answering; check that it runs, and the network between it and the replica";
const BRAKED: &str = "so many VMs are missing that their Nodes are kept; check the account's role and the config's \
                      datacenters";
const LEADERLESS: &str = "no replica holds the Lease, so none writes Nodes; see who does with `kubectl get leases \
                          --all-namespaces`";

#[derive(Serialize)]
pub struct Overview {
    #[serde(rename = "healthy")]
    pub is_healthy: bool,
    /// `None` if the replicas were named by their URLs, and so may not be all that there are.
    installation: Option<String>,
    problems: Vec<Problem>,
    replicas: Vec<Row>,
}

/// In the order in which they are shown, since an earlier one often causes the later ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Replica,
    Cluster,
    VCenter,
    Node,
}

#[derive(Serialize)]
struct Problem {
    kind: Kind,
    name: String,
    message: String,
    /// The replicas that report it.
    replicas: Vec<String>,
}

#[derive(Default, Serialize)]
struct Row {
    name: String,
    /// Why it does not answer.
    error: Option<String>,
    role: Option<String>,
    version: Option<String>,
    vcenters: Vec<VCenter>,
    /// By the word that `nodes` shows.
    nodes: BTreeMap<String, usize>,
    operations: Vec<Operation>,
}

impl Overview {
    pub fn of(installation: Option<String>, answers: Vec<Answer>) -> Self {
        let mut found = BTreeMap::<_, Vec<String>>::new();
        for Answer { replica, reply } in &answers {
            match reply {
                Ok(reply) => problems_in(replica, reply)
                    .into_iter()
                    .for_each(|it| found.entry(it).or_default().push(replica.clone())),
                Err(why) => {
                    _ = found
                        .entry((Kind::Replica, replica.clone(), format!("no status: {why}")))
                        .or_default()
                }
            }
        }
        let is_standby = |answer: &Answer| answer.reply.as_ref().is_ok_and(|reply| reply.role == "standby");
        if installation.is_some() && answers.iter().all(is_standby) {
            found.insert((Kind::Cluster, String::new(), LEADERLESS.into()), Vec::new());
        }
        let problems = found.into_iter().map(|((kind, name, message), replicas)| Problem {
            kind,
            name,
            message,
            replicas,
        });
        let (problems, replicas) = (Vec::from_iter(problems), answers.into_iter().map(Row::of).collect());
        Self { is_healthy: problems.is_empty(), installation, problems, replicas }
    }

    pub fn text(&self) -> String {
        let vcenters = self.replicas.iter().flat_map(|row| {
            row.vcenters.iter().map(|VCenter { name, state, version, seconds_since_answer, .. }| {
                let answer = seconds_since_answer.map(|it| duration(it) + " ago").unwrap_or_default();
                [row.name.clone(), name.clone(), state.clone(), version.clone().unwrap_or_default(), answer]
            })
        });
        let operations = self.replicas.iter().flat_map(|row| {
            row.operations.iter().map(|Operation { operation, volume, step, seconds }| {
                [row.name.clone(), operation.clone(), volume.clone(), duration(*seconds), step.clone()]
            })
        });
        let tables = [
            table(["REPLICA", "ROLE", "VERSION", "NODES"], self.replicas.iter().map(Row::cells)),
            table(["REPLICA", "VCENTER", "STATE", "VERSION", "LAST ANSWER"], vcenters),
            table(["REPLICA", "OPERATION", "VOLUME", "AGE", "STEP"], operations),
        ];
        let with_rows = tables.into_iter().filter(|table| table.contains('\n'));
        Vec::from_iter([self.verdict()].into_iter().chain(with_rows)).join("\n\n")
    }

    fn verdict(&self) -> String {
        let place =
            self.installation.as_ref().map(|name| format!(" in {}", printable(name))).unwrap_or_default();
        if self.is_healthy {
            return paint(GOOD, &format!("No problems{place}"));
        }
        let mut text = paint(BAD, &format!("{}{place}", count(self.problems.len(), "problem")));
        let answering = self.replicas.iter().filter(|row| row.error.is_none()).count();
        for problem in self.problems.iter().take(MOST_PROBLEMS_SHOWN) {
            text += &format!("\n  {}", printable(&problem.line(answering)));
        }
        if self.problems.len() > MOST_PROBLEMS_SHOWN {
            text +=
                &format!("\n  and {} more; -o json shows them", self.problems.len() - MOST_PROBLEMS_SHOWN);
        }
        text
    }
}

fn problems_in(replica: &str, reply: &Reply) -> Vec<(Kind, String, String)> {
    let mut problems = Vec::new();
    let mut add =
        |kind, name: &str, message: &str| problems.push((kind, name.to_owned(), message.to_owned()));
    let queued: i64 = reply.actors.iter().map(|actor| i64::from(actor.depth)).sum();
    if queued >= BACKLOG {
        add(
            Kind::Replica,
            replica,
            &format!("it is behind, with {queued} messages queued; its status page shows where"),
        );
    }
    for message in
        reply.listing_problem.as_deref().into_iter().chain(reply.is_deletion_braked.then_some(BRAKED))
    {
        add(Kind::Cluster, "", message);
    }
    for vcenter in &reply.vcenters {
        match &vcenter.reason {
            Some(reason) => add(Kind::VCenter, &vcenter.name, &format!("{}: {reason}", vcenter.state)),
            None if vcenter.is_answer_overdue => add(Kind::VCenter, &vcenter.name, SILENT),
            None => {}
        }
    }
    for node in &reply.nodes {
        node.problems.iter().for_each(|problem| add(Kind::Node, &node.name, &problem.message));
    }
    problems
}

fn duration(seconds: u64) -> String {
    humantime::format_duration(Duration::from_secs(seconds)).to_string()
}

impl Problem {
    /// It names the replicas only if they disagree.
    fn line(&self, answering: usize) -> String {
        let Self { kind, name, message, replicas } = self;
        let subject = match kind {
            Kind::Replica => format!("Replica {name}"),
            Kind::Cluster => "Cluster".into(),
            Kind::VCenter => format!("vCenter {name}"),
            Kind::Node => format!("Node {name}"),
        };
        let is_disputed = *kind != Kind::Replica && (1..answering).contains(&replicas.len());
        let witnesses =
            if is_disputed { format!(" (seen by {})", replicas.join(", ")) } else { String::new() };
        format!("{subject}: {message}{witnesses}")
    }
}

impl Row {
    fn of(Answer { replica: name, reply }: Answer) -> Self {
        let Reply { version, role, vcenters, nodes: listed, operations, .. } = match reply {
            Ok(reply) => reply,
            Err(why) => return Self { name, error: Some(why), ..Self::default() },
        };
        let mut nodes = BTreeMap::new();
        listed.into_iter().for_each(|node| *nodes.entry(node.status).or_default() += 1);
        Self { name, error: None, role: Some(role), version: Some(version), vcenters, nodes, operations }
    }

    fn cells(&self) -> [String; 4] {
        let role = match self.role.as_deref() {
            None => "no answer",
            Some("dryRun") => "dry run",
            Some("volumesOnly") => "volumes only",
            Some(role) => role,
        };
        let nodes = Vec::from_iter(self.nodes.iter().map(|(status, number)| format!("{number} {status}")));
        [self.name.clone(), role.into(), self.version.clone().unwrap_or_default(), nodes.join(", ")]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn standby(name: &str, nodes: Value) -> Answer {
        let reply = json!({
            "version": "1\u{1b}[2J", "role": "standby", "isDeletionBraked": false, "vcenters": [], "nodes": nodes,
            "operations": [{"operation": "attach", "volume": "[red] a.vmdk", "step": "queued", "seconds": 61}],
        });
        Answer { replica: name.into(), reply: Ok(serde_json::from_value(reply).unwrap()) }
    }

    #[test]
    fn standbys_alone_are_a_problem_only_if_they_are_all_the_replicas() {
        let of = |installation: Option<&str>| {
            Overview::of(installation.map(Into::into), vec![standby("a", json!([]))])
        };
        assert!(
            of(None).is_healthy && of(Some("kube-system/x")).text().contains("no replica holds the Lease")
        );
    }

    #[test]
    fn a_shared_problem_is_shown_once_and_no_reply_steers_the_terminal() {
        let node =
            |name| json!({"name": name, "status": "stuck", "problems": [{"message": "no\u{1b}[2J VM"}]});
        let answers =
            vec![standby("a", json!([node("one"), node("two")])), standby("b", json!([node("one")]))];
        let text = Overview::of(None, answers).text();
        assert!(text.contains("2 problems") && text.contains("2 stuck") && text.contains("1m 1s"), "{text}");
        assert!(text.matches("seen by").count() == 1 && text.contains("VM (seen by a)"), "{text}");
        assert!(!text.contains("\u{1b}[2J"), "{text}");
    }
}
