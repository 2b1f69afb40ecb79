//! The trial of each line. Each makes the disks that it needs, so that it can run alone, and leaves them to the sweep.

pub mod cns_disks;
pub mod logins;
pub mod operations;
pub mod path_disks;
pub mod role;
