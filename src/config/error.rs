//! Why a config is refused. No variant holds text from the file.

use std::{fmt, io};

use super::host::InvalidHost;
use super::limits::{MAX_CLUSTER_ID_BYTES, MAX_TOPOLOGY_CATEGORIES, MAX_VALUE_BYTES, MAX_VCENTERS};
use super::origin::Origin;
use super::yaml_tree::YamlError;
use crate::vclib::Thumbprint;

/// Why a cloud config was refused.
///
/// Its `Display` is the whole message: file, line, cause and remedy. It never shows a password.
#[derive(Debug)]
pub struct ConfigError {
    place: String,
    problem: Problem,
    /// A misspelt key is often the reason why a required one is missing.
    warnings: Vec<String>,
}

impl ConfigError {
    pub(super) fn new(file: &str, mistake: Mistake, warnings: Vec<String>) -> Self {
        Self { place: mistake.origin.describe(file), problem: mistake.problem, warnings }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.problem)?;
        self.warnings.iter().try_for_each(|warning| write!(f, "\n  also {warning}"))
    }
}

impl std::error::Error for ConfigError {}

/// A problem and where it is.
#[derive(Debug)]
pub(super) struct Mistake {
    pub origin: Origin,
    pub problem: Problem,
}

impl Mistake {
    /// For a refusal that is given long after the file was read.
    pub fn describe(&self) -> String {
        format!("{}: {}", self.origin.describe("cloud config"), self.problem)
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("cannot read the cloud config: {0}; check that this is the right path and that it is readable")]
    Unreadable(io::Error),
    #[error("the file is larger than 1 MiB; check that it is the cloud config")]
    TooLarge,
    #[error(
        "the file holds NUL characters, so it is UTF-16 without a byte-order mark, or is not text; \
         save it as UTF-8"
    )]
    NotText,
    #[error("the value of `{0}` is not valid UTF-8; save the file as UTF-8")]
    Undecodable(&'static str),
    #[error("the value of `{0}` is longer than {kib} KiB; check where it ends", kib = MAX_VALUE_BYTES / 1024)]
    ValueTooLong(&'static str),
    #[error(transparent)]
    Ini(IniError),
    #[error(transparent)]
    Yaml(YamlError),
    #[error("expected `key: value` pairs in YAML here; check the indentation and the space after each colon")]
    NotAMapping,
    #[error(
        "this line holds a no-break or zero-width space, which YAML does not take for a blank; retype it"
    )]
    InvisibleCharacter,
    #[error("`{0}` takes plain text, but YAML reads this as a list, mapping or tag; put the value in quotes")]
    NotAScalar(&'static str),
    #[error(
        "no vCenter is configured; add a `vcenter` entry (YAML) or a `[VirtualCenter \"host\"]` section (INI)"
    )]
    NoVCenter,
    #[error("more than {MAX_VCENTERS} vCenters are configured; keep those that hold this cluster's nodes")]
    TooManyVCenters,
    #[error("this vCenter has no `server`; add its host name or IP address, indented under its name")]
    NoServer,
    #[error("the server is not a host name or IP address: {0}")]
    Server(InvalidHost),
    #[error(
        "this vCenter has no `{missing}`; set it (in double quotes if it holds punctuation), \
         or name a Secret with `{name}` and `{namespace}`"
    )]
    NoCredentials { missing: &'static str, name: &'static str, namespace: &'static str },
    #[error("`{0}` is not a Kubernetes name; use lower-case letters, digits, `-` and `.`")]
    NotAnObjectName(&'static str),
    #[error("`port` is not a port; write a number from 1 to 65535")]
    NotAPort,
    #[error("`{0}` is neither true nor false; write one of the two")]
    NotABoolean(&'static str),
    #[error("`thumbprint` is wrong: {0}; copy the whole digest of the server's certificate")]
    Thumbprint(<Thumbprint as std::str::FromStr>::Err),
    #[error("item {position} of `{key}` is not an IP family; write `ipv4` or `ipv6`")]
    NotAnIpFamily { key: &'static str, position: usize },
    #[error(
        "item {position} of `{key}` is not a subnet; write an address and a prefix length, \
         such as 192.0.2.0/24, with commas between items"
    )]
    NotASubnet { key: &'static str, position: usize },
    #[error("`scsicontrollertype` is unknown; write `pvscsi`, `lsiLogic` or `lsiLogic-sas`")]
    NotAScsiController,
    #[error("`{0}` is not a whole number of 0 or more; write one")]
    NotACount(&'static str),
    #[error("`cluster-id` is longer than {MAX_CLUSTER_ID_BYTES} bytes; shorten it")]
    ClusterIdTooLong,
    #[error(
        "`ips` is not `*`, an address, a subnet or a range such as 192.0.2.1-192.0.2.9; \
         write one of those, and give each further one a section of its own"
    )]
    NotClients,
    #[error("`permissions` is unknown; write `READ_WRITE`, `READ_ONLY` or `NO_ACCESS`")]
    NotAnAccess,
    #[error("in `[NetPermissions]` the keys are `ips`, `permissions` and `rootsquash`; correct this one")]
    UnknownPermissionKey,
    #[error("`topology-categories` names more than {MAX_TOPOLOGY_CATEGORIES} categories; name fewer")]
    TooManyCategories,
    #[error(
        "`label` is in another domain; start it with `topology.kubernetes.io/`, `topology.csi.vmware.com/` \
         or `failure-domain.beta.kubernetes.io/`"
    )]
    ForeignTopologyLabel,
    #[error("the zone and the region have the same label; change one in its `[TopologyCategory]` section")]
    SharedTopologyLabel,
}

impl Problem {
    pub fn at(self, origin: Origin) -> Mistake {
        Mistake { origin, problem: self }
    }

    pub fn on_line(self, line: usize) -> Mistake {
        self.at(Origin::Line(line))
    }
}

/// A problem that only an INI file can have.
#[derive(Debug, thiserror::Error)]
pub(super) enum IniError {
    #[error(
        "expected `key = value` or a section header; start a comment with `#`, and keep a value on one line"
    )]
    NotAnAssignment,
    #[error("this key comes before any section header; put `[Global]` above it")]
    KeyOutsideSection,
    #[error(
        "the section header is malformed; write `[Name]` or `[VirtualCenter \"host\"]`, alone on its line"
    )]
    MalformedHeader,
    #[error("this vCenter has no name; write `[VirtualCenter \"host\"]`")]
    UnnamedVCenter,
    #[error("`{0}` has no value; write `{0} = \"value\"`")]
    NoValue(&'static str),
    #[error("a double quote is not closed; close it, and write a quote that is part of the value as `\\\"`")]
    UnclosedQuote,
    #[error("the value is not in plain double quotes; use double quotes, and double each backslash")]
    WrongQuotes,
    #[error("unknown escape in quotes; double the backslash")]
    UnknownEscape,
    #[error("a backslash and the letter after it make a {0} here; double the backslash")]
    ControlEscape(&'static str),
    #[error(
        "two backslashes outside quotes could mean one or two; use double quotes, and double each backslash"
    )]
    UnquotedDoubleBackslash,
    #[error(
        "the last backslash would join the next line to this value; use double quotes and double the backslash"
    )]
    StrayContinuation,
    #[error(
        "`#` or `;` would cut the value short; put the value in double quotes, \
         or set the comment off with spaces"
    )]
    AmbiguousComment,
}

impl IniError {
    pub fn on_line(self, line: usize) -> Mistake {
        Problem::Ini(self).on_line(line)
    }
}
