//! Keeps the gauges that no operation would: free space, unprotected disks and orphans.

use std::collections::HashSet;
use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tokio::time::sleep;

use super::orphans::OrphanSearch;
use super::path::examine::{entry_of, file_at};
use super::storage::Storage;
use super::topology::MOUNT_LIFE;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::GetSnapshot;
use crate::error::Error;
use crate::vclib::DiskUuid;
use crate::volume::orphan::OrphanKind;
use crate::volume::plan::moves::attached_file;
use crate::volume::record::Move;

/// Space takes one request for each vCenter, so it is read this often. A crash loop never gets as far as the first.
const SPACE_INTERVAL: Duration = Duration::from_secs(300);
const COUNTED: [OrphanKind; 5] = [
    OrphanKind::Carrier,
    OrphanKind::PartialClone,
    OrphanKind::Disk,
    OrphanKind::CnsVolume,
    OrphanKind::Share,
];

impl Storage {
    /// A gauge keeps its last value while it cannot be measured. An interval of zero turns the survey off.
    pub async fn survey(&self, interval: Duration, makes_cns: bool) -> Infallible {
        if interval.is_zero() {
            return pending().await;
        }
        let pause = interval.min(SPACE_INTERVAL);
        let space = async {
            loop {
                sleep(pause).await;
                warn_of("the datastores' space", self.measure_space().await);
            }
        };
        let volumes = async {
            let mut protected = HashSet::new();
            sleep(pause).await;
            loop {
                warn_of("unprotected disks", self.count_unprotected(&mut protected).await);
                warn_of("orphans", self.count_orphans(makes_cns).await);
                sleep(interval).await;
            }
        };
        tokio::select! {
            never = space => never,
            never = volumes => never,
        }
    }

    async fn measure_space(&self) -> Result<(), Error> {
        let topology = self.topology(Freshness::now()).await?;
        let (free, capacity) = (&self.metrics.datastore_free_bytes, &self.metrics.datastore_capacity_bytes);
        [free, capacity].iter().for_each(|gauges| gauges.clear());
        for store in topology.in_use().into_iter().filter(|store| store.datastore.is_accessible) {
            let labels =
                [("vcenter", store.vcenter.to_string()), ("datastore", store.datastore.name.clone())];
            free.get_or_create(&labels).set(store.datastore.free_bytes as i64);
            capacity.get_or_create(&labels).set(store.datastore.capacity_bytes as i64);
        }
        Ok(())
    }

    /// `protected` are the attached disks that an earlier count found protected. They are not read again.
    async fn count_unprotected(&self, protected: &mut HashSet<DiskUuid>) -> Result<(), Error> {
        let (nodes, records) = (self.nodes.snapshot().await?, self.records().await?);
        let (watched, stores) = (
            self.volume_map.ask(GetSnapshot).await?.vms,
            self.datastores(Freshness::within(MOUNT_LIFE)).await?.stores,
        );
        let (before, mut count) = (std::mem::take(protected), 0);
        for Move { uuid, path } in records.iter().filter_map(|record| attached_file(record, &nodes, &watched))
        {
            let is_protected = async {
                let entry = entry_of(self, &file_at(self, &stores, &path).await?).await?;
                Ok::<_, Error>(entry.is_some_and(|entry| entry.outlives_its_vm))
            };
            match if before.contains(&uuid) { Ok(true) } else { is_protected.await } {
                Ok(true) => _ = protected.insert(uuid),
                Ok(false) => count += 1,
                Err(error) => tracing::debug!("cannot tell whether {path} is protected: {error}"),
            }
        }
        self.metrics.unprotected_volumes.set(count);
        Ok(())
    }

    async fn count_orphans(&self, makes_cns: bool) -> Result<(), Error> {
        // An installation without CNS volumes has no permission to read the id that CNS knows the cluster by.
        let uses_cns =
            makes_cns || self.records().await?.iter().any(|record| record.handle.cns_id().is_some());
        let orphans = self.orphans(&OrphanSearch { skips_cns: !uses_cns, ..OrphanSearch::default() }).await?;
        orphans.gaps.iter().for_each(|gap| tracing::debug!("orphans are not counted in {gap}"));
        for kind in COUNTED {
            let count = orphans.found.iter().filter(|orphan| orphan.kind == kind).count();
            self.metrics.orphans.get_or_create(&[("kind", kind.as_str().into())]).set(count as i64);
        }
        Ok(())
    }
}

fn warn_of(subject: &str, outcome: Result<(), Error>) {
    if let Err(error) = outcome {
        tracing::warn!("the metrics of {subject} are out of date: {error}");
    }
}
