// The panel of data: the fit to a table, each rule's use, and tuning.

import { across, bar, chart, dot, extent, line, short, termLines, ticks } from "./charts.js";
import { notify } from "./dialogs.js";
import { button, counted, h, labelled, select } from "./dom.js";
import { card, emptyState, iconButton } from "./parts.js";
import { changed, command, request, session } from "./session.js";

const MOST_TABLE_MEGABYTES = 64;
const MOST_ROWS = 100;
const MOST_COMPARED = 12;
const PARTS = [
  [null, "The usual parts"],
  ["terms", "Terms"],
  ["consequents", "Consequents"],
  ["rules", "Rules"],
  ["weights", "Weights"],
];

let fit = {};
let part = null;

export async function useTable(file) {
  if (file.size > MOST_TABLE_MEGABYTES * 2 ** 20)
    return notify(`${file.name} is larger than ${MOST_TABLE_MEGABYTES} MB.`, [], "error");
  await command(`table?file=${encodeURIComponent(file.name)}`, file);
  changed((fit = {}));
}

export const chooseTable = () => document.getElementById("file").click();

/** The fit of the system that is shown. The last one stays until the new one has come. */
function currentFit() {
  const { version } = session;
  if (fit.version !== version && !session.system.fault) {
    const wanted = Object.assign(fit, { version, pending: true });
    request("fit")
      .catch((error) => ({ error: error.message }))
      .then(
        (found) =>
          fit === wanted && fit.version === version && changed((fit = { version, ...found })),
      );
  }
  return session.system.fault ? {} : fit;
}

const grid = ([head, ...rows], props = {}) =>
  h(
    "div.scroll",
    h(
      "table.grid",
      props,
      h(
        "thead",
        h(
          "tr",
          head.map((cell) => h("th", cell)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            row.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
  );

const plot = (up, name, picture, xs, ys) =>
  h(
    "div.plot",
    h("div.name.up", up),
    ticks({ range: ys }, "up"),
    picture,
    ticks({ range: xs }),
    h("div.name", name),
  );

function fitCard({ name, rows, measures, confusion, dots }) {
  const range = extent(dots.flat());
  const d = dots
    .map(([right, given]) => `M${across(right, range)},${100 - across(given, range)}h0.001`)
    .join("");
  const picture = chart(`${name}: the system against the table`, [
    line("0,100 100,0", 0, "before"),
    h("path.dots", { d }),
  ]);
  return card(
    `Fit of ${name}`,
    h("span.remark", counted(rows, "row")),
    h(
      "div.fit",
      h(
        "dl.measures",
        measures.map(([term, value]) => h("div", h("dt", term), h("dd", value))),
      ),
      confusion
        ? grid(confusion)
        : dots.length > 0 && plot("system", "table", picture, range, range),
    ),
  );
}

function usageCard({ support, usage }) {
  const { rules } = session.design;
  const places = [...support.keys()]
    .filter((at) => rules[at])
    .sort((a, b) => support[b] - support[a]);
  const row = (at) => [
    [h("b", `#${at + 1}`), ` ${rules[at].text}`, bar(support[at], 0)],
    ...usage.map(([, cells]) => cells[at]),
  ];
  const idle = support.filter((share) => share === 0).length;
  return card(
    "Use of each rule",
    idle > 0 && h("span.tag.warning", `${counted(idle, "rule")} never fired`),
    grid([["rule", ...usage.map(([heading]) => heading)], ...places.slice(0, MOST_ROWS).map(row)], {
      id: "usage",
    }),
    places.length > MOST_ROWS &&
      h("p.remark", `and ${counted(places.length - MOST_ROWS, "rule")} with less support`),
  );
}

function learningCurve(curve) {
  const errors = curve.filter((error) => error !== null);
  const [xs, ys] = [[0, Math.max(errors.length - 1, 10)], extent([0, ...errors])];
  const points = errors.map((error, at) => [across(at, xs), across(error, ys)]);
  const picture = chart(
    "The best error at each step",
    line(points.map(([x, y]) => `${x},${100 - y}`).join(" "), 0),
    points.length > 0 && dot(...points.at(-1), 0),
  );
  return h("div.curve", plot("best error", "step", picture, xs, ys));
}

function comparison(viewer, { tables, changes, remarks, plan }) {
  const small = ({ name, range }) => {
    const { lines, before } = viewer.curves(name);
    const shapes = [before.map((points) => line(points, 0, "before")), termLines(lines, [])];
    return h(
      "figure",
      h("figcaption", name),
      chart(`The terms of ${name}`, shapes),
      ticks({ range }),
    );
  };
  const drawable = session.design.variables.filter(
    ({ range, terms, labels, classes }) => range && terms.length && !labels && !classes,
  );
  return [
    tables.map((table) => grid(table, { class: "comparison" })),
    h(
      "p.remark",
      `On the table's own rows. ${counted(changes.terms, "term")} tuned; ${counted(changes.changed, "rule")} changed, ${changes.added} added, ${changes.dropped} dropped.${changes.terms ? " Dashes show the terms before." : ""}`,
    ),
    remarks.map((remark) => h("p.remark", remark)),
    h("pre.remark", plan),
    h("div.multiples", drawable.slice(0, MOST_COMPARED).map(small)),
  ];
}

function tuningCard(viewer) {
  const { tuning, design } = session;
  const learning = design.variables.length === 0;
  if (!tuning) {
    const start = button(
      learning ? "Learn a system" : "Tune",
      () => command("tune", { parts: part && [part] }),
      { class: "primary", id: "tune" },
    );
    const text = learning
      ? "Learn short rules that predict the last column from the others."
      : "Fit the system to this table. Nothing changes until you keep the result.";
    const choice =
      !learning &&
      labelled(
        "What to tune",
        select(PARTS, part, (chosen) => changed((part = chosen)), { id: "parts" }),
      );
    return card(
      learning ? "Learning" : "Tuning",
      null,
      h("p.remark", text),
      h("div.row.start", choice, start),
    );
  }
  const { curve, result, error } = tuning;
  const status = curve.length
    ? `Step ${curve.length}, best error ${short(curve.at(-1) ?? NaN, 4)}`
    : "Starting…";
  return card(
    "Tuning",
    h("span.remark", status),
    error ? h("p.error", error) : learningCurve(curve),
    result && comparison(viewer, result),
  );
}

export function dataPanel(viewer) {
  if (!session.table) {
    const text =
      "See how well the system fits it, which rules it uses, and tune on it. CSV, TSV, Excel or Parquet.";
    return emptyState(
      "table",
      "Drop a table here",
      text,
      button("Choose a table…", chooseTable, { class: "primary" }),
    );
  }
  const { outputs = [], remarks = [], error, pending } = currentFit();
  const tools = [
    button("Replace…", chooseTable),
    iconButton("remove", "Close the table", () => command("table", new Blob())),
  ];
  return h(
    "div.stack",
    card(
      session.table,
      h("div.buttons", tools),
      error && h("p.error", error),
      pending && !outputs.length && h("p.remark", "Reading…"),
      remarks.map((remark) => h("p.remark", remark)),
    ),
    tuningCard(viewer),
    h(
      "div.stack",
      { "aria-busy": Boolean(pending) },
      outputs.map(fitCard),
      outputs.length > 0 && usageCard(fit),
    ),
  );
}
