//! Disks, snapshots and shares in CNS.

mod attach;
mod copies;
mod create;
mod detach;
mod existing;
mod kills;
mod migrated;
mod scene;
mod several_vcenters;
mod shares;
mod snapshots;
