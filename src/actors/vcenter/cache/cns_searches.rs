//! Merges the searches in CNS that wait together into one query. Nothing is remembered of the answers.

use std::collections::HashMap;

use tokio::sync::oneshot;

use crate::error::Error;
use crate::vclib::{self, Client, CnsFilter, CnsVolume, VolumeId};

#[derive(Clone, Debug)]
pub enum CnsSearch {
    Id(VolumeId),
    Name { cluster_id: String, name: String },
}

/// The searches that can share a query: all by id, or all by name in the cluster with this id.
pub type SearchGroup = Option<String>;

impl CnsSearch {
    fn group(&self) -> SearchGroup {
        match self {
            Self::Id(_) => None,
            Self::Name { cluster_id, .. } => Some(cluster_id.clone()),
        }
    }

    fn finds(&self, volume: &CnsVolume) -> bool {
        match self {
            Self::Id(id) => volume.id == *id,
            Self::Name { name, .. } => volume.name == *name,
        }
    }
}

type Reply = oneshot::Sender<Result<Vec<CnsVolume>, Error>>;

/// A group has an entry while a query for it is running. Those who come meanwhile share the next one.
#[derive(Default)]
pub struct CnsSearches(HashMap<SearchGroup, Vec<(CnsSearch, Reply)>>);

impl CnsSearches {
    /// Returns the search's group if no query is running for it.
    pub fn add(&mut self, search: CnsSearch, reply: Reply) -> Option<SearchGroup> {
        let group = search.group();
        let is_idle = !self.0.contains_key(&group);
        self.0.entry(group.clone()).or_default().push((search, reply));
        is_idle.then_some(group)
    }

    /// The next query of the group, which is idle if there is none.
    pub fn next_query(&mut self, group: SearchGroup) -> Option<MergedQuery> {
        let mut waiting = self.0.remove(&group)?;
        waiting.retain(|(_, reply)| !reply.is_closed());
        (!waiting.is_empty()).then(|| {
            self.0.insert(group.clone(), Vec::new());
            MergedQuery { group, waiting }
        })
    }
}

pub struct MergedQuery {
    group: SearchGroup,
    waiting: Vec<(CnsSearch, Reply)>,
}

impl MergedQuery {
    pub async fn send(&self, client: Client) -> vclib::Result<Vec<CnsVolume>> {
        let (mut ids, mut names) = (Vec::new(), Vec::new());
        for (search, _) in &self.waiting {
            match search {
                CnsSearch::Id(id) => ids.push(id.clone()),
                CnsSearch::Name { name, .. } => names.push(name.clone()),
            }
        }
        let filter = match &self.group {
            Some(cluster_id) => CnsFilter::Names { cluster_id, names: &names },
            None => CnsFilter::Ids(&ids),
        };
        client.cns_volumes(filter).await
    }

    pub fn answer(self, found: &Result<Vec<CnsVolume>, Error>) {
        for (search, reply) in self.waiting {
            let own = found.as_ref().map(|all| all.iter().filter(|it| search.finds(it)).cloned().collect());
            _ = reply.send(own.map_err(Error::clone));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_who_come_during_a_query_share_the_next_one() {
        let (mut searches, mut answers) = (CnsSearches::default(), Vec::new());
        let mut add = |searches: &mut CnsSearches| {
            let (reply, answer) = oneshot::channel();
            answers.push(answer);
            searches.add(CnsSearch::Id(VolumeId::new("a")), reply).is_some()
        };
        let sharers = |searches: &mut CnsSearches| searches.next_query(None).map(|query| query.waiting.len());
        assert!(add(&mut searches));
        assert_eq!(sharers(&mut searches), Some(1));
        assert_eq!([add(&mut searches), add(&mut searches)], [false, false]);
        assert_eq!([sharers(&mut searches), sharers(&mut searches)], [Some(2), None]);
        assert!(add(&mut searches));
    }
}
