//! Tests of the test bed itself, with hand-written SOAP in place of the product.

mod client;
mod cluster;
mod cluster_volumes;
mod controller;
mod inventory;
mod relay;
mod storage;
