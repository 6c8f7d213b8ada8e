// One output over one or two inputs, with a dot at the present values.

import {
  Chart,
  colour,
  extent,
  fraction,
  html,
  keyEntry,
  short,
  svg,
  ticks,
  titled,
} from "./drawing.js";

// From dark to light, in even steps of lightness (viridis).
const RAMP = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];
const byId = (id) => document.getElementById(id);

function rampColour(share) {
  const place = share * (RAMP.length - 1);
  const below = Math.min(Math.floor(place), RAMP.length - 2);
  return RAMP[below].map((part, at) => part + (RAMP[below + 1][at] - part) * (place - below));
}

const classColour = (index) =>
  colour(index)
    .match(/\w\w/g)
    .map((pair) => parseInt(pair, 16));

const ownRange = ({ classes, terms, range }) => (classes ? [0, terms.length - 1] : (range ?? []));

function offer(select, names, usual) {
  const chosen = select.selectedOptions[0]?.textContent;
  select.replaceChildren(...names.map((name) => html("option", {}, name)));
  select.selectedIndex = names.includes(chosen) ? names.indexOf(chosen) : usual;
}

export class SurfaceCard {
  constructor({ onChoice, onPick }) {
    this.selects = ["output", "across", "up"].map((part) => byId(`surface-${part}`));
    for (const select of this.selects) select.addEventListener("change", onChoice);
    this.onPick = onPick;
  }

  reset(system) {
    const names = system.inputs.map((input) => input.name);
    const [output, across, up] = this.selects;
    this.system = system;
    this.chart = null;
    offer(
      output,
      system.outputs.map(({ name }) => name),
      0,
    );
    offer(across, names, 0);
    offer(up, [...names, "(the output)"], 1);
  }

  /** The chosen output, and the one or two inputs to sweep. */
  choice() {
    const [output, across, up] = this.selects.map((select) => select.selectedIndex);
    const over = [...new Set([across, up])].map((place) => this.system.inputs[place]);
    return { output: this.system.outputs[output], over: over.filter(Boolean) };
  }

  show({ output, over }, rows) {
    const all = rows.flat();
    // With the output's own range in it, the scale stands still while a slider moves.
    const heights = extent([...ownRange(output), ...all.filter((height) => height !== null)]);
    const up = over[1] ?? { ...output, range: heights };
    const frame = JSON.stringify([output.name, over.map(({ name }) => name), up.range]);
    if (!this.chart || frame !== this.frame) this.buildFrame(output, over, up, rows.length);
    this.frame = frame;
    if (over[1]) paint(this.canvas, rows, output, heights);
    else this.chart.still.replaceChildren(brokenLine(this.chart, rows[0]));
    byId("surface-key").replaceChildren(...keyOf(output, over, heights, all.includes(null)));
  }

  buildFrame(output, over, up, size) {
    const [across] = over;
    const label = `${output.name} over ${over.map(titled).join(" and ")}`;
    this.over = over;
    this.chart = new Chart(label, across.range, up.range);
    this.canvas = html("canvas", { width: size, height: size });
    this.canvas.classList.toggle("classes", Boolean(output.classes));
    const area = html("div", { className: "area" }, this.canvas, this.chart.element);
    area.classList.toggle("line", !over[1]);
    area.addEventListener("pointerdown", (event) => this.pick(event, area));
    area.addEventListener("pointermove", (event) => event.buttons && this.pick(event, area));
    const plot = html(
      "div",
      { className: "plot" },
      html("div", { className: "name up" }, titled(up)),
      ticks(up.range, "up"),
      area,
      ticks(across.range),
      html("div", { className: "name" }, titled(across)),
    );
    byId("surface-picture").replaceChildren(plot);
  }

  point(values) {
    if (!this.chart) return;
    const place = this.over.map(({ name }) => values[name]);
    const shapes = this.over[1]
      ? [this.chart.dot(place, "", "halo"), this.chart.dot(place, "black")]
      : [this.chart.mark(place[0])];
    this.chart.live.replaceChildren(...shapes);
  }

  pick({ clientX, clientY }, area) {
    const box = area.getBoundingClientRect();
    const shares = [
      fraction(clientX, [box.left, box.right]),
      fraction(clientY, [box.bottom, box.top]),
    ];
    this.onPick(
      this.over.map(({ name, range: [low, high] }, at) => [name, low + shares[at] * (high - low)]),
    );
  }
}

/** One pixel for each point of the grid; those where no rule fires stay clear. */
function paint(canvas, rows, output, heights) {
  const image = new ImageData(rows.length, rows.length);
  rows
    .toReversed()
    .flat()
    .forEach((height, at) => {
      if (height === null) return;
      const parts = output.classes ? classColour(height) : rampColour(fraction(height, heights));
      image.data.set([...parts, 255], 4 * at);
    });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** A line with gaps where no rule fires. */
function brokenLine(chart, heights) {
  const [low, high] = chart.across;
  const steps = heights.map((height, at) => {
    if (height === null) return "";
    const x = low + ((high - low) * at) / (heights.length - 1);
    return `${(heights[at - 1] ?? null) === null ? "M" : "L"}${chart.place([x, height])}`;
  });
  return svg("path", { class: "curve", stroke: colour(0), d: steps.join("") });
}

function keyOf(output, over, heights, hasGaps) {
  const entries = [];
  if (output.classes) {
    const entry = (label, at) =>
      over[1] ? keyEntry(colour(at), label) : html("li", {}, `${at}: ${label}`);
    entries.push(...output.terms.map(entry));
  } else if (over[1]) {
    const background = `linear-gradient(to right, ${RAMP.map((parts) => `rgb(${parts.join(" ")})`).join()})`;
    const ramp = html("span", { className: "ramp", style: { background } });
    entries.push(
      html("li", {}, `${titled(output)}: ${short(heights[0])}`, ramp, short(heights[1])),
    );
  }
  if (hasGaps) {
    const sign = over[1] ? html("span", { className: "swatch unfired" }) : "gaps: ";
    entries.push(html("li", {}, sign, output.classes ? "unrecognised" : "no rule fires"));
  }
  return entries;
}
