//! Looks storage policies up by name, and asks which datastores satisfy them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::estate::STRUCTURE_LIFE;
use crate::actors::cache::Freshness;
use crate::provider::{Error, Provider};
use crate::vclib::Policies;
use crate::volume::placement::Store;

impl Provider {
    /// The policies of a vCenter, and the id of the one with that name.
    pub(super) async fn policy(&self, vcenter: &str, name: &str) -> Result<(Arc<Policies>, String), Error> {
        self.policy_as_of(vcenter, name, Freshness::within(STRUCTURE_LIFE)).await
    }

    async fn policy_as_of(
        &self,
        vcenter: &str,
        name: &str,
        freshness: Freshness,
    ) -> Result<(Arc<Policies>, String), Error> {
        let site = self.site(vcenter)?;
        for freshness in [freshness, Freshness::now()] {
            let reader = site.clone();
            let fetch = async move {
                reader.call(|client| async move { client.policies().await }).await.map(Arc::new)
            };
            let policies = site.inventory.recall("", freshness, fetch).await?;
            if let Some(id) = policies.ids.get(name).cloned() {
                return Ok((policies, id));
            }
        }
        Err(Error::Invalid(format!("vCenter {vcenter} has no storage policy called exactly {name:?}")))
    }

    /// By URL. It is an error if no vCenter has such a policy.
    pub(super) async fn policy_verdicts(
        &self,
        name: &str,
        stores: &[&Store],
    ) -> Result<BTreeMap<String, Result<(), String>>, Error> {
        let (mut verdicts, mut lacking) = (BTreeMap::new(), Vec::new());
        let vcenters = BTreeSet::from_iter(stores.iter().map(|store| &store.vcenter));
        for vcenter in &vcenters {
            let own = Vec::from_iter(
                stores.iter().filter(|store| store.vcenter == **vcenter).map(|store| &store.datastore),
            );
            let references = &Vec::from_iter(own.iter().map(|datastore| datastore.reference.clone()));
            let check = |freshness| async move {
                let (policies, id) = &self.policy_as_of(vcenter, name, freshness).await?;
                let site = self.site(vcenter)?;
                site.call(|client| async move { client.check_policy(policies, id, references).await }).await
            };
            let answers = match check(Freshness::within(STRUCTURE_LIFE)).await {
                // A policy that was deleted and made again has a new id.
                Err(Error::Refused(_)) => check(Freshness::now()).await,
                answers => answers,
            };
            let answers = match answers {
                Err(Error::Invalid(why)) => {
                    lacking.push(why.clone());
                    vec![Err(why); own.len()]
                }
                // An earlier try may have made the disk, so this must not pass for final.
                answers => answers.map_err(Error::unknown)?,
            };
            verdicts.extend(own.iter().map(|datastore| datastore.url.clone()).zip(answers));
        }
        if !lacking.is_empty() && lacking.len() == vcenters.len() {
            Err(Error::Invalid(lacking.join("; ")))
        } else {
            Ok(verdicts)
        }
    }
}
