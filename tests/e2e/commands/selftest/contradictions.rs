//! With the bed told to break one assumption, the self-test contradicts that very line, and still cleans up.

use testbed::*;

use super::scene::*;

/// They run too, to show that a breakage does not contradict just any line.
const BYSTANDERS: &str = "path-create,change-version";

enum Breakage {
    Defect(Defect),
    Rule(Rule),
    CopiesKeepUuid,
    /// The copy also cannot be given another.
    CopiesKeepUuidForGood,
    NoDiskId,
    CnsFails(TaskKind),
}

impl From<Rule> for Breakage {
    fn from(rule: Rule) -> Self {
        Self::Rule(rule)
    }
}

impl From<Defect> for Breakage {
    fn from(defect: Defect) -> Self {
        Self::Defect(defect)
    }
}

impl Breakage {
    async fn apply(self, vcenter: &VCenter) {
        match self {
            Self::Defect(defect) => vcenter.add_defect(defect).await,
            Self::Rule(rule) => _ = vcenter.add_rule(rule),
            Self::CopiesKeepUuid => vcenter.copies_keep_uuid(true).await,
            Self::CopiesKeepUuidForGood => {
                vcenter.copies_keep_uuid(true).await;
                vcenter.add_rule(ignore("SetVirtualDiskUuid"));
            }
            Self::NoDiskId => vcenter.fill_vdisk_id(false).await,
            Self::CnsFails(task) => vcenter.fail_next(task, "CnsFault/InvalidState", FaultPlace::Entry).await,
        }
    }
}

fn ignore(method: &str) -> Rule {
    Rule::on(method).reply(Reply::soap(&format!("<{method}Response/>")))
}

fn refuse(method: &str) -> Rule {
    Rule::on(method).times(1).fault("NotSupported")
}

fn having(text: &'static str) -> Trigger {
    Rule::when(move |request| request.body.contains(text))
}

fn replace(trigger: Trigger, from: &'static str, to: &'static str) -> Rule {
    trigger.rewrite(move |_, reply| reply.body = reply.body.replace(from, to))
}

/// Gives each element of this name the text.
fn pin(trigger: Trigger, name: &'static str, text: &'static str) -> Rule {
    trigger.rewrite(move |_, reply| {
        for value in reply.values(name) {
            reply.body = reply.body.replace(&format!("<{name}>{value}<"), &format!("<{name}>{text}<"));
        }
    })
}

async fn assert_noticed(line: &str, breakage: Breakage, reason: &str) {
    let scene = Scene::start().await;
    breakage.apply(&scene.vcenter).await;
    let ran = scene
        .machine
        .run(&format!("{EVERYTHING} --yes -o json --patience=1s --only={line},{BYSTANDERS}"))
        .await;
    assert_contradicts(&ran, line, reason);
    let outcomes = by_outcome(&ran);
    assert!(outcomes["contradicted"] == [line] && outcomes.contains_key("confirmed"), "{outcomes:?}");
    assert_eq!((&ran.json()["leftBehind"], scene.contents().await), (&serde_json::json!([]), vec![]));
}

macro_rules! contradictions {
    ($($line:ident: $breakage:expr => $reason:literal,)*) => {
        const BROKEN_HERE: &[&str] = &[$(stringify!($line)),*];
        $(
            #[tokio::test]
            async fn $line() {
                assert_noticed(&stringify!($line).replace('_', "-"), $breakage.into(), $reason).await;
            }
        )*
    };
}

contradictions! {
    path_create: refuse("CreateVirtualDisk_Task") => "NotSupported",
    path_attach: having("<operation>add</operation><device xsi:type=\"VirtualDisk\"").fault("NotSupported") => "NotSupported",
    path_grow: having("<operation>edit<").fault("NotSupported") => "NotSupported",
    path_snapshot: Breakage::CnsFails(TaskKind::CnsCreateSnapshot) => "InvalidState",
    path_restore: having("CnsSnapshotVolumeSource").fault("NotSupported") => "NotSupported",
    path_clone: refuse("MoveVirtualDisk_Task") => "NotSupported",
    path_detach: having("<operation>remove<").times(1).fault("NotSupported") => "NotSupported",
    path_delete: Rule::on("DeleteVStorageObject_Task").times(1).fault("SystemError") => "SystemError",
    cns_create: having("<volumeType>BLOCK<").fault("NotSupported") => "NotSupported",
    cns_attach: pin(Rule::on("QueryVirtualDiskUuid"), "returnval", "6000c290000000000000000000000000") => "with its UUID",
    cns_grow: Breakage::CnsFails(TaskKind::CnsExtend) => "InvalidState",
    cns_snapshot: Breakage::CnsFails(TaskKind::CnsDeleteSnapshot) => "InvalidState",
    cns_restore: having("CnsSnapshotVolumeSource").fault("NotSupported") => "NotSupported",
    cns_clone: refuse("CloneVStorageObject_Task") => "NotSupported",
    cns_detach: Rule::when(|it| it.method == "CnsDetachVolume" || it.body.contains("<operation>remove<")).times(2).fault("NotSupported") => "NotSupported",
    cns_delete: Breakage::CnsFails(TaskKind::CnsDelete) => "InvalidState",
    share_create: replace(Rule::always(), "NFSv4.1", "SMB") => "no access point",
    share_delete: Breakage::CnsFails(TaskKind::CnsDelete) => "InvalidState",

    keep_after_delete: Defect::IgnoresKeepAfterDeleteVm => "deleted along with its VM",
    register_again: Rule::on("RegisterDisk").rewrite(|_, reply| if reply.status == 500 { *reply = Reply::fault("AlreadyExists", "") }) => "AlreadyExists",
    descriptor_id: replace(Rule::always(), "ddb.fcd.uuid", "ddb.other") => "does not lead to the id",
    catalogue_growth: pin(Rule::on("RetrieveVStorageObject"), "capacityInMB", "16") => "the new size",
    catalogue_move: Rule::on("RetrieveVStorageObject").rewrite(|_, reply| if reply.body.contains("[indigo]") { *reply = Reply::fault("NotFound", "") }) => "the new file",
    move_uuid: Defect::MovesRenewUuid => "lost its UUID",
    snapshot_parents: replace(having("config.hardware.device"), "parent>", "other>") => "below a delta",
    carrier_policy: ignore("PbmQueryAssociatedProfile") => "does not show the policy",
    folder_faults: replace(Rule::on("CreateDirectory"), "FileAlreadyExists", "CannotCreateFile") => "CannotCreateFile",
    locked_file: Defect::IgnoresLocks => "was deleted",
    change_version: Defect::IgnoresEmptyReconfigure => "stayed the same",
    datastore_vms: replace(having("<pathSet>vm<"), "<name>vm<", "<name>other<") => "does not list the VM",
    other_sessions_tasks: replace(having("recentTask"), "k8s@vsphere.local", "someone") => "does not see the task",
    free_space: pin(Rule::always(), "freeSpace", "99000000000") => "stayed the same",
    privileges: Rule::on("CopyVirtualDisk_Task").reply(Reply::fault("NoPermission", "<privilegeId>Datastore.Move</privilegeId>")) => "path-clone needs Datastore.Move",

    reconfigure_id: Breakage::NoDiskId => "does not show the disk's id",
    reconfigure_keep: Defect::IgnoresKeepAfterDeleteVm => "deleted along with its VM",
    reconfigure_detach: Breakage::CnsFails(TaskKind::CnsDetach) => "InvalidState",
    restore_uuid: Breakage::CopiesKeepUuid => "its original's UUID",
    clone_uuid: Breakage::CopiesKeepUuidForGood => "its original's UUID",
    independent_snapshot: Defect::SnapshotsIndependentDisks => "was taken",
    restore_elsewhere: Rule::on("CnsRelocateVolume").fault("MethodNotFound") => "MethodNotFound",
    share_quota: pin(Rule::on("CnsQueryAllVolume"), "capacityInMb", "1024") => "its new size",
}

/// The lines that `logins.rs` breaks, and those that are never tried.
const NOT_BROKEN_HERE: [&str; 6] = [
    "token-login",
    "signed-rest-login",
    "cloned-session-tags",
    "token-faults",
    "lock-out",
    "share-referrals",
];

/// A unit test holds the lists in the docs to the self-test's own lines.
#[test]
fn every_line_has_its_breakage() {
    let lists = [
        (include_str!("../../../../docs/guides/selftest.md"), "## The operations"),
        (include_str!("../../../../docs/reference/volumes.md"), "## What only a real vCenter can confirm"),
        (
            include_str!("../../../../docs/reference/cns-volumes.md"),
            "## What only a real vCenter can confirm",
        ),
        (
            include_str!("../../../../docs/reference/credentials.md"),
            "## What only a real vCenter can confirm",
        ),
    ];
    let items = lists.into_iter().flat_map(|(page, heading)| page.split_once(heading).unwrap().1.lines());
    let lines = items.filter_map(|item| Some(item.strip_prefix("- `")?.split_once("`: ")?.0));
    let to_break = lines.filter(|line| !NOT_BROKEN_HERE.contains(line)).map(|line| line.replace('-', "_"));
    assert_eq!(Vec::from_iter(to_break), BROKEN_HERE);
}
