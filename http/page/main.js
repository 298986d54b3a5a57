
// The lists of stacks, and the loop that keeps the page fresh.

const REFRESH_MILLIS = 1000;
const PATIENCE_MILLIS = 30_000;
const MAX_ROWS = 50;

const find = (selector) => document.querySelector(selector);
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
/** Invisible characters are spelt out: one of them would turn the rest of the line round. */
const quote = (name) => JSON.stringify(name).replace(/\p{C}/gu, (it) => `\\u{${it.codePointAt(0).toString(16)}}`);
const describeThread = ({ id, name, virtual }) => `#${id} ${quote(name)}${virtual ? " virtual" : ""}`;
const isLibrary = (frame) => /^(java|jdk)\.[\w.]+\//.test(frame);
/** The newest frame of the program's own. */
const headline = (stack) => stack?.find((frame) => !isLibrary(frame)) ?? stack?.[0] ?? "no stack";

let token = null;

async function get(path) {
  const headers = token === null ? {} : { Authorization: `Bearer ${token}` };
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(PATIENCE_MILLIS) });
  if (response.status === 401) find("#login").hidden = false;
  return response;
}

/** Null for want of the token. */
async function getJson(path) {
  const response = await get(path);
  return response.ok ? response.json() : null;
}

function stackList({ stack, monitorDepths, truncated }) {
  if (stack === null) return html("p", { class: "note" }, "The stack is missing: an OS thread did not stop in time.");
  const frame = (text, depth) =>
    html("li", { class: monitorDepths.includes(depth) ? "holder" : isLibrary(text) ? "library" : "" }, `at ${text}`);
  return html("ol", {}, ...stack.map(frame), ...(truncated ? [html("li", {}, "…")] : []));
}

/** A line that opens to some facts and a stack. */
function row(subject, figure, label, facts, isOpen = false) {
  const summary = html("summary", {}, html("b", {}, figure), label, html("code", {}, headline(subject.stack)));
  const list = html("ul", {}, ...facts.map((fact) => html("li", {}, fact)));
  const key = JSON.stringify([subject.reason, subject.stack]);
  return Object.assign(html("details", {}, summary, list, stackList(subject)), { key, open: isOpen });
}

/** Rows stay open or closed as the reader left them, and stand still while the reader selects text in them. */
function showRows(section, rows) {
  const parent = find(`${section} .rows`);
  if (!getSelection().isCollapsed && parent.contains(getSelection().anchorNode)) return;
  const wasOpen = new Map([...parent.children].map((old) => [old.key, old.open]));
  const focused = [...parent.children].find((old) => old.contains(document.activeElement));
  for (const fresh of rows) fresh.open = wasOpen.get(fresh.key) ?? fresh.open;
  parent.replaceChildren(...rows);
  if (focused) rows.find((fresh) => fresh.key === focused.key)?.firstChild.focus({ preventScroll: true });
}

function monitorFact({ reason, monitorFrame }) {
  if (monitorFrame) return [`Monitor taken in ${monitorFrame}.`];
  return reason === "monitor" ? ["It waits to enter a monitor that another thread holds."] : [];
}

function pinRow(site) {
  const live = site.inForce.length > 0 ? html("span", { class: "live" }, `, ${site.inForce.length} now`) : "";
  const facts = [
    [`Longest: ${formatSeconds(site.longestSeconds)}.`, ...monitorFact(site)].join(" "),
    ...site.inForce.slice(0, 5).map((pin) => `${describeThread(pin)} is pinned, for ${formatSeconds(pin.seconds)}.`),
  ];
  const label = html("span", {}, `${site.reason} × ${formatCount(site.count)}`, live);
  return row(site, formatSeconds(site.seconds), label, facts);
}

function avoidedRow(site) {
  const figure = `${site.estimated ? "≈ " : ""}${formatCount(site.count)} ×`;
  return row(site, figure, html("span", {}, site.reason), monitorFact(site));
}

function groupRow(group, figure, isOpen) {
  const member = (thread) => {
    const { object, owner } = thread.waitsFor ?? {};
    const holder = owner ? `, held by ${describeThread(owner)}` : "";
    return describeThread(thread) + (object ? ` waits for ${object}${holder}` : "");
  };
  const others = group.count - group.threads.length;
  const facts = [...group.threads.map(member), ...(others > 0 ? [`and ${plural(others, "other")}`] : [])];
  const label = html("span", {}, group.activity, group.pinned ? html("span", { class: "live" }, ", pinned") : "");
  return row(group, figure, label, facts, isOpen);
}

async function showPins() {
  const pins = await getJson("pins");
  if (pins === null) return;
  showRows("#pins", pins.sites.slice(0, MAX_ROWS).map(pinRow));
  showRows("#avoided", pins.wouldHavePinned.slice(0, MAX_ROWS).map(avoidedRow));
}

/** How many threads the gauge showed as deadlocked at the latest dump. */
let deadlockedAtDump = 0;

/** A dump pauses the VM, so one is taken only on request, and when the number of deadlocked threads changes. */
async function showThreads() {
  const summary = await getJson("threads?format=groups");
  if (summary === null) return false;
  find("#deadlocks").hidden = summary.deadlocks.length === 0;
  const cycleRows = (cycle, index) => cycle.slice(0, MAX_ROWS).map((it) => groupRow(it, `cycle ${index + 1}`, true));
  showRows("#deadlocks", summary.deadlocks.slice(0, MAX_ROWS).flatMap(cycleRows));
  const left = summary.groups.slice(MAX_ROWS).reduce((sum, group) => sum + group.count, summary.ungrouped);
  const notes = [
    ...(left > 0 ? [`${plural(left, "thread")} with other stacks: see the full dump.`] : []),
    ...(summary.incomplete ? ["Threads are missing: the VM was in a pause that did not end in time."] : []),
  ];
  const rows = summary.groups.slice(0, MAX_ROWS).map((group) => groupRow(group, plural(group.count, "thread"), false));
  showRows("#threads", [...rows, ...notes.map((note) => html("p", { class: "note" }, note))]);
  return true;
}

const bar = (value, max) => html("meter", { value, max });

function siteItem({ line, bci, instruction, state, compiled, types = [], others = 0, nulls = 0, deoptimizations }) {
  const rest = [["other classes", others], ["null", nulls]].filter(([, count]) => count > 0);
  const counts = [...types.map((it) => [it.class, it.count]), ...rest];
  const all = counts.reduce((sum, [, count]) => sum + count, 0);
  const lines = [
    ...counts.map(([name, count]) => html("li", {}, bar(count, all), `${formatCount(count)} × ${name}`)),
    ...deoptimizations.map(({ reason, count }) => html("li", {}, `${plural(count, "deoptimisation")}: ${reason}`)),
  ];
  const heading = [instruction, state, compiled].filter(Boolean).join(", ");
  const place = line === null ? `Bytecode ${bci}` : `Line ${line}`;
  return lines.length > 0 ? html("li", {}, `${place}: ${heading}`, html("ul", {}, ...lines)) : "";
}

/** A line for each method, with its `rank` as a bar, that opens to its sites. */
function showRanking(section, methods, rank) {
  const methodRow = (method) => {
    const name = html("code", {}, `${method.class}.${method.method}`);
    const summary = html("summary", {}, html("b", {}, formatCount(method[rank])), bar(method[rank], methods[0][rank]), name);
    const details = html("details", {}, summary, html("ul", {}, ...method.sites.map(siteItem)));
    return Object.assign(details, { key: name.textContent + method.descriptor, open: false });
  };
  showRows(section, methods.map(methodRow));
}

let hasRankings = false;

/** The report reads all the bytecode that has run, so it is made once, and then on request. */
async function showSpecializations() {
  const rankings = await getJson("specializations?format=json");
  if (rankings === null) return;
  hasRankings = true;
  showRanking("#types", rankings.byTypes, "mixedExecutions");
  showRanking("#deoptimizations", rankings.byDeoptimizations, "deoptimizations");
}

function showStatus(text, isBad) {
  Object.assign(find("#status"), { textContent: text, className: isBad ? "bad" : "" });
}

const charts = CHARTS.map((definition) => new Chart(definition, find("#charts")));
let previous = null;

async function refresh() {
  const scrape = parseScrape(await (await get("metrics")).text());
  const time = performance.now() / 1000;
  const step = previous && { before: previous.scrape, after: scrape, time, seconds: time - previous.time };
  if (step) charts.forEach((chart) => chart.add(step));
  previous = { scrape, time };

  const heap = sumBy(scrape, "jvm_memory_used_bytes", "area").get("heap");
  find("#facts").textContent = [
    plural(total(scrape, "weft_virtual_threads"), "virtual thread"),
    `${total(scrape, "weft_pinned_threads")} pinned`,
    plural(total(scrape, "weft_carriers"), "carrier"),
    `${Math.round(heap / 2 ** 20)} MiB of heap in use`,
  ].join(" · ");
  const deadlocked = total(scrape, "weft_deadlocked_threads");
  const isHealthy = (await get("healthz")).ok;
  const signs = [!isHealthy && "stalled", deadlocked > 0 && `${plural(deadlocked, "thread")} deadlocked`];
  const troubles = signs.filter(Boolean);
  showStatus(troubles.join(", ") || "healthy", troubles.length > 0);

  await showPins();
  if (deadlocked !== deadlockedAtDump && (await showThreads())) deadlockedAtDump = deadlocked;
  if (!hasRankings) await showSpecializations();
}

const showFailure = (error) => showStatus(`no answer: ${error.message}`, true);

find("#dump").addEventListener("click", () => showThreads().catch(showFailure));
find("#rank").addEventListener("click", () => showSpecializations().catch(showFailure));
find("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  token = find("#token").value;
  find("#login").hidden = true;
});

for (;;) {
  await refresh().catch(showFailure);
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLIS));
}
