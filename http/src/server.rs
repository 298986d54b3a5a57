//! The listening socket, and the bounds that keep slow, huge or endless requests from costing the VM anything.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;
use std::{io, net, thread};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::{runtime, task, time};

use crate::{Settings, routes};

const MAX_CONNECTIONS: usize = 32;
const MAX_REQUEST_BYTES: usize = 16 << 10;
/// A connection carries one request, and ends after this long whether or not it has been answered. A full dump of a
/// million threads is most of a gigabyte.
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(300);
const MAX_REQUEST_TIME: Duration = Duration::from_secs(10);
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

    /// Answers requests until the process ends.
    pub fn spawn(self, settings: Settings) -> io::Result<()> {
        let runtime = runtime::Builder::new_current_thread().enable_all().thread_name("weft-dump").build()?;
        let listener = runtime.block_on(async { TcpListener::from_std(self.listener) })?;
        let router = routes::router(self.address, settings);
        thread::Builder::new().name("weft-http".into()).spawn(move || runtime.block_on(accept(listener, router)))?;
        Ok(())
    }
}

async fn accept(listener: TcpListener, router: Router) {
    let mut http = http1::Builder::new();
    http.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST_BYTES);
    http.timer(TokioTimer::new()).header_read_timeout(MAX_REQUEST_TIME);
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
