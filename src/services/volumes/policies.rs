//! Looks storage policies up by name, and asks which datastores satisfy them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::storage::Storage;
use super::topology::STRUCTURE_LIFE;
use crate::actors::vcenter::cache::{Freshness, StoragePolicies};
use crate::error::Error;
use crate::vclib::{MoRef, Policies, Profile};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// Whether a datastore satisfies a policy, or why not.
type Verdict = Result<(), String>;

impl Storage {
    /// `None` if the vCenter has no policy of that name.
    pub(super) async fn policy_id(&self, vcenter: &str, name: &str) -> Result<Option<String>, Error> {
        Ok(self.policy(vcenter, name, Freshness::within(STRUCTURE_LIFE)).await?.map(|(_, id)| id))
    }

    /// `None` if the vCenter has no policy with that id.
    pub(super) async fn policy_name(&self, vcenter: &str, id: &str) -> Result<Option<String>, Error> {
        let cache = self.vcenters.get(vcenter)?.inventory;
        let policies = cache.recall(StoragePolicies, Freshness::within(STRUCTURE_LIFE)).await?;
        Ok(policies.ids.iter().find(|(_, own)| *own == id).map(|(name, _)| name.clone()))
    }

    pub(super) async fn required_policy(&self, vcenter: &Arc<str>, name: &str) -> Result<Profile, Error> {
        let missing = || Refusal::NoSuchPolicy { vcenter: vcenter.clone(), name: name.into() };
        Ok(Profile::Id(self.policy_id(vcenter, name).await?.ok_or_else(missing)?))
    }

    /// The vCenter's policies, and the id of the one with that name. A miss is always confirmed by a read.
    async fn policy(
        &self,
        vcenter: &str,
        name: &str,
        freshness: Freshness,
    ) -> Result<Option<(Arc<Policies>, String)>, Error> {
        let cache = self.vcenters.get(vcenter)?.inventory;
        for freshness in [freshness, Freshness::now()] {
            let policies = cache.recall(StoragePolicies, freshness).await?;
            if let Some(id) = policies.ids.get(name).cloned() {
                return Ok(Some((policies, id)));
            }
        }
        Ok(None)
    }

    /// By URL, the verdicts, and why each of the other datastores could not be checked.
    ///
    /// It is an error if no vCenter has such a policy.
    pub(super) async fn policy_verdicts(
        &self,
        name: &str,
        stores: &[&Store],
    ) -> Result<(BTreeMap<String, Verdict>, BTreeMap<String, String>), Error> {
        let (mut verdicts, mut unchecked, mut lacking) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let vcenters = BTreeSet::from_iter(stores.iter().map(|store| &store.vcenter));
        for vcenter in &vcenters {
            let own = Vec::from_iter(
                stores.iter().filter(|store| store.vcenter == **vcenter).map(|it| &it.datastore),
            );
            let references = Vec::from_iter(own.iter().map(|datastore| datastore.reference.clone()));
            let answers = match self
                .check_policy(vcenter, name, &references, Freshness::within(STRUCTURE_LIFE))
                .await
            {
                // A policy that was deleted and made again has a new id.
                Err(Error::Refused(_)) => {
                    self.check_policy(vcenter, name, &references, Freshness::now()).await
                }
                answers => answers,
            };
            let answers = match answers {
                Ok(answers) => answers,
                Err(error) => {
                    unchecked.extend(own.iter().map(|datastore| (datastore.url.clone(), error.to_string())));
                    continue;
                }
            };
            let answers = answers.unwrap_or_else(|| {
                let why =
                    Refusal::NoSuchPolicy { vcenter: Arc::clone(vcenter), name: name.into() }.to_string();
                lacking.push(why.clone());
                vec![Err(why); own.len()]
            });
            verdicts.extend(own.iter().map(|datastore| datastore.url.clone()).zip(answers));
        }
        if !lacking.is_empty() && lacking.len() == vcenters.len() {
            return Err(Error::Invalid(lacking.join("; ")));
        }
        Ok((verdicts, unchecked))
    }

    /// One verdict for each datastore, or `None` if the vCenter has no such policy.
    async fn check_policy(
        &self,
        vcenter: &str,
        name: &str,
        datastores: &[MoRef],
        freshness: Freshness,
    ) -> Result<Option<Vec<Verdict>>, Error> {
        let Some((policies, id)) = &self.policy(vcenter, name, freshness).await? else { return Ok(None) };
        let api = self.vcenters.api(vcenter)?;
        api.call(|client| async move { client.check_policy(policies, id, datastores).await }).await.map(Some)
    }
}
