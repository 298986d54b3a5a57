//! What each path answers.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use weft_metrics::specializations::Report;

use crate::stream::Workers;
use crate::{Settings, access, exposition, jdk_dump, json, page};

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";

pub fn router(bound_to: SocketAddr, settings: Settings) -> Router {
    let settings = Arc::new(settings);
    let open = Router::new().route("/metrics", get(metrics)).route("/healthz", get(health));
    let with_stacks = Router::new()
        .route("/pins", get(pins).with_state((settings.clone(), Workers::new())))
        .route("/threads", get(threads).with_state((settings.clone(), Workers::new())))
        .route("/specializations", get(specializations).with_state((settings.clone(), Workers::new())))
        .route("/", get(async || page::page()));
    let router = if access::is_loopback(bound_to.ip()) {
        open.merge(with_stacks).layer(from_fn(access::refuse_foreign_hosts))
    } else {
        open.merge(with_stacks.route_layer(from_fn_with_state(settings.clone(), access::require_token)))
    };
    router.layer(map_response(keep_as_it_is)).with_state(settings)
}

/// A browser must not take text that a program chose for HTML, nor any cache keep it.
async fn keep_as_it_is(mut response: Response) -> Response {
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

async fn metrics(State(settings): State<Arc<Settings>>) -> Response {
    match exposition::text(&(settings.probes.snapshot)(), &settings.java_version) {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")).into_response(),
    }
}

async fn health(State(settings): State<Arc<Settings>>) -> (StatusCode, String) {
    let snapshot = (settings.probes.snapshot)();
    if snapshot.is_healthy() {
        return (StatusCode::OK, "ok\n".into());
    }
    (StatusCode::SERVICE_UNAVAILABLE, format!("no runnable thread has been mounted for {:.1?}\n", snapshot.stalled_for))
}

async fn pins(State((settings, workers)): State<(Arc<Settings>, Workers)>) -> Response {
    workers.stream(JSON, move |out| writeln!(out, "{:#}", json::pins(&(settings.probes.pins)()))).await
}

async fn threads(State((settings, workers)): State<(Arc<Settings>, Workers)>, uri: Uri) -> Response {
    let summary = settings.probes.threads;
    match parameter(&uri, "format") {
        None | Some("text") => workers.stream(TEXT, move |out| write!(out, "{}", summary())).await,
        Some("groups") => workers.stream(JSON, move |out| writeln!(out, "{:#}", json::summary(&summary()))).await,
        Some("json") => workers.stream(JSON, move |out| jdk_dump::write(out, &settings)).await,
        Some(_) => (StatusCode::BAD_REQUEST, "the format is one of text, groups and json\n").into_response(),
    }
}

async fn specializations(State((settings, workers)): State<(Arc<Settings>, Workers)>, uri: Uri) -> Response {
    let report = settings.probes.specializations;
    let Ok(limit) = parameter(&uri, "limit").map_or(Ok(Report::USUAL_LIMIT), str::parse) else {
        return (StatusCode::BAD_REQUEST, "the limit is a number of methods\n").into_response();
    };
    match parameter(&uri, "format") {
        None | Some("text") => workers.stream(TEXT, move |out| write!(out, "{}", report().ranked(limit))).await,
        Some("json") => {
            workers.stream(JSON, move |out| writeln!(out, "{:#}", json::rankings(&report().ranked(limit)))).await
        }
        Some(_) => (StatusCode::BAD_REQUEST, "the format is text or json\n").into_response(),
    }
}

fn parameter<'a>(uri: &'a Uri, name: &str) -> Option<&'a str> {
    uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
