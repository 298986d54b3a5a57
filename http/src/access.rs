//! Who may ask for what.
//!
//! On loopback, anyone on the machine may ask for anything. Elsewhere, only the numbers are open: stacks and the names
//! of threads need the token.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use constant_time_eq::constant_time_eq;

use crate::{Settings, TOKEN_VARIABLE, page};

pub async fn require_token(State(settings): State<Arc<Settings>>, request: Request, next: Next) -> Response {
    let Some(token) = settings.token.as_deref().filter(|token| !token.is_empty()) else {
        let why = format!("weft does not listen on loopback, so this needs a token, and {TOKEN_VARIABLE} is not set\n");
        return (StatusCode::FORBIDDEN, why).into_response();
    };
    if bearer_token(request.headers()).is_some_and(|offered| constant_time_eq(offered, token)) {
        return next.run(request).await;
    }
    // A browser cannot send the token for a page. So the refusal is the page, which holds no data and asks for it.
    let body = match request.uri().path() {
        "/" => page::page(),
        _ => format!("send the value of {TOKEN_VARIABLE} as `Authorization: Bearer TOKEN`\n").into_response(),
    };
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], body).into_response()
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    const SCHEME: &[u8] = b"Bearer ";
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then_some(token)
}

/// A web page can reach loopback by pointing its own name there, but its requests still carry that name.
pub async fn refuse_foreign_hosts(request: Request, next: Next) -> Response {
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

pub fn is_loopback(address: IpAddr) -> bool {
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
