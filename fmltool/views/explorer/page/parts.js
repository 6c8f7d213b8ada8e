// Small parts that several panels share.

import { button, h, labelled, select } from "./dom.js";
import { edit, session } from "./session.js";

const ICONS = {
  undo: "M9 14 4 9l5-5M4 9h10.5a5.5 5.5 0 0 1 0 11H11",
  redo: "m15 14 5-5-5-5M20 9H9.5a5.5 5.5 0 0 0 0 11H13",
  download: "M12 4v11m-5-5 5 5 5-5M5 20h14",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5Z",
  remove: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  terms: "M2 19 8 5l6 14M10 19l6-14 6 14",
  table: "M4 5h16v14H4zM4 10h16M4 14.5h16M10 5v14",
};
const METHODS = {
  and_method: "And",
  or_method: "Or",
  activation: "Activation",
  accumulation: "Accumulation",
  defuzzifier: "Defuzzifier",
  combination: "Combination",
};

const icon = (name) =>
  h("svg.glyph", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: ICONS[name] }));

export const iconButton = (name, title, onclick, props) =>
  button(icon(name), onclick, { class: "icon", title, "aria-label": title, ...props });

export const card = (title, tools, ...parts) =>
  h("div.card", h("div.heading", h("h3", title), tools), parts);

export const emptyState = (picture, title, text, ...actions) =>
  h("div.empty", icon(picture), h("h3", title), h("p", text), h("div.buttons", actions));

export const badge = (findings) =>
  findings.length > 0 && h("span.badge", { title: "Findings" }, findings.length);

/** A drop-down for each method: of one output, or else of all rules. */
export const methodFields = (methods, output) =>
  Object.entries(methods).map(([key, word]) => {
    const known = session.design.choices[key];
    const choices = [...new Set([...known, word])].map((each) => [
      each,
      each?.replace("custom_", "") ?? "(mixed)",
    ]);
    return labelled(
      METHODS[key],
      select(choices, word, (choice) => edit("with_methods", () => [], { [key]: choice, output }), {
        id: key,
      }),
    );
  });

export function findingList(findings, viewer) {
  const item = ({ severity, message, hint, example }) => {
    const cell = ([name, x]) => {
      const labels = session.system.inputs.find((input) => input.name === name)?.labels;
      return [name, labels ? (labels[Math.round(x) - 1] ?? null) : x];
    };
    const text = h(
      "div",
      message[0].toUpperCase() + message.slice(1),
      hint && h("span.remark", hint),
    );
    return h(
      "li",
      { class: severity },
      text,
      example.length > 0 && button("Try it", () => viewer.set(example.map(cell))),
    );
  };
  return findings.length > 0 && h("ul.findings", findings.map(item));
}
