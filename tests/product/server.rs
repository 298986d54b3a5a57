//! Servers under load, and their endpoints.

use std::fs;
use std::io::{Seek, Write};
use std::thread;
use std::time::Duration;

use libtest_mimic::Trial;

use crate::support::{Program, command, in_project, is_on_path, needing, run, trials, weft};
use crate::watched::{Watched, get, sample};

pub fn trials() -> Vec<Trial> {
    let installed = is_on_path("wrk") && is_on_path("promtool");
    let loaded = trials![a_thousand_connections_share_a_few_os_threads].into_iter();
    let loaded = loaded.map(|trial| needing(trial, "wrk prometheus", installed));
    loaded.chain(trials![the_demo_answers_its_own_requests]).collect()
}

fn a_thousand_connections_share_a_few_os_threads() {
    let watched = Watched::start("benches/Server.java", &["--carriers=4"], &["fanout", "300"]);
    let server = &watched.process;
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
    let maps = fs::read_to_string(format!("/proc/{}/maps", server.id())).unwrap();
    assert!(maps.contains("/libnio.so") && !maps.contains("/libjvm.so"), "{maps}");

    watched.get("/healthz");
    let scrape = watched.get("/metrics");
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
