//! Tests of the test bed itself, with hand-written SOAP in place of the product.

mod client;
mod cluster;
mod controller;
mod inventory;
mod relay;
