//! Decides where a new disk goes, or that an earlier try has made it. One name gives one disk.

use super::clone::as_seen_from;
use crate::volume::located::VolumeFile;
use crate::volume::parameters::SizeRange;
use crate::volume::placement::{PlacementRequest, RequiredZones, StorageTopology, ZoneSelector};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// Which Nodes must reach a new disk.
#[derive(Clone, Debug)]
pub enum Accessibility {
    /// As CSI puts it: any one of these zones will do, and the first is best. None means every Node.
    AnyOf(Vec<ZoneSelector>),
    /// As the in-tree provider put it: all of these zones. The Node's own zone serves unless there are several.
    AllOf { zones: Vec<String>, selected_node: Option<String> },
}

impl Accessibility {
    pub fn alternatives(&self, topology: &StorageTopology) -> Result<Vec<RequiredZones>, Refusal> {
        let required: RequiredZones = match self {
            Self::AnyOf(zones) => return Ok(zones.iter().map(|zone| vec![zone.clone()]).collect()),
            Self::AllOf { zones, selected_node: Some(name) } if zones.len() <= 1 => {
                let node = topology.nodes.iter().find(|node| *node.name == **name);
                node.ok_or_else(|| Refusal::NoSuchNode(name.clone()))?
                    .zone
                    .iter()
                    .map(ZoneSelector::from)
                    .collect()
            }
            Self::AllOf { zones, .. } => zones.iter().map(|zone| ZoneSelector::of_zone(zone)).collect(),
        };
        Ok(if required.is_empty() { Vec::new() } else { vec![required] })
    }
}

/// The datastores on which an earlier try may have left the disk.
///
/// To pass over every datastore that is out of reach would risk a second disk, and to wait for each would let
/// one that has died stop all creation. So only the one that an earlier try chose must answer.
pub fn places_to_search<'a>(
    topology: &'a StorageTopology,
    request: &PlacementRequest<'_>,
) -> Result<Vec<&'a Store>, Refusal> {
    let mut stores = topology.candidates(request);
    stores.retain(|store| store.datastore.is_accessible && request.suits(store).is_ok());
    let Some(choice) = request.earlier_choice else { return Ok(stores) };
    match topology.stores.iter().find(|store| request.was_chosen_earlier(store)) {
        Some(store) if !store.datastore.is_accessible => {
            return Err(Refusal::EarlierTryOutOfReach(store.to_string()));
        }
        Some(store) if stores.iter().any(|other| other.is_same_storage(store)) => {}
        Some(store) => stores.push(store),
        // Its vCenter may be down, and one that the account may not see looks just like one that is gone.
        None => return Err(Refusal::EarlierTryOutOfReach(choice.into())),
    }
    Ok(stores)
}

#[derive(Clone, Debug, PartialEq)]
pub enum CreatePlan {
    /// An earlier try has made the disk, which has this many bytes.
    Adopt(VolumeFile, u64),
    /// Copies that were interrupted take up room, so they go first, and then a new plan is made.
    DiscardPartialCopies(Vec<VolumeFile>),
    /// Make an empty disk, or a copy of the file, which has that many bytes.
    Make { store: Store, bytes: u64, source: Option<(VolumeFile, u64)> },
}

impl CreatePlan {
    pub fn describe(&self, file_name: &str) -> Vec<String> {
        let (store, bytes, source) = match self {
            Self::Adopt(..) => return Vec::new(),
            Self::DiscardPartialCopies(files) => {
                return files
                    .iter()
                    .map(|file| format!("delete {}, and copy again", file.full_path()))
                    .collect();
            }
            Self::Make { store, bytes, source } => (store, bytes, source),
        };
        let content = source.as_ref().map(|(file, _)| format!(", as a copy of {}", file.full_path()));
        vec![format!("create {file_name} with {} MiB on {store}{}", bytes >> 20, content.unwrap_or_default())]
    }
}

/// For a disk that an earlier try has made.
pub fn adopt(
    (file, bytes): (VolumeFile, u64),
    size: SizeRange,
    topology: &StorageTopology,
    request: &PlacementRequest<'_>,
) -> Result<CreatePlan, Refusal> {
    match wrong_size(bytes, size).or(wrong_place(&file.store, topology, request)?) {
        Some(difference) => Err(Refusal::ExistsDifferently { file: file.full_path(), difference }),
        None => Ok(CreatePlan::Adopt(file, bytes)),
    }
}

/// How a volume that exists differs from the request, in words that complete "it exists already, but".
pub fn wrong_size(bytes: u64, size: SizeRange) -> Option<String> {
    (!size.contains(bytes)).then(|| format!("has {bytes} bytes"))
}

/// As [`wrong_size`], for its datastore.
pub fn wrong_place(
    store: &Store,
    topology: &StorageTopology,
    request: &PlacementRequest<'_>,
) -> Result<Option<String>, Refusal> {
    if !topology.views_of(store).iter().any(|view| request.permits(view)) {
        return Ok(Some("is not on the datastore that was asked for".into()));
    }
    Ok(topology.objection(store, request)?.map(|why| format!("its datastore {why}")))
}

/// For a name that no disk has yet.
pub fn make(
    source: Option<(VolumeFile, u64)>,
    topology: &StorageTopology,
    request: &PlacementRequest<'_>,
) -> Result<CreatePlan, Refusal> {
    let store = topology.choose(request)?;
    let source =
        source.map(|(file, bytes)| Ok((as_seen_from(store, &file, topology)?, bytes))).transpose()?;
    Ok(CreatePlan::Make { store: store.clone(), bytes: request.bytes, source })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::error::Error;
    use crate::node::snapshot::NodeSnapshot;
    use crate::vclib::Datastore;
    use crate::volume::fixtures::*;
    use crate::volume::parameters::Parameters;

    /// `dead` is inaccessible, and no Node mounts `far`.
    fn topology() -> StorageTopology {
        let mut dead = store("dead", 90, &["host-1"]);
        Arc::make_mut(&mut dead.datastore).is_accessible = false;
        let stores = vec![file().store, dead, store("far", 90, &[])];
        StorageTopology { stores, nodes: NodeSnapshot::from_iter([node(1)]).locations(), unread: Vec::new() }
    }

    fn request(parameters: &Parameters, bytes: u64) -> PlacementRequest<'_> {
        PlacementRequest::new(parameters, bytes)
    }

    #[test]
    fn only_the_datastore_of_an_earlier_try_must_answer() {
        let (topology, parameters) = (topology(), Parameters::default());
        let searched = |earlier: Option<usize>| {
            let earlier = earlier.map(|position| topology.stores[position].id().to_string());
            let request =
                PlacementRequest { earlier_choice: earlier.as_deref(), ..request(&parameters, GIB) };
            let stores = places_to_search(&topology, &request)?;
            Ok(Vec::from_iter(stores.iter().map(|store| store.datastore.name.as_str())))
        };
        assert_eq!(searched(None), Ok(vec!["ds"]));
        assert_eq!(searched(Some(2)), Ok(vec!["ds", "far"]));
        assert_eq!(searched(Some(1)), Err(Refusal::EarlierTryOutOfReach(topology.stores[1].to_string())));
    }

    #[test]
    fn an_earlier_disk_serves_only_with_the_right_size_and_within_the_nodes_reach() {
        let (topology, parameters) = (topology(), Parameters::default());
        let adopted = |file, bytes| {
            adopt(
                (file, bytes),
                SizeRange { least: GIB, most: 2 * GIB },
                &topology,
                &request(&parameters, GIB),
            )
        };
        assert_eq!(adopted(file(), 2 * GIB), Ok(CreatePlan::Adopt(file(), 2 * GIB)));
        let far = VolumeFile { store: topology.stores[2].clone(), ..file() };
        for (file, bytes, why) in
            [(file(), GIB - 1, "bytes"), (file(), 3 * GIB, "bytes"), (far, GIB, "not mounted")]
        {
            let refusal = adopted(file, bytes).unwrap_err();
            assert!(
                matches!(&refusal, Refusal::ExistsDifferently { difference, .. } if difference.contains(why))
            );
        }
    }

    #[test]
    fn a_state_that_may_pass_gives_no_final_answer_about_an_earlier_disk() {
        let parameters = Parameters { policy: Some("gold".into()), ..Parameters::default() };
        let is_final = |change: fn(&mut Datastore), verdict: Option<Result<(), String>>| {
            let (mut file, mut topology, mut request) = (file(), topology(), request(&parameters, GIB));
            change(Arc::make_mut(&mut file.store.datastore));
            topology.stores[0] = file.store.clone();
            request.verdicts.extend(verdict.map(|verdict| (file.store.datastore.url.clone(), verdict)));
            let adopted = adopt((file, GIB), SizeRange { least: GIB, most: 0 }, &topology, &request);
            adopted.err().map(|refusal| Error::from(refusal).is_final())
        };
        assert_eq!(is_final(|_| {}, Some(Ok(()))), None);

        assert_eq!(is_final(|_| {}, None), Some(false));
        assert_eq!(is_final(|it| it.is_accessible = false, Some(Ok(()))), Some(false));
        assert_eq!(is_final(|it| _ = it.hosts.insert(host("host-1"), false), Some(Ok(()))), Some(false));

        assert_eq!(is_final(|_| {}, Some(Err("it lacks a tag".into()))), Some(true));
        assert_eq!(is_final(|it| it.hosts.clear(), None), Some(true));
    }

    #[test]
    fn a_new_disk_needs_a_datastore_with_room() {
        let made = |bytes| make(None, &topology(), &request(&Parameters::default(), bytes));
        assert_eq!(made(GIB), Ok(CreatePlan::Make { store: file().store, bytes: GIB, source: None }));
        assert!(matches!(made(11 * GIB), Err(Refusal::NoDatastoreQualifies(_))));
    }

    #[test]
    fn a_selected_node_must_exist_unless_several_zones_outrank_it() {
        let alternatives = |zones: &[&str], node: &str| {
            let zones = zones.iter().map(ToString::to_string).collect();
            let all_of = Accessibility::AllOf { zones, selected_node: Some(node.into()) };
            all_of.alternatives(&topology()).map(|alternatives| alternatives.concat().len())
        };
        assert_eq!(alternatives(&["a"], "wrk-1"), Ok(0));
        assert_eq!(alternatives(&["a", "b"], "wrk-9"), Ok(2));
        assert_eq!(alternatives(&["a"], "wrk-9"), Err(Refusal::NoSuchNode("wrk-9".into())));
    }
}
