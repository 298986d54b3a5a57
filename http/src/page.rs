//! The live page: one document, with no outside assets.

use std::hash::{BuildHasher, RandomState};

use axum::http::header;
use axum::response::{Html, IntoResponse, Response};

const BODY: &str = include_str!("../page/body.html");
const STYLE: &str = include_str!("../page/style.css");
const SCRIPT: &str =
    concat!(include_str!("../page/series.js"), include_str!("../page/charts.js"), include_str!("../page/main.js"));

/// The script puts what a program chose into text nodes alone. The policy is a second guard.
pub fn page() -> Response {
    let nonce = format!("{:016x}", RandomState::new().hash_one(()));
    let policy = format!(
        "default-src 'none'; connect-src 'self'; img-src data:; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    let document = format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><title>weft</title><link rel="icon" href="data:,">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style nonce="{nonce}">{STYLE}</style>{BODY}<script type="module" nonce="{nonce}">{SCRIPT}</script></html>"#
    );
    ([(header::CONTENT_SECURITY_POLICY, policy)], Html(document)).into_response()
}
