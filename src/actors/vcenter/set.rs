//! The vCenters that the current config names.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::Stream;
use futures::future::join_all;
use tokio::sync::watch;
use tokio_stream::wrappers::WatchStream;

use super::{VCenterApi, VCenterHandle};
use crate::config::Config;
use crate::error::Error;
use crate::vclib::{self, Client, CnsVolume};

/// A config, and the actors of each of its vCenters. It never changes: a new config makes a new set.
pub struct VCenterSet {
    pub config: Arc<Config>,
    pub by_name: BTreeMap<Arc<str>, VCenterHandle>,
}

#[derive(Default)]
pub struct CnsListing {
    /// Each with the name of its vCenter.
    pub volumes: Vec<(Arc<str>, CnsVolume)>,
    pub unread: Vec<(Arc<str>, Error)>,
}

impl VCenterSet {
    /// Puts one query to every vCenter at once. One that fails does not spoil the others' answers.
    pub async fn query_cns<F>(&self, query: impl Fn(Client) -> F) -> CnsListing
    where
        F: Future<Output = vclib::Result<Vec<CnsVolume>>>,
    {
        let mut listing = CnsListing::default();
        let calls = Vec::from_iter(self.by_name.values().map(|vcenter| vcenter.api.call(&query)));
        for (name, answer) in self.by_name.keys().zip(join_all(calls).await) {
            match answer {
                Ok(volumes) => {
                    listing.volumes.extend(volumes.into_iter().map(|volume| (name.clone(), volume)))
                }
                Err(error) => listing.unread.push((name.clone(), error)),
            }
        }
        listing
    }
}

/// Gives the current [`VCenterSet`], also after the config has been reloaded.
#[derive(Clone)]
pub struct VCenters(watch::Receiver<Arc<VCenterSet>>);

impl VCenters {
    pub fn following(sets: &watch::Sender<Arc<VCenterSet>>) -> Self {
        Self(sets.subscribe())
    }

    pub fn current(&self) -> Arc<VCenterSet> {
        self.0.borrow().clone()
    }

    /// Each set that replaces the current one.
    pub fn changes(&self) -> impl Stream<Item = Arc<VCenterSet>> + use<> {
        WatchStream::from_changes(self.0.clone())
    }

    pub fn config(&self) -> Arc<Config> {
        self.current().config.clone()
    }

    pub fn get(&self, name: &str) -> Result<VCenterHandle, Error> {
        let vcenter = self.current().by_name.get(name).cloned();
        vcenter.ok_or_else(|| Error::Unknown(format!("vCenter {name} is no longer in the config")))
    }

    pub fn api(&self, name: &str) -> Result<VCenterApi, Error> {
        Ok(self.get(name)?.api)
    }
}
