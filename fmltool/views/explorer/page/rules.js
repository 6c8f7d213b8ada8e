// The panel of rules: the methods, a matrix for two inputs, and each rule as text.

import { bar, tinted } from "./charts.js";
import { completions } from "./completion.js";
import { button, counted, h, select } from "./dom.js";
import { card, findingList, iconButton, methodFields } from "./parts.js";
import { changed, edit, editing, request, session } from "./session.js";
import { ofVariables } from "./variables.js";

const ROWS_AT_FIRST = 60;
const MOST_MATRIX_TERMS = 21;
const NEW = -1;

/** By the rule's place: text that is not yet part of the system, and the parser's message on it. */
const drafts = new Map();
let menu = null; // the open list of completions
let filter = "";
let rows = ROWS_AT_FIRST;

const textOf = (place) => session.design.rules[place]?.text ?? "";

/** A draft lapses if its rule has changed or moved, as after an undo. */
function draftOf(place) {
  if (drafts.get(place)?.original !== textOf(place)) drafts.delete(place);
  return drafts.get(place);
}

async function submit(place) {
  const draft = draftOf(place);
  if (!draft || draft.sent) return;
  draft.sent = true;
  try {
    const options = place === NEW ? {} : { replacing: place + 1 };
    if (draft.text.trim())
      await request(
        "edit",
        editing("with_rules", () => [draft.text], options),
      );
    if (drafts.get(place) === draft) drafts.delete(place);
  } catch (error) {
    draft.error = error.message;
  }
  changed();
}

function typed(place, field) {
  drafts.set(place, { text: field.value, original: textOf(place) });
  const found = completions(field.value.slice(0, field.selectionStart), session.design);
  menu = found.words.length ? { place, ...found, active: found.typed ? 0 : -1 } : null;
  changed();
}

function complete(place, field, word) {
  field.setRangeText(
    `${word} `,
    field.selectionStart - menu.typed.length,
    field.selectionStart,
    "end",
  );
  typed(place, field);
}

function keyPressed(place, event) {
  const { key, target } = event;
  const word = menu?.words[menu.active];
  if (event.isComposing || event.shiftKey) return;
  if (word && (key === "Enter" || key === "Tab")) complete(place, target, word);
  else if (menu && key === "ArrowDown") menu.active = (menu.active + 1) % menu.words.length;
  else if (menu && key === "ArrowUp")
    menu.active = (menu.active > 0 ? menu.active : menu.words.length) - 1;
  else if (key === "ArrowDown" && !target.value) typed(place, target);
  else if (key === "Enter") submit(place).then((menu = null));
  else if (key === "Escape" && menu) menu = null;
  else if (key === "Escape") drafts.delete(place);
  else return;
  event.preventDefault();
  changed();
}

function ruleField(place) {
  const [id, draft] = [place === NEW ? "new-rule" : `rule-${place + 1}`, draftOf(place)];
  const [text, open] = [draft?.text ?? textOf(place), menu?.place === place];
  const option = (word, at) =>
    h(
      "li",
      {
        id: `completion-${at}`,
        role: "option",
        "aria-selected": at === menu.active,
        after: (element) => at === menu.active && element.scrollIntoView({ block: "nearest" }),
        onmousedown: (event) =>
          complete(place, document.getElementById(id), word, event.preventDefault()),
      },
      word,
    );
  const field = h("textarea", {
    id,
    value: text,
    rows: 1,
    "data-draft": Boolean(draft),
    spellcheck: "false",
    autocapitalize: "off",
    placeholder: place === NEW && "if … is … then … is …",
    "aria-label": place === NEW ? "New rule" : `Rule ${place + 1}`,
    "aria-autocomplete": "list",
    "aria-invalid": Boolean(draft?.error),
    "aria-activedescendant": open && menu.active >= 0 ? `completion-${menu.active}` : null,
    oninput: ({ target }) => typed(place, target),
    onkeydown: (event) => keyPressed(place, event),
    onblur() {
      menu = null;
      if (place !== NEW) submit(place);
      changed();
    },
  });
  return h(
    "div.text",
    h("div.growing", { "data-text": text }, field),
    open && h("ul.completions", { role: "listbox", tabindex: -1 }, menu.words.map(option)),
    draft?.error && h("p.error", { role: "alert" }, draft.error),
  );
}

function ruleList(viewer, firings) {
  const { rules } = session.design;
  const words = filter.toLowerCase().trim();
  const places = [...rules.keys()].filter((at) =>
    `#${at + 1} ${rules[at].name} ${rules[at].text}`.toLowerCase().includes(words),
  );
  const findings = Map.groupBy(session.findings, ({ rule }) => rule);
  const row = (place) => {
    const firing = firings.get(place);
    const remove = iconButton("remove", `Remove rule ${place + 1}`, () =>
      edit("without_rules", () => [place + 1]),
    );
    const number = h("span.number", place + 1, firing && bar(firing.strength, firing.term));
    return h(
      "li",
      number,
      ruleField(place),
      h("span.name", rules[place].name),
      remove,
      findingList(findings.get(place) ?? [], viewer),
    );
  };
  // Rules with findings stay in sight, however far down they are.
  const shown = places.filter((place, at) => at < rows || findings.has(place));
  const search = h("input", {
    id: "filter",
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter the rules",
    value: filter,
    oninput: ({ target }) => changed((filter = target.value)),
  });
  return card(
    counted(rules.length, "rule"),
    (rules.length > 8 || filter) && search,
    h(
      "div.new",
      ruleField(NEW),
      button("Add", () => submit(NEW), { class: "primary", disabled: !draftOf(NEW)?.text }),
    ),
    h("ol.rules", shown.map(row)),
    places.length > shown.length &&
      button(`Show more (${places.length - shown.length})`, () => changed((rows *= 4)), {
        class: "more",
      }),
  );
}

function matrix(down, across, output, firings) {
  const cells = new Map();
  session.design.rules.forEach(({ cell = [], weight }, place) => {
    const [conditions, then] = [new Map(cell.slice(0, 2)), new Map(cell.slice(2))];
    const key = JSON.stringify([conditions.get(down.name), conditions.get(across.name)]);
    if (then.has(output.name) && !cells.has(key))
      cells.set(key, { place, weight, term: then.get(output.name) });
  });
  const terms = output.terms.map(({ name }) => name);
  const cellView = (row, column) => {
    const {
      place = null,
      weight = 1,
      term = null,
    } = cells.get(JSON.stringify([row, column])) ?? {};
    const conditions = [[down.name, row], [across.name, column]]; // prettier-ignore
    const label = conditions.map((pair) => pair.join(" is ")).join(" and ");
    const control = select(
      [[null, "–"], ...terms],
      term,
      (choice) => edit("with_cell", () => [conditions, output.name, choice]),
      { "aria-label": `${output.name} if ${label}` },
    );
    const flagged = place !== null && session.findings.some(({ rule }) => rule === place);
    const kinds = [
      term === null && "vacant",
      firings.get(place)?.strength > 0.01 && "firing",
      flagged && "flagged",
    ];
    return h(
      "td",
      { class: kinds.filter(Boolean).join(" "), style: term && tinted(terms.indexOf(term)) },
      control,
      weight !== 1 && h("small", weight.toFixed(2)),
    );
  };
  const head = h(
    "tr",
    h("td.corner", h("span", `${across.name} →`), h("span", `${down.name} ↓`)),
    across.terms.map(({ name }) => h("th", { scope: "col" }, name)),
  );
  const body = down.terms.map((row) =>
    h(
      "tr",
      h("th", { scope: "row" }, row.name),
      across.terms.map((column) => cellView(row.name, column.name)),
    ),
  );
  return card(
    `Matrix for ${output.name}`,
    h("span.remark", "Outlined cells fire"),
    h(
      "div.scroll",
      h(
        "table.matrix",
        { style: `--letters: ${Math.max(...terms.map(({ length }) => length))}` },
        h("thead", head),
        h("tbody", body),
      ),
    ),
  );
}

export const ofRules = (finding) => !ofVariables(finding) && finding.code !== "no-rules";

export function rulesPanel(viewer) {
  const { variables, methods } = session.design;
  const firings = new Map(
    viewer.answer?.flatMap(({ firings = [] }) => firings.map((each) => [each.rule, each])),
  );
  const inputs = variables.filter(({ output }) => !output);
  const used = inputs.filter(({ name }) =>
    session.system.inputs.some((input) => input.name === name && input.used),
  );
  const axes = [inputs, used].find(
    (pair) =>
      pair.length === 2 &&
      pair.every(({ terms }) => terms.length && terms.length <= MOST_MATRIX_TERMS),
  );
  return h(
    "div.stack",
    h(
      "div.stack",
      axes &&
        variables.filter(({ output }) => output).map((output) => matrix(...axes, output, firings)),
    ),
    findingList(
      session.findings.filter((each) => ofRules(each) && each.rule === null),
      viewer,
    ),
    card("Methods", null, h("div.row", methodFields(methods))),
    ruleList(viewer, firings),
  );
}
