//! Storage policies and privileges. There is one policy, which every datastore satisfies, and the account may do anything.

use super::value::{Argument, Ref, Value, data, list};

pub const POLICY: &str = "gold";

/// `None` for any other method.
pub fn call(call: Argument<'_>) -> Option<Value> {
    let id = || data!(PbmProfileId { uniqueId: "policy-1" });
    Some(match call.name() {
        "PbmRetrieveServiceContent" => data!(PbmServiceInstanceContent {
            profileManager: Ref::new("PbmProfileProfileManager", 0),
            placementSolver: Ref::new("PbmPlacementSolver", 0),
        }),
        "PbmQueryProfile" => id(),
        "PbmRetrieveContent" => data!(PbmCapabilityProfile { profileId: id(), name: POLICY }),
        "PbmCheckRequirements" => {
            let verdict = |hub: Argument<'_>| {
                let hub =
                    data!(PbmPlacementHub { hubType: hub.string("hubType"), hubId: hub.string("hubId") });
                data!(PbmPlacementCompatibilityResult { hub: hub })
            };
            list("PbmPlacementCompatibilityResult", call.all("hubsToSearch").map(verdict))
        }
        "HasPrivilegeOnEntities" => {
            let grant = |privilege: Argument<'_>| {
                data!(PrivilegeAvailability { privId: privilege.text(), isGranted: true })
            };
            let grants = list("PrivilegeAvailability", call.all("privId").map(grant));
            let answer = |it: Argument<'_>| {
                data!(EntityPrivilege { entity: it.reference(), privAvailability: grants.clone() })
            };
            list("EntityPrivilege", call.all("entity").map(answer))
        }
        _ => return None,
    })
}
