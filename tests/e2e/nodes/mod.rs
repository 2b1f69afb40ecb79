//! The Node controllers, and the same operations in the library.

mod addresses;
mod brake;
mod deletion;
mod discovery;
mod dry_run;
mod instances;
mod last_search;
mod request_counts;
mod scene;
mod shutdown_taint;
mod watch;
mod zones;
