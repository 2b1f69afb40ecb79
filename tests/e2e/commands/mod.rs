//! The commands that an operator types.

mod check;
mod help;
mod nodes;
mod volume;
mod whoami;
