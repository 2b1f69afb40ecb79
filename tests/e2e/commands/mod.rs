//! The commands that an operator types.

mod check;
mod guides;
mod help;
mod installed;
mod nodes;
mod selftest;
mod volume;
mod whoami;
