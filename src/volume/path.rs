//! The path of a VMDK, in any of the spellings that clusters have stored.

use std::fmt;

use crate::error::Error;
use crate::node::identity::BiosUuid;

const MAX_BYTES: usize = 1024;
const EXTENSION: &str = ".vmdk";

/// A datastore's name, with the datastore cluster or folders that may be written before it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DatastoreName {
    /// vSphere itself knows nothing of these in a path.
    pub parents: Vec<String>,
    pub name: String,
}

impl DatastoreName {
    /// What to say when no vCenter shows a datastore of this name.
    pub fn out_of_reach(&self) -> String {
        format!(
            "there is no datastore {:?} within reach; check that it is mounted, that its datacenter is in the \
             config, and that the account has a role on it",
            self.name
        )
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_matches(|c: char| c == '/' || c.is_whitespace());
        let mut parents = Vec::from_iter(text.split('/').filter(|part| !part.is_empty()).map(str::to_owned));
        Some(Self { name: parents.pop()?, parents })
    }
}

impl fmt::Display for DatastoreName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parents.iter().try_for_each(|parent| write!(f, "{parent}/"))?;
        f.write_str(&self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DiskPath {
    pub datastore: DatastoreName,
    /// From the datastore's root, with single slashes and the extension.
    pub file: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("{0:?} is no volume's path, which looks like [datastore] folder/name.vmdk")]
    NoPath(String),
    #[error("a volume's path may have at most {MAX_BYTES} bytes")]
    TooLong,
    #[error("{0:?} climbs out of its folder; write the path without `..`")]
    Climbs(String),
    #[error("{0:?} has a blank before its first name; remove it")]
    LeadingBlank(String),
}

impl From<PathError> for Error {
    fn from(error: PathError) -> Self {
        match error {
            // What is no path names no disk.
            PathError::NoPath(_) => Self::NotFound(error.to_string()),
            PathError::TooLong | PathError::Climbs(_) | PathError::LeadingBlank(_) => {
                Self::Invalid(error.to_string())
            }
        }
    }
}

impl DiskPath {
    pub fn parse(text: &str) -> Result<Self, PathError> {
        if text.len() > MAX_BYTES {
            return Err(PathError::TooLong);
        }
        let no_path = || PathError::NoPath(text.to_owned());
        let (datastore, file) =
            text.trim().strip_prefix('[').and_then(|rest| rest.split_once(']')).ok_or_else(no_path)?;
        let parts = Vec::from_iter(file.trim_start().split('/').filter(|part| !matches!(*part, "" | ".")));
        if parts.iter().any(|part| part.trim().to_lowercase().replace("%2e", ".") == "..") {
            return Err(PathError::Climbs(text.to_owned()));
        }
        if parts.is_empty() || text.trim().contains(char::is_control) {
            return Err(no_path());
        }
        let file = parts.join("/");
        // Written out, the blank would pass for the gap after the bracket, and name another file.
        if file.starts_with(char::is_whitespace) {
            return Err(PathError::LeadingBlank(text.to_owned()));
        }
        let file = if file.ends_with(EXTENSION) { file } else { file + EXTENSION };
        Ok(Self { datastore: DatastoreName::parse(datastore).ok_or_else(no_path)?, file })
    }

    pub fn file_name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    /// The top-level folder and the rest, if that folder goes by a name and not by a UUID.
    pub fn named_folder(&self) -> Option<(&str, &str)> {
        self.file.split_once('/').filter(|(folder, _)| BiosUuid::parse(folder).is_none())
    }

    /// Whether both name the same file in the same words, whatever comes before the datastore's name.
    pub fn is_spelt_like(&self, other: &Self) -> bool {
        self.datastore.name == other.datastore.name && self.file == other.file
    }
}

impl fmt::Display for DiskPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.datastore, self.file)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::fixtures::seeded;
    use super::*;

    fn served_path(text: &str) -> Result<DiskPath, Error> {
        Ok(DiskPath::parse(text)?)
    }

    #[test]
    fn the_cluster_prefix_is_kept_apart_from_the_name() {
        let path = DiskPath::parse("[Pool-A/vsan-blue] ledger/books.vmdk").unwrap();
        assert_eq!(
            (&path.datastore.parents[..], path.datastore.name.as_str()),
            (&["Pool-A".to_owned()][..], "vsan-blue")
        );
        assert_eq!(path.named_folder(), Some(("ledger", "books.vmdk")));
        assert_eq!(
            DiskPath::parse("[a] 7d3c9a61-20be-4f85-a1c4-02005e10c0de/b").unwrap().named_folder(),
            None
        );
    }

    #[test]
    fn what_is_no_path_is_absent_but_a_climb_is_refused() {
        for absent in ["", "fake-vol-id-7", "[ds]", "[] /vmfs/volumes/a.vmdk", "[ds a.vmdk", "[ds] a\0b"] {
            assert!(matches!(served_path(absent), Err(Error::NotFound(_))), "{absent}");
        }
        let long = format!("[ds] {}", "a".repeat(MAX_BYTES));
        for refused in ["[ds] a/../b", "[ds] %2E%2e/b", &long] {
            assert!(matches!(served_path(refused), Err(Error::Invalid(_))), "{refused}");
        }
    }

    #[test]
    fn blanks_among_slashes_never_make_a_path_that_reads_otherwise_once_written_out() {
        for refused in ["[ds]/ /vmfs/a", "[ds] ./ ./a", "[ds] /\u{a0}a"] {
            assert!(matches!(served_path(refused), Err(Error::Invalid(_))), "{refused}");
        }
        assert_eq!(DiskPath::parse("[/ ds /] a"), DiskPath::parse("[ds] a"));
        assert!(matches!(served_path("[/ /] a"), Err(Error::NotFound(_))));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_spelling_of_a_path_reads_alike(
            datastore in "[a-z][a-z0-9 ()_-]{0,8}[a-z]",
            parts in prop::collection::vec("[a-z][a-z0-9 \\[\\]é-]{0,8}[a-z]", 1..4),
            (prefix, gap, slash, extension) in ("(Pool/|A/B/)?", " {0,2}/?", "/|//|/\\./", "(\\.vmdk)?"),
        ) {
            let plain = DiskPath::parse(&format!("[{datastore}] {}.vmdk", parts.join("/"))).unwrap();
            let odd = DiskPath::parse(&format!("[{prefix}{datastore}]{gap}{}{extension}", parts.join(&slash))).unwrap();
            prop_assert!(odd.is_spelt_like(&plain));
            prop_assert_eq!(DiskPath::parse(&odd.to_string()), Ok(odd));
        }

        #[test]
        fn whatever_is_accepted_stays_inside_its_datastore(handle in r"\[(ds|/|\]| |\.\.){0,3}\](\.\.|\.|/| |a|%2e|\PC){0,10}") {
            if let Ok(path) = DiskPath::parse(&handle) {
                prop_assert!(path.file.split('/').all(|part| part != "..") && !path.file.starts_with('/'));
                prop_assert!(path.file.ends_with(".vmdk") && !path.datastore.name.contains(['/', ']']));
            }
        }
    }
}
