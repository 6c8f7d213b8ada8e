// Questions in a modal dialog, and messages in a corner.

import { button, h, patch } from "./dom.js";

const [dialog, toast] = ["dialog", "toast"].map((id) => document.getElementById(id));
const TOAST_MILLISECONDS = 3000;
let timer;

/** `action` gets the form's fields. If it fails, the dialog stays open and says why. */
export function ask(title, body, verb, action, kind = "primary") {
  const draw = (error) => {
    const buttons = h(
      "div.buttons",
      button("Cancel", () => dialog.close()),
      h("button", { class: kind }, verb),
    );
    patch(
      dialog,
      h(
        "form",
        { onsubmit },
        h("h2", { id: "dialog-title" }, title),
        body,
        error && h("p.error", { role: "alert" }, error),
        buttons,
      ),
    );
  };
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await action(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      draw(error.message);
    }
  }
  dialog.replaceChildren();
  draw();
  dialog.showModal();
}

/** A plain message goes by itself; an error or remarks stay until the next action. */
export function notify(message, remarks = [], kind = "") {
  clearTimeout(timer);
  const close = button("×", () => notify(), { class: "icon", "aria-label": "Close the message" });
  patch(
    toast,
    message &&
      h(
        "div",
        { class: kind },
        h(
          "div",
          h("strong", message),
          remarks.map((remark) => h("p", remark)),
        ),
        close,
      ),
  );
  if (!kind && !remarks.length) timer = setTimeout(() => patch(toast), TOAST_MILLISECONDS);
}
