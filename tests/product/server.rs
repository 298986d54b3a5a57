//! Servers under load, and their endpoints.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use libtest_mimic::Trial;

use crate::support::{
    Program, command, endless_command, in_project, is_on_path, needing, run, trials, weft, weft_path,
};

const DEADLINE: Duration = Duration::from_secs(120);

pub fn trials() -> Vec<Trial> {
    let installed = is_on_path("wrk") && is_on_path("promtool");
    let loaded = trials![a_thousand_connections_share_a_few_os_threads].into_iter();
    let loaded = loaded.map(|trial| needing(trial, "wrk prometheus", installed));
    loaded.chain(trials![the_demo_answers_its_own_requests]).collect()
}

/// `Server fanout` with `--metrics`. It is killed when dropped.
struct Server {
    process: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

impl Server {
    fn start() -> Self {
        let mut command = endless_command(weft_path());
        command.args(["--metrics=127.0.0.1:0", "--carriers=4"]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let program = Program::read(in_project("benches/Server.java"));
        let mut process = program.launch(&mut command).args(["fanout", "300"]).spawn().unwrap();
        Self { stdout: lines(process.stdout.take().unwrap()), stderr: lines(process.stderr.take().unwrap()), process }
    }

    fn next_line(&self, stream: &Receiver<String>) -> String {
        stream.recv_timeout(DEADLINE).unwrap_or_else(|_| panic!("the server did not start:\n{}", self.errors()))
    }

    fn errors(&self) -> String {
        self.stderr.try_iter().collect::<Vec<_>>().join("\n")
    }

    fn os_threads(&self) -> usize {
        fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap().count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).expect("the server is this process's child");
    }
}

fn lines(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || BufReader::new(stream).lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    receiver
}

/// The body of an answer that must be 200.
fn get(address: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes()).unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let response = io::read_to_string(stream).unwrap();
    assert_eq!(response.split(' ').nth(1), Some("200"), "{response}");
    response.split_once("\r\n\r\n").unwrap().1.to_owned()
}

fn sample(scrape: &str, series: &str) -> f64 {
    let value = scrape.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {series} in:\n{scrape}")).parse().unwrap()
}

fn a_thousand_connections_share_a_few_os_threads() {
    let server = Server::start();
    let banner = server.next_line(&server.stderr);
    let metrics = banner.strip_prefix("weft: metrics at http://").expect(&banner).trim_end_matches('/');
    let address = format!("127.0.0.1:{}", server.next_line(&server.stdout));
    assert_eq!(get(&address, "/users/7"), "total 80");

    let url = format!("http://{address}/users/7");
    let load =
        thread::spawn(|| run(command("wrk").args(["-t1", "-c1000", "-d5s", "--timeout=60s"]).arg(url)).success());
    let mut most_os_threads = 0;
    while !load.is_finished() {
        most_os_threads = most_os_threads.max(server.os_threads());
        thread::sleep(Duration::from_millis(100));
    }
    let report = load.join().unwrap();
    let is_clean = !["errors", "Non-2xx", " 0 requests in"].iter().any(|sign| report.contains(sign));
    assert!(is_clean, "{report}{}", server.errors());
    assert!(most_os_threads < 40, "{most_os_threads} OS threads");
    let maps = fs::read_to_string(format!("/proc/{}/maps", server.process.id())).unwrap();
    assert!(maps.contains("/libnio.so") && !maps.contains("/libjvm.so"), "{maps}");

    get(metrics, "/healthz");
    let scrape = get(metrics, "/metrics");
    assert!(sample(&scrape, "weft_virtual_threads_started_total") > 1000.0);
    for series in [
        "weft_compiled_methods",
        r#"weft_yields_total{cause="io"}"#,
        r#"weft_yields_total{cause="sleep"}"#,
        r#"weft_yield_latency_seconds_count{cause="sleep"}"#,
    ] {
        assert!(sample(&scrape, series) > 0.0, "{series} is zero");
    }
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(scrape.as_bytes()).and_then(|()| file.rewind()).unwrap();
    run(command("promtool").args(["check", "metrics"]).stdin(file)).success();
    assert_eq!(server.errors(), "");
}

fn the_demo_answers_its_own_requests() {
    let demo = Program::read(in_project("examples/Demo.java"));
    let output = run(demo.launch(&mut weft()).arg("2")).success();
    let answered = output.lines().last().and_then(|line| line.strip_suffix(" requests answered in all"));
    assert!(answered.expect(&output).parse::<u64>().unwrap() > 0, "{output}");
}
