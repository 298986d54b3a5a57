//! Pin sites, groups of threads and specializations as JSON.

use serde_json::{Value, json};
use weft_metrics::pin_report::{PinReport, Site};
use weft_metrics::specializations::{self, Method, Rankings, Total};
use weft_metrics::threads::{Awaiting, Blocker, Frame, Group, Identity, Member, ThreadSummary};

fn each<T>(items: &[T], convert: impl Fn(&T) -> Value) -> Value {
    items.iter().map(convert).collect()
}

/// One object with the fields of two.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

fn identity(thread: &Identity) -> Value {
    json!({ "id": thread.id, "name": thread.name, "virtual": thread.is_virtual })
}

fn frames(stack: &[Frame]) -> Value {
    let holders: Vec<_> = (0..stack.len()).filter(|&depth| stack[depth].holds_monitor).collect();
    json!({ "stack": each(stack, |frame| (*frame.text).into()), "monitorDepths": holders })
}

fn site(site: &Site) -> Value {
    let monitor_frame = site.monitor_frame.as_ref().map(|frame| &*frame.text);
    let own = json!({ "reason": site.reason.label(), "truncated": site.is_truncated, "monitorFrame": monitor_frame });
    merged(own, frames(&site.stack))
}

pub fn pins(report: &PinReport) -> Value {
    let sites = each(&report.sites, |pins| {
        let in_force =
            each(&pins.in_force, |(who, age)| merged(identity(who), json!({ "seconds": age.as_secs_f64() })));
        let own = json!({
            "count": pins.count,
            "seconds": pins.time.as_secs_f64(),
            "longestSeconds": pins.longest.as_secs_f64(),
            "inForce": in_force,
        });
        merged(own, site(&pins.site))
    });
    let avoided =
        each(&report.avoided, |it| merged(json!({ "count": it.count, "estimated": it.is_estimate }), site(&it.site)));
    let forgotten = json!({ "count": report.forgotten_count, "seconds": report.forgotten_time.as_secs_f64() });
    json!({ "sites": sites, "sitesForgotten": forgotten, "wouldHavePinned": avoided })
}

fn blocker(blocker: &Blocker) -> Value {
    let kind = match blocker.awaiting {
        Awaiting::Entry => "monitor",
        Awaiting::Notification => "wait",
        Awaiting::Unpark => "park",
        Awaiting::Initialization => "class_init",
    };
    json!({ "kind": kind, "object": blocker.object, "owner": blocker.owner.as_ref().map(identity) })
}

fn member(member: &Member) -> Value {
    merged(identity(&member.identity), json!({ "waitsFor": member.blocker.as_ref().map(blocker) }))
}

fn group(Group { activity, stack, count, members }: &Group) -> Value {
    let own = json!({
        "count": count,
        "state": activity.state.label(),
        "activity": activity.describe(),
        "pinned": activity.is_pinned(),
        "threads": each(members, member),
    });
    merged(own, stack.as_deref().map_or(json!({ "stack": null }), frames))
}

pub fn summary(summary: &ThreadSummary) -> Value {
    json!({
        "deadlocks": each(&summary.deadlocks, |cycle| each(cycle, group)),
        "groups": each(&summary.groups, group),
        "ungrouped": summary.ungrouped,
        "incomplete": summary.is_cut_short,
    })
}

fn totals(totals: &[Total]) -> Value {
    each(totals, |total| json!({ "state": total.state.label(), "sites": total.sites, "executions": total.executions }))
}

fn profiled_site(site: &specializations::Site) -> Value {
    let own = json!({
        "bci": site.bci,
        "line": site.line,
        "instruction": site.instruction,
        "compiled": site.treatment,
        "deoptimizations": each(&site.deoptimizations, |(reason, count)| json!({ "reason": reason, "count": count })),
    });
    let types = site.types.as_ref().map(|types| {
        let classes = each(&types.classes, |(class, count)| json!({ "class": class, "count": count }));
        json!({ "state": types.state().label(), "types": classes, "others": types.others, "nulls": types.nulls })
    });
    merged(own, types.into())
}

fn method(method: &&Method) -> Value {
    json!({
        "class": method.class,
        "method": method.name,
        "descriptor": method.descriptor,
        "compiled": method.is_compiled,
        "totals": totals(&method.totals()),
        "mixedExecutions": method.mixed_executions(),
        "deoptimizations": method.deoptimizations(),
        "sites": each(&method.sites, profiled_site),
    })
}

pub fn rankings(rankings: &Rankings) -> Value {
    json!({
        "totals": totals(&rankings.totals),
        "byTypes": each(&rankings.by_types, method),
        "byDeoptimizations": each(&rankings.by_deoptimizations, method),
    })
}
