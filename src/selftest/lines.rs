//! Every line that the self-test reports on. A test holds these and the lists in the docs together.

use futures::future::LocalBoxFuture;

use super::scratch::{Scratch, ScratchVm};
use super::trials::logins::{self, Login};
use super::trials::{cns_disks, operations, path_disks};
use super::verdict::Verdict;
use crate::services::volumes::Form;

pub struct Line {
    pub name: &'static str,
    pub claim: &'static str,
    /// What is unsafe where the claim is false.
    pub feature: &'static str,
    pub trial: Trial,
}

pub enum Trial {
    Storage(for<'a> fn(&'a Scratch<'a>, &'a ScratchVm) -> LocalBoxFuture<'a, Verdict>),
    Login(fn(&Login) -> LocalBoxFuture<'_, Verdict>),
    /// It is judged by the operations, and so brings them along.
    Role,
    /// With the reason.
    Never(&'static str),
}

macro_rules! storage {
    ($trial:path $(, $form:expr)?) => {
        Trial::Storage(|scratch, node| Box::pin($trial(scratch, node $(, $form)?)))
    };
}

/// Those of `docs/guides/selftest.md`.
const OPERATIONS: &[Line] = &[
    Line {
        name: "path-create",
        claim: "A path volume is created with its size.",
        feature: "creating path volumes",
        trial: storage!(operations::create, Form::Path),
    },
    Line {
        name: "path-attach",
        claim: "A path volume is attached with its UUID.",
        feature: "attaching path volumes",
        trial: storage!(operations::attach, Form::Path),
    },
    Line {
        name: "path-grow",
        claim: "A path volume grows, detached and attached.",
        feature: "growing path volumes",
        trial: storage!(operations::grow, Form::Path),
    },
    Line {
        name: "path-snapshot",
        claim: "A snapshot of a detached path volume is taken and deleted.",
        feature: "snapshots of path volumes",
        trial: storage!(operations::snapshot, Form::Path),
    },
    Line {
        name: "path-restore",
        claim: "A snapshot of a path volume is restored.",
        feature: "restoring path volumes",
        trial: storage!(operations::restore, Form::Path),
    },
    Line {
        name: "path-clone",
        claim: "A path volume is cloned while detached.",
        feature: "cloning path volumes",
        trial: storage!(operations::clone, Form::Path),
    },
    Line {
        name: "path-detach",
        claim: "A path volume is detached, and keeps its file.",
        feature: "detaching path volumes",
        trial: storage!(operations::detach, Form::Path),
    },
    Line {
        name: "path-delete",
        claim: "A path volume is deleted.",
        feature: "deleting path volumes",
        trial: storage!(operations::delete, Form::Path),
    },
    Line {
        name: "cns-create",
        claim: "A CNS volume is created with its size.",
        feature: "creating CNS volumes",
        trial: storage!(operations::create, Form::CnsDisk),
    },
    Line {
        name: "cns-attach",
        claim: "A CNS volume is attached with its UUID.",
        feature: "attaching CNS volumes",
        trial: storage!(operations::attach, Form::CnsDisk),
    },
    Line {
        name: "cns-grow",
        claim: "A CNS volume grows, detached and attached.",
        feature: "growing CNS volumes",
        trial: storage!(operations::grow, Form::CnsDisk),
    },
    Line {
        name: "cns-snapshot",
        claim: "A snapshot of an attached CNS volume is taken and deleted.",
        feature: "snapshots of CNS volumes",
        trial: storage!(operations::snapshot, Form::CnsDisk),
    },
    Line {
        name: "cns-restore",
        claim: "A snapshot of a CNS volume is restored.",
        feature: "restoring CNS volumes",
        trial: storage!(operations::restore, Form::CnsDisk),
    },
    Line {
        name: "cns-clone",
        claim: "A CNS volume is cloned, detached and attached.",
        feature: "cloning CNS volumes",
        trial: storage!(operations::clone, Form::CnsDisk),
    },
    Line {
        name: "cns-detach",
        claim: "A CNS volume is detached, and keeps its file.",
        feature: "detaching CNS volumes",
        trial: storage!(operations::detach, Form::CnsDisk),
    },
    Line {
        name: "cns-delete",
        claim: "A CNS volume is deleted.",
        feature: "deleting CNS volumes",
        trial: storage!(operations::delete, Form::CnsDisk),
    },
    Line {
        name: "share-create",
        claim: "A file share is created with an access point.",
        feature: "creating file shares",
        trial: storage!(operations::create_share),
    },
    Line {
        name: "share-delete",
        claim: "A file share is deleted.",
        feature: "deleting file shares",
        trial: storage!(operations::delete_share),
    },
];

/// Those of `docs/reference/volumes.md`.
const PATH_VOLUMES: &[Line] = &[
    Line {
        name: "keep-after-delete",
        claim: "`keepAfterDeleteVm` saves a disk that was attached by its path.",
        feature: "deleting a Node's VM while it has path volumes; drain the Node first",
        trial: storage!(path_disks::keep_after_delete),
    },
    Line {
        name: "register-again",
        claim: "Registering a disk again gives its id.",
        feature: "attaching a path volume with protection, and taking its snapshots",
        trial: storage!(path_disks::register_again),
    },
    Line {
        name: "descriptor-id",
        claim: "A descriptor gives a First Class Disk's id as `ddb.fcd.uuid`.",
        feature: "deleting a path volume, which leaves a stale entry in the catalogue, and using one by its path once it has snapshots",
        trial: storage!(path_disks::descriptor_id),
    },
    Line {
        name: "catalogue-growth",
        claim: "The catalogue follows a First Class Disk that was grown as a file.",
        feature: "snapshots of a path volume that has grown",
        trial: storage!(path_disks::catalogue_growth),
    },
    Line {
        name: "catalogue-move",
        claim: "The catalogue follows a First Class Disk through Storage vMotion.",
        feature: "Storage vMotion and Storage DRS while the controller is down",
        trial: storage!(path_disks::catalogue_move),
    },
    Line {
        name: "move-uuid",
        claim: "A disk keeps its UUID through Storage vMotion.",
        feature: "Storage vMotion and Storage DRS on Nodes with volumes",
        trial: storage!(path_disks::move_uuid),
    },
    Line {
        name: "snapshot-parents",
        claim: "A disk shows its parents under a snapshot of its VM.",
        feature: "snapshots of Nodes' VMs, and backup tools that take them",
        trial: storage!(path_disks::snapshot_parents),
    },
    Line {
        name: "carrier-policy",
        claim: "A policy given to a carrier's disk stays on the file after the carrier is gone.",
        feature: "`storagepolicyname` and the vSAN keys for path volumes",
        trial: storage!(path_disks::carrier_policy),
    },
    Line {
        name: "folder-faults",
        claim: "A missing vSAN folder and an existing one each give the fault that we expect.",
        feature: "path volumes on vSAN and vVols, unless an administrator has made `kubevols`",
        trial: storage!(path_disks::folder_faults),
    },
    Line {
        name: "locked-file",
        claim: "Deleting the disk of a running VM fails with `FileLocked`.",
        feature: "deleting a volume that a VM out of the account's sight may have",
        trial: storage!(path_disks::locked_file),
    },
    Line {
        name: "change-version",
        claim: "An empty reconfigure changes `changeVersion`, and one with the old version then fails.",
        feature: "attach and detach after a broken connection, which may wait for 15 minutes or be undone by a late request",
        trial: storage!(path_disks::change_version),
    },
    Line {
        name: "datastore-vms",
        claim: "`Datastore.vm` lists a VM as soon as it has a disk there.",
        feature: "deleting, growing or cloning a volume that a VM outside the cluster has",
        trial: storage!(path_disks::datastore_vms),
    },
    Line {
        name: "other-sessions-tasks",
        claim: "A new session sees the tasks that another has started, with their kind and account.",
        feature: "restarting the controller while it creates a volume, which may leave a second disk",
        trial: storage!(path_disks::other_sessions_tasks),
    },
    Line {
        name: "free-space",
        claim: "`summary.freeSpace` changes soon after a thick disk is made.",
        feature: "placement by free space, and GetCapacity",
        trial: storage!(path_disks::free_space),
    },
    Line {
        name: "privileges",
        claim: "The operations need no more than the documented privileges.",
        feature: "an account with only the documented role",
        trial: Trial::Role,
    },
];

/// Those of `docs/reference/cns-volumes.md`.
const CNS_VOLUMES: &[Line] = &[
    Line {
        name: "reconfigure-id",
        claim: "A reconfigure fills `vDiskId`.",
        feature: "attaching in the shared reconfigure; pass `--attach-through-cns`",
        trial: storage!(cns_disks::reconfigure_id),
    },
    Line {
        name: "reconfigure-keep",
        claim: "`keepAfterDeleteVm` saves a CNS volume that a reconfigure has added.",
        feature: "deleting a Node's VM while it has CNS volumes; drain the Node first",
        trial: storage!(cns_disks::reconfigure_keep),
    },
    Line {
        name: "reconfigure-detach",
        claim: "CNS detaches a disk that a reconfigure has added.",
        feature: "handing attached volumes back to VMware's driver; pass `--attach-through-cns`",
        trial: storage!(cns_disks::reconfigure_detach),
    },
    Line {
        name: "restore-uuid",
        claim: "A restored disk gets a UUID of its own.",
        feature: "using a restored volume on the same Node as its source",
        trial: storage!(cns_disks::restore_uuid),
    },
    Line {
        name: "clone-uuid",
        claim: "A cloned disk gets a UUID of its own.",
        feature: "using a clone on the same Node as its source",
        trial: storage!(cns_disks::clone_uuid),
    },
    Line {
        name: "independent-snapshot",
        claim: "vSphere refuses a snapshot of a disk that is attached as independent.",
        feature: "a path volume's first snapshot while another replica attaches it",
        trial: storage!(cns_disks::independent_snapshot),
    },
    Line {
        name: "restore-elsewhere",
        claim: "`CnsRelocateVolume`, which vCenter 7.0 may lack, moves a restored disk.",
        feature: "restoring a snapshot, or cloning an attached volume, to another datastore",
        trial: storage!(cns_disks::restore_elsewhere),
    },
    Line {
        name: "share-quota",
        claim: "`CnsExtendVolume` raises a share's quota, as CNS shows it.",
        feature: "growing file shares",
        trial: storage!(operations::grow_share),
    },
    Line {
        name: "share-referrals",
        claim: "A Node's mount follows a referral from one file server to another.",
        feature: "file shares",
        trial: Trial::Never("it takes a guest that mounts the share"),
    },
];

/// Those of `docs/reference/credentials.md`.
const CREDENTIALS: &[Line] = &[
    Line {
        name: "token-login",
        claim: "The token service and `LoginByToken` accept the signed messages.",
        feature: "certificate login, unless this certificate is simply not registered",
        trial: Trial::Login(|login| Box::pin(logins::token_login(login))),
    },
    Line {
        name: "signed-rest-login",
        claim: "The REST login accepts a signed request, at `/api/session` if `/rest` is missing.",
        feature: "zones with a certificate login",
        trial: Trial::Login(|login| Box::pin(logins::signed_rest_login(login))),
    },
    Line {
        name: "cloned-session-tags",
        claim: "A cloned session may read tags.",
        feature: "zones with a session-manager login",
        trial: Trial::Login(|login| Box::pin(logins::cloned_session_tags(login))),
    },
    Line {
        name: "token-faults",
        claim: "The token service has the fault codes that we expect for a refusal, a wrong clock and its own failures.",
        feature: "the lock-out guard with a certificate login",
        trial: Trial::Never("it would take a refused login"),
    },
    Line {
        name: "lock-out",
        claim: "Refused REST and certificate logins count towards the lock-out, and refused tickets do not.",
        feature: "the lock-out guard",
        trial: Trial::Never("it would take refused logins, and could lock the account"),
    },
];

fn all() -> impl Iterator<Item = &'static Line> {
    [OPERATIONS, PATH_VOLUMES, CNS_VOLUMES, CREDENTIALS].into_iter().flatten()
}

pub fn line_names() -> impl Iterator<Item = &'static str> {
    all().map(|line| line.name)
}

/// In the order in which they are tried. No names means all.
pub fn select(names: &[String]) -> Vec<&'static Line> {
    let is_named = |line: &Line| names.is_empty() || names.iter().any(|name| name == line.name);
    let judges_role = all().any(|line| matches!(line.trial, Trial::Role) && is_named(line));
    all().filter(|line| is_named(line) || (judges_role && is_operation(line.name))).collect()
}

pub fn is_operation(name: &str) -> bool {
    OPERATIONS.iter().any(|line| line.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_in_the_docs_are_these_lines() {
        const UNCONFIRMED: &str = "What only a real vCenter can confirm";
        for (page, heading, lines) in [
            (include_str!("../../docs/guides/selftest.md"), "The operations", OPERATIONS),
            (include_str!("../../docs/reference/volumes.md"), UNCONFIRMED, PATH_VOLUMES),
            (include_str!("../../docs/reference/cns-volumes.md"), UNCONFIRMED, CNS_VOLUMES),
            (include_str!("../../docs/reference/credentials.md"), UNCONFIRMED, CREDENTIALS),
        ] {
            let (_, rest) = page.split_once(&format!("\n## {heading}\n")).unwrap();
            let section = rest.split("\n## ").next().unwrap().replace("\n  ", " ");
            let listed = Vec::from_iter(section.lines().filter_map(|line| line.strip_prefix("- ")));
            assert_eq!(listed, Vec::from_iter(lines.iter().map(|it| format!("`{}`: {}", it.name, it.claim))));
        }
    }
}
