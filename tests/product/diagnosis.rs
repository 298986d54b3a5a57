//! What the endpoints tell of programs whose pins, waits and deadlocks are known.

use std::collections::BTreeMap;
use std::fs;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{command, run, trials};
use crate::watched::{Watched, eventually, items, request, sample};

/// `Subject.HOSTILE`, whose lone surrogate cannot be UTF-8.
const HOSTILE: &str = "<img src=x onerror=alert(1)></script>\"\\\n\u{1b}[2J\u{202e}\u{fffd}weft_deadlocked_threads 99";

pub fn trials() -> Vec<Trial> {
    trials![
        pins_yields_and_waits_are_counted_exactly,
        compiled_frames_show_where_a_monitor_would_have_pinned,
        a_hog_shows_in_latency_and_load,
        the_sites_are_bounded_and_lose_no_pin,
        a_storm_of_avoided_pins_is_sampled,
        every_endpoint_answers_while_all_carriers_are_pinned,
        buffers_are_counted,
        deadlocks_are_named,
        deadlocks_of_pinned_and_compiled_threads_are_named,
        a_crowd_is_one_group_and_all_in_the_dump,
        the_dump_agrees_with_the_jdks,
        the_schedulers_bean_sets_how_many_threads_run,
        threads_with_a_custom_scheduler_are_listed,
    ]
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("not a number: {value}"))
}

fn is_in(frame: &Value, method: &str) -> bool {
    frame.as_str().is_some_and(|frame| frame.starts_with(&format!("Subject.{method}(Subject.java:")))
}

/// The one site whose monitor was taken in `method`.
#[track_caller]
fn site_of<'a>(sites: &'a Value, method: &str) -> &'a Value {
    let found: Vec<_> = items(sites).iter().filter(|site| is_in(&site["monitorFrame"], method)).collect();
    assert_eq!(found.len(), 1, "{method} in {sites:#}");
    found[0]
}

fn pins_yields_and_waits_are_counted_exactly() {
    let subject = Watched::subject(&["--monitors=pin", "--time-slice=off"], &["counts"]);
    let scrape = subject.scrape_with(&[
        (r#"weft_yields_total{cause="yield"}"#, 100.0),
        (r#"weft_yields_total{cause="park"}"#, 50.0),
        (r#"weft_pins_total{reason="monitor"}"#, 10.0),
        (r#"weft_pinned_threads{reason="monitor"}"#, 3.0),
        (r#"weft_pin_duration_seconds_count{reason="monitor"}"#, 7.0),
        (r#"weft_virtual_threads{state="waiting"}"#, 50.0),
        (r#"weft_virtual_threads{state="running"}"#, 3.0),
        (r#"weft_virtual_threads{state="runnable"}"#, 0.0),
        (r#"weft_carriers{state="blocked"}"#, 3.0),
        ("weft_virtual_threads_started_total", 61.0),
        ("weft_deadlocked_threads", 0.0),
    ]);
    // A nap's deadline is fixed just before its pin begins, so a pin may be the shorter of the two.
    let at_least = 7.0 * 0.1;
    assert!(sample(&scrape, r#"weft_pin_duration_seconds_sum{reason="monitor"}"#) >= at_least, "{scrape}");

    let pins = subject.json("/pins");
    let (naps, parks) = (site_of(&pins["sites"], "napInMonitor"), site_of(&pins["sites"], "parkInMonitor"));
    assert_eq!((&naps["reason"], &naps["count"], &naps["inForce"]), (&json!("monitor"), &json!(7), &json!([])));
    assert!(number(&naps["seconds"]) >= at_least && items(&naps["stack"]).iter().any(|it| is_in(it, "nap")), "{naps}");
    assert_eq!(parks["count"], 3);
    assert_eq!(items(&parks["inForce"]).iter().map(|pin| &pin["name"]).collect::<Vec<_>>(), [HOSTILE; 3]);
    assert!(items(&pins["sites"]).is_sorted_by(|one, next| number(&one["seconds"]) >= number(&next["seconds"])));

    let groups = &subject.json("/threads?format=groups")["groups"];
    assert_eq!((&groups[0]["pinned"], &groups[0]["count"], &groups[1]["count"]), (&json!(true), &json!(3), &json!(50)));
}

fn compiled_frames_show_where_a_monitor_would_have_pinned() {
    let subject = Watched::subject(&["-Xcomp"], &["counts"]);
    subject.scrape_with(&[
        (r#"weft_pins_total{reason="monitor"}"#, 0.0),
        (r#"weft_virtual_threads{state="waiting"}"#, 53.0),
    ]);
    let sites = &subject.json("/pins")["wouldHavePinned"];
    for (method, count) in [("napInMonitor", 7), ("parkInMonitor", 3)] {
        let site = site_of(sites, method);
        assert_eq!((&site["count"], &site["estimated"]), (&json!(count), &json!(false)));
    }
}

fn a_hog_shows_in_latency_and_load() {
    let subject = Watched::subject(&["--carriers=1", "--max-carriers=1", "--time-slice=off"], &["hog"]);
    let scrape = subject.scrape_with(&[(r#"weft_yield_latency_seconds_count{cause="start"}"#, 2.0)]);
    for series in [
        r#"weft_yield_latency_seconds_sum{cause="start"}"#,
        "weft_run_slice_seconds_sum",
        r#"weft_carrier_busy_seconds_total{carrier="0"}"#,
    ] {
        assert!(sample(&scrape, series) >= 0.1, "{series} in:\n{scrape}");
    }
}

fn the_sites_are_bounded_and_lose_no_pin() {
    let pins = Watched::subject(&["--monitors=pin"], &["sites"]).json("/pins");
    let sites = items(&pins["sites"]);
    assert_eq!(sites.len(), 256);
    assert_eq!(
        sites.iter().map(|site| number(&site["count"])).sum::<f64>() + number(&pins["sitesForgotten"]["count"]),
        1024.0
    );
}

fn a_storm_of_avoided_pins_is_sampled() {
    let subject = Watched::subject(&["--carriers=1", "--max-carriers=1"], &["storm"]);
    subject.scrape_with(&[(r#"weft_pins_avoided_total{reason="monitor"}"#, 200_000.0)]);
    let site = &subject.json("/pins")["wouldHavePinned"][0];
    assert!((197_000.0..=200_000.0).contains(&number(&site["count"])), "{site}");
    assert!(site["truncated"] == true && site["monitorFrame"].as_str().unwrap().contains("lambda$storm"), "{site}");
}

fn every_endpoint_answers_while_all_carriers_are_pinned() {
    let subject = Watched::subject(&["--monitors=pin", "--carriers=2", "--max-carriers=2"], &["wedged"]);
    eventually(|| match request(&subject.address, "/healthz").unwrap() {
        (503, _) => Ok(()),
        (_, body) => Err(body),
    });
    let scrape = subject.scrape_with(&[
        (r#"weft_pinned_threads{reason="monitor"}"#, 2.0),
        (r#"weft_virtual_threads{state="runnable"}"#, 1.0),
    ]);
    assert!(sample(&scrape, "weft_scheduler_stalled_seconds") >= 2.0);
    assert!(sample(&scrape, "weft_carrier_limit_hits_total") > 0.0);
    assert_eq!(items(&site_of(&subject.json("/pins")["sites"], "parkInMonitor")["inForce"]).len(), 2);
    let text = subject.get("/threads");
    for expected in ["2 threads WAITING (parked, pinned):", "1 thread RUNNABLE (waiting for a carrier):", "<- took a"] {
        assert!(text.contains(expected), "no {expected} in:\n{text}");
    }
    assert_eq!(threads_in(&subject.json("/threads?format=json")).filter(|it| it["name"] == "wedge").count(), 2);
    assert!(subject.get("/").contains("<title>weft</title>"));
}

fn threads_in(dump: &Value) -> impl Iterator<Item = &Value> {
    items(&dump["threadDump"]["threadContainers"]).iter().flat_map(|container| items(&container["threads"]))
}

fn buffers_are_counted() {
    Watched::subject(&[], &["buffers"]).scrape_with(&[
        (r#"jvm_buffer_pool_used_buffers{pool="direct"}"#, 2.0),
        (r#"jvm_buffer_pool_used_bytes{pool="direct"}"#, 3000.0),
        (r#"jvm_buffer_pool_used_buffers{pool="mapped"}"#, 1.0),
        (r#"jvm_buffer_pool_capacity_bytes{pool="mapped"}"#, 500.0),
        (r#"jvm_buffer_pool_used_bytes{pool="mapped"}"#, 510.0),
    ]);
}

fn deadlocks_are_named() {
    names_the_deadlocks(&[]);
}

fn deadlocks_of_pinned_and_compiled_threads_are_named() {
    names_the_deadlocks(&["--monitors=pin", "-Xcomp"]);
}

fn names_the_deadlocks(options: &[&str]) {
    let subject = Watched::subject(options, &["deadlocks"]);
    let gauges =
        [("weft_deadlocked_threads", 6.0), ("jvm_threads_deadlocked", 1.0), ("jvm_threads_deadlocked_monitor", 0.0)];
    assert!(!subject.scrape_with(&gauges).contains("onerror"));

    let summary = subject.json("/threads?format=groups");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let edge = |group: &Value| {
        let (thread, blocker) = (&group["threads"][0], &group["threads"][0]["waitsFor"]);
        let class = text(&blocker["object"]).split('@').next().unwrap().to_owned();
        (text(&thread["name"]), [text(&blocker["kind"]), class, text(&blocker["owner"]["name"])])
    };
    let edges: BTreeMap<_, _> = items(&summary["deadlocks"]).iter().flat_map(items).map(edge).collect();
    let expected = [
        ("left first", ["monitor", "Subject$Right", HOSTILE]),
        (HOSTILE, ["monitor", "Subject$Left", "left first"]),
        ("lock first", ["monitor", "java.lang.Object", "monitor first"]),
        ("monitor first", ["park", "java.util.concurrent.locks.ReentrantLock$NonfairSync", "lock first"]),
        ("hen", ["class_init", "Subject$Egg", "egg"]),
        ("egg", ["class_init", "Subject$Hen", "hen"]),
    ];
    assert_eq!(edges, expected.map(|(name, edge)| (name.to_owned(), edge.map(str::to_owned))).into());
    assert_eq!(items(&summary["deadlocks"]).len(), 3);
    assert_eq!(threads_in(&subject.json("/threads?format=json")).filter(|it| it["name"] == HOSTILE).count(), 1);

    let served = subject.get("/threads");
    assert!(served.contains(r#"\"\\\n\u{1b}[2J\u{202e}"#) && !served.contains(['\u{1b}', '\u{202e}']), "{served}");
    let deadlocks = served.split("\n\n").skip(1).take(3).collect::<Vec<_>>().join("\n\n");
    assert_eq!(deadlocks.matches("Deadlock of 2 threads:").count(), 3, "{served}");
    assert!(deadlocks.contains("at Subject.lockBoth(Subject.java:") && !deadlocks.contains("bystander"), "{served}");

    let process = &subject.process;
    run(command("sh").arg("-c").arg(format!("kill -QUIT {}", process.id()))).success();
    assert!(process.next_line(&process.stdout).ends_with("6 deadlocked"));
    for expected in [""].into_iter().chain(deadlocks.lines()) {
        assert_eq!(process.next_line(&process.stdout), expected);
    }
}

/// It takes many pauses, and many chunks of an answer.
fn a_crowd_is_one_group_and_all_in_the_dump() {
    let subject = Watched::subject(&[], &["crowd", "20000"]);
    let crowd = &subject.json("/threads?format=groups")["groups"][0];
    assert_eq!((&crowd["count"], items(&crowd["threads"]).len()), (&json!(20_000), 10));
    let dump = subject.json("/threads?format=json");
    assert_eq!(
        threads_in(&dump).filter(|it| it["name"] == "one of many" && it["stack"] == crowd["stack"]).count(),
        20_000
    );
}

fn the_dump_agrees_with_the_jdks() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("dump.json");
    let subject = Watched::subject(&[], &["containers", file.to_str().unwrap()]);
    let known_threads = |dump: Value| {
        let mut known = BTreeMap::new();
        for container in items(&dump["threadDump"]["threadContainers"]) {
            assert_eq!(container["threadCount"], items(&container["threads"]).len().to_string());
            for mut thread in items(&container["threads"]).iter().cloned() {
                thread["time"] = json!(thread["time"].as_str().unwrap()[..4].parse::<u16>().is_ok());
                let place = ["container", "parent", "owner"].map(|field| container[field].clone());
                known.insert(thread["name"].as_str().unwrap().to_owned(), (place, thread));
            }
        }
        known.retain(|name, _| name.starts_with("known-"));
        known
    };
    let jdks = known_threads(serde_json::from_str(&fs::read_to_string(&file).unwrap()).unwrap());
    assert_eq!(known_threads(subject.json("/threads?format=json")), jdks);
    assert_eq!(jdks.len(), 4);
    assert_eq!(jdks["known-0"].1["monitorsOwned"][0]["locks"][0], jdks["known-1"].1["blockedOn"]);
    assert!(jdks["known-pooled"].1["waitingOn"].as_str().unwrap().starts_with("Subject$Right@"));
}

fn threads_with_a_custom_scheduler_are_listed() {
    let subject = Watched::subject(&["--add-opens=java.base/java.lang=ALL-UNNAMED"], &["guests"]);
    subject.scrape_with(&[("weft_deadlocked_threads", 2.0), ("jvm_threads_deadlocked", 0.0)]);
    let dump = subject.json("/threads?format=json");
    for (name, state, method) in [
        ("left first", "BLOCKED", "lockBoth"),
        ("sleeper", "TIMED_WAITING", "sleep"),
        ("reader", "RUNNABLE", "lambda$guests"),
        ("host", "RUNNABLE", "runContinuation"),
    ] {
        let thread = threads_in(&dump).find(|it| it["name"] == name).unwrap();
        let stack = thread["stack"].to_string();
        assert!(thread["state"] == state && stack.contains(method), "{thread}");
        assert_eq!(stack.contains("Subject."), name != "host", "{thread}");
    }
}

fn the_schedulers_bean_sets_how_many_threads_run() {
    let subject = Watched::subject(&["--carriers=2", "--max-carriers=3", "--time-slice=off"], &["parallelism"]);
    subject.scrape_with(&[(r#"weft_carriers{state="idle"}"#, 3.0), ("weft_virtual_threads_started_total", 165.0)]);
}
