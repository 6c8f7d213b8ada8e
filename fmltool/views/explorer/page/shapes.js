// The chart in which a term's corners are dragged, or moved with the arrow keys.

import {
  ARROWS,
  across,
  area,
  chart,
  clamp,
  short,
  stepOf,
  termLines,
  ticks,
  tidy,
  tinted,
} from "./charts.js";
import { h } from "./dom.js";
import { changed, edit, session } from "./session.js";

const STEPS = 200; // across the axis

const placeOf = ({ at, side }, numbers) => (side ? numbers[0] + side * numbers[at] : numbers[at]);

/** The numbers with one handle at x. A corner cannot pass its neighbours, nor a width its centre. */
function withHandleAt(x, handle, { handles }, numbers, step) {
  if (handle.side)
    return numbers.with(
      handle.at,
      Number(short(Math.max(handle.side * (x - numbers[0]), step), 12)),
    );
  const corners = handles.filter(({ side }) => !side);
  const [before, after] = [-1, 1].map(
    (offset) => numbers[corners[corners.indexOf(handle) + offset]?.at],
  );
  return numbers.with(handle.at, clamp(x, [before ?? -Infinity, after ?? Infinity]));
}

const shifted = (distance, { handles }, numbers) =>
  numbers.map((x, place) =>
    handles.some(({ at, side }) => at === place && !side) ? Number(short(x + distance, 12)) : x,
  );

export function termChart(viewer, variable, term, gaps, onChoice) {
  const { name, range, terms } = variable;
  const { lines, before } = viewer.curves(name);
  const [chosen, step] = [terms.indexOf(term), stepOf(range, STEPS)];
  const present = () => session.dragged?.[2] ?? term.numbers;

  function preview(numbers) {
    if (session.tuning || String(numbers) === String(present())) return;
    session.dragged = [name, term.name, numbers];
    viewer.refresh(true);
  }

  async function commit() {
    const { dragged } = session;
    if (!dragged) return;
    await edit("with_numbers", () => dragged);
    if (session.dragged !== dragged) return; // the next move has begun
    session.dragged = null;
    viewer.show({ ...session.system });
    changed();
  }

  /** Follows the pointer. `moved` gets the distance along the axis, and the numbers at the start. */
  const dragging = (moved) => (down) => {
    if (down.button !== 0) return;
    const [element, start] = [down.currentTarget, present()];
    const scale = (range[1] - range[0]) / element.closest(".chart").clientWidth;
    const move = ({ clientX }) =>
      (session.dragged || Math.abs(clientX - down.clientX) > 2) &&
      preview(moved((clientX - down.clientX) * scale, start));
    element.setPointerCapture(down.pointerId);
    element.addEventListener("pointermove", move);
    element.addEventListener(
      "lostpointercapture",
      () => commit(element.removeEventListener("pointermove", move)),
      { once: true },
    );
  };

  function handleView(handle) {
    const x = placeOf(handle, present());
    const moved = (distance, start) =>
      withHandleAt(
        tidy(clamp(placeOf(handle, start), range) + distance, range, STEPS),
        handle,
        term,
        start,
        step,
      );
    return h("span.handle", {
      id: `handle-${handle.at}`,
      role: "slider",
      tabindex: 0,
      title: term.fields[handle.at],
      "aria-label": `${term.fields[handle.at]} of ${term.name}`,
      "aria-valuemin": range[0],
      "aria-valuemax": range[1],
      "aria-valuenow": x,
      style: `left: ${across(x, range)}%; bottom: ${100 * clamp(handle.y, [0, 1])}%; ${tinted(chosen)}`,
      onpointerdown: dragging(moved),
      onkeydown(event) {
        if (!ARROWS[event.key]) return;
        event.preventDefault();
        preview(moved(ARROWS[event.key] * step * (event.shiftKey ? 10 : 1), present()));
      },
      onkeyup: ({ key }) => ARROWS[key] && commit(),
      onblur: commit,
    });
  }

  const whole = dragging((distance, start) =>
    shifted(Math.round(distance / step) * step, term, start),
  );
  const shapes = [
    gaps.map((gap) =>
      h("rect.gap", {
        x: across(gap[0], range),
        width: Math.max(across(gap[1], range) - across(gap[0], range), 0.4),
        height: 100,
      }),
    ),
    session.tuning && before.map((points) => h("polyline.before", { points })),
    termLines(lines, [chosen]),
    lines.map((points, place) =>
      area(points, place, { class: "other", onclick: () => onChoice(place) }),
    ),
    lines[chosen] &&
      area(lines[chosen], chosen, { class: "chosen", onpointerdown: term.handles && whole }),
  ];
  const degrees = ticks({ range: [0, 1] }, "up");
  return h(
    "div.shapes",
    degrees,
    chart(`The terms of ${name}`, shapes, term?.handles?.map(handleView)),
    ticks({ range }),
  );
}
