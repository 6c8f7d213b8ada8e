// Follows the file and the sliders. Every number is asked of the server.

import { InputCard, OutputCard, tidy } from "./cards.js";
import { html, palette } from "./drawing.js";
import { SurfaceCard } from "./surface.js";

const POLL_MILLISECONDS = 400;
const byId = (id) => document.getElementById(id);

let system = { version: "" };
let inputCards = [];
let outputCards = [];
let drawnSurface = "";

const currentValues = () =>
  Object.fromEntries(inputCards.map((card) => [card.input.name, card.value]));

/** The server's answer, or null if there is none for the system that is now on the page. */
async function ask(path, question) {
  const { version } = system;
  const body = JSON.stringify({ version, ...question });
  const headers = { "Content-Type": "application/json" };
  try {
    const response = await fetch(path, { method: "POST", headers, body });
    const answer = await response.json();
    if (response.status === 400) byId("status").textContent = answer.error;
    return response.ok && version === system.version ? answer : null;
  } catch {
    return null; // follow() reports a server that has gone
  }
}

/** Runs a task one at a time. Calls that come in meanwhile become one more run. */
function latestOnly(task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await task();
      }
    } finally {
      running = false;
    }
  };
}

const updateInference = latestOnly(async () => {
  const values = currentValues();
  const answer = await ask("inference", { values });
  if (!answer) return;
  const degrees = new Map(Object.entries(answer.degrees));
  for (const card of inputCards) card.show(values[card.input.name], degrees.get(card.input.name));
  outputCards.forEach((card, place) => card.show(answer.outputs[place]));
  byId("status").textContent = "";
  document.dispatchEvent(new Event("inference-shown"));
});

const updateSurface = latestOnly(async () => {
  const [choice, values] = [surface.choice(), currentValues()];
  const [over, output] = [choice.over.map(({ name }) => name), choice.output.name];
  const held = Object.entries(values).filter(([name]) => !over.includes(name));
  const wanted = JSON.stringify([system.version, over, output, held]);
  if (wanted !== drawnSurface) {
    const answer = await ask("surface", { values, over, output });
    if (!answer) return;
    surface.show(choice, answer.rows);
    drawnSurface = wanted;
  }
  surface.point(currentValues());
  document.dispatchEvent(new Event("surface-shown"));
});

function update() {
  if (!system.runs) return;
  updateInference();
  if (inputCards.length) updateSurface();
}

const surface = new SurfaceCard({
  onChoice: update,
  onPick(picked) {
    for (const [name, value] of picked) {
      const card = inputCards.find(({ input }) => input.name === name);
      card?.set(tidy(value, card.input.range));
    }
    update();
  },
});

function showNotice(element, heading, lines) {
  element.hidden = !lines.length;
  element.replaceChildren(heading, html("ul", {}, ...lines.map((line) => html("li", {}, line))));
}

function showDiagnostics({ errors, warnings, stale }) {
  const fault = stale
    ? "The file is broken; below is its last readable version."
    : "The system cannot be run.";
  showNotice(byId("errors"), html("strong", {}, fault), errors);
  const count = `${warnings.length} warning${warnings.length === 1 ? "" : "s"}`;
  showNotice(byId("warnings"), html("summary", {}, count), warnings);
  document.querySelector("main").classList.toggle("stale", stale);
}

function showSystem(fresh) {
  const before = new Map(Object.entries(currentValues()));
  const focused = document.activeElement?.id;
  system = fresh;
  palette.splice(0, Infinity, ...system.palette);
  document.title = byId("title").textContent = system.title || "fmltool";
  showDiagnostics(system);
  inputCards = system.inputs.map(
    (input, place) => new InputCard(input, place, { ask, onChange: update }),
  );
  for (const card of inputCards) {
    const { name, range } = card.input;
    card.set(before.get(name) ?? tidy((range[0] + range[1]) / 2, range));
  }
  outputCards = system.outputs.map((output) => new OutputCard(output, { ask }));
  byId("inputs").replaceChildren(...inputCards.map((card) => card.element));
  byId("outputs").replaceChildren(...outputCards.map((card) => card.element));
  byId("surface").hidden = !system.runs || !inputCards.length;
  surface.reset(system);
  if (focused) byId(focused)?.focus();
  update();
}

async function follow() {
  const response = await fetch(`system?known=${system.version}`).catch(() => null);
  if (response?.status === 200) {
    byId("status").textContent = "";
    showSystem(await response.json());
  } else if (!response) {
    byId("status").textContent = "fmltool explore has stopped.";
    system.version = "";
  }
  setTimeout(follow, POLL_MILLISECONDS);
}

follow();
