//! The `volume` and `snapshot` commands.

mod attachment;
mod change;
mod create;
mod describe;
mod import;
mod list;
mod prune;
mod reference;
mod relocate;
mod session;
pub mod snapshot;
mod values;

use clap::{Args, Subcommand};

use self::reference::VolumeArgument;
use self::session::{Options, Session};
use super::connection::ConnectionFlags;
use super::output::Format;

#[derive(Debug, Args)]
pub struct VolumeFlags {
    #[command(subcommand)]
    action: Action,
    /// How to print
    #[arg(short, long, value_enum, default_value_t, global = true)]
    output: Format,
    /// Print what would be done, or why it would be refused, and change nothing
    #[arg(long, global = true)]
    dry_run: bool,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Show each volume with its claim, pods, Node and datastore, or look for orphans
    List(list::Flags),
    /// Tell all that Kubernetes and vSphere know of one volume, and why it is stuck
    Describe(VolumeArgument),
    /// Create a disk and print its path. The same name gives the same disk
    Create(create::CreateFlags),
    /// Copy a volume and print the copy's handle. The same name gives the same copy
    Clone(create::CloneFlags),
    /// Make a volume larger, and its claim with it
    Grow(change::GrowFlags),
    /// Move one volume, or all on a datastore, to another datastore. Their pods go on running
    Move(relocate::Flags),
    /// Attach a disk to a Node, and print the disk's UUID
    Attach(attachment::AttachFlags),
    /// Detach a disk from a Node, and keep its file
    Detach(attachment::DetachFlags),
    /// Keep a disk from being deleted along with a VM that it is attached to. This cannot be undone
    Protect(VolumeArgument),
    /// Print a PersistentVolume and a claim for a volume that has none
    Import(import::Flags),
    /// Delete a disk for good. One that any VM has is refused
    Delete(change::DeleteFlags),
    /// Delete this cluster's orphans for good, after showing which and asking
    Prune(prune::Flags),
}

pub async fn run(VolumeFlags { action, output, dry_run, connection }: VolumeFlags) -> anyhow::Result<()> {
    let makes_volume = matches!(action, Action::Create(_) | Action::Clone(_));
    let work = async |session: &Session<'_>| match action {
        Action::List(flags) => session.doing("Reading the datastores", list::run(session, flags)).await,
        Action::Describe(volume) => session.doing("Looking", describe::run(session, volume)).await,
        Action::Create(flags) => session.doing("Creating", create::create(session, flags)).await,
        Action::Clone(flags) => session.doing("Copying", create::clone(session, flags)).await,
        Action::Grow(flags) => session.doing("Growing", change::grow(session, flags)).await,
        Action::Move(flags) => relocate::run(session, flags).await,
        Action::Attach(flags) => session.doing("Attaching", attachment::attach(session, flags)).await,
        Action::Detach(flags) => session.doing("Detaching", attachment::detach(session, flags)).await,
        Action::Protect(volume) => session.doing("Protecting", change::protect(session, volume)).await,
        Action::Import(flags) => session.doing("Looking", import::run(session, flags)).await,
        Action::Delete(flags) => session.doing("Deleting", change::delete(session, flags)).await,
        Action::Prune(flags) => prune::run(session, flags).await,
    };
    // On the heap, since the work of all twelve commands shares one future.
    Box::pin(session::run(&connection, Options { output, is_dry_run: dry_run, makes_volume }, work)).await
}
