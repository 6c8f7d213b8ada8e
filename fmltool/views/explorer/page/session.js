// The page's copy of the server's session, and the requests that change it.

import { notify } from "./dialogs.js";

/** The server's last state. The page adds `stopped`, `findings` and the term that is `dragged`. */
export const session = { findings: [] };

const listeners = [];
export const onChange = (listener) => listeners.push(listener);
export const changed = () => listeners.forEach((listener) => listener());

export async function send(name, query = {}) {
  const body =
    query instanceof Blob ? query : JSON.stringify({ version: session.version, ...query });
  const response = await fetch(name, { method: "POST", body }).catch(() => null);
  if (!response || response.status === 403) {
    session.stopped = true;
    changed();
    throw new Error("fmltool explore has stopped.");
  }
  const answer = await response
    .json()
    .catch(() => ({ error: "the server failed; see the terminal" }));
  if (!answer.error) return answer;
  const message = answer.error[0].toUpperCase() + answer.error.slice(1);
  throw Object.assign(new Error([message, answer.hint].filter(Boolean).join("; ")), {
    cause: message,
    hint: answer.hint,
  });
}

let last = Promise.resolve();
let lastState = "";

/** Requests go in order. A query that is a function is made only when its turn has come. */
export function request(name, query) {
  const answered = last.then(async () => {
    const answer = await send(name, typeof query === "function" ? query() : query);
    if (answer.version !== undefined && (session.stopped || lastState !== JSON.stringify(answer))) {
      lastState = JSON.stringify(answer);
      Object.assign(session, answer, { stopped: false });
      changed();
    }
    return answer;
  });
  last = answered.catch(() => {});
  return answered;
}

/** A request whose outcome is told to the user. It resolves to whether all went well. */
export async function command(name, query) {
  try {
    const { done, remarks } = await request(name, query);
    notify(done, remarks);
    return true;
  } catch (error) {
    const { activeElement: field } = document;
    if (field.matches("input, select") && field.view?.props.value !== undefined)
      field.value = field.view.props.value;
    notify(error.message, [], "error");
    changed();
    return false;
  }
}

/** The query for one call of the editing API. `values` gives its arguments. */
export const editing = (name, values, options) => () => ({ name, arguments: values(), options });

export const edit = (...call) => command("edit", editing(...call));
