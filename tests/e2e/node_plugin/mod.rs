//! The node plugin. The tests on loop devices are ignored by default, and `make test` runs them for root.

mod bed;
mod crashes;
mod data;
mod faults;
mod formatting;
mod inherited_mounts;
mod mounts;
mod registration;
mod sanity;
mod shares;
