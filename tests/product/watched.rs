//! A weft process with `--metrics`, and a client for its endpoints.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Program, endless_command, in_project, weft_path};

/// Ends a wait that would never end. It is far above what any needs.
const DEADLINE: Duration = Duration::from_secs(120);

/// A child that is killed when dropped.
pub struct Process {
    child: Child,
    pub stdout: Receiver<String>,
    pub stderr: Receiver<String>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdout: lines(child.stdout.take().unwrap()), stderr: lines(child.stderr.take().unwrap()), child }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    pub fn next_line(&self, stream: &Receiver<String>) -> String {
        stream.recv_timeout(DEADLINE).unwrap_or_else(|_| panic!("a line is missing:\n{}", self.errors()))
    }

    pub fn send_byte(&mut self) {
        self.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }

    pub fn errors(&self) -> String {
        self.stderr.try_iter().collect::<Vec<_>>().join("\n")
    }

    pub fn os_threads(&self) -> usize {
        fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().count()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).expect("it is this process's child");
    }
}

fn lines(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || BufReader::new(stream).lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    receiver
}

pub struct Watched {
    pub process: Process,
    /// Of its endpoints.
    pub address: String,
}

impl Watched {
    pub fn start(source: &str, options: &[&str], arguments: &[&str]) -> Self {
        let mut command = endless_command(weft_path());
        command.arg("--metrics=127.0.0.1:0").args(options);
        let process = Process::start(Program::read(in_project(source)).launch(&mut command).args(arguments));
        let banner = process.next_line(&process.stderr);
        let address = banner.strip_prefix("weft: metrics at http://").expect(&banner).trim_end_matches('/').into();
        Self { process, address }
    }

    /// A case of `Subject.java`, once it is ready.
    pub fn subject(options: &[&str], arguments: &[&str]) -> Self {
        let watched = Self::start("tests/subjects/Subject.java", options, arguments);
        assert_eq!(watched.process.next_line(&watched.process.stdout), "ready");
        watched
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        get(&self.address, path)
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    /// The first scrape in which each of the series has its value. A gauge may take a moment to settle.
    #[track_caller]
    pub fn scrape_with(&self, expected: &[(&str, f64)]) -> String {
        eventually(|| {
            let scrape = self.get("/metrics");
            let wrong = expected.iter().map(|&(series, value)| (series, value, sample(&scrape, series)));
            let wrong: Vec<_> = wrong.filter(|(_, expected, actual)| expected != actual).collect();
            if wrong.is_empty() { Ok(scrape) } else { Err(format!("(series, expected, actual): {wrong:?}")) }
        })
    }
}

#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + DEADLINE;
    loop {
        match attempt() {
            Ok(result) => return result,
            Err(why) => assert!(Instant::now() < deadline, "{why}"),
        }
        thread::sleep(Duration::from_millis(50));
    }
}

/// The status and the body.
pub fn request(address: &str, path: &str) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(DEADLINE))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\nConnection: close\r\n\r\n").as_bytes())?;
    let mut response = BufReader::new(stream);
    let head = response.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = head.collect::<io::Result<Vec<_>>>()?;
    let status = head.first().ok_or(io::ErrorKind::UnexpectedEof)?[9..12].parse().unwrap();
    // Not every server closes the connection.
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    Ok((status, io::read_to_string(response.take(length.unwrap_or(u64::MAX)))?))
}

/// The body of an answer that must be 200.
#[track_caller]
pub fn get(address: &str, path: &str) -> String {
    let (status, body) = request(address, path).unwrap();
    assert_eq!(status, 200, "{body}");
    body
}

#[track_caller]
pub fn sample(scrape: &str, series: &str) -> f64 {
    let value = scrape.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {series} in:\n{scrape}")).parse().unwrap()
}

#[track_caller]
pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("not an array: {array}"))
}
