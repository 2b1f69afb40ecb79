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
        let site = self.site(vcenter)?;
        for freshness in [Freshness::within(STRUCTURE_LIFE), Freshness::now()] {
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
            let answers = match &self.policy(vcenter, name).await {
                Ok((policies, id)) => {
                    self.site(vcenter)?
                        .call(|client| async move { client.check_policy(policies, id, references).await })
                        .await?
                }
                Err(Error::Invalid(why)) => {
                    lacking.push(why.clone());
                    vec![Err(why.clone()); own.len()]
                }
                Err(error) => return Err(error.clone()),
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
