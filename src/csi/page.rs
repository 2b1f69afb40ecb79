//! The pages of ListVolumes and ListSnapshots.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use crate::error::Error;

/// Before the last handle of the previous page, so that a page is right even if entries came and went.
const TOKEN_PREFIX: &str = "after:";

/// The sidecars ask for each page as soon as they have the last.
const LISTING_LIFE: Duration = Duration::from_secs(30);

type Entries<T> = Arc<BTreeMap<String, T>>;

/// The listing that a caller is paging through, so that all of its pages cost what one does.
pub struct Listing<T>(watch::Sender<Option<(Instant, Entries<T>)>>);

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self(watch::Sender::new(None))
    }
}

impl<T> Listing<T> {
    /// A first page always awaits `list`, and so does a later one that has come too late.
    pub async fn for_page(
        &self,
        page: &Page<'_>,
        list: impl Future<Output = Result<BTreeMap<String, T>, Error>>,
    ) -> Result<Entries<T>, Error> {
        let kept = self
            .0
            .borrow()
            .clone()
            .filter(|(at, _)| page.start != Bound::Unbounded && at.elapsed() < LISTING_LIFE);
        let (at, entries) = match kept {
            Some(kept) => kept,
            None => {
                let entries = list.await?.into();
                (Instant::now(), entries)
            }
        };
        let has_more = !page.of(&entries).1.is_empty();
        // Of two callers' listings the newer is kept, so that neither gets a page from before its first.
        self.0.send_if_modified(|kept| {
            if kept.as_ref().is_none_or(|(other, _)| *other <= at) {
                *kept = has_more.then(|| (at, entries.clone()));
            }
            false
        });
        Ok(entries)
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn later_pages_come_from_the_first_ones_listing_until_that_is_old_or_has_ended() {
        let listing = Listing::default();
        let version_of = async |token: &str, version: u8| {
            let list = async { Ok(["a", "b", "c"].map(|name| (name.to_owned(), version)).into()) };
            listing.for_page(&Page::parse(1, token).unwrap(), list).await.unwrap()["a"]
        };
        assert_eq!(
            [version_of("", 1).await, version_of("after:a", 2).await, version_of("", 3).await],
            [1, 1, 3]
        );
        assert_eq!([version_of("after:b", 4).await, version_of("after:a", 5).await], [3, 5]);
        tokio::time::advance(LISTING_LIFE).await;
        assert_eq!(version_of("after:a", 6).await, 6);
    }
}
