// Scrapes, and what the charts make of two in a row.

/** Prometheus text as a map from each name to its samples. */
function parseScrape(text) {
  const scrape = new Map();
  for (const [, name, pairs = "", value] of text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)) {
    const labels = Object.fromEntries([...pairs.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1)));
    if (!scrape.has(name)) scrape.set(name, []);
    scrape.get(name).push({ labels, value: Number(value) });
  }
  return scrape;
}

const total = (scrape, name) => (scrape.get(name) ?? []).reduce((sum, sample) => sum + sample.value, 0);

/** The samples of `name` that `wanted` accepts, summed by one label, in the order of the scrape. */
function sumBy(scrape, name, label, wanted = () => true) {
  const sums = new Map();
  for (const { labels, value } of scrape.get(name) ?? []) {
    if (wanted(labels)) sums.set(labels[label], (sums.get(labels[label]) ?? 0) + value);
  }
  return sums;
}

function rateBy({ before, after, seconds }, ...selection) {
  const earlier = sumBy(before, ...selection);
  const rate = ([key, value]) => [key, Math.max(0, value - (earlier.get(key) ?? value)) / seconds];
  return new Map([...sumBy(after, ...selection)].map(rate));
}

/** As Prometheus estimates it from cumulative buckets. NaN if they are empty. */
function quantile(buckets, share) {
  const rank = share * buckets.get("+Inf");
  let [floor, below] = [0, 0];
  for (const [bound, count] of rank > 0 ? buckets : []) {
    if (count >= rank) return bound === "+Inf" ? floor : floor + ((bound - floor) * (rank - below)) / (count - below);
    [floor, below] = [Number(bound), count];
  }
  return NaN;
}

function formatSeconds(seconds) {
  const [scale, unit] = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]].find(([it]) => seconds >= it * 0.999) ?? [1e-9, "ns"];
  return seconds === 0 ? "0 s" : `${Number((seconds / scale).toPrecision(3))} ${unit}`;
}

const formatCount = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const formatShare = (share) => `${Math.round(share * 100)}%`;

const CHARTS = [
  {
    title: "Yield latency",
    note: "from runnable to running: 99th percentile by cause",
    format: formatSeconds,
    isLogarithmic: true,
    read(step) {
      const causes = [...sumBy(step.after, "weft_yield_latency_seconds_count", "cause").keys()];
      const buckets = (cause) => rateBy(step, "weft_yield_latency_seconds_bucket", "le", (it) => it.cause === cause);
      return new Map(causes.map((cause) => [cause, quantile(buckets(cause), 0.99)]));
    },
  },
  {
    title: "Pins",
    note: "a second, by reason",
    format: formatCount,
    read: (step) => rateBy(step, "weft_pins_total", "reason"),
  },
  {
    title: "Virtual threads",
    note: "by state",
    format: formatCount,
    read: (step) => sumBy(step.after, "weft_virtual_threads", "state"),
  },
  {
    title: "Carrier load",
    note: "time awake",
    format: formatShare,
    read(step) {
      const shares = [...rateBy(step, "weft_carrier_busy_seconds_total", "carrier")];
      return new Map(shares.map(([carrier, share]) => [`carrier ${carrier}`, Math.min(share, 1)]));
    },
  },
];
