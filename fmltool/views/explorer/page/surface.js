// One output over one or two inputs, with a dot at the present values.

import {
  across,
  between,
  chart,
  clamp,
  colour,
  dot,
  extent,
  fraction,
  keyEntry,
  line,
  marker,
  short,
  ticks,
  tidy,
  titled,
} from "./charts.js";
import { h, labelled, select } from "./dom.js";

// From dark to light, in even steps of lightness (viridis).
const RAMP = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]]; // prettier-ignore

function rampColour(share) {
  const place = share * (RAMP.length - 1);
  const below = Math.min(Math.floor(place), RAMP.length - 2);
  return `rgb(${RAMP[below].map((part, at) => between(place - below, [part, RAMP[below + 1][at]]))})`;
}

/** The labels of a category lie at 1, 2, …, each in a band of its own. */
const axisOf = (input) =>
  input.labels ? { ...input, range: [0.5, input.labels.length + 0.5] } : input;

export function surfaceCard(viewer) {
  const { inputs, others, outputs, output, over } = viewer.surfaceChoice();
  const names = (variables) => variables.map(({ name }) => name);
  const choice = (key, text, choices, value) =>
    labelled(
      text,
      select(choices, value, (name) => viewer.chooseSurface(key, name), { id: `surface-${key}` }),
    );
  const choices = h(
    "div.choices",
    outputs.length > 1 && choice("output", "Output", names(outputs), output.name),
    choice("across", "Across", names(inputs), over[0].name),
    choice(
      "up",
      "Up",
      [...names(others), [null, `${output.name} (a curve)`]],
      over[1]?.name ?? null,
    ),
  );
  return h("div.card", choices, viewer.surface && picture(viewer, viewer.surface));
}

function picture(viewer, { output, over, rows }) {
  const [all, axes, cells] = [rows.flat(), over.map(axisOf), viewer.cells()];
  const own = output.classes ? [0, output.terms.length - 1] : (output.range ?? []);
  // With the output's own range in it, the scale stands still while a slider moves.
  const heights = extent([...own, ...all.filter((height) => height !== null)]);
  const up =
    axes[1] ??
    (output.classes ? axisOf({ ...output, labels: output.terms }) : { ...output, range: heights });
  const places = axes.map(({ name, labels, range, fill }) =>
    across(labels ? labels.indexOf(cells[name]) + 1 : (cells[name] ?? fill), range),
  );
  const shade = (height) =>
    output.classes ? colour(height) : rampColour(fraction(height, heights));
  const canvas = h("canvas", {
    class: (output.classes || over.some(({ labels }) => labels)) && "blocks",
    after: (element) => element.rows !== rows && paint(element, rows, shade),
  });
  const label = `${output.name} over ${over.map(titled).join(" and ")}`;
  const levels = () =>
    rows[0].map((height) =>
      height === null ? null : across(height + (output.classes ? 1 : 0), up.range),
    );
  const [shapes, marks] = axes[1]
    ? [[], [canvas, dot(...places)]]
    : [pieces(levels(), over[0]), marker(places[0])];
  const pick = (event) => viewer.set(picked(event, axes));
  // A finger picks by a tap, so that it can still scroll.
  const drag = (event) =>
    event.pointerType !== "touch" && event.buttons === 1 && !event.ctrlKey && pick(event);
  return [
    h(
      "div.plot",
      h("div.name.up", titled(up)),
      ticks(up, "up"),
      chart(label, shapes, marks, {
        class: axes[1] && "hatched",
        onclick: pick,
        onpointerdown: drag,
        onpointermove: drag,
      }),
      ticks(axes[0]),
      h("div.name", titled(axes[0])),
    ),
    surfaceKey(output, Boolean(axes[1]), heights, all),
  ];
}

function picked({ clientX, clientY, currentTarget }, axes) {
  const box = currentTarget.getBoundingClientRect();
  const shares = [
    fraction(clientX, [box.left, box.right]),
    fraction(clientY, [box.bottom, box.top]),
  ];
  return axes.map(({ name, range, labels }, at) => {
    const value = between(shares[at], range);
    return [
      name,
      labels ? labels[clamp(Math.round(value), [1, labels.length]) - 1] : tidy(value, range, 200),
    ];
  });
}

/** One pixel for each point of the grid; those where no rule fires stay clear. */
function paint(canvas, rows, shade) {
  const context = Object.assign(canvas, {
    rows,
    width: rows[0].length,
    height: rows.length,
  }).getContext("2d");
  rows.forEach((row, y) =>
    row.forEach((height, x) => {
      if (height === null) return;
      context.fillStyle = shade(height);
      context.fillRect(x, rows.length - 1 - y, 1, 1);
    }),
  );
}

/** A curve with gaps where no rule fires or, over a category, a level for each label. */
function pieces(levels, { labels }) {
  const points = levels.map((level, at) => {
    const xs = labels
      ? [at + 0.1, at + 0.9].map((x) => x / levels.length)
      : [at / (levels.length - 1)];
    return level === null ? "|" : xs.map((x) => `${100 * x},${100 - level}`).join(" ");
  });
  return points
    .join(labels ? "|" : " ")
    .split("|")
    .filter((piece) => piece.trim())
    .map((piece) => line(piece, 0));
}

function surfaceKey(output, coloured, heights, all) {
  const ramp = h("i.ramp", {
    style: `background: linear-gradient(to right, ${RAMP.map((parts) => `rgb(${parts})`)})`,
  });
  const entries = output.classes
    ? output.terms.map((label, at) => all.includes(at) && keyEntry(at, label))
    : h("li", titled(output), h("b", short(heights[0], 4)), ramp, h("b", short(heights[1], 4)));
  const holes =
    all.includes(null) &&
    h(
      "li",
      coloured ? h("i.swatch.hatched") : "Gaps: ",
      output.classes ? "unrecognised" : "no rule fires",
    );
  return h("ul.key", coloured && entries, holes);
}
