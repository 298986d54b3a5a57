//! The files in `monitoring` against a real Prometheus, and the live page in a real browser.

use std::fs;
use std::net::TcpListener;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::{command, endless_command, in_project, is_on_path, needing, run, trials};
use crate::watched::{Process, Watched, eventually, get, items, request};

pub fn trials() -> Vec<Trial> {
    let needing_all = |trials: Vec<Trial>, tool: &'static str| {
        trials.into_iter().map(move |trial| needing(trial, tool, is_on_path(tool)))
    };
    needing_all(trials![the_alerts_fire_when_they_should, every_query_has_data_from_the_demo], "prometheus")
        .chain(needing_all(trials![the_page_leads_to_the_stacks_of_pins_and_deadlocks], "chromium"))
        .collect()
}

fn the_alerts_fire_when_they_should() {
    run(command("promtool").args(["test", "rules"]).arg(in_project("monitoring/alerts.test.yml"))).success();
}

fn every_query_has_data_from_the_demo() {
    let demo = Watched::start("examples/Demo.java", &["--monitors=pin"], &["300"]);
    let folder = tempfile::tempdir().unwrap();
    let config = fs::read_to_string(in_project("monitoring/prometheus.yml")).unwrap();
    let config = config.replace("127.0.0.1:9464", &demo.address).replace("scrape_interval: 5s", "scrape_interval: 1s");
    fs::write(folder.path().join("prometheus.yml"), config).unwrap();
    fs::copy(in_project("monitoring/alerts.yml"), folder.path().join("alerts.yml")).unwrap();

    // Prometheus does not say which port it got for 0. This one stays taken on 127.0.0.1, so no other test gets it.
    let reservation = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("127.0.0.2:{}", reservation.local_addr().unwrap().port());
    let mut prometheus = endless_command("prometheus");
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address]);
    let prometheus = Process::start(prometheus.current_dir(folder.path()));
    eventually(|| match request(&address, "/-/ready") {
        Ok((200, _)) => Ok(()),
        _ => Err(prometheus.errors()),
    });
    let api = |path: &str| serde_json::from_str::<Value>(&get(&address, path)).unwrap()["data"].take();

    let rules = api("/api/v1/rules");
    let alerts = items(&rules["groups"][0]["rules"]).iter().map(|rule| {
        // With its threshold, an alert's query is empty while all is well.
        rule["query"].as_str().unwrap().rsplit_once(['<', '>']).unwrap().0.to_owned()
    });
    let dashboard: Value = serde_json::from_slice(&fs::read(in_project("monitoring/dashboard.json")).unwrap()).unwrap();
    let panels = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"])).map(|target| {
        target["expr"].as_str().unwrap().replace("$instance", &demo.address).replace("$__rate_interval", "1m")
    });
    let faults = [r#"rate(weft_pins_total{reason="monitor"}[1m]) > 0"#, r#"weft_yields_total{cause="preempt"} > 0"#];
    let queries: Vec<_> = alerts.chain(panels).chain(faults.map(String::from)).collect();
    assert!(queries.len() > 20, "{queries:?}");
    for query in queries {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        eventually(|| {
            let answer = api(&format!("/api/v1/query?query={encoded}"));
            let has_a_number = items(&answer["result"]).iter().any(|series| series["value"][1] != "NaN");
            has_a_number.then_some(()).ok_or_else(|| format!("{query} gives {answer}"))
        });
    }
    assert!(demo.get("/pins").contains(r#""monitorFrame": "Demo$Ledger.record(Demo.java:"#));
}

fn the_page_leads_to_the_stacks_of_pins_and_deadlocks() {
    let subject = Watched::subject(&["--monitors=pin"], &["deadlocks"]);
    subject.scrape_with(&[("weft_deadlocked_threads", 6.0)]);
    let profile = tempfile::tempdir().unwrap();
    let mut browser = command("chromium");
    // The sandbox does not start as root, nor in most containers. The browser can reach loopback alone.
    browser.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--no-proxy-server",
    ]);
    browser.args([
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--virtual-time-budget=3500",
        "--dump-dom",
    ]);
    browser.arg(format!("--user-data-dir={}", profile.path().display())).arg(format!("http://{}/", subject.address));
    let document = run(&mut browser).success();

    let shown = &document[document.find("<header>").expect(&document)..document.find("</main>").unwrap()];
    let section = |id: &str| shown.split("<section").find(|it| it.starts_with(&format!(" id=\"{id}\">"))).expect(shown);
    assert!(shown.contains(">6 threads deadlocked<"), "{shown}");
    assert_eq!(shown.matches("<svg").count(), 4);
    assert!(
        shown.contains("</i>waiting <b>") && shown.contains("</i>carrier 0 <b>") && shown.contains(" d=\"M"),
        "{shown}"
    );
    for id in ["deadlocks", "pins"] {
        assert!(section(id).contains(r#"<li class="holder">at Subject.lockBoth(Subject.java:"#), "{shown}");
        assert!(section(id).contains("&lt;img src=x onerror=alert(1)&gt;&lt;/script&gt;"), "{shown}");
    }
    assert!(section("types").contains("<meter") && section("types").contains("morphic"), "{shown}");
    assert!(!shown.contains("<img"), "{shown}");
}
