//! Decides the calls that bring one volume's entities in CNS up to date.

use std::collections::BTreeSet;

use crate::vclib::{CnsEntity, EntityKind};
use crate::volume::usage::Wanted;

/// One call. CNS refuses two entities of one kind in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EntityUpdate {
    pub set: Vec<CnsEntity>,
    pub remove: Vec<CnsEntity>,
}

impl EntityUpdate {
    fn has(&self, kind: &EntityKind) -> bool {
        self.set.iter().chain(&self.remove).any(|entity| entity.name.kind == *kind)
    }
}

/// The fewest calls. Other clusters' entities, and those of kinds that are not known, stay as they are.
pub fn plan(
    wanted: &Wanted,
    present: &[CnsEntity],
    cluster_id: &str,
    known: &[EntityKind],
) -> Vec<EntityUpdate> {
    let is_ours = |entity: &&CnsEntity| entity.cluster_id == cluster_id && known.contains(&entity.name.kind);
    let present = Vec::from_iter(present.iter().filter(is_ours));
    let set = wanted.entities.iter().map(|(name, entity)| CnsEntity {
        name: name.clone(),
        cluster_id: cluster_id.into(),
        labels: entity.labels.clone(),
        refers_to: entity.refers_to.clone(),
    });
    let set = set.filter(|entity| !present.iter().any(|it| is_same(it, entity)));
    let remove = present.iter().filter(|it| !wanted.entities.contains_key(&it.name)).map(|it| (*it).clone());

    let mut updates: Vec<EntityUpdate> = Vec::new();
    for (entity, stays) in set.map(|it| (it, true)).chain(remove.map(|it| (it, false))) {
        let position = updates.partition_point(|update| update.has(&entity.name.kind));
        if position == updates.len() {
            updates.push(EntityUpdate::default());
        }
        let update = &mut updates[position];
        if stays { &mut update.set } else { &mut update.remove }.push(entity);
    }
    updates
}

fn is_same(one: &CnsEntity, other: &CnsEntity) -> bool {
    one.name == other.name
        && one.labels == other.labels
        && BTreeSet::from_iter(&one.refers_to) == BTreeSet::from_iter(&other.refers_to)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::handle::VolumeHandle;
    use crate::volume::usage::{ClaimFacts, PodFacts, PvFacts, Usage, Watched};

    const SHARE: &str = "file:7d3c9a61-20be-4f85-a1c4-02005e10c0de";

    /// On one share, the PV `pv-<name>` with the claim `<name>` for each name; and pods with their claims.
    fn usage(claims: &[&str], pods: &[(&str, &[&str])]) -> Usage {
        let key = |name: &str| ("shop".to_owned(), name.to_owned());
        let pv = |name: &&str| {
            let (handle, labels) = (VolumeHandle::parse(SHARE).unwrap(), Default::default());
            let pv =
                PvFacts { driver: "ours".into(), handle, labels, claim: Some(key(name)), is_retired: false };
            ((String::new(), format!("pv-{name}")), pv)
        };
        let claim = |name: &&str| (key(name), ClaimFacts { labels: Default::default(), volume: None });
        let pod = |(name, claims): &(&str, &[&str])| {
            (key(name), PodFacts { claims: claims.iter().map(ToString::to_string).collect() })
        };
        Usage {
            volumes: Watched::Listed(claims.iter().map(pv).collect()),
            claims: Watched::Listed(claims.iter().map(claim).collect()),
            pods: Watched::Listed(pods.iter().map(pod).collect()),
        }
    }

    fn updates(usage: &Usage, present: &[CnsEntity], cluster_id: &str) -> Vec<EntityUpdate> {
        let wanted = usage.wanted("ours", VolumeHandle::cns_id).into_values().next().unwrap_or_default();
        plan(&wanted, present, cluster_id, usage.known_kinds().unwrap())
    }

    fn entities(usage: &Usage, cluster_id: &str) -> Vec<CnsEntity> {
        updates(usage, &[], cluster_id).into_iter().flat_map(|update| update.set).collect()
    }

    /// Each call, as in `+a -web`.
    fn calls(usage: &Usage, present: &[CnsEntity]) -> Vec<String> {
        let describe = |EntityUpdate { set, remove }| {
            let set = set.iter().map(|it: &CnsEntity| format!("+{}", it.name.name));
            let mut names = Vec::from_iter(set.chain(remove.iter().map(|it| format!("-{}", it.name.name))));
            names.sort();
            names.join(" ")
        };
        updates(usage, present, "here").into_iter().map(describe).collect()
    }

    #[test]
    fn several_volumes_on_one_share_all_stay_and_a_call_has_one_entity_of_a_kind() {
        let both =
            usage(&["a", "b"], &[("web", &["a", "b"]), ("x", &["b"]), ("y", &["a"]), ("z", &["other"])]);
        assert_eq!(calls(&both, &[]), ["+a +pv-a +web", "+b +pv-b +x", "+y"]);
        let mut present = entities(&both, "here");
        present.iter_mut().for_each(|entity| entity.refers_to.reverse());
        assert!(calls(&both, &present).is_empty());
        assert_eq!(calls(&usage(&["a"], &[("web", &["a"])]), &present), ["+web -b -pv-b", "-x", "-y"]);
    }

    #[test]
    fn only_what_differs_is_sent() {
        let mut usage = usage(&["a"], &[("web", &["a"])]);
        let present = entities(&usage, "here");
        let Watched::Listed(claims) = &mut usage.claims else { panic!() };
        claims.values_mut().for_each(|claim| _ = claim.labels.insert("tier".into(), "gold".into()));
        assert_eq!(calls(&usage, &present), ["+a"]);

        let Watched::Listed(claims) = &mut usage.claims else { panic!() };
        claims.values_mut().for_each(|claim| claim.volume = Some("another".into()));
        assert_eq!(calls(&usage, &present), ["-a -web"]);
    }

    #[test]
    fn entities_of_other_clusters_and_of_kinds_that_cannot_be_watched_are_left_alone() {
        let full = usage(&["a"], &[("web", &["a"])]);
        assert!(calls(&usage(&[], &[]), &entities(&full, "there")).is_empty());
        let present = entities(&full, "here");
        assert_eq!(calls(&Usage { pods: Watched::Unreadable, ..usage(&[], &[]) }, &present), ["-a -pv-a"]);
        assert_eq!(calls(&Usage { claims: Watched::Unreadable, ..usage(&[], &[]) }, &present), ["-pv-a"]);
        assert_eq!(Usage { pods: Watched::Pending, ..usage(&[], &[]) }.known_kinds(), None);
        assert_eq!(Usage { volumes: Watched::Unreadable, ..full }.known_kinds(), None);
    }
}
