//! The listening socket, and the bounds that keep slow, huge or endless requests from costing the VM anything.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;
use std::{io, net, thread};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::{runtime, task, time};
use weft_metrics::Snapshot;

use crate::routes;

const MAX_CONNECTIONS: usize = 32;
const MAX_REQUEST_BYTES: usize = 16 << 10;
/// A connection carries one request, and ends after this long whether or not it has been answered.
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(10);
/// `accept` fails while the process is out of descriptors, and would fail again at once.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("cannot serve metrics at {address}: {source}{hint}", hint = hint(source))]
pub struct BindError {
    address: String,
    source: io::Error,
}

fn hint(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::AddrInUse => "; choose another port, or port 0 for any free one",
        io::ErrorKind::InvalidInput => "; expected HOST:PORT, such as 127.0.0.1:9464",
        _ => "",
    }
}

/// A bound address. Binding is a step of its own, so that a bad address is reported before the VM boots.
#[derive(Debug)]
pub struct Server {
    listener: net::TcpListener,
    address: SocketAddr,
}

impl Server {
    pub fn bind(address: &str) -> Result<Self, BindError> {
        let bind = || {
            let listener = net::TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            Ok(Self { address: listener.local_addr()?, listener })
        };
        bind().map_err(|source| BindError { address: address.into(), source })
    }

    /// The address, with the port that the system picked in place of 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers requests until the process ends. `snapshot` must not wait for any carrier.
    pub fn spawn(self, snapshot: impl Fn() -> Snapshot + Send + Sync + 'static) -> io::Result<()> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { TcpListener::from_std(self.listener) })?;
        let router = routes::router(self.address, snapshot);
        thread::Builder::new().name("weft-http".into()).spawn(move || runtime.block_on(accept(listener, router)))?;
        Ok(())
    }
}

async fn accept(listener: TcpListener, router: Router) {
    let mut http = http1::Builder::new();
    http.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST_BYTES);
    let mut connections: VecDeque<JoinHandle<_>> = VecDeque::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        // The oldest gives way, so that idle clients cannot lock a scraper out.
        if connections.len() == MAX_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        connections.push_back(task::spawn(time::timeout(MAX_CONNECTION_AGE, connection)));
        // Lets a request that has already arrived be answered before a burst of connections displaces it.
        task::yield_now().await;
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use super::*;

    fn serve(snapshot: Snapshot) -> SocketAddr {
        let server = Server::bind("127.0.0.1:0").unwrap();
        let address = server.address();
        server.spawn(move || snapshot.clone()).unwrap();
        address
    }

    /// Everything that the server sends before it closes or resets the connection.
    fn exchange(address: SocketAddr, request: &str) -> String {
        let mut stream = TcpStream::connect(address).unwrap();
        let mut response = String::new();
        let _reset = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut response));
        response
    }

    fn status(address: SocketAddr, method_and_path: &str, host: &str) -> String {
        exchange(address, &format!("{method_and_path} HTTP/1.1\r\nHost: {host}\r\n\r\n"))[9..12].to_owned()
    }

    #[test]
    fn serves_a_scrape() {
        let address = serve(Snapshot { compiled_methods: 7, ..Snapshot::default() });
        let response = exchange(address, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
        assert!(response.contains("content-type: text/plain; version=0.0.4"), "{response}");
        assert!(response.contains("\nweft_compiled_methods 7\n"), "{response}");
    }

    #[test]
    fn health_follows_the_scheduler() {
        assert_eq!(status(serve(Snapshot::default()), "GET /healthz", "localhost"), "200");
        let stalled = Snapshot { stalled_for: Duration::from_secs(60), ..Snapshot::default() };
        assert_eq!(status(serve(stalled), "GET /healthz", "localhost"), "503");
    }

    #[test]
    fn refuses_foreign_hosts_writes_and_unknown_paths() {
        let address = serve(Snapshot::default());
        assert_eq!(status(address, "GET /metrics", "rebound.example:9464"), "403");
        assert_eq!(status(address, "POST /metrics", "localhost"), "405");
        assert_eq!(status(address, "GET /absent", "localhost"), "404");
    }

    #[test]
    fn a_huge_request_is_cut_off() {
        let address = serve(Snapshot::default());
        let padding = "x".repeat(4 * MAX_REQUEST_BYTES);
        let response = exchange(address, &format!("GET /healthz HTTP/1.1\r\nHost: localhost\r\nA: {padding}\r\n\r\n"));
        assert!(response.is_empty() || response.starts_with("HTTP/1.1 431"), "{response}");
        assert_eq!(status(address, "GET /healthz", "localhost"), "200");
    }

    #[test]
    fn idle_connections_give_way() {
        let address = serve(Snapshot::default());
        let mut idle: Vec<_> = (0..2 * MAX_CONNECTIONS).map(|_| TcpStream::connect(address).unwrap()).collect();
        assert_eq!(status(address, "GET /healthz", "localhost"), "200");
        idle[0].set_nonblocking(true).unwrap();
        assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    }

    #[test]
    fn a_bad_or_used_address_is_explained() {
        assert!(Server::bind("9464").unwrap_err().to_string().contains("expected HOST:PORT"));
        let used = serve(Snapshot::default()).to_string();
        assert!(Server::bind(&used).unwrap_err().to_string().contains("choose another port"));
    }
}
