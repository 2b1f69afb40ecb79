//! What the checks found.

use serde::Serialize;

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Config,
    Cluster,
    Rbac,
    Connection,
    Login,
    Datacenters,
    Tags,
    Privileges,
    Nodes,
    Vms,
    Datastores,
    Classes,
    Volumes,
    Switch,
}

impl Topic {
    /// Those of every run. A switch is checked only on request, and StorageClasses if there are any.
    const ALL: [Self; 12] = [
        Self::Config,
        Self::Cluster,
        Self::Rbac,
        Self::Connection,
        Self::Login,
        Self::Datacenters,
        Self::Tags,
        Self::Privileges,
        Self::Nodes,
        Self::Vms,
        Self::Datastores,
        Self::Volumes,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Config => "config",
            Self::Cluster => "cluster",
            Self::Rbac => "rbac",
            Self::Connection => "connection",
            Self::Login => "login",
            Self::Datacenters => "datacenters",
            Self::Tags => "tags",
            Self::Privileges => "privileges",
            Self::Nodes => "nodes",
            Self::Vms => "vms",
            Self::Datastores => "datastores",
            Self::Classes => "classes",
            Self::Volumes => "volumes",
            Self::Switch => "switch",
        }
    }
}

impl Serialize for Topic {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// From the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Passed,
    Unchecked,
    Warning,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    #[serde(rename = "check")]
    pub topic: Topic,
    pub outcome: Outcome,
    /// With its subjects' details, it gives the cause and the remedy.
    pub message: String,
    pub subjects: Vec<Subject>,
}

/// One of the Nodes, volumes or other objects that a finding holds for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Subject {
    pub name: String,
    pub detail: Option<String>,
}

impl Subject {
    pub fn named(name: impl ToString) -> Self {
        Self { name: name.to_string(), detail: None }
    }
}

/// Findings by topic, and within one as they were made.
#[derive(Debug, Default)]
pub struct Report(Vec<Finding>);

impl Report {
    pub fn findings(&self) -> &[Finding] {
        &self.0
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.0.iter().filter(|finding| finding.outcome == outcome).count()
    }

    pub fn add(&mut self, topic: Topic, outcome: Outcome, message: impl ToString) {
        self.finding(topic, outcome, &message.to_string());
    }

    /// Subjects with the same message share one finding, which keeps a large cluster's report short.
    pub fn add_about(&mut self, topic: Topic, outcome: Outcome, message: &str, subject: Subject) {
        self.finding(topic, outcome, message).subjects.push(subject);
    }

    pub fn pass(&mut self, topic: Topic, message: impl ToString) {
        self.add(topic, Outcome::Passed, message);
    }

    pub fn fail(&mut self, topic: Topic, message: impl ToString) {
        self.add(topic, Outcome::Failed, message);
    }

    pub fn skip(&mut self, topic: Topic, why: impl ToString) {
        self.add(topic, Outcome::Unchecked, why);
    }

    pub fn fail_warnings(&mut self) {
        let warnings = self.0.iter_mut().filter(|finding| finding.outcome == Outcome::Warning);
        warnings.for_each(|finding| finding.outcome = Outcome::Failed);
    }

    /// Marks each topic that has no finding as unchecked.
    pub fn skip_the_rest(&mut self, why: &str) {
        for topic in Topic::ALL {
            if self.0.iter().all(|finding| finding.topic != topic) {
                self.skip(topic, why);
            }
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for Finding { topic, outcome, message, subjects } in other.0 {
            self.finding(topic, outcome, &message).subjects.extend(subjects);
        }
    }

    fn finding(&mut self, topic: Topic, outcome: Outcome, message: &str) -> &mut Finding {
        let is_same = |it: &Finding| (it.topic, it.outcome) == (topic, outcome) && it.message == message;
        let position = self.0.iter().position(is_same).unwrap_or_else(|| {
            let end = self.0.partition_point(|finding| finding.topic <= topic);
            self.0.insert(end, Finding { topic, outcome, message: message.into(), subjects: Vec::new() });
            end
        });
        &mut self.0[position]
    }
}

/// `1 Node`, `2 Nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
