//! What each path answers, and to whom.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use weft_metrics::Snapshot;

use crate::exposition;

type Source = Arc<dyn Fn() -> Snapshot + Send + Sync>;

pub fn router(bound_to: SocketAddr, snapshot: impl Fn() -> Snapshot + Send + Sync + 'static) -> Router {
    let router = Router::new()
        .route("/", get("/metrics  Prometheus text\n/healthz  200 while the scheduler makes progress\n"))
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .with_state(Arc::new(snapshot) as Source);
    if is_loopback(bound_to.ip()) { router.layer(middleware::from_fn(refuse_foreign_hosts)) } else { router }
}

async fn metrics(State(snapshot): State<Source>) -> Response {
    match exposition::text(&snapshot()) {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")).into_response(),
    }
}

async fn health(State(snapshot): State<Source>) -> (StatusCode, String) {
    let snapshot = snapshot();
    if snapshot.is_healthy() {
        return (StatusCode::OK, "ok\n".into());
    }
    (StatusCode::SERVICE_UNAVAILABLE, format!("no runnable thread has been mounted for {:.1?}\n", snapshot.stalled_for))
}

/// A web page can reach loopback by pointing its own name there, but its requests still carry that name.
async fn refuse_foreign_hosts(request: Request, next: Next) -> Response {
    if request.headers().get_all(header::HOST).iter().all(|host| names_loopback(host.as_bytes())) {
        return next.run(request).await;
    }
    (StatusCode::FORBIDDEN, "weft listens on loopback, and the Host header names another host\n").into_response()
}

fn names_loopback(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host();
        name.eq_ignore_ascii_case("localhost") || name.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
    })
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_names_are_local() {
        for host in ["localhost", "LocalHost:80", "127.0.0.1:9464", "127.1.2.3", "[::1]:9464", "[::ffff:127.0.0.1]"] {
            assert!(names_loopback(host.as_bytes()), "{host}");
        }
        for host in ["", "localhost.example", "127.0.0.1.example", "localhost@a.example", "192.0.2.1", "é"] {
            assert!(!names_loopback(host.as_bytes()), "{host}");
        }
    }
}
