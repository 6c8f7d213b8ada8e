// Colours, numbers and the parts of charts. A chart's own coordinates run from 0 to 100.

import { h } from "./dom.js";

// After Okabe and Ito, for colour-blind readers. Further hues are a golden angle apart.
const PALETTE = ["#2b7fc7", "#e69f00", "#12a37a", "#cc79a7", "#56b4e9", "#d55e00"];
export const colour = (at) =>
  PALETTE[at] ?? `hsl(${(at * 137.5 + 160) % 360} 55% ${44 + (at % 3) * 9}%)`;
export const tinted = (at) => `--tint: ${colour(at)};`;

/** With more terms than this, only those that matter at the moment have a colour. */
export const MOST_COLOURED = 9;

export const ARROWS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

export const fraction = (value, [low, high]) => (value - low) / (high - low);
export const between = (share, [low, high]) => low + share * (high - low);
export const clamp = (value, [low, high]) => Math.min(Math.max(value, low), high);
export const across = (value, range) => clamp(100 * fraction(value, range), [0, 100]);
export const titled = ({ name, unit }) => (unit ? `${name} (${unit})` : name);
export const percent = (share) =>
  share > 0 && share < 5e-4 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;

export function short(value, digits = 6) {
  const rounded = Number(value.toPrecision(digits));
  const extreme = rounded && (Math.abs(rounded) >= 1e12 || Math.abs(rounded) < 1e-4);
  return extreme ? rounded.toExponential() : String(rounded);
}

/** The round number, 1, 2 or 5 times a power of ten, that cuts a range into at most so many parts. */
export function stepOf([low, high], parts) {
  const power = 10 ** Math.floor(Math.log10((high - low) / parts));
  return power * [1, 2, 5, 10].find((factor) => factor * power * parts >= (high - low) * 0.999);
}

/** A value from a pointer, kept in its range and rounded. */
export function tidy(value, range, parts = 1000) {
  const step = stepOf(range, parts);
  if (value <= range[0] || value >= range[1]) return clamp(value, range);
  return clamp(Number(short(Math.round(value / step) * step, 14)), range);
}

/** The range of some numbers, widened if they are all alike. */
export function extent(values) {
  const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
  const margin = high - low > 1e-9 * Math.abs(high) ? 0 : Math.abs(low) / 10 || 1;
  return [low - margin, high + margin];
}

/** A long number at an end of an axis leans inwards, to stay in its card. */
const leaning = (place, text) =>
  text.length > 4 && !(place % 100) ? `--lean: ${-10 - 0.8 * place}%` : "";

/** Round numbers along an axis: the longer they are, the fewer. A category has its labels. */
export function ticks({ range, labels }, direction = "across") {
  const numbers = (parts) => {
    const step = stepOf(range, parts);
    const values = Array.from(
      { length: parts + 1 },
      (_, at) => (Math.ceil(range[0] / step - 1e-9) + at) * step,
    );
    return values
      .filter((x) => fraction(x, range) < 1.000001)
      .map((x) => [across(x, range), short(x, 12)]);
  };
  const fit = (marks) =>
    direction === "up" || marks.map(([, text]) => text).join("  ").length <= 32;
  const marks =
    labels?.map((label, at) => [across(at + 1, range), label]) ??
    [6, 4, 3].map(numbers).find(fit) ??
    numbers(2);
  const shown = marks.filter((_, at) => at % Math.ceil(marks.length / 8) === 0);
  const spans = shown.map(([place, text]) =>
    h("span", { style: `--at: ${place}%; ${leaning(place, text)}`, title: text }, text),
  );
  return h(
    `div.ticks.${direction}`,
    { "aria-hidden": true, class: labels && "labels", style: `--count: ${shown.length}` },
    spans,
  );
}

/** `shapes` are drawn in an SVG that is stretched to the box; `marks` lie over it, unstretched. */
export function chart(label, shapes, marks = [], props = {}) {
  const frame = {
    viewBox: "0 0 100 100",
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": label,
  };
  return h("div.chart", props, h("svg", frame, shapes), marks);
}

export const line = (points, term, kind) =>
  h("polyline", { points, class: kind, style: tinted(term) });

export const area = (points, term, props = {}) =>
  h("polygon", {
    ...props,
    points: `0,100 ${points} 100,100`,
    style: tinted(term) + (props.style ?? ""),
  });

export const dot = (x, y, term) =>
  h("i.dot", { style: `left: ${x}%; bottom: ${y}%; ${term == null ? "" : tinted(term)}` });

export const marker = (x) => h("i.marker", { style: `left: ${x}%` });

export const bar = (share, term) =>
  h("span.bar", { style: `--share: ${100 * share}%; ${tinted(term)}` });

export const keyEntry = (term, text, detail, props = {}) =>
  h("li", { style: tinted(term), ...props }, h("i.swatch"), text, detail && h("b", detail));

/** A variable's curves. Where they would be a tangle, all but the `stressed` ones are faint. */
export const termLines = (lines, stressed) =>
  lines.map((points, term) =>
    line(points, term, lines.length > MOST_COLOURED && !stressed.includes(term) && "faint"),
  );
