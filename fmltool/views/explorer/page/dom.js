// Views describe elements with `h`, and `patch` brings the page into line with them. Elements are
// reused, so focus and typing survive. Text only ever becomes text nodes, never markup.

const SVG = "http://www.w3.org/2000/svg";

/** h("button.primary", { onclick }, "Save"). Children may be nested lists, false or null. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const props = rest[0]?.constructor === Object && !rest[0].tag ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { tag, props, children: rest };
}

export function patch(parent, ...children) {
  const views = children.flat(Infinity);
  views.forEach((view, at) => {
    const old = parent.childNodes[at];
    const fits = old && old.view?.tag === view?.tag && old.view?.props.id === view?.props?.id;
    const node = fits ? old : create(view, parent);
    if (!fits) old ? old.replaceWith(node) : parent.append(node);
    if (view?.tag) return update(node, view);
    const text = String(view === 0 ? 0 : view || "");
    if (node.data !== text) node.data = text;
  });
  while (parent.childNodes.length > views.length) parent.lastChild.remove();
}

function create(view, parent) {
  if (!view?.tag) return document.createTextNode("");
  return document.createElementNS(view.tag === "svg" ? SVG : parent.namespaceURI, view.tag);
}

function update(element, view) {
  const [{ value, after, ...props }, old] = [view.props, element.view?.props ?? {}];
  element.view = view;
  for (const name of Object.keys({ ...old, ...props })) {
    if (props[name] === old[name] || name === "value" || name === "after") continue;
    const given = name.startsWith("aria-") ? props[name]?.toString() : props[name];
    if (name.startsWith("on")) element[name] = given ?? null;
    else if (name === "style") element.style.cssText = given || "";
    else if (given == null || given === false) element.removeAttribute(name);
    else element.setAttribute(name, given === true ? "" : given);
  }
  patch(element, view.children);
  // What is being typed stays, unless the value itself has changed.
  const typing = element === document.activeElement && value === old.value;
  const same = value === element.valueAsNumber || String(value) === element.value;
  if (value !== undefined && !typing && !same) element.value = value;
  after?.(element);
}

/** A function that runs `draw` once for all calls of this moment, and keeps the focus by its id. */
export function drawing(draw) {
  let due = null;
  return () =>
    (due ??= Promise.resolve().then(() => {
      const focused = document.activeElement;
      due = null;
      draw();
      if (!focused.isConnected) document.getElementById(focused.id)?.focus();
    }));
}

export const button = (text, onclick, props) =>
  h("button", { type: "button", onclick, ...props }, text);

export const labelled = (text, control) => h("label.field", h("span", text), control);

/** A drop-down of [value, text] pairs, or of values that are their own text. */
export function select(choices, value, onChoice, props) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  const place = pairs.findIndex(([each]) => each === value);
  const onchange = ({ target }) => onChoice(pairs[target.selectedIndex][0]);
  const options = pairs.map(([, text], at) => h("option", { value: at }, text));
  return h("select", { value: place, onchange, ...props }, options);
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Choices that outlast a reload. A notebook's frame has no storage. */
export function remembered(key, value) {
  try {
    if (value !== undefined) sessionStorage.setItem(key, JSON.stringify(value));
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}
