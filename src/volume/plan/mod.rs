//! One file for each operation. Each takes facts, and gives a plan or a [`Refusal`](super::refusal::Refusal).
//!
//! `locate`, `holders`, `guard`, `moves` and `reconfigure` hold the decisions that several operations share. A plan's `describe`
//! is what `--dry-run` prints. [`cns`] has the plans for the volumes that go by an id.

pub mod attach;
pub mod carrier;
pub mod clone;
pub mod cns;
pub mod create;
pub mod delete;
pub mod detach;
pub mod entities;
pub mod grow;
pub mod guard;
pub mod holders;
pub mod list;
pub mod locate;
pub mod moves;
pub mod prune;
pub mod reconfigure;
pub mod relocate;
