//! The commands that an operator types.

mod check;
mod guides;
mod help;
mod installed;
mod nodes;
mod selftest;
mod volume;
mod volume_clean_up;
mod volume_find;
mod volume_move;
mod whoami;
