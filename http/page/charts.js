
// Elements, and line charts.

/** Strings among the children become text nodes, so nothing that a program chose is ever parsed. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const WINDOW_SECONDS = 60;
const COLOURS = 8;
const MARGIN = { left: 52, right: 4, top: 8, bottom: 20 };

/** The values at which an axis has its lines, and how far up it a value lies, from 0 to 1. */
function axis(values, isLogarithmic) {
  if (isLogarithmic) {
    const low = Math.floor(Math.log10(Math.min(1e-4, ...values)));
    const high = Math.ceil(Math.log10(Math.max(1e-3, ...values)));
    const ticks = Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index));
    return { ticks, place: (value) => (Math.log10(value) - low) / (high - low) };
  }
  const most = Math.max(1, ...values);
  const top = [1, 2, 4, 6, 10].map((step) => step * 10 ** Math.floor(Math.log10(most))).find((it) => it >= most);
  return { ticks: [0, top / 2, top], place: (value) => value / top };
}

class Chart {
  /** The latest readings, oldest first: a time in seconds, and each line's value. */
  #readings = [];

  constructor(definition, parent) {
    this.definition = definition;
    this.plot = svg("svg", { role: "img", "aria-label": definition.title });
    this.legend = html("div", { class: "legend" });
    const heading = html("h2", {}, definition.title, " ", html("small", {}, definition.note));
    parent.append(html("section", {}, heading, this.plot, this.legend));
  }

  add(step) {
    this.#readings = this.#readings.filter(({ time }) => time > step.time - WINDOW_SECONDS);
    const latest = this.definition.read(step);
    this.#readings.push({ time: step.time, values: latest });

    const { format, isLogarithmic } = this.definition;
    const { width, height } = this.plot.getBoundingClientRect();
    const known = this.#readings.flatMap(({ values }) => [...values.values()]).filter(Number.isFinite);
    const { ticks, place } = axis(known, isLogarithmic);
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const x = (time) => right - ((step.time - time) / WINDOW_SECONDS) * (right - MARGIN.left);
    const y = (value) => bottom - place(value) * (bottom - MARGIN.top);

    const grid = ticks.flatMap((tick) => [
      svg("line", { x1: MARGIN.left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: MARGIN.left - 6, y: y(tick) + 4, "text-anchor": "end" }, format(tick)),
    ]);
    const times = [
      svg("text", { x: MARGIN.left, y: height - 5 }, `${WINDOW_SECONDS} s ago`),
      svg("text", { x: right, y: height - 5, "text-anchor": "end" }, "now"),
    ];
    const lines = [...latest.keys()].map((name, index) => {
      const points = this.#readings.map(({ time, values }) => [time, values.get(name)]);
      // A gap ends a line, and `h0` leaves a dot where a point stands alone.
      const draw = ([time, value], at) =>
        Number.isFinite(value) ? `${Number.isFinite(points[at - 1]?.[1]) ? "L" : "M"}${x(time)},${y(value)}h0` : "";
      return svg("path", { class: `c${index % COLOURS}`, d: points.map(draw).join("") });
    });
    this.plot.replaceChildren(...grid, ...times, ...lines.reverse());

    const entry = ([name, value], index) =>
      html("span", {}, html("i", { class: `c${index % COLOURS}` }), `${name} `,
        html("b", {}, Number.isFinite(value) ? format(value) : "–"));
    this.legend.replaceChildren(...[...latest].map(entry));
  }
}
