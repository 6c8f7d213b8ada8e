// The rule viewer: inputs, outputs and a surface. Every number comes from its `source`, which has
// `terms(name)` for a variable's curves and `view(values, surface)` for one inference.

import { inputCard, outputCard } from "./cards.js";
import { between, tidy } from "./charts.js";
import { button, counted, drawing, h, patch, remembered } from "./dom.js";
import { surfaceCard } from "./surface.js";

const CARDS_AT_FIRST = 16;

export class Viewer {
  system = { inputs: [], outputs: [] };
  degrees = new Map();
  #values = new Map(remembered("values"));
  #choice = remembered("surface") ?? {};
  #curves = new Map();
  #cards = CARDS_AT_FIRST;
  #asking = false;
  #wanted = false;
  #problem = "";
  #surfaceKey = "";

  constructor(root, source, onDrawn) {
    this.source = source;
    this.draw = drawing(() => {
      root.classList.toggle("stale", Boolean(this.#problem));
      patch(root, this.#sections());
      onDrawn?.();
    });
  }

  show(system) {
    const outline = ({ inputs, outputs }) =>
      JSON.stringify([...inputs, ...outputs].map(({ name, terms }) => [name, terms]));
    if (outline(system) !== outline(this.system)) this.#forget();
    this.system = system;
    this.refresh(true);
  }

  #forget() {
    this.answer = this.surface = null;
    this.degrees.clear();
  }

  /** The value of each input: a number, a label, or null for a blank. */
  cells(values = this.#values) {
    const cell = ({ name, labels, range, fill, follows, used }) => {
      const value = values.get(name);
      if (follows) return values.get(follows) === null ? "blank" : "filled";
      if (labels) return value === null || labels.includes(value) ? value : labels[0];
      return (value === null && used) || typeof value === "number"
        ? value
        : tidy(fill ?? between(0.5, range), range);
    };
    return Object.fromEntries(this.system.inputs.map((input) => [input.name, cell(input)]));
  }

  set(pairs) {
    for (const [name, value] of pairs) this.#values.set(name, value);
    remembered("values", [...this.#values]);
    this.refresh();
  }

  /** A variable's curves. They are fetched when they are first drawn. */
  curves(name) {
    const { system } = this;
    const known = this.#curves.get(name) ?? { lines: [], before: [] };
    if (known.system !== system) {
      this.#curves.set(name, Object.assign(known, { system }));
      this.source.terms(name).then(
        (found) => this.draw(Object.assign(known, found)),
        () => {},
      );
    }
    return known;
  }

  /** What the surface can show, and what is chosen. Numbers and probabilities come first. */
  surfaceChoice() {
    const inputs = this.system.inputs
      .filter(({ used, follows }) => used && !follows)
      .sort((a, b) => Boolean(a.labels) - Boolean(b.labels));
    const chances = ({ name, terms }) =>
      terms.map((label) => ({ name: `P(${name} = ${label})`, of: name, label, range: [0, 1] }));
    const outputs = this.system.outputs.flatMap((each) => [
      ...(each.probabilities ? chances(each).reverse() : []),
      each,
    ]);
    const named = (choices, name) => choices.find((each) => each.name === name) ?? choices[0];
    const first = named(inputs, this.#choice.across);
    const others = inputs.filter((each) => each !== first);
    const over = [first, this.#choice.up !== null && named(others, this.#choice.up)].filter(
      Boolean,
    );
    return { inputs, others, outputs, over, output: named(outputs, this.#choice.output) };
  }

  chooseSurface(key, name) {
    this.#choice[key] = name;
    remembered("surface", this.#choice);
    this.refresh();
  }

  /** Asks one question at a time. Calls that come in meanwhile become one more question. */
  async refresh(surfaceToo = false) {
    if (surfaceToo) this.#surfaceKey = "";
    this.#wanted = true;
    this.draw();
    if (this.#asking) return;
    this.#asking = true;
    while (this.#wanted) {
      const { system } = this;
      this.#wanted = false;
      this.#problem = await this.#ask().catch((error) =>
        system === this.system ? error.message : "",
      );
      if (this.#problem) this.#forget();
      await this.draw();
    }
    this.#asking = false;
    document.dispatchEvent(new Event("viewer-drawn"));
  }

  async #ask() {
    const [{ system }, cells, choice] = [this, this.cells(), this.surfaceChoice()];
    const empty = system.inputs.find((input) => cells[input.name] === null && !("fill" in input));
    if (empty) return `Enter a number for ${empty.name}.`;
    const over = choice.over.map(({ name }) => name);
    const held = this.cells(new Map([...this.#values].filter(([name]) => !over.includes(name))));
    const surface =
      over.length && choice.output
        ? { over, output: choice.output.of ?? choice.output.name, label: choice.output.label, held }
        : null;
    const key = JSON.stringify(surface);
    const known = this.surface && key === this.#surfaceKey;
    this.#surfaceKey = key;
    const answer = await this.source.view(cells, known ? null : surface);
    if (system !== this.system) return "";
    this.answer = answer.outputs?.map((each, at) => ({
      ...(answer.degrees ? {} : this.answer?.[at]),
      ...each,
    }));
    this.outside = Boolean(answer.outside);
    if (answer.degrees) this.degrees = new Map(answer.degrees);
    if (answer.surface) this.surface = { ...choice, rows: answer.surface };
    return "";
  }

  #sections() {
    const { inputs, outputs, fault } = this.system;
    const [used, idle] = [true, false].map((wanted) =>
      inputs.filter((input) => (input.used || Boolean(fault)) === wanted),
    );
    const more = (cards) =>
      cards.length > this.#cards &&
      button(
        `Show more (${cards.length - this.#cards})`,
        () => this.draw((this.#cards += 4 * CARDS_AT_FIRST)),
        { class: "more" },
      );
    const problem = this.#problem || fault;
    const section = (name, title, ...parts) =>
      h("section", { class: name, "aria-label": title }, h("h2", title), parts);
    const unused = h(
      "details.remark.unused",
      { open: idle.length < 6 },
      h("summary", `No rule uses ${counted(idle.length, "input")}`),
      idle.map(({ name }) => name).join(", "),
    );
    return [
      inputs.length > 0 &&
        section(
          "inputs",
          "Inputs",
          used.slice(0, this.#cards).map((input) => inputCard(this, input)),
          more(used),
          idle.length > 0 && unused,
        ),
      section(
        "outputs",
        "Outputs",
        problem && h("p.problem", { role: "status" }, problem),
        outputs
          .slice(0, this.#cards)
          .map((output, at) => outputCard(this, output, this.answer?.[at])),
        more(outputs),
      ),
      !fault &&
        used.length > 0 &&
        outputs.length > 0 &&
        section("surface", "Surface", surfaceCard(this)),
    ];
  }
}
