// The card of an input and the card of an output.

import {
  ARROWS,
  MOST_COLOURED,
  across,
  area,
  bar,
  chart,
  dot,
  extent,
  keyEntry,
  line,
  marker,
  percent,
  short,
  termLines,
  ticks,
  tidy,
} from "./charts.js";
import { counted, h, select } from "./dom.js";

const MOST_STRESSED = 4;

/** [term, degree] pairs: all of them or, among many, the strongest. */
function strongest(degrees = [], most = MOST_STRESSED) {
  const known = [...degrees.entries()].filter(([, degree]) => degree !== null);
  if (degrees.length <= MOST_COLOURED) return known;
  return known.sort((a, b) => b[1] - a[1]).slice(0, most);
}

function degreeKey({ terms }, degrees) {
  const entries = degrees.map(([term, degree]) =>
    keyEntry(term, terms[term], degree.toFixed(2), { class: degree < 0.005 && "idle" }),
  );
  const rest = degrees.length > 0 && terms.length - degrees.length;
  return h("ul.key", entries, rest > 0 && h("li.idle", `${rest} more`));
}

const heading = ({ name, unit }) => [name, unit && h("span.unit", ` ${unit}`)];

export function inputCard(viewer, input) {
  const { name, labels, follows } = input;
  const [id, value] = [`input-${name}`, viewer.cells()[name]];
  const degrees = strongest(viewer.degrees.get(name));
  const set = (cell) => viewer.set([[name, cell]]);
  const title = h("label", { for: id }, heading(input));
  if (labels) {
    const choices = follows ? labels : [...labels, [null, "(blank)"]];
    const control = select(choices, value, set, {
      id,
      disabled: Boolean(follows),
      title: follows && `Follows ${follows}`,
    });
    return h("div.card.input", h("div.heading", title, control), degreeKey(input, degrees));
  }
  const [min, max] = input.range;
  const number = value ?? input.fill;
  const field = h("input", {
    id,
    type: "number",
    step: "any",
    value: value ?? "",
    placeholder: "fill" in input && "blank",
    style: `width: ${Math.max(String(value).length, 6) + 3}ch`,
    "aria-invalid": number === undefined,
    oninput: ({ target }) =>
      set(Number.isFinite(target.valueAsNumber) ? target.valueAsNumber : null),
  });
  const slider = h("input", {
    id: `slider-${name}`,
    type: "range",
    min,
    max,
    step: "any",
    value: number,
    "aria-label": name,
    oninput: ({ target }) => set(tidy(target.valueAsNumber, input.range)),
    // Without a step of its own, a slider moves by 1 in Firefox, however short its range.
    onkeydown(event) {
      if (!ARROWS[event.key]) return;
      event.preventDefault();
      set(tidy(event.target.valueAsNumber + (ARROWS[event.key] * (max - min)) / 100, input.range));
    },
  });
  const x = across(number, input.range);
  const holding = degrees.filter(([, degree]) => degree >= 0.005);
  const marks =
    number === undefined
      ? []
      : [marker(x), holding.map(([term, degree]) => dot(x, 100 * degree, term))];
  const curves = () =>
    termLines(
      viewer.curves(name).lines,
      holding.map(([term]) => term),
    );
  const outside =
    viewer.outside && input.domain && (number < input.domain[0] || number > input.domain[1]);
  return h(
    "div.card.input",
    h("div.heading", title, field),
    input.terms.length > 0 && chart(`The terms of ${name}`, curves(), marks),
    slider,
    ticks(input),
    degreeKey(input, degrees),
    outside &&
      h(
        "p.remark.warning",
        `Outside the domain, ${input.domain.map((end) => short(end)).join(" to ")}.`,
      ),
    value === null && "fill" in input && h("p.remark", `A blank counts as ${short(input.fill)}.`),
  );
}

/** A centroid of 7e-15 is 0 but for rounding. */
const withoutNoise = (value, { range }) =>
  range && Math.abs(value) < 1e-13 * (range[1] - range[0]) ? 0 : value;

export function outputCard(viewer, output, result = {}) {
  const { value, count, firings = [], remarks = [] } = result;
  const unfired = count === 0;
  const missing = output.classes ? "unrecognised" : "no value";
  const text =
    value === undefined
      ? "–"
      : typeof value === "number"
        ? short(withoutNoise(value, output))
        : (value ?? missing);
  const method =
    count && !output.classes ? `${output.method} of ${counted(count, "rule")}` : output.method;
  const degrees = output.read ? strongest(viewer.degrees.get(output.name)) : [];
  return h(
    "div.card.output",
    { class: unfired && "unfired" },
    h(
      "div.heading",
      h("h3", heading(output)),
      unfired
        ? h("span.tag.warning", value === null ? "No rule fires" : "Default: no rule fires")
        : h("span.remark", method),
    ),
    h("output", text),
    output.classes
      ? scoreBars(output, result)
      : output.range
        ? setChart(viewer, output, result)
        : stemChart(output, result),
    degrees.length > 0 &&
      h("div.read", h("p.remark", "As other rules read it"), degreeKey(output, degrees)),
    firings.length > 0 && firingTable(firings, count),
    remarks.map((remark) => h("p.remark.detail", remark)),
  );
}

function scoreBars({ terms }, { scores, value }) {
  const rows = strongest(scores, 8).map(([term, score]) =>
    h(
      "tr",
      { class: terms[term] === value && "winner" },
      h("th", terms[term]),
      h("td", bar(score, term)),
      h("td", percent(score)),
    ),
  );
  return h("table.scores", { "aria-label": "The score of each class" }, h("tbody", rows));
}

const stem = (x, height, term) => line(`${x},100 ${x},${100 - height}`, term, "stem");

/** The terms, and what the rules make of them. Without the sets, the terms that fire are shaded. */
function setChart(viewer, output, { value, total, parts, tops = [], firings = [] }) {
  const { name, range, terms } = output;
  const { lines } = viewer.curves(name);
  const fired = [...new Set(firings.map(({ term }) => term))];
  const shading = (term) => ({
    style: `opacity: ${firings.find((each) => each.term === term).strength}`,
  });
  const areas =
    parts?.map(([term, points]) => area(points, term)) ??
    fired.map((term) => lines[term] && area(lines[term], term, shading(term)));
  const stems = firings
    .filter(({ proposal }) => proposal != null)
    .map((each) => stem(across(each.proposal, range), 100 * each.strength, each.term));
  const marks = [
    tops.map(([x, y]) => dot(across(x, range), 100 * y)),
    typeof value === "number" && marker(across(value, range)),
  ];
  const listed = terms.length > MOST_COLOURED ? fired.slice(0, MOST_STRESSED) : [...terms.keys()];
  return [
    chart(
      `How ${name} comes about`,
      [termLines(lines, fired), areas, stems, total && line(total, 0, "total")],
      marks,
    ),
    ticks(output),
    h(
      "ul.key",
      listed.map((term) => keyEntry(term, terms[term])),
    ),
  ];
}

/** Each TSK rule that counts, at the value that it asks for. */
function stemChart({ name }, { value, firings = [] }) {
  const weighty = firings.filter(({ proposal, share }) => proposal != null && share > 1e-4);
  if (!weighty.length) return null;
  const [low, high] = extent([value ?? 0, ...weighty.map(({ proposal }) => proposal)]);
  const range = [low - (high - low) / 20, high + (high - low) / 20];
  const stems = weighty.map(({ proposal, share, term }) => [
    across(proposal, range),
    (100 * share) / weighty[0].share,
    term,
  ]);
  const marks = [stems.map((each) => dot(...each)), marker(across(value, range))];
  return [
    chart(
      `How ${name} comes about`,
      stems.map((each) => stem(...each)),
      marks,
    ),
    ticks({ range }),
  ];
}

function firingTable(firings, count) {
  const rows = firings.map(({ label, text, term, share, strength, proposal }) =>
    h(
      "tr",
      h("td", h("b", label), ` ${text}`, proposal != null && ` → ${short(proposal, 4)}`),
      h("td", short(strength, 3)),
      h("td", percent(share), bar(share, term)),
    ),
  );
  const rest = count - firings.length;
  return h(
    "div.firings.detail",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          ["Rule", "Strength", "Share"].map((name) => h("th", name)),
        ),
      ),
      h("tbody", rows),
    ),
    rest > 0 && h("p.remark", `and ${counted(rest, "weaker rule")}`),
  );
}
