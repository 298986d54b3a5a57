//! The server over made-up probes: who may ask, and what bad clients cost.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use weft_http::{Server, Settings};
use weft_metrics::threads::{Container, DumpItem, DumpedThread, Identity, Member, State};
use weft_metrics::{Probes, Snapshot};

const QUIET: Probes = Probes {
    snapshot: Snapshot::default,
    pins: Default::default,
    specializations: Default::default,
    threads: Default::default,
    dump: |_| Ok(()),
};
const WITH_STACKS: [&str; 7] = [
    "/",
    "/pins",
    "/specializations",
    "/specializations?format=json",
    "/threads",
    "/threads?format=json",
    "/threads?format=groups",
];

/// Gives the address at which loopback reaches it.
fn serve_at(address: &str, token: Option<&str>, probes: Probes) -> SocketAddr {
    let server = Server::bind(address).unwrap();
    let port = server.address().port();
    server.spawn(Settings { probes, token: token.map(Into::into), java_version: "25".into() }).unwrap();
    (Ipv4Addr::LOCALHOST, port).into()
}

fn serve(probes: Probes) -> SocketAddr {
    serve_at("127.0.0.1:0", None, probes)
}

/// Everything that the server sends before it closes or resets the connection.
fn exchange(address: SocketAddr, request: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let mut response = String::new();
    let _reset = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut response));
    response
}

fn status(address: SocketAddr, path: &str, headers: &str) -> String {
    exchange(address, &format!("GET {path} HTTP/1.1\r\n{headers}\r\n\r\n"))[9..12].to_owned()
}

fn nameless_thread() -> DumpItem {
    let member = Member { identity: Identity::default(), blocker: None };
    DumpItem::Thread(DumpedThread { member, state: State::Runnable, stack: None, monitors: Vec::new() })
}

#[test]
fn serves_a_scrape() {
    let address = serve(Probes { snapshot: || Snapshot { compiled_methods: 7, ..Snapshot::default() }, ..QUIET });
    let response = exchange(address, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
    assert!(response.contains("content-type: text/plain; version=0.0.4"), "{response}");
    assert!(response.contains("x-content-type-options: nosniff"), "{response}");
    assert!(response.contains("\nweft_compiled_methods 7\n"), "{response}");
}

#[test]
fn health_follows_the_scheduler() {
    assert_eq!(status(serve(QUIET), "/healthz", "Host: localhost"), "200");
    let snapshot = || Snapshot { stalled_for: Duration::from_secs(60), ..Snapshot::default() };
    assert_eq!(status(serve(Probes { snapshot, ..QUIET }), "/healthz", "Host: localhost"), "503");
}

#[test]
fn loopback_needs_no_token_and_refuses_foreign_hosts() {
    let address = serve_at("127.0.0.1:0", Some("secret"), QUIET);
    for path in WITH_STACKS.into_iter().chain(["/metrics", "/healthz"]) {
        assert_eq!(status(address, path, "Host: localhost:1"), "200", "{path}");
        assert_eq!(status(address, path, "Host: rebound.example\r\nAuthorization: Bearer secret"), "403", "{path}");
    }
}

#[test]
fn elsewhere_stacks_need_the_token() {
    let address = serve_at("0.0.0.0:0", Some("secret"), QUIET);
    for path in ["/metrics", "/healthz"] {
        assert_eq!(status(address, path, "Host: service.example"), "200");
    }
    for path in WITH_STACKS {
        assert_eq!(status(address, path, "Host: localhost"), "401", "{path}");
        let with =
            |credentials| status(address, path, &format!("Host: service.example\r\nAuthorization: {credentials}"));
        for wrong in ["Bearer", "Bearer secre", "Bearer secrets", "Bearer SECRET", "Basic secret", "secret"] {
            assert_eq!(with(wrong), "401", "{path} {wrong}");
        }
        assert_eq!([with("Bearer secret"), with("bearer secret")], ["200"; 2], "{path}");
    }
}

#[test]
fn elsewhere_with_no_token_set_nobody_sees_stacks() {
    for token in [None, Some("")] {
        let address = serve_at("0.0.0.0:0", token, QUIET);
        for path in WITH_STACKS {
            assert_eq!(status(address, path, "Host: localhost\r\nAuthorization: Bearer "), "403", "{path}");
        }
    }
}

#[test]
fn refuses_writes_unknown_paths_and_unknown_formats() {
    let address = serve(QUIET);
    assert!(exchange(address, "POST /threads HTTP/1.1\r\nHost: localhost\r\n\r\n").starts_with("HTTP/1.1 405"));
    assert_eq!(status(address, "/absent", "Host: localhost"), "404");
    assert_eq!(status(address, "/threads?format=xml", "Host: localhost"), "400");
}

#[test]
fn a_dump_says_what_it_lacks() {
    let address = serve(Probes {
        dump: |sink| {
            let container = || DumpItem::Container(Container::default());
            [container(), container(), nameless_thread(), DumpItem::CutShort].into_iter().try_for_each(sink)
        },
        ..QUIET
    });
    let response = exchange(address, "GET /threads?format=json HTTP/1.0\r\n\r\n");
    let dump = &serde_json::from_str::<Value>(response.split_once("\r\n\r\n").unwrap().1).unwrap()["threadDump"];
    let containers = &dump["threadContainers"];
    assert_eq!([&containers[0]["threadCount"], &containers[1]["threadCount"]], ["0", "1"]);
    assert_eq!([&containers[1]["threads"][0]["stackMissing"], &dump["incomplete"]], [&json!(true); 2]);
}

#[test]
fn clients_that_do_not_read_hold_up_no_scrape_and_lose_their_workers() {
    static GIVEN_UP: AtomicUsize = AtomicUsize::new(0);
    let address = serve(Probes {
        dump: |sink| {
            let failure: io::Result<()> = std::iter::repeat_with(nameless_thread).try_for_each(sink);
            GIVEN_UP.fetch_add(1, SeqCst);
            failure
        },
        ..QUIET
    });
    let ask = |_| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream
            .write_all(b"GET /threads?format=json HTTP/1.0\r\n\r\n")
            .and_then(|()| stream.read_exact(&mut [0]))
            .unwrap();
        stream
    };
    let _stalled = [(); 2].map(ask);
    for path in ["/metrics", "/pins", "/threads"] {
        assert_eq!(status(address, path, "Host: localhost"), "200");
    }
    while GIVEN_UP.load(SeqCst) < 2 {
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_huge_request_is_cut_off() {
    let address = serve(QUIET);
    let padding = "x".repeat(64 << 10);
    let response = exchange(address, &format!("GET /healthz HTTP/1.1\r\nHost: localhost\r\nA: {padding}\r\n\r\n"));
    assert!(response.is_empty() || response.starts_with("HTTP/1.1 431"), "{response}");
    assert_eq!(status(address, "/healthz", "Host: localhost"), "200");
}

#[test]
fn idle_connections_give_way() {
    let address = serve(QUIET);
    let mut idle: Vec<_> = (0..64).map(|_| TcpStream::connect(address).unwrap()).collect();
    assert_eq!(status(address, "/healthz", "Host: localhost"), "200");
    idle[0].set_nonblocking(true).unwrap();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_bad_or_used_address_is_explained() {
    assert!(Server::bind("9464").unwrap_err().to_string().contains("expected HOST:PORT"));
    let used = serve(QUIET).to_string();
    assert!(Server::bind(&used).unwrap_err().to_string().contains("choose another port"));
}
