//! The property collector, through which objects and tasks are read and watched.

mod collector;
mod query;
mod retrieve;
mod task;
mod view;

pub use collector::{Collector, LONGEST_WAIT, Members};
pub use query::{PAGE_SIZE, Query, ancestors, step, step_then};
pub use retrieve::{Object, missing_property};
pub use task::{TaskResult, TaskUpdate, TaskWatch, lost};
