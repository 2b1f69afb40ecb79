//! The Node controllers, and the same operations in the library.

mod addresses;
mod deletion;
mod discovery;
mod dry_run;
mod instances;
mod request_counts;
mod shutdown_taint;
mod zones;
