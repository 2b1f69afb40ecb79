//! What a run has found.

use serde::Serialize;

use super::verdict::{Unconfirmed, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Confirmed,
    Contradicted,
    Skipped,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub line: &'static str,
    pub claim: &'static str,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_privilege: Option<String>,
    /// What must not be relied on in this vCenter, if the line is contradicted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsafe_feature: Option<&'static str>,
    /// It was skipped because a step on the way failed.
    pub failed: bool,
}

impl Finding {
    pub(super) fn new(
        line: &'static str,
        claim: &'static str,
        feature: &'static str,
        verdict: Verdict,
    ) -> Self {
        let (outcome, missing_privilege) = match &verdict {
            Ok(()) => (Outcome::Confirmed, None),
            Err(Unconfirmed::Contradicted(_)) => (Outcome::Contradicted, None),
            Err(Unconfirmed::Lacks(privilege)) => (Outcome::Skipped, Some(privilege.clone())),
            Err(Unconfirmed::Skipped(_) | Unconfirmed::Failed(_)) => (Outcome::Skipped, None),
        };
        Self {
            line,
            claim,
            outcome,
            missing_privilege,
            unsafe_feature: (outcome == Outcome::Contradicted).then_some(feature),
            failed: matches!(verdict, Err(Unconfirmed::Failed(_))),
            reason: verdict.err().map(|why| why.to_string()),
        }
    }

    pub(super) fn is_trouble(&self) -> bool {
        self.failed || self.outcome == Outcome::Contradicted
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub run: String,
    /// vCenter's, once it has answered.
    pub release: Option<String>,
    pub lines: Vec<Finding>,
    pub notes: Vec<String>,
    /// Why some scratch objects, of this run or of an earlier one, are still there.
    pub left_behind: Vec<String>,
}

impl Report {
    pub fn count(&self, outcome: Outcome) -> usize {
        self.lines.iter().filter(|finding| finding.outcome == outcome).count()
    }

    /// A run that has confirmed nothing has not passed.
    pub fn has_passed(&self) -> bool {
        self.count(Outcome::Confirmed) > 0
            && self.left_behind.is_empty()
            && !self.lines.iter().any(Finding::is_trouble)
    }
}
