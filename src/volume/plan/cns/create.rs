//! Decides where a new CNS disk goes, and what a disk that exists already still needs.

use crate::error::Error;
use crate::vclib::{CnsVolume, VolumeId};
use crate::volume::parameters::SizeRange;
use crate::volume::placement::{PlacementRequest, StorageTopology};
use crate::volume::plan::create::{wrong_place, wrong_size};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// Where a disk is to be in the end, and how large. A copy starts with its source's size, and maybe on its datastore.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub store: Store,
    pub bytes: u64,
}

/// Of several volumes with one name, every replica must hand out the same. The rest are returned too.
pub fn lowest_id<T>(mut namesakes: Vec<(T, CnsVolume)>) -> Option<((T, CnsVolume), Vec<VolumeId>)> {
    namesakes.sort_by(|(_, one), (_, other)| one.id.cmp(&other.id));
    let mut namesakes = namesakes.into_iter();
    Some((namesakes.next()?, namesakes.map(|(_, volume)| volume.id).collect()))
}

/// For a disk that is whole, and may have been handed out. It serves as it is or not at all.
pub fn adopt(
    id: &VolumeId,
    now: Target,
    size: SizeRange,
    topology: &StorageTopology,
    request: &PlacementRequest<'_>,
) -> Result<Target, Refusal> {
    match wrong_size(now.bytes, size).or(wrong_place(&now.store, topology, request)?) {
        Some(difference) => Err(Refusal::ExistsDifferently { file: format!("the volume {id}"), difference }),
        None => Ok(now),
    }
}

/// For a copy that an earlier try has begun. It is moved only if it must be.
pub fn resume_copy(
    now: Target,
    size: SizeRange,
    topology: &StorageTopology,
    request: &mut PlacementRequest<'_>,
) -> Result<Target, Error> {
    match wrong_place(&now.store, topology, request)? {
        Some(_) => place_copy(&now, size, topology, request),
        None => Ok(Target { bytes: size_of_copy(now.bytes, size)?, ..now }),
    }
}

/// One vCenter must do the whole copy. To stay beside the source, set `earlier_choice` to its datastore.
pub fn place_copy(
    source: &Target,
    size: SizeRange,
    topology: &StorageTopology,
    request: &mut PlacementRequest<'_>,
) -> Result<Target, Error> {
    request.bytes = size_of_copy(source.bytes, size)?;
    let view_at_home =
        |store: &Store| topology.views_of(store).into_iter().find(|it| it.vcenter == source.store.vcenter);
    for store in topology.stores.iter().filter(|store| view_at_home(store).is_none()) {
        request.unusable.insert(store.datastore.url.clone(), "the source is in another vCenter".into());
    }
    let chosen = topology.choose(request)?;
    let store =
        if chosen.vcenter == source.store.vcenter { chosen } else { view_at_home(chosen).unwrap_or(chosen) };
    Ok(Target { store: store.clone(), bytes: request.bytes })
}

/// A copy is never smaller than its source.
fn size_of_copy(source_bytes: u64, size: SizeRange) -> Result<u64, Error> {
    SizeRange { least: size.least.max(source_bytes), ..size }.pick()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::snapshot::NodeSnapshot;
    use crate::volume::fixtures::*;
    use crate::volume::parameters::Parameters;
    use crate::volume::path::DatastoreName;

    fn topology() -> StorageTopology {
        let far = Store { vcenter: "far".into(), ..store("far", 99, &["host-1"]) };
        let stores = vec![file().store, store("red", 50, &["host-1"]), far];
        StorageTopology { stores, nodes: NodeSnapshot::from_iter([node(1)]).locations(), unread: Vec::new() }
    }

    fn on(datastore: &str) -> Parameters {
        Parameters { datastore: DatastoreName::parse(datastore), ..Parameters::default() }
    }

    fn existing() -> Target {
        Target { store: file().store, bytes: 2 * GIB }
    }

    #[test]
    fn an_unfinished_copy_is_moved_and_grown_only_as_far_as_the_request_needs() {
        let resumed = |datastore, least, most| {
            let parameters = on(datastore);
            let request = &mut PlacementRequest::new(&parameters, GIB);
            let target = resume_copy(existing(), SizeRange { least, most }, &topology(), request).ok()?;
            Some((target.store.datastore.name.clone(), target.bytes / GIB))
        };
        assert_eq!(resumed("", GIB, 0), Some(("ds".into(), 2)));
        assert_eq!(resumed("red", 3 * GIB, 0), Some(("red".into(), 3)));
        assert_eq!([resumed("far", GIB, 0), resumed("", GIB, GIB)], [None, None]);
    }

    #[test]
    fn a_whole_disk_of_another_size_or_place_is_refused() {
        let is_adopted = |datastore, least| {
            let (parameters, size) = (on(datastore), SizeRange { least, most: 0 });
            adopt(fcd().id(), existing(), size, &topology(), &PlacementRequest::new(&parameters, GIB)).is_ok()
        };
        assert_eq!(
            [is_adopted("", GIB), is_adopted("", 3 * GIB), is_adopted("red", GIB)],
            [true, false, false]
        );
    }

    #[test]
    fn of_namesakes_the_lowest_id_wins_in_any_order() {
        let volume = |id| ((), CnsVolume { id: VolumeId::new(id), ..fcd().cns.known().unwrap().unwrap() });
        let ((_, first), rest) = lowest_id(vec![volume("b"), volume("a")]).unwrap();
        assert_eq!((first.id.as_str(), rest), ("a", vec![VolumeId::new("b")]));
    }
}
