//! The pages of ListVolumes and ListSnapshots.

use std::collections::BTreeMap;
use std::ops::Bound;

use crate::error::Error;

/// Before the last handle of the previous page, so that a page is right even if entries came and went.
const TOKEN_PREFIX: &str = "after:";

pub struct Page<'a> {
    start: Bound<&'a str>,
    most: usize,
}

impl<'a> Page<'a> {
    pub fn parse(max_entries: i32, starting_token: &'a str) -> Result<Self, Error> {
        let most = match max_entries.try_into() {
            Ok(0) => usize::MAX,
            most => most.map_err(|_| Error::Invalid("max_entries is negative".into()))?,
        };
        let start = match starting_token.strip_prefix(TOKEN_PREFIX) {
            Some(last) => Bound::Excluded(last),
            None if starting_token.is_empty() => Bound::Unbounded,
            None => return Err(Error::Busy("the token is not one of ours; list from the start".into())),
        };
        Ok(Self { start, most })
    }

    /// The entries, and the token of the next page, which is empty if there is none.
    pub fn of<'b, T>(&self, all: &'b BTreeMap<String, T>) -> (Vec<(&'b String, &'b T)>, String) {
        let mut rest = all.range::<str, _>((self.start, Bound::Unbounded));
        let listed = Vec::from_iter(rest.by_ref().take(self.most));
        let next_token = rest.next().and(listed.last()).map(|(last, _)| format!("{TOKEN_PREFIX}{last}"));
        (listed, next_token.unwrap_or_default())
    }
}
