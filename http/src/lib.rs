//! The metrics and health endpoints, on an OS thread of their own, so that they answer while every carrier is stuck.
//!
//! - `server`: the listening socket, and the bounds on connections.
//! - `routes`: what each path answers, and to whom.
//! - `exposition`: a [`Snapshot`](weft_metrics::Snapshot) as Prometheus text.

mod exposition;
mod routes;
mod server;

pub use server::{BindError, Server};
