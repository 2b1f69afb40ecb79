//! `ZoneActor`: reads one vCenter's tags in bulk, and remembers their names.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use actix::prelude::*;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::session::Session;
use crate::actors::mailbox::{labels, metered};
use crate::config::ZoneCategories;
use crate::node::topology::{CategoryTags, ObjectTags};
use crate::node::zones::{Placement, TaggedTree, Zone, ZoneError, ZoneTags};
use crate::vclib::{Entity, MoRef, RestClient, Result, Tag};

/// Names cost a request each, and are seldom changed.
const NAME_LIFE: Duration = Duration::from_secs(3600);
const READS_AT_ONCE: usize = 4;

pub struct ZoneActor {
    session: Session,
    names: Names,
}

impl ZoneActor {
    pub fn new(session: Session) -> Self {
        let (tags, categories, wanted) = Default::default();
        Self { session, names: Names { tags, categories, wanted, since: Instant::now() } }
    }

    /// Lends the names to `work`. The mailbox waits meanwhile, so nothing is fetched twice.
    fn with_reader<T: 'static>(
        &mut self,
        categories: Vec<String>,
        rereads_names: bool,
        work: impl AsyncFnOnce(&mut TagReader) -> T + 'static,
    ) -> AtomicResponse<Self, T> {
        self.names.wanted.extend(categories.iter().cloned());
        if rereads_names || self.names.since.elapsed() > NAME_LIFE {
            self.names.forget();
        }
        let mut reader = TagReader { session: self.session.clone(), categories, names: self.names.clone() };
        let work = fut::wrap_future(async move { (work(&mut reader).await, reader.names) });
        AtomicResponse::new(Box::pin(work.map(|(result, names), this: &mut Self, _| {
            this.names = names;
            result
        })))
    }
}

impl Actor for ZoneActor {
    type Context = Context<Self>;
}

metered!(ZoneActor => "ZoneActor");
labels! {
    ZonesOfVms => "ZonesOfVms",
    ReadTags => "SurveyObjects",
    ReadCategories => "ReadCategories",
}

#[derive(Clone)]
struct Names {
    tags: HashMap<String, Tag>,
    categories: HashMap<String, String>,
    /// The names of the categories that any caller has asked about.
    wanted: HashSet<String>,
    since: Instant,
}

impl Names {
    /// A tag never changes its category, so those of other categories need not be read again.
    fn forget(&mut self) {
        let categories = std::mem::take(&mut self.categories);
        let is_foreign = |name: &String| !self.wanted.contains(name);
        self.tags.retain(|_, tag| categories.get(&tag.category_id).is_some_and(is_foreign));
        self.since = Instant::now();
    }

    fn tags(&self, tag_ids: &[String], ours: &[String]) -> ObjectTags {
        let is_named = |name: &String| self.categories.values().any(|known| known == name);
        // Names are unique, so once all of ours are known, a category that cannot be read is none of them.
        let are_ours_known = ours.iter().all(is_named);
        let mut tags = ObjectTags::default();
        for id in tag_ids {
            match self.tags.get(id).map(|tag| (&tag.name, self.categories.get(&tag.category_id))) {
                Some((name, Some(category))) if ours.contains(category) => {
                    tags.names.entry(category.clone()).or_default().insert(name.clone());
                }
                Some((_, Some(_))) => {}
                Some((_, None)) if are_ours_known => {}
                Some((_, None)) | None => tags.unreadable = Some(id.clone()),
            }
        }
        tags
    }
}

struct TagReader {
    session: Session,
    categories: Vec<String>,
    names: Names,
}

impl TagReader {
    async fn zones_of(
        &mut self,
        categories: &ZoneCategories,
        placements: &[Placement],
    ) -> Result<Vec<Result<Zone, ZoneError>>> {
        let compute =
            |placement: &Placement| Vec::from_iter(placement.host.iter().chain(&placement.pool).cloned());
        let tagged = self.read_tags(placements.iter().flat_map(compute).collect(), &[]).await?;
        let tagged = as_zones(tagged, categories);
        let mut zones =
            Vec::from_iter(placements.iter().map(|placement| tagged.zone_from_first(&compute(placement))));

        // VMs are many and carry many tags, so their own chain is read only where it is needed.
        let open = placements.iter().zip(&zones).filter(|(_, zone)| **zone == Ok(None));
        let open = Vec::from_iter(open.map(|(placement, _)| placement));
        if !open.is_empty() {
            let tagged =
                self.read_tags(open.iter().filter_map(|it| it.container.clone()).collect(), &open).await?;
            let tagged = as_zones(tagged, categories);
            for (placement, zone) in placements.iter().zip(&mut zones).filter(|(_, zone)| **zone == Ok(None))
            {
                *zone = tagged.zone_from(&placement.vm.reference);
            }
        }
        let untagged = || ZoneError::Untagged(categories.clone());
        Ok(zones.into_iter().map(|zone| zone?.ok_or_else(untagged)).collect())
    }

    /// Reads the objects, their ancestors, and the tags on those and on `vms`.
    async fn read_tags(&mut self, objects: HashSet<MoRef>, vms: &[&Placement]) -> Result<CategoryTags> {
        let objects = &Vec::from_iter(objects);
        let mut tree = self.session.call(|client| async move { client.tree(objects).await }).await?;
        for Placement { vm, container, .. } in vms {
            tree.insert(vm.reference.clone(), Entity { name: vm.to_string(), parent: container.clone() });
        }
        let all = &Vec::from_iter(tree.objects().cloned());
        let attached = self.session.call_rest(|rest| async move { rest.attached_tags(all).await }).await?;

        let tag_ids = attached.values().flatten();
        fill(&self.session, &mut self.names.tags, tag_ids.clone(), RestClient::tag).await?;
        let category_ids = tag_ids.filter_map(|id| self.names.tags.get(id)).map(|tag| &tag.category_id);
        fill(&self.session, &mut self.names.categories, category_ids, RestClient::category_name).await?;

        let tags =
            attached.iter().map(|(object, ids)| (object.clone(), self.names.tags(ids, &self.categories)));
        Ok(CategoryTags { tags: tags.collect(), tree })
    }
}

fn names_of(ZoneCategories { zone, region }: &ZoneCategories) -> Vec<String> {
    vec![zone.clone(), region.clone()]
}

fn as_zones(CategoryTags { tree, tags }: CategoryTags, categories: &ZoneCategories) -> TaggedTree {
    let zone_tags = |(object, ObjectTags { names, unreadable })| {
        let [zones, regions] =
            [&categories.zone, &categories.region].map(|it| names.get(it).cloned().unwrap_or_default());
        (object, ZoneTags { zones, regions, unreadable })
    };
    TaggedTree { tree, tags: tags.into_iter().map(zone_tags).collect() }
}

/// Leaves out the ids that vCenter refuses, since each concerns only the objects that carry it.
async fn fill<'a, T>(
    session: &Session,
    known: &mut HashMap<String, T>,
    ids: impl Iterator<Item = &'a String>,
    read: impl AsyncFn(&RestClient, &str) -> Result<Option<T>>,
) -> Result<()> {
    let missing: HashSet<&String> = ids.filter(|id| !known.contains_key(*id)).collect();
    let read = &read;
    let reads = stream::iter(missing).map(|id| async move {
        session.call_rest(|rest| async move { read(&rest, id).await }).await.map(|value| (id.clone(), value))
    });
    let mut reads = reads.buffer_unordered(READS_AT_ONCE);
    while let Some((id, value)) = reads.try_next().await? {
        known.extend(value.map(|value| (id, value)));
    }
    Ok(())
}

/// The zone of each VM, in order.
#[derive(Message)]
#[rtype(result = "Vec<Result<Zone, ZoneError>>")]
pub struct ZonesOfVms {
    pub categories: ZoneCategories,
    pub placements: Vec<Placement>,
    /// For a Node that is stuck, whose remedy may have been to rename a tag or a category.
    pub rereads_names: bool,
}

impl Handler<ZonesOfVms> for ZoneActor {
    type Result = AtomicResponse<Self, Vec<Result<Zone, ZoneError>>>;

    fn handle(&mut self, message: ZonesOfVms, _: &mut Context<Self>) -> Self::Result {
        let ZonesOfVms { categories, placements, rereads_names } = message;
        self.with_reader(names_of(&categories), rereads_names, async move |reader| {
            reader.zones_of(&categories, &placements).await.unwrap_or_else(|error| {
                let why = format!("the tags in vCenter {} cannot be read: {error}", reader.session.name);
                tracing::warn!("{why}");
                vec![Err(ZoneError::Unknown(why)); placements.len()]
            })
        })
    }
}

/// The objects and their ancestors, with their tags.
#[derive(Message)]
#[rtype(result = "Result<TaggedTree>")]
pub struct ReadTags {
    pub categories: ZoneCategories,
    pub objects: HashSet<MoRef>,
}

impl Handler<ReadTags> for ZoneActor {
    type Result = AtomicResponse<Self, Result<TaggedTree>>;

    fn handle(&mut self, ReadTags { categories, objects }: ReadTags, _: &mut Context<Self>) -> Self::Result {
        self.with_reader(names_of(&categories), false, async move |reader| {
            Ok(as_zones(reader.read_tags(objects, &[]).await?, &categories))
        })
    }
}

/// The objects and their ancestors, with their tags of any of these categories.
#[derive(Message)]
#[rtype(result = "Result<CategoryTags>")]
pub struct ReadCategories {
    pub categories: Vec<String>,
    pub objects: HashSet<MoRef>,
    pub rereads_names: bool,
}

impl Handler<ReadCategories> for ZoneActor {
    type Result = AtomicResponse<Self, Result<CategoryTags>>;

    fn handle(&mut self, message: ReadCategories, _: &mut Context<Self>) -> Self::Result {
        let ReadCategories { categories, objects, rereads_names } = message;
        self.with_reader(categories, rereads_names, async move |reader| reader.read_tags(objects, &[]).await)
    }
}
