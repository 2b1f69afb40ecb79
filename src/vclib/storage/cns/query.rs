//! Looks volumes up in CNS. A volume that it does not know is simply missing from the answer.

use super::metadata::CnsEntity;
use crate::vclib::client::Client;
use crate::vclib::storage::volume_id::VolumeId;
use crate::vclib::wire::{Element, Error, Result, Xml};

/// The most ids in a filter, and the most volumes on a page.
const MOST_AT_ONCE: usize = 1000;
/// With its entities a volume takes kilobytes, and a reply is held whole.
const PAGE_SIZE: u64 = 200;
const SELECTION: [&str; 5] =
    ["VOLUME_NAME", "VOLUME_TYPE", "BACKING_OBJECT_DETAILS", "DATASTORE_URL", "POLICY_ID"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CnsVolume {
    pub id: VolumeId,
    /// CNS does not keep names unique.
    pub name: String,
    pub is_share: bool,
    /// After a move it is out of date until CNS next synchronises.
    pub datastore_url: String,
    pub bytes: u64,
    pub policy_id: Option<String>,
    /// A share's `<host>:<path>` for NFS 4.1.
    pub access_point: Option<String>,
    /// The ids of the clusters that use it. These and `entities` come only from a query for entities.
    pub clusters: Vec<String>,
    pub entities: Vec<CnsEntity>,
}

impl CnsVolume {
    fn read(volume: &Element) -> Result<Self> {
        let (backing, metadata) = (volume.child("backingObjectDetails"), volume.child("metadata"));
        let mib: Option<u64> = backing.and_then(|it| it.child("capacityInMb")?.value());
        let mut access_points = backing.into_iter().flat_map(|it| it.all("accessPoints"));
        let owners = metadata
            .into_iter()
            .flat_map(|it| it.all("containerCluster").chain(it.all("containerClusterArray")));
        let mut clusters = Vec::from_iter(owners.filter_map(|it| it.text_of("clusterId")).map(str::to_owned));
        clusters.sort();
        clusters.dedup();
        Ok(Self {
            id: VolumeId::read(volume, "volumeId")?,
            name: volume.text_of("name").unwrap_or_default().to_owned(),
            is_share: volume.text_of("volumeType") == Some("FILE"),
            datastore_url: volume.text_of("datastoreUrl").unwrap_or_default().to_owned(),
            bytes: mib.unwrap_or_default().saturating_mul(1 << 20),
            policy_id: volume.text_of("storagePolicyId").map(str::to_owned),
            access_point: access_points
                .find(|it| it.text_of("key") == Some("NFSv4.1"))
                .and_then(|it| it.text_of("value"))
                .map(str::to_owned),
            clusters,
            entities: metadata
                .into_iter()
                .flat_map(|it| it.all("entityMetadata"))
                .filter_map(CnsEntity::read)
                .collect(),
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum CnsFilter<'a> {
    Ids(&'a [VolumeId]),
    Names {
        cluster_id: &'a str,
        names: &'a [String],
    },
    /// Every volume of the cluster with this id.
    Cluster(&'a str),
}

impl CnsFilter<'_> {
    /// An empty filter matches all of vCenter, so an empty list gives no filter at all.
    fn parts(self) -> Vec<Xml> {
        let by_ids = |ids: &[VolumeId]| Xml::new().each(ids, |xml, id| xml.then(id.named("volumeIds")));
        let by_names = |cluster_id: &str, names: &[String]| {
            Xml::new()
                .each(names, |xml, name| xml.text("names", name))
                .text("containerClusterIds", cluster_id)
        };
        match self {
            Self::Ids(ids) => ids.chunks(MOST_AT_ONCE).map(by_ids).collect(),
            Self::Names { cluster_id, names } => {
                names.chunks(MOST_AT_ONCE).map(|it| by_names(cluster_id, it)).collect()
            }
            Self::Cluster(cluster_id) => vec![by_names(cluster_id, &[])],
        }
    }
}

impl Client {
    pub async fn cns_volumes(&self, filter: CnsFilter<'_>) -> Result<Vec<CnsVolume>> {
        let selection = Xml::new().each(SELECTION, |xml, field| xml.text("names", field));
        let mut volumes = Vec::new();
        for part in filter.parts() {
            let arguments = Xml::new().nest("filter", part).nest("selection", selection.clone());
            read_volumes(
                self.call_cns("CnsQueryAllVolume", arguments).await?.required("returnval")?,
                &mut volumes,
            )?;
        }
        Ok(volumes)
    }

    /// It reads pages, which can miss a volume while others are being created or deleted.
    pub async fn cns_volumes_with_entities(&self, filter: CnsFilter<'_>) -> Result<Vec<CnsVolume>> {
        let mut volumes = Vec::new();
        for part in filter.parts() {
            let mut next = Some(0);
            while let Some(offset) = next {
                let arguments = Xml::new().nest("filter", part.clone().then(cursor(offset, PAGE_SIZE)));
                let reply = self.call_cns("CnsQueryVolume", arguments).await?;
                let page = reply.required("returnval")?;
                read_volumes(page, &mut volumes)?;
                next = next_offset(page, offset)?;
            }
        }
        volumes.sort_by(|one, other| one.id.cmp(&other.id));
        volumes.dedup_by(|one, other| one.id == other.id);
        Ok(volumes)
    }
}

fn read_volumes(result: &Element, volumes: &mut Vec<CnsVolume>) -> Result<()> {
    result.all("volumes").try_for_each(|volume| CnsVolume::read(volume).map(|it| volumes.push(it)))
}

pub fn cursor(offset: u64, limit: u64) -> Xml {
    Xml::new().nest("cursor", Xml::new().text("offset", offset).text("limit", limit))
}

/// Where the page after this one starts, if there is one.
pub fn next_offset(page: &Element, asked_from: u64) -> Result<Option<u64>> {
    let number = |field| page.child("cursor").and_then(|it| it.child(field)?.value()).unwrap_or(0);
    match number("offset") {
        offset if offset >= number("totalRecords") => Ok(None),
        offset if offset > asked_from => Ok(Some(offset)),
        _ => Err(Error::malformed("its pages do not advance")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_list_is_never_sent_and_a_long_one_is_split() {
        assert!(CnsFilter::Ids(&[]).parts().is_empty());
        assert!(CnsFilter::Names { cluster_id: "c1", names: &[] }.parts().is_empty());
        assert_eq!(CnsFilter::Ids(&vec![VolumeId::new("a"); MOST_AT_ONCE + 1]).parts().len(), 2);
    }

    #[test]
    fn paging_ends_at_the_total_and_a_cursor_that_stands_still_is_an_error() {
        let next = |offset: u64, asked_from| {
            let page =
                format!("<r><cursor><offset>{offset}</offset><totalRecords>5</totalRecords></cursor></r>");
            next_offset(&Element::parse(page.as_bytes()).unwrap(), asked_from).ok()
        };
        assert_eq!([next(2, 0), next(5, 2), next(2, 2)], [Some(Some(2)), Some(None), None]);
    }
}
