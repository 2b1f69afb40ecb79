//! What is suspect in a config without being fatal. No variant holds text from the file.

use std::collections::BTreeSet;

use super::error::{Mistake, Problem};
use super::origin::Origin;

const MAX_WARNINGS: usize = 50;

#[derive(Debug, thiserror::Error)]
pub(super) enum Warning {
    #[error("this key is unknown here and is ignored{}", did_you_mean(*.nearest))]
    UnknownKey { nearest: Option<&'static str> },
    #[error("`{key}` is ignored here; it belongs under `{section}`")]
    MisplacedKey { key: &'static str, section: &'static str },
    #[error("this section is unknown and is ignored{}", did_you_mean(*.nearest))]
    UnknownSection { nearest: Option<&'static str> },
    #[error("`[{0}]` takes no name, so this section is ignored; remove the name")]
    NamedSection(&'static str),
    #[error("only the first YAML document is read; remove the `---` above this line")]
    SecondDocument,
    #[error("the quotes around the password count as part of it; if they are not, use plain double quotes")]
    QuotesInPassword,
    #[error("the value of `{0}` holds a no-break or zero-width space; retype it unless that is meant")]
    InvisibleCharacter(&'static str),
    #[error("`{present}` has no effect without `{missing}`; set both")]
    HalfPair { present: &'static str, missing: &'static str },
    #[error("the secrets directory does not exist, so it is not used; mount it or remove the setting")]
    NoSecretsDirectory,
    #[error(
        "an in-tree config with `[VirtualCenter]` sections ignores this `server`; \
         give it a section of its own if nodes live there"
    )]
    GlobalServerIgnored,
    #[error(
        "the vCenters of an in-tree config do not inherit `thumbprint`; \
         set it in each `[VirtualCenter]` section"
    )]
    ThumbprintNotInherited,
    #[error(
        "an in-tree config without `[VirtualCenter]` sections searches `datacenter` only; \
         add such a section to use `datacenters`"
    )]
    DatacentersIgnored,
    #[error("`datacenter` limits the search only in a complete in-tree config; did you mean `datacenters`?")]
    DatacenterIgnored,
    #[error("the workspace's `server` is none of the configured vCenters; name one of them")]
    UnknownWorkspaceServer,
    /// A wrong value that upstream runs with.
    #[error("{0} (the setting is ignored)")]
    Tolerated(Problem),
    #[error("{problem} ({work} are refused until then)")]
    StopsWork { problem: Problem, work: &'static str },
}

/// Whether a rendered warning says only that the secrets directory is missing, as it is outside the pod.
pub(crate) fn is_about_secrets_directory(warning: &str) -> bool {
    warning.ends_with(&Warning::NoSecretsDirectory.to_string())
}

fn did_you_mean(nearest: Option<&str>) -> String {
    nearest.map_or_else(|| "; remove it".to_owned(), |name| format!("; did you mean `{name}`?"))
}

/// In file order, and each only once, however many vCenters inherit the setting.
#[derive(Default)]
pub(super) struct Warnings(BTreeSet<(Origin, String)>);

impl Warnings {
    pub fn add(&mut self, origin: Origin, warning: Warning) {
        self.0.insert((origin, warning.to_string()));
    }

    /// Turns a mistake in a setting that upstream never looks at into a warning.
    pub fn tolerate<T>(&mut self, value: Result<T, Mistake>) -> Option<T> {
        value.map_err(|mistake| self.add(mistake.origin, Warning::Tolerated(mistake.problem))).ok()
    }

    pub fn render(self, file: &str) -> Vec<String> {
        let shown = self.0.iter().take(MAX_WARNINGS);
        let shown = shown.map(|(origin, text)| format!("{}: {text}", origin.describe(file)));
        let hidden = self.0.len().saturating_sub(MAX_WARNINGS);
        shown.chain((hidden > 0).then(|| format!("{file}: {hidden} more warnings are not shown"))).collect()
    }
}
