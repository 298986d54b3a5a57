//! What the specialization report tells of a program whose calls and casts are known.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Program, in_project, run, trials, weft};
use crate::watched::{Watched, eventually, items, request, sample};

const SUBJECT: &str = "tests/subjects/Shapes.java";

pub fn trials() -> Vec<Trial> {
    trials![sites_have_their_types_and_deoptimizations, the_report_is_printed_at_exit]
}

#[track_caller]
fn method_in<'a>(ranking: &'a Value, name: &str) -> &'a Value {
    let found = items(ranking).iter().find(|method| method["class"] == "Shapes" && method["method"] == name);
    found.unwrap_or_else(|| panic!("{name} is not ranked"))
}

fn sites_have_their_types_and_deoptimizations() {
    let mut subject = Watched::start(SUBJECT, &[], &["wait"]);
    assert_eq!(subject.process.next_line(&subject.process.stdout), "ready");
    let whole = "/specializations?format=json&limit=1000000";
    let report = eventually(|| {
        let report = subject.json(whole);
        let is_compiled = method_in(&report["byTypes"], "guessed")["compiled"] == true;
        is_compiled.then_some(report).ok_or_else(|| "the method stays interpreted".into())
    });
    let site = |name: &str| &method_in(&report["byTypes"], name)["sites"][0];
    let types = |rows: &[(&str, u32)]| -> Value {
        rows.iter().map(|(class, count)| json!({ "class": format!("Shapes${class}"), "count": count })).collect()
    };
    let expected = json!({
        "bci": 1, "line": 9, "instruction": "call Shapes$Shape.corners", "compiled": null, "deoptimizations": [],
        "state": "monomorphic", "types": types(&[("Box", 600)]), "others": 0, "nulls": 0,
    });
    assert_eq!(site("one"), &expected);
    assert_eq!(site("two")["types"], types(&[("Line", 400), ("Dot", 200)]));
    let states = ["two", "four", "never"].map(|name| &site(name)["state"]);
    assert_eq!(states, ["polymorphic", "megamorphic", "uninitialised"]);
    assert_eq!([&site("four")["others"], &site("cast")["nulls"]], [150, 100]);
    assert_eq!([&site("cast")["instruction"], &site("guessed")["compiled"]], ["cast to Shapes$Shape", "inlined"]);
    let ranks = items(&report["byTypes"]).iter().map(|method| method["mixedExecutions"].as_u64().unwrap());
    assert!(ranks.rev().is_sorted());

    subject.process.send_byte();
    assert_eq!(subject.process.next_line(&subject.process.stdout), "surprised");
    let report = subject.json(whole);
    let failures = &method_in(&report["byDeoptimizations"], "guessed")["sites"][0]["deoptimizations"];
    assert_eq!(failures, &json!([{ "reason": "new class", "count": 5 }]));
    let all: u64 = items(&report["byDeoptimizations"]).iter().map(|it| it["deoptimizations"].as_u64().unwrap()).sum();
    assert_eq!(sample(&subject.get("/metrics"), "weft_deoptimizations_total"), all as f64);

    assert_eq!(items(&subject.json("/specializations?limit=2&format=json")["byTypes"]).len(), 2);
    assert_eq!(request(&subject.address, "/specializations?limit=all").unwrap().0, 400);
}

fn the_report_is_printed_at_exit() {
    let outcome = run(Program::read(in_project(SUBJECT)).launch(weft().args(["-Xint", "--print-specializations"])));
    let expected = "Shapes.two(LShapes$Shape;)I
    line 10, bytecode 9: call Shapes$Shape.corners, polymorphic
             400 ##############       Shapes$Line
             200 #######              Shapes$Dot
";
    assert!(outcome.stderr.contains(expected), "{}", outcome.stderr);
    assert_eq!((outcome.status, &*outcome.stdout), (Some(3), ""));
}
