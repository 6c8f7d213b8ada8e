// Elements and small charts. Text is only ever added as text nodes, never as markup.

export const palette = [];
export const colour = (index) => palette[index % palette.length];

export function html(tag, properties = {}, ...children) {
  const { style, ...rest } = properties;
  const element = Object.assign(document.createElement(tag), rest);
  Object.assign(element.style, style);
  element.append(...children);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const short = (value, digits = 4) => String(Number(value.toPrecision(digits)));
export const fraction = (value, [low, high]) => (value - low) / (high - low);
export const clamp = (value, [low, high]) => Math.min(Math.max(value, low), high);
export const titled = ({ name, unit }) => (unit ? `${name} (${unit})` : name);

/** The range of some numbers, widened if they are all alike. */
export function extent(values) {
  const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
  const margin = high - low > 1e-9 * Math.abs(high) ? 0 : Math.abs(low) / 10 || 1;
  return [low - margin, high + margin];
}

export function keyEntry(shade, text, className = "") {
  const swatch = html("span", { className: "swatch", style: { background: shade } });
  return html("li", { className }, swatch, text);
}

/** Round numbers along an axis. */
export function ticks(range, direction = "across") {
  const rough = (range[1] - range[0]) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.ceil(range[0] / step - 1e-9);
  const values = Array.from({ length: 6 }, (_, index) => (first + index) * step);
  const labels = values
    .filter((value) => fraction(value, range) <= 1 + 1e-9)
    .map((value) => {
      const style = {
        [direction === "up" ? "bottom" : "left"]: `${100 * fraction(value, range)}%`,
      };
      return html("span", { style }, short(value, 10));
    });
  return html("div", { className: `ticks ${direction}`, ariaHidden: "true" }, ...labels);
}

/** An SVG that fills its box, with a layer that stays and one that each update redraws. */
export class Chart {
  constructor(label, across, up = [0, 1]) {
    Object.assign(this, { across, up, still: svg("g"), live: svg("g") });
    const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none" };
    const baseline = svg("path", { class: "baseline", d: "M0,100H100" });
    const attributes = { class: "chart", role: "img", "aria-label": label, ...frame };
    this.element = svg("svg", attributes, this.still, baseline, this.live);
  }

  place([x, y]) {
    const [across, up] = [clamp(fraction(x, this.across), [0, 1]), fraction(y, this.up)];
    return `${(100 * across).toFixed(2)},${(100 - 100 * up).toFixed(2)}`;
  }

  line(className, points, stroke = "") {
    const d = `M${points.map((point) => this.place(point)).join("L")}`;
    return svg("path", { class: className, d, ...(stroke && { stroke }) });
  }

  area(points, fill) {
    const outline = [[points[0][0], 0], ...points, [points.at(-1)[0], 0]];
    const area = this.line("part", outline);
    area.setAttribute("fill", fill);
    return area;
  }

  dot(point, stroke, className = "dot") {
    return this.line(className, [point, point], stroke);
  }

  mark(x) {
    return this.line(
      "mark",
      this.up.map((y) => [x, y]),
    );
  }
}
