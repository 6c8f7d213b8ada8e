// The panel of variables: the list, and the settings and terms of the chosen one.

import { short, tinted } from "./charts.js";
import { ask } from "./dialogs.js";
import { button, h, labelled, remembered, select } from "./dom.js";
import { badge, card, findingList, iconButton, methodFields } from "./parts.js";
import { changed, command, edit, editing, request, session } from "./session.js";
import { termChart } from "./shapes.js";

const KINDS = {
  output: "Mamdani: fuzzy terms",
  tsk: "TSK: constants or linear functions",
  tsukamoto: "Tsukamoto: rising and falling terms",
};

// The choice is held by place, so that it follows a variable or term that is renamed.
let [variablePlace, termPlace] = remembered("variable") ?? [0, 0];
let stretch = false;
const nearest = (parts, place) => parts[Math.min(place, parts.length - 1)];
const variable = () => nearest(session.design.variables, variablePlace);
const term = () => nearest(variable().terms, termPlace);

function choose(...places) {
  [variablePlace, termPlace] = places;
  remembered("variable", places);
  changed();
}

export const ofVariables = ({ variable: name, code }) =>
  name !== undefined && code !== "no-rule-fires";
const findingsOn = (name) =>
  session.findings.filter((each) => ofVariables(each) && each.variable === name);

export function addVariable(output) {
  const input = (name, value, props) =>
    h("input", { name, value, required: true, autocomplete: "off", ...props });
  const end = (name, value) => input(name, value, { type: "number", step: "any" });
  const kinds = Object.entries(KINDS).map(([value, text]) => h("option", { value }, text));
  const body = [
    labelled(
      "Name",
      input("name", "", { placeholder: output ? "such as fan speed" : "such as temperature" }),
    ),
    h("div.row", labelled("From", end("from", 0)), labelled("To", end("to", 10))),
    labelled("Terms from left to right, with commas between", input("terms", "low, medium, high")),
    output && labelled("Kind", h("select", { name: "kind" }, kinds)),
  ];
  ask(
    output ? "New output" : "New input",
    body,
    "Add",
    async ({ name, from, to, terms, kind = "input" }) => {
      const names = terms
        .split(",")
        .map((each) => each.trim())
        .filter(Boolean);
      await request(
        "edit",
        editing("with_variable", () => [kind, name.trim(), [Number(from), Number(to)], names]),
      );
      choose(
        session.design.variables.findIndex((each) => each.name === name.trim()),
        0,
      );
    },
  );
}

function addTerm() {
  const { name, terms, shapes } = variable();
  const usual = [term()?.shape, "triangle", shapes[0]].find((shape) => shapes.includes(shape));
  ask(
    "New term",
    labelled("Name", h("input", { name: "text", required: true, autocomplete: "off" })),
    "Add",
    async ({ text }) => {
      if (terms.some((each) => each.name === text.trim()))
        throw new Error(`${name} already has this term.`);
      await request(
        "edit",
        editing("with_shape", () => [name, text.trim(), usual]),
      );
      choose(variablePlace, terms.length);
    },
  );
}

/** What is in use goes only with the user's consent, together with the rules that use it. */
async function remove(name, values) {
  try {
    await request("edit", editing(name, values));
  } catch (error) {
    if (!error.hint?.includes("prune")) return command("edit", editing(name, values));
    const pruning = () => request("edit", editing(name, values, { prune: true }));
    ask(
      `Remove ${values().at(-1)}?`,
      h("p", `${error.cause}. Remove that too?`),
      "Remove all",
      pruning,
      "danger",
    );
  }
}

const textField = (id, text, value, onEdit) =>
  labelled(
    text,
    h("input", {
      id,
      value,
      autocomplete: "off",
      onchange: ({ target }) => onEdit(target.value.trim()),
    }),
  );

function numberField(id, text, value, onEdit, placeholder) {
  const onchange = ({ target }) => onEdit(target.value === "" ? null : target.valueAsNumber);
  const shown = value === null ? "" : Number(short(value, 12));
  return labelled(
    text,
    h("input", {
      id,
      type: "number",
      step: "any",
      value: shown,
      style: `min-width: ${String(shown).length + 3}ch`,
      placeholder,
      onchange,
    }),
  );
}

function variableList() {
  const entry = (each, place) =>
    button([h("span", each.name), badge(findingsOn(each.name))], () => choose(place, 0), {
      "aria-current": each === variable(),
    });
  const group = (title, output) =>
    h(
      "div",
      h("h2", title),
      session.design.variables.map((each, place) => each.output === output && entry(each, place)),
      button(output ? "+ Add output" : "+ Add input", () => addVariable(output), {
        class: "add",
        id: output ? "add-output" : "add-input",
      }),
    );
  return h(
    "nav.list",
    { "aria-label": "Variables" },
    group("Inputs", false),
    group("Outputs", true),
  );
}

function settingsCard({ name, unit, range, labels, output, methods, default: usual }) {
  const setEnd = (at) => (value) =>
    edit("with_domain", () => [variable().name, (variable().domain ?? range).with(at, value)], {
      stretch,
    });
  const setOther = (changes) =>
    edit("with_settings", () => {
      const now = { ...variable(), ...changes };
      return [now.name, now.unit, now.default];
    });
  const ends = variable().domain ?? range;
  const numeric = ends && !labels && !variable().classes;
  const follow = h("input", {
    type: "checkbox",
    id: "stretch",
    checked: stretch,
    onchange: ({ target }) => (stretch = target.checked),
  });
  return card(
    output ? "Output" : "Input",
    iconButton(
      "remove",
      `Remove ${name}`,
      () => remove("without_variables", () => [variable().name]),
      { id: "remove-variable" },
    ),
    h(
      "div.row",
      textField("variable-name", "Name", name, (text) =>
        edit("renamed", () => [{ [variable().name]: text }]),
      ),
      !labels && textField("unit", "Unit", unit, (text) => setOther({ unit: text })),
      numeric &&
        ["From", "To"].map((text, at) => numberField(`end-${at}`, text, ends[at], setEnd(at))),
    ),
    numeric && h("label.check", follow, "Stretch the terms when the range changes"),
    labels && h("p.remark", `Its labels count from 1: ${labels.join(", ")}.`),
    output &&
      h(
        "div.row",
        methodFields(methods, name),
        numberField(
          "default",
          "If no rule fires",
          usual,
          (value) => setOther({ default: value }),
          "no value",
        ),
      ),
  );
}

function termFields({ name, shape, fields, numbers }) {
  const names = () => [variable().name, term().name];
  const setNumbers = (change) => edit("with_numbers", () => [...names(), change(term().numbers)]);
  const shapes = [...new Set([...variable().shapes, shape])];
  const values = session.dragged?.[2] ?? numbers;
  // A new point lies halfway between the last two.
  const withPoint = (old) => [
    ...old,
    ...[2, 1].map((back) => (old.at(-back) + (old.at(-back - 2) ?? old.at(-back))) / 2),
  ];
  return h(
    "div.term",
    h(
      "div.row",
      textField("term-name", "Term", name, (text) =>
        edit("renamed", () => [{ [names().join(".")]: text }]),
      ),
      labelled(
        "Shape",
        select(shapes, shape, (kind) => edit("with_shape", () => [...names(), kind]), {
          id: "shape",
        }),
      ),
      iconButton("remove", `Remove ${name}`, () => remove("without_term", names), {
        id: "remove-term",
      }),
    ),
    h(
      "div.row.numbers",
      fields.map((text, at) =>
        numberField(`number-${at}`, text, values[at], (value) =>
          setNumbers((old) => old.with(at, value)),
        ),
      ),
    ),
    shape === "point set" &&
      h(
        "div.buttons",
        button("Add a point", () => setNumbers(withPoint)),
        button("Remove the last point", () => setNumbers((old) => old.slice(0, -2))),
      ),
  );
}

function termsCard(viewer, { name, terms, range, shapes }) {
  const chip = (each, place) =>
    button([h("i.swatch"), each.name], () => choose(variablePlace, place), {
      "aria-pressed": each === term(),
      style: tinted(place),
    });
  const gaps = findingsOn(name).flatMap((each) => each.gaps ?? []);
  return (
    shapes.length > 0 &&
    card(
      "Terms",
      button("+ Add term", addTerm, { id: "add-term" }),
      h("div.chips", terms.map(chip)),
      range && termChart(viewer, variable(), term(), gaps, (place) => choose(variablePlace, place)),
      term() && termFields(term()),
    )
  );
}

export const variablesPanel = (viewer) =>
  h(
    "div.split",
    variableList(),
    h(
      "div.stack",
      termsCard(viewer, variable()),
      findingList(findingsOn(variable().name), viewer),
      settingsCard(variable()),
    ),
  );
