//! The cases of Threads.java on Tokio's stackless tasks: `cargo run --release CASE`.

use std::{
    pin::Pin,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, mpsc};

async fn run_all<F: Future<Output = u64> + Send + 'static>(count: usize, body: impl FnMut(usize) -> F) -> u64 {
    let tasks: Vec<_> = (0..count).map(body).map(tokio::spawn).collect();
    let mut total = 0;
    for task in tasks {
        total += task.await.unwrap();
    }
    total
}

fn tree(first: u64, leaves: u64) -> Pin<Box<dyn Future<Output = u64> + Send>> {
    Box::pin(async move {
        if leaves == 1 { first } else { run_all(10, |i| tree(first + i as u64 * leaves / 10, leaves / 10)).await }
    })
}

async fn handoff() -> u64 {
    let turns = Arc::new([Notify::new(), Notify::new()]);
    turns[0].notify_one();
    run_all(2, |me| {
        let turns = turns.clone();
        async move {
            for _ in 0..250_000 {
                turns[me].notified().await;
                turns[1 - me].notify_one();
            }
            250_000
        }
    })
    .await
}

async fn pipeline() -> u64 {
    let mut upstream = None::<mpsc::Receiver<u64>>;
    run_all(65, |stage| {
        let (output, next) = mpsc::channel(4);
        let mut input = upstream.replace(next);
        async move {
            for mut value in 0..20_000 {
                if let Some(input) = &mut input {
                    value = input.recv().await.unwrap() + 1;
                }
                if stage < 64 {
                    output.send(value).await.unwrap();
                }
            }
            if stage < 64 { 20_000 } else { 0 }
        }
    })
    .await
}

async fn echo() -> u64 {
    let server = Arc::new(TcpListener::bind("127.0.0.1:0").await.unwrap());
    run_all(400, |end| {
        let (server, client) = (server.clone(), end % 2 == 1);
        async move {
            let mut socket = if client {
                TcpStream::connect(server.local_addr().unwrap()).await.unwrap()
            } else {
                server.accept().await.unwrap().0
            };
            socket.set_nodelay(true).unwrap();
            let mut message = [0; 64];
            for _ in 0..400 {
                if client {
                    socket.write_all(&message).await.unwrap();
                }
                socket.read_exact(&mut message).await.unwrap();
                if !client {
                    socket.write_all(&message).await.unwrap();
                }
            }
            if client { 400 } else { 0 }
        }
    })
    .await
}

/// Runs one round and returns how many operations it made.
async fn round(case: String) -> u64 {
    match case.as_str() {
        "spawn" => {
            let mut runs = 0;
            for _ in 0..300 {
                runs += run_all(1000, |_| async { 1 }).await;
            }
            runs
        }
        "skynet" => {
            assert_eq!(tree(0, 1_000_000).await, 499_999_500_000);
            1_000_000
        }
        "yield" => {
            run_all(100, |_| async {
                for _ in 0..20_000 {
                    tokio::task::yield_now().await;
                }
                20_000
            })
            .await
        }
        "sleep" => {
            run_all(100_000, |_| async {
                for _ in 0..10 {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
                10
            })
            .await
        }
        "handoff" => handoff().await,
        "pipeline" => pipeline().await,
        "echo" => echo().await,
        other => panic!("no such case: {other}"),
    }
}

fn main() {
    let case = std::env::args().nth(1).expect("a case's name");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut values: Vec<f64> = (0..6)
        .map(|_| {
            let start = Instant::now();
            let operations = runtime.block_on(runtime.spawn(round(case.clone()))).unwrap();
            start.elapsed().as_nanos() as f64 / operations as f64
        })
        .skip(1)
        .collect();
    values.sort_by(f64::total_cmp);
    println!("{case} {:.1}", values[2]);
}
