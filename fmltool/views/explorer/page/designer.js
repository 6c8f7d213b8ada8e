// The designer's frame: the bar of commands, the banners, and the panel beside the viewer.

import { chooseTable, dataPanel, useTable } from "./data.js";
import { ask, notify } from "./dialogs.js";
import { button, drawing, h, patch, remembered } from "./dom.js";
import { badge, emptyState, iconButton } from "./parts.js";
import { ofRules, rulesPanel } from "./rules.js";
import { command, onChange, request, send, session } from "./session.js";
import { addVariable, ofVariables, variablesPanel } from "./variables.js";
import { Viewer } from "./viewer.js";

const POLL_MILLISECONDS = 400;
const TABS = {
  Explore: {},
  Variables: { panel: variablesPanel, concerns: ofVariables },
  Rules: { panel: rulesPanel, concerns: ofRules },
  Data: { panel: dataPanel },
};
const FORMATS = {
  ".fml": "FML",
  ".fis": "MATLAB",
  ".fcl": "FCL",
  ".fll": "fuzzylite",
  ".html": "Rule viewer",
  ".h": "C",
  ".js": "JavaScript",
  ".py": "Python",
  ".st": "Structured Text",
  ".npz": "NumPy arrays",
  ".mat": "MBGD_RDA",
  ".pt": "PyTSK",
};

const byId = (id) => document.getElementById(id);
let tab = remembered("tab");
let shown = {};

const source = {
  terms: (variable) => request("terms", { variable }),
  async view(values, surface) {
    const { dragged } = session;
    const answer = await request("view", { values, surface, dragged });
    if (answer.lines) viewer.curves(dragged[0]).lines = answer.lines;
    return answer;
  },
};

const draw = drawing(() => {
  if (!session.system) return;
  const empty = session.design.variables.length === 0;
  document.title = `${session.modified ? "• " : ""}${session.file} – fmltool`;
  byId("main").className = empty ? "alone" : TABS[tab].panel ? "editing" : "";
  byId("main").inert = session.stopped;
  patch(byId("bar"), commandBar());
  patch(byId("banners"), banners());
  patch(
    byId("panel"),
    empty && tab !== "Data"
      ? welcome()
      : h("div", { id: `panel-${tab}` }, TABS[tab].panel?.(viewer)),
  );
});
const viewer = new Viewer(byId("viewer"), source, draw);

function open(name) {
  remembered("tab", (tab = name));
  draw();
}

function welcome() {
  const add = () => addVariable(open("Variables") ?? false);
  const text =
    "Start with an input, add an output, and join them with rules. Or drop a table here, to learn a system from it.";
  return emptyState(
    "terms",
    "Design a fuzzy system",
    text,
    button("Add an input", add, { class: "primary", id: "add-input" }),
    button("Choose a table…", chooseTable),
  );
}

const step = (back) => command("step", { back });

function save() {
  const { activeElement: field } = document;
  field.blur(); // so that what has been typed is saved too
  field.focus();
  command("save");
}

function download() {
  const choice = (suffix, at) =>
    h(
      "label",
      h("input", { type: "radio", name: "suffix", value: suffix, checked: at === 0 }),
      FORMATS[suffix],
      h("span.remark", suffix),
    );
  const order = Object.keys(FORMATS);
  const suffixes = session.design.downloads.toSorted((a, b) => order.indexOf(a) - order.indexOf(b));
  ask("Download as", h("div.formats", suffixes.map(choice)), "Download", async ({ suffix }) => {
    const { file, data, remarks } = await request("download", { suffix });
    const href = URL.createObjectURL(
      new Blob([Uint8Array.from(atob(data), (char) => char.charCodeAt(0))]),
    );
    Object.assign(document.createElement("a"), { href, download: file }).click();
    notify(`Downloaded ${file}`, remarks);
  });
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = remembered("theme", theme) ?? "";
}

function switchTheme() {
  const dark = remembered("theme")
    ? remembered("theme") === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(dark ? "light" : "dark");
}

function commandBar() {
  const { file, target, exists, modified, undo, redo, tuning, findings } = session;
  const unsaved = modified || !exists || target !== file;
  const status =
    target !== file
      ? `Saves as ${target}`
      : modified
        ? "Unsaved changes"
        : exists
          ? "Saved"
          : "New file";
  const tabs = Object.entries(TABS).map(([name, { concerns }]) =>
    button([name, concerns && badge(findings.filter(concerns))], () => open(name), {
      id: `tab-${name}`,
      "aria-current": name === tab,
    }),
  );
  // Unlike `disabled`, this leaves the focus on a button that has just run out of work.
  const enabled = (id, wanted) => ({ id, "aria-disabled": !wanted });
  return [
    h(
      "div.title",
      h("h1", file),
      h("span.remark", { id: "status", class: modified && "modified" }, status),
    ),
    h("nav.tabs", { "aria-label": "Panels" }, tabs),
    h(
      "div.buttons",
      iconButton("undo", "Undo", () => step(true), enabled("undo", undo && !tuning)),
      iconButton("redo", "Redo", () => step(false), enabled("redo", redo && !tuning)),
      iconButton("theme", "Light or dark", switchTheme, { id: "theme" }),
      iconButton("download", "Download", download, { id: "download" }),
      button("Save", () => unsaved && save(), { class: "primary", ...enabled("save", unsaved) }),
    ),
  ];
}

function banner(kind, title, lines, ...actions) {
  const list =
    lines.length > 0 &&
    h(
      "ul",
      lines.map((text) => h("li", text)),
    );
  return h(
    "div.banner",
    { class: kind, role: kind ? "alert" : "status" },
    h("div", h("strong", title), list),
    h("div.buttons", actions),
  );
}

function tuningBanner({ result, error, showsResult }) {
  const end = (text, keep, props) => button(text, () => command("end_tuning", { keep }), props);
  if (error) return banner("error", `Tuning failed: ${error}`, [], end("Close", false));
  if (!result)
    return banner(
      "",
      "Tuning…",
      [],
      button("Stop", () => command("stop_tuning"), { id: "stop", after: takeFocus }),
    );
  const side = (text, wanted) =>
    button(text, () => command("compare", { result: wanted }), {
      id: text.toLowerCase(),
      "aria-pressed": showsResult === wanted,
    });
  const sides = h("div.tabs", side("Before", false), side("After", true));
  return banner(
    "",
    "The tuned system is ready.",
    [],
    sides,
    end("Discard", false, { id: "discard" }),
    end("Keep", true, { id: "keep", class: "primary", after: takeFocus }),
  );
}

/** The button that had the focus has just gone, so the one that follows it takes over. */
const takeFocus = (element) =>
  queueMicrotask(() => document.activeElement === document.body && element.focus());

function banners() {
  const { file, target, stopped, conflict, errors, notes, tuning, modified, system } = session;
  if (stopped)
    return banner("error", "fmltool explore has stopped.", [
      "Run it again, and open the address that it prints.",
    ]);
  const overwrite = () =>
    ask(
      `Overwrite ${file}?`,
      h("p", "What is in the file now will be lost."),
      "Overwrite",
      () => request("save", { overwrite: true }),
      "danger",
    );
  const actions = [
    errors.length === 0 && button("Load the file", () => command("load"), { id: "load" }),
    target === file &&
      (modified || !errors.length) &&
      button("Overwrite it…", overwrite, { id: "overwrite" }),
  ];
  const broken = `${file} cannot be read.${system.inputs.length ? " Below is the last version that could." : ""}`;
  const dismiss = button("Close", () => draw(remembered("notes", notes)));
  return [
    errors.length > 0
      ? banner("error", broken, errors, actions)
      : conflict &&
        banner("warning", `${file} has changed on disk. Your work here is untouched.`, [], actions),
    notes.length > 0 &&
      String(notes) !== String(remembered("notes")) &&
      banner("warning", "Notes on reading the file", notes, dismiss),
    tuning && tuningBanner(tuning),
  ];
}

async function check() {
  const { version } = session;
  const { findings } = await send("findings").catch(() => ({ findings: [] }));
  if (version === session.version) draw((session.findings = findings));
  else return check();
}

let checking = null;
onChange(() => {
  const { system, stopped } = session;
  if (system && (system !== shown.system || stopped !== shown.stopped)) {
    if (
      system.inputs.length !== shown.system?.inputs.length ||
      session.design.rules.length !== shown.rules
    )
      session.findings = [];
    shown = { system, stopped, rules: session.design.rules.length };
    tab ??= system.fault ? "Variables" : "Explore";
    viewer.show(system);
    checking ??= check().finally(() => (checking = null));
  }
  draw();
});

function receive(file) {
  if (!file) return;
  open("Data");
  useTable(file);
}

byId("file").onchange = ({ target }) => {
  receive(target.files[0]);
  target.value = "";
};
document.ondragover =
  document.ondragleave =
  document.ondrop =
    (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", event.type === "dragover");
      if (event.type === "drop") receive(event.dataTransfer.files[0]);
    };
document.onkeydown = (event) => {
  const key = (event.ctrlKey || event.metaKey) && !byId("dialog").open && event.key.toLowerCase();
  const { target } = event;
  // Text that is being typed has the browser's own undo.
  const typing =
    target.matches("input, textarea") &&
    (target.value !== String(target.view?.props.value) || "draft" in target.dataset);
  if (key === "s") save();
  else if ((key === "z" || key === "y") && !typing) step(key === "z" && !event.shiftKey);
  else return;
  event.preventDefault();
};

async function poll() {
  await request("state").catch(() => {});
  setTimeout(poll, POLL_MILLISECONDS);
}

setTheme();
poll();
