//! The messages and services of CSI, as generated from `proto/`.

tonic::include_proto!("csi.v1");
