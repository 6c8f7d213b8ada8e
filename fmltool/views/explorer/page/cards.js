// The card of an input and the card of an output.

import { Chart, clamp, colour, extent, html, keyEntry, short, ticks, titled } from "./drawing.js";

const MOST_KEYS = 12;

/** A value from a slider or a click, rounded to about a thousandth of its range. */
export function tidy(value, range) {
  const step = 10 ** Math.floor(Math.log10((range[1] - range[0]) / 1000));
  return range.includes(value)
    ? value
    : clamp(Number(short(Math.round(value / step) * step, 15)), range);
}

/** Draws a variable's curves once its chart comes into view: there may be hundreds of charts. */
function drawTermsWhenSeen(chart, name, ask) {
  const observer = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    const answer = await ask("terms", { variable: name });
    const curves = answer?.curves.map((points, term) => chart.line("curve", points, colour(term)));
    chart.still.replaceChildren(...(curves ?? []));
  });
  observer.observe(chart.element);
}

function termKey({ terms }) {
  const entries = terms.slice(0, MOST_KEYS).map((name, term) => keyEntry(colour(term), name));
  if (terms.length > MOST_KEYS) entries.push(html("li", {}, `… ${terms.length - MOST_KEYS} more`));
  return html("ul", { className: "key" }, ...entries);
}

export class InputCard {
  constructor(input, place, { ask, onChange }) {
    const [min, max] = input.range;
    const id = `input-${place}`;
    this.input = input;
    this.slider = html("input", { type: "range", id, min, max, step: "any" });
    this.field = html("input", {
      type: "number",
      step: "any",
      ariaLabel: `${input.name}, exactly`,
    });
    this.chart = new Chart(`The terms of ${input.name}`, input.range);
    this.key = termKey(input);
    const heading = html(
      "div",
      { className: "heading" },
      html("label", { htmlFor: id }, titled(input)),
      this.field,
    );
    const chart = input.terms.length ? [this.chart.element] : [];
    this.element = html(
      "div",
      { className: "card input" },
      heading,
      ...chart,
      this.slider,
      ticks(input.range),
      this.key,
    );
    if (input.terms.length) drawTermsWhenSeen(this.chart, input.name, ask);

    this.slider.addEventListener("input", () => {
      this.set(tidy(this.slider.valueAsNumber, input.range));
      onChange();
    });
    this.field.addEventListener("input", () => {
      if (!Number.isFinite(this.field.valueAsNumber)) return;
      this.slider.value = this.value = this.field.valueAsNumber;
      onChange();
    });
    this.field.addEventListener("blur", () => this.set(this.value));
  }

  set(value) {
    this.slider.value = this.field.value = this.value = value;
  }

  show(value, degrees = []) {
    const shown = JSON.stringify([value, degrees]);
    if (shown === this.shown) return;
    this.shown = shown;
    const holding = degrees.filter(([, degree]) => degree >= 0.005);
    const dots = holding.map(([term, degree]) => this.chart.dot([value, degree], colour(term)));
    this.chart.live.replaceChildren(this.chart.mark(value), ...dots);
    const entries = degrees.map(([term, degree]) => {
      const text = `${this.input.terms[term]} ${degree.toFixed(2)}`;
      return keyEntry(colour(term), text, degree > 0 ? "" : "idle");
    });
    const [low, high] = this.input.range;
    if (value < low || value > high)
      entries.push(html("li", {}, html("em", {}, "outside the range")));
    this.key.replaceChildren(...entries);
  }
}

export class OutputCard {
  constructor(output, { ask }) {
    this.output = output;
    this.value = html("output", {}, "…");
    this.method = html("span", { className: "method" });
    this.chart = new Chart(`How ${output.name} comes about`, output.range ?? [0, 1]);
    this.axis = html("div", {}, ...(output.range && !output.classes ? [ticks(output.range)] : []));
    this.rows = html("tbody");
    this.remarks = html("div", { className: "remarks" });
    const header = html(
      "tr",
      {},
      ...["Share", "Strength", "Rule"].map((name) => html("th", {}, name)),
    );
    const table = html("table", {}, html("thead", {}, header), this.rows);
    this.firings = html("div", { className: "firings", hidden: true }, table);
    const title = html(
      "h3",
      {},
      `${output.name} = `,
      this.value,
      html("span", { className: "unit" }, ` ${output.unit}`),
    );
    const heading = html("div", { className: "heading" }, title, this.method);
    const parts = [
      heading,
      this.chart.element,
      this.axis,
      termKey(output),
      this.firings,
      this.remarks,
    ];
    this.element = html("div", { className: "card output" }, ...parts);
    if (output.terms.length) drawTermsWhenSeen(this.chart, output.name, ask);
  }

  show(result) {
    this.value.textContent = result.text;
    this.method.textContent = result.method;
    const shapes = result.total ? this.sets(result) : this.stems(result);
    if (typeof result.value === "number") {
      shapes.push(this.chart.mark(result.value), this.chart.dot([result.value, 0], "black"));
    }
    this.chart.live.replaceChildren(...shapes);
    this.rows.replaceChildren(...result.firings.map(firingRow));
    this.firings.hidden = !result.firings.length;
    this.remarks.replaceChildren(...result.remarks.map((remark) => html("p", {}, remark)));
  }

  sets({ parts, total, tops }) {
    // A sum of sets can rise above 1; the terms' curves shrink with the scale.
    const top = Math.max(1, ...total.map(([, height]) => height));
    const shrink = (points) => points.map(([x, y]) => [x, y / top]);
    this.chart.still.setAttribute(
      "transform",
      `translate(0 ${100 - 100 / top}) scale(1 ${1 / top})`,
    );
    const areas = parts.map(([term, points]) => this.chart.area(shrink(points), colour(term)));
    const dots = shrink(tops).map((point) => this.chart.dot(point, "black"));
    return [...areas, this.chart.line("total", shrink(total)), ...dots];
  }

  /** Each TSK or Tsukamoto firing, at the value that it asks for. */
  stems({ firings, value }) {
    const weighty = firings.filter((firing) => firing.proposal !== null && firing.share > 1e-4);
    if (!this.output.range) {
      const [low, high] = extent([value ?? 0, ...weighty.map((firing) => firing.proposal)]);
      this.chart.across = [low - (high - low) / 20, high + (high - low) / 20];
      this.axis.replaceChildren(ticks(this.chart.across));
    }
    const inView = weighty.filter(
      ({ proposal }) => clamp(proposal, this.chart.across) === proposal,
    );
    return inView.flatMap(({ proposal, strength, share, term }) => {
      const top = [proposal, this.output.range ? strength : share / weighty[0].share];
      return [
        this.chart.line("stem", [[proposal, 0], top], colour(term)),
        this.chart.dot(top, colour(term)),
      ];
    });
  }
}

function firingRow({ label, text, term, share, shareText, strengthText }) {
  const bar = html("div", {
    className: "bar",
    style: { width: `${100 * share}%`, minWidth: "3px", background: colour(term) },
  });
  const rule = html("td", {}, html("strong", {}, label), ` ${text}`);
  return html("tr", {}, html("td", {}, shareText, bar), html("td", {}, strengthText), rule);
}
