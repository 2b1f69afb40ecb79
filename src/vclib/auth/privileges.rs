//! Asks what this login may do.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::vclib::client::Client;
use crate::vclib::property::{PAGE_SIZE, Query};
use crate::vclib::wire::{Element, Error, MoRef, Result, Xml};

impl Client {
    /// For each entity that lacks some of the privileges, those that it lacks.
    ///
    /// Asking takes the Read-only role on every entity, or the whole call fails with `NoPermission`.
    pub async fn missing_privileges<'a>(
        &self,
        entities: &[MoRef],
        privileges: &[&'a str],
    ) -> Result<BTreeMap<MoRef, Vec<&'a str>>> {
        let (session, mut missing) = (self.session_key().await?, BTreeMap::new());
        for some in entities.chunks(PAGE_SIZE) {
            let arguments = Xml::new()
                .references("entity", some)
                .text("sessionId", &session)
                .each(privileges, |xml, privilege| xml.text("privId", privilege));
            let reply =
                self.call_manager("HasPrivilegeOnEntities", "authorizationManager", arguments).await?;
            let granted = grants(&reply)?;
            for entity in some {
                let is_lacking = |privilege: &&str| !granted.contains(&(entity.clone(), *privilege));
                let lacking = Vec::from_iter(privileges.iter().copied().filter(is_lacking));
                missing.extend((!lacking.is_empty()).then(|| (entity.clone(), lacking)));
            }
        }
        Ok(missing)
    }

    /// Every privilege that the account has on any of the entities.
    pub async fn held_privileges(&self, entities: &[MoRef]) -> Result<BTreeSet<String>> {
        let account =
            self.account().await?.ok_or_else(|| Error::malformed("it does not show the account"))?;
        let arguments = Xml::new().references("entities", entities).text("userName", account);
        let reply =
            self.call_manager("FetchUserPrivilegeOnEntities", "authorizationManager", arguments).await?;
        Ok(reply.all("returnval").flat_map(|it| it.all("privileges")).map(|it| it.text.clone()).collect())
    }

    /// Asking by session needs no user name, which a certificate or a ticket does not give.
    async fn session_key(&self) -> Result<String> {
        let manager = self.service.manager("sessionManager")?;
        let query = Query::of(manager.kind(), &["currentSession"]).objects([&manager]).strict();
        let managers = self.retrieve(query).await?;
        let key = managers.first().and_then(|manager| manager.get("currentSession")?.text_of("key"));
        key.map(str::to_owned).ok_or_else(|| Error::malformed("it does not show the current session"))
    }
}

fn grants(reply: &Element) -> Result<HashSet<(MoRef, &str)>> {
    let mut granted = HashSet::new();
    for answer in reply.all("returnval") {
        let entity = MoRef::read_child(answer, "entity")?;
        let held =
            answer.all("privAvailability").filter(|it| it.child("isGranted").is_some_and(Element::is_true));
        granted.extend(held.filter_map(|it| Some((entity.clone(), it.text_of("privId")?))));
    }
    Ok(granted)
}
