//! Whether the documented role is enough, judged by how the operations have fared.

use crate::selftest::privileges::{is_the_drivers, is_the_selftests};
use crate::selftest::report::{Finding, Outcome};
use crate::selftest::scratch::{Scratch, ScratchVm};
use crate::selftest::verdict::{Unconfirmed, Verdict, expect};

pub async fn suffices(scratch: &Scratch<'_>, node: &ScratchVm, operations: &[&Finding]) -> Verdict {
    let missing =
        Vec::from_iter(operations.iter().filter_map(|it| Some((it.line, it.missing_privilege.as_ref()?))));
    if let Some((line, privilege)) = missing.iter().find(|(_, privilege)| !is_the_drivers(privilege)) {
        return expect(false, format!("{line} needs {privilege}"));
    }
    if let Some((_, privilege)) = missing.first() {
        return Err(Unconfirmed::Lacks((*privilege).clone()));
    }
    if operations.iter().any(|it| it.is_trouble())
        || operations.iter().all(|it| it.outcome != Outcome::Confirmed)
    {
        return Err(Unconfirmed::skipped("not every operation has worked"));
    }
    let site = &scratch.site;
    let places = [
        &scratch.client.service().root_folder,
        &site.first.datastore.datacenter.reference,
        &site.host,
        &node.reference,
    ];
    let datastores = site.stores().map(|store| &store.datastore.reference);
    let mut further = scratch
        .client
        .held_privileges(&Vec::from_iter(places.into_iter().chain(datastores).cloned()))
        .await?;
    further.retain(|privilege| !is_the_drivers(privilege) && !is_the_selftests(privilege));
    match further.first() {
        Some(one) => {
            Err(Unconfirmed::Skipped(format!("the account has more than the documented role, such as {one}")))
        }
        None => Ok(()),
    }
}
