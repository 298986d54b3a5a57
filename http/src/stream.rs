//! Answers that take long. Each is made on a worker's OS thread, no faster than its client reads, so that it neither
//! holds up a scrape nor piles up in memory.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};
use tokio::{task, time};

/// More than one, so that a slow client does not lock the others out.
const WORKERS: usize = 2;
const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;
/// A client that takes nothing for this long loses its worker.
const MAX_STALL: Duration = Duration::from_secs(5);

pub type Output = BufWriter<Pipe>;

pub struct Pipe {
    /// `None` says that the answer is whole.
    chunks: mpsc::Sender<Option<Bytes>>,
    runtime: Handle,
}

impl Pipe {
    fn send(&self, chunk: Option<Bytes>) -> io::Result<()> {
        let sent = self.runtime.block_on(async { time::timeout(MAX_STALL, self.chunks.send(chunk)).await })?;
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.send(Some(Bytes::copy_from_slice(chunk))).map(|()| chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
pub struct Workers(Arc<Semaphore>);

impl Workers {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(WORKERS)))
    }

    /// Waits for a worker, and answers with what `produce` writes. If that fails, the client sees the answer break off.
    pub async fn stream(
        self,
        content_type: &'static str,
        produce: impl FnOnce(&mut Output) -> io::Result<()> + Send + 'static,
    ) -> Response {
        let permit = self.0.acquire_owned().await.expect("the semaphore is never closed");
        let (chunks, mut received) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, Pipe { chunks, runtime: Handle::current() });
        task::spawn_blocking(move || {
            let _permit = permit;
            let produced = produce(&mut out).and_then(|()| out.flush());
            // Unlike dropping the buffer, this does not try a failed write again.
            let (pipe, _unsent) = out.into_parts();
            produced.and_then(|()| pipe.send(None))
        });
        let body = futures_util::stream::poll_fn(move |cx| {
            received.poll_recv(cx).map(|chunk| chunk.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof)).transpose())
        });
        ([(header::CONTENT_TYPE, content_type)], Body::from_stream(body)).into_response()
    }
}
