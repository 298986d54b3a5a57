//! The endpoints and the live page, on an OS thread of their own, so that they answer while every carrier is stuck.
//!
//! - `server`: the listening socket, and the bounds on connections.
//! - `routes`: what each path answers. `access`: to whom.
//! - `exposition`: a [`Snapshot`](weft_metrics::Snapshot) as Prometheus text.
//! - `json`: the reports as JSON. `jdk_dump`: every thread, in the JDK's format.
//! - `stream`: answers that take long, and are sent as they are made.
//! - `page`: the live page, whose parts are in the folder `page`.

mod access;
mod exposition;
mod jdk_dump;
mod json;
mod page;
mod routes;
mod server;
mod stream;

pub use server::{BindError, Server};
use weft_metrics::Probes;

/// The environment variable from which [`Settings::token`] comes.
pub const TOKEN_VARIABLE: &str = "WEFT_METRICS_TOKEN";

pub struct Settings {
    pub probes: Probes,
    /// What a client must show to see stacks, unless the server listens on loopback.
    pub token: Option<Vec<u8>>,
    pub java_version: String,
}
